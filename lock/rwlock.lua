-- Redisson's RReadWriteLock, for shared.lua: a hash of "mode" -> "read" or
-- "write", reader -> hold count and "<writer>:write" -> hold count. Each read
-- hold also has a key whose TTL is its lease.
--
-- The other key is what those keys start with. It is in their slot.
--
-- Needs  expire, outlast, redisson, set_expiring, ttl_of
-- Gives  mirror

local mirror = {}

local function writes(owner)
  return string.sub(owner, -2) == '*w'
end

local function read_lease(lock, reader, hold)
  return lock.other .. ':' .. reader .. ':rwlock_timeout:' .. hold
end

-- longest_read returns the ms left to the reader whose lease ends last, or 0. If there
-- are too many holds to look at quickly, it returns what the key has left.
local function longest_read(lock)
  local budget = 500
  if redis.call('HLEN', lock.key) > budget then
    return ttl_of(lock.key)
  end
  local fields, longest = redis.call('HGETALL', lock.key), 0
  for i = 1, #fields, 2 do
    local reader, holds = fields[i], tonumber(fields[i + 1]) or 0
    budget = budget - math.max(holds, 0)
    if budget < 0 then
      return ttl_of(lock.key)
    end
    for hold = 1, holds do
      longest = math.max(longest, ttl_of(read_lease(lock, reader, hold)))
    end
  end
  return longest
end

-- A Java client that waits while readers hold is a writer. Our readers then stop
-- joining, or they could keep it out for ever.
function mirror.admits(lock, owner)
  return not writes(owner) and redisson.field(lock, 'mode') == 'read' and not redisson.java_waits(lock)
end

function mirror.has(lock, owner)
  return redisson.field(lock, writes(owner) and owner .. ':write' or owner)
end

function mirror.extend(lock, owner, term)
  outlast(lock.key, term)
  if not writes(owner) then
    set_expiring(read_lease(lock, owner, 1), '1', term)
  end
end

function mirror.add(lock, owner, term)
  if writes(owner) then
    redis.call('HSET', lock.key, 'mode', 'write', owner .. ':write', '1')
  else
    redis.call('HSET', lock.key, 'mode', 'read', owner, '1')
  end
  mirror.extend(lock, owner, term)
end

function mirror.remove(lock, owner, others_hold)
  if writes(owner) then
    return redisson.free(lock, true)
  end
  redis.call('HDEL', lock.key, owner)
  redis.call('DEL', read_lease(lock, owner, 1))
  if others_hold then
    return
  end
  -- The key must not outlast its readers on the strength of our leases.
  local left = longest_read(lock)
  if left > 0 then
    expire(lock.key, left)
  else
    redisson.free(lock)
  end
end

function mirror.token(_, issue)
  return issue()
end
