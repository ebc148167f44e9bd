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

-- readers_remain drops dead readers until it meets a live one.
local function readers_remain()
  if own.blocker() then
    return true
  end
  local fields = redis.call('HGETALL', bare.key)
  for i = 1, #fields, 2 do
    local reader, holds = fields[i], tonumber(fields[i + 1])
    if holds then
      -- Nobody re-enters this deeply, so leave such a reader to the key's TTL.
      for hold = 1, holds do
        if hold > 100 or redis.call('EXISTS', read_lease(reader, hold)) == 1 then
          return true
        end
      end
      redis.call('HDEL', bare.key, reader)
    end
  end
  return false
end

-- A Java client that waits while readers hold is a writer. Our readers then stop
-- overlapping, or they could keep it out for ever.
function bare.admits(owner)
  return not writes(owner) and field('mode') == 'read' and not (own.blocker() and java_waits())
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
    return free('1')
  end
  redis.call('HDEL', bare.key, owner)
  redis.call('DEL', read_lease(owner, 1))
  if not readers_remain() then
    free('0')
  end
end
