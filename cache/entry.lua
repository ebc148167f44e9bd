-- One cache entry. It is joined in ahead of every cache script.
--
-- Key  a hash with a TTL: v, the format version; and either value, or, while
--      someone is loading, owner and grant

local key, value, owner, grant

local function open(entry)
  local state = redis.call('HMGET', entry, 'v', 'value', 'owner', 'grant')
  if state[1] ~= '1' and redis.call('EXISTS', entry) == 1 then
    unreadable(state[1], 'the cache entry')
  end
  key, value, owner, grant = entry, state[2], state[3], state[4]
end

-- store replaces the entry, or with a TTL of 0 removes it, and wakes whoever
-- waits for its loader.
local function store(encoded, ttl_ms, channel)
  if ttl_ms == '0' then
    redis.call('DEL', key)
  else
    -- This comes first, so that a server that is out of memory refuses it.
    redis.call('HSET', key, 'v', '1', 'value', encoded)
    redis.call('HDEL', key, 'owner', 'grant')
    redis.call('PEXPIRE', key, ttl_ms)
  end
  if owner then
    redis.pcall('PUBLISH', channel, '') -- if that is denied, waiters have their timers
  end
  owner, grant = false, false
end
