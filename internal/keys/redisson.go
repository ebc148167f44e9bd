package keys

import "strings"

// Redisson derives names from an object's bare key. It adds a hash tag only
// when the key has no opening brace, whether or not that brace makes a tag.
func redissonTagged(bare string) string {
	if strings.Contains(bare, "{") {
		return bare
	}
	return "{" + bare + "}"
}

// RedissonLockChannel returns the channel on which an RLock's release is announced.
func RedissonLockChannel(bare string) string {
	return "redisson_lock__channel:" + redissonTagged(bare)
}

// RedissonRWChannel returns the channel on which an RReadWriteLock's release is announced.
func RedissonRWChannel(bare string) string { return "redisson_rwlock:" + redissonTagged(bare) }

// RedissonToken returns the key of an RFencedLock's counter.
func RedissonToken(bare string) string { return "redisson_lock_token:" + redissonTagged(bare) }

// RedissonReadLeases returns what the keys of an RReadWriteLock's read leases start with.
func RedissonReadLeases(bare string) string { return redissonTagged(bare) }
