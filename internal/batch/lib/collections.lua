-- Gives hashes and sorted sets a lifetime, pinned or with a TTL. See pin.lua.
--
-- A hash has its deadline in the field with its format version, which is "state" or "v".
-- A sorted set has it in its first member.
--
-- Needs  expire, index, pin, ttl_of, unlist, unpin
-- Gives  drop_ttl, keep_hash, keep_set, read_version

-- read_version returns what unpin does for a hash's field. It deletes a hash that has lapsed.
local function read_version(key, field)
  local value, deadline, left = unpin(redis.call('HGET', key, field))
  if deadline and not value then
    redis.call('UNLINK', key)
    unlist(key)
  end
  return value, deadline, left
end

-- drop_ttl needs PERSIST only for a key that was written before the server could evict.
local function drop_ttl(key)
  if ttl_of(key) >= 0 then
    redis.call('PERSIST', key)
  end
end

-- keep_hash makes a hash last for ms. Its field must have value already, in either form.
-- It returns the deadline, if the hash is now pinned.
local function keep_hash(key, field, value, ms, was)
  if index then
    if not was then
      drop_ttl(key)
    end
    local text, deadline = pin(key, value, ms, was)
    redis.call('HSET', key, field, text)
    return deadline
  end
  expire(key, ms)
  if was then
    redis.call('HSET', key, field, value)
  end
end

-- keep_set makes a sorted set last for ms. Its deadline is a member of its own, with the
-- score -1, so the other scores must be higher. A full server allows its first write.
local function keep_set(key, ms, was)
  redis.call('ZREMRANGEBYSCORE', key, '-1', '-1')
  if not index then
    expire(key, ms)
    return
  elseif not was then
    drop_ttl(key)
  end
  redis.call('ZADD', key, '-1', (pin(key, '', ms, was)))
end
