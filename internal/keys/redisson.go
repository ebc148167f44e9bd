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
