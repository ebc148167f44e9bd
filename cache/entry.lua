-- One cache entry. It is joined in ahead of every cache script.
--
-- Key  a hash with a TTL: v, the format version; and either value, or owner while
--      someone is loading. failed is the owner of the last load, for a short time
--      after that load left no value.
--
-- Needs  expire, ttl_of, unreadable, wrong_type
-- Gives  read_entry, loading, announce, remove, store

-- read_entry reads the value only if it is wanted, since copying it takes time.
local function read_entry(key, with_value)
  local f = redis.call('HMGET', key, 'v', 'owner', 'failed', with_value and 'value' or 'v')
  if f[1] ~= '1' and redis.call('EXISTS', key) == 1 then
    unreadable(f[1], 'the cache entry')
  end
  return { key = key, owner = f[2], failed = f[3], value = with_value and f[4] }
end

-- loading returns the reply about an entry that has an owner.
local function loading(entry)
  local left = ttl_of(entry.key)
  if left < 0 then
    wrong_type('the cache entry has no TTL')
  end
  return { 'loading', entry.failed or '', left }
end

-- announce wakes whoever waits for the entry's loader, whose lease has just ended.
local function announce(entry, channel)
  if entry.owner then
    redis.pcall('PUBLISH', channel, '') -- if that is denied, waiters have their timers
  end
  entry.owner = false
end

local function remove(entry, channel)
  redis.call('DEL', entry.key)
  announce(entry, channel)
end

local function store(entry, channel, encoded, ttl_ms)
  -- This comes first, so that a server that is out of memory refuses it.
  redis.call('HSET', entry.key, 'v', '1', 'value', encoded)
  redis.call('HDEL', entry.key, 'owner', 'failed', 'grant') -- release 0.1.0 stores a grant with the owner
  expire(entry.key, ttl_ms)
  announce(entry, channel)
end
