-- Redisson's RReadWriteLock, for shared.lua: a hash of "mode" -> "read" or
-- "write", reader -> hold count and "<writer>:write" -> hold count. Each read
-- hold also has a key whose TTL is its lease.
--
-- The other key is what those keys start with. It is in their slot.

local function writes(owner)
  return string.sub(owner, -2) == '*w'
end

local function read_lease(reader, hold)
  return bare.other .. ':' .. reader .. ':rwlock_timeout:' .. hold
end

-- longest_read returns the ms left to the reader whose lease ends last, or 0.
local function longest_read()
  local DEEPEST = 100 -- so that no count in the hash can stall the server
  local fields, longest = redis.call('HGETALL', bare.key), 0
  for i = 1, #fields, 2 do
    local reader, holds = fields[i], tonumber(fields[i + 1]) or 0
    if holds > DEEPEST then
      return redis.call('PTTL', bare.key)
    end
    for hold = 1, holds do
      longest = math.max(longest, redis.call('PTTL', read_lease(reader, hold)))
    end
  end
  return longest
end

-- A Java client that waits while readers hold is a writer. Our readers then stop
-- joining, or they could keep it out for ever.
function bare.admits(owner)
  return not writes(owner) and field('mode') == 'read' and not java_waits()
end

function bare.has(owner)
  return field(writes(owner) and owner .. ':write' or owner)
end

function bare.extend(owner, term)
  outlast(bare.key, term)
  if not writes(owner) then
    redis.call('SET', read_lease(owner, 1), '1', 'PX', term)
  end
end

function bare.add(owner, term)
  if writes(owner) then
    redis.call('HSET', bare.key, 'mode', 'write', owner .. ':write', '1')
  else
    redis.call('HSET', bare.key, 'mode', 'read', owner, '1')
  end
  bare.extend(owner, term)
end

function bare.remove(owner)
  if writes(owner) then
    return free(true)
  end
  redis.call('HDEL', bare.key, owner)
  redis.call('DEL', read_lease(owner, 1))
  local _, ours_alive = own.list(1)
  if ours_alive > 0 then
    return
  end
  -- The key must not outlast its readers on the strength of our leases.
  local left = longest_read()
  if left > 0 then
    redis.call('PEXPIRE', bare.key, int(left))
  else
    free()
  end
end
