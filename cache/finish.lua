-- Ends a loader's lease, and stores its value if it has one.
--
-- Key        see entry.lua
-- Arguments  the owner and the waiters' channel. Then the value and its TTL in ms; or
--            'failed'; or nothing, if the loader was only interrupted
-- Reply      1 if the owner was the loader, else 0
-- Replay     changes nothing
--
-- Needs  expire, serve, read_entry, announce, remove, store

local FAILED_MS = 3000 -- every waiter looks more often than this

local entry

local function open(key)
  entry = read_entry(key)
end

local function fail(owner, channel)
  redis.call('HDEL', entry.key, 'owner', 'value', 'grant') -- a full server then allows the rest
  redis.call('HSET', entry.key, 'failed', owner)
  expire(entry.key, FAILED_MS)
  announce(entry, channel)
end

local function finish(owner, channel, result, ttl_ms)
  if entry.owner ~= owner then
    return 0
  elseif ttl_ms then
    local stored, why = pcall(store, entry, channel, result, ttl_ms)
    if not stored then
      fail(owner, channel)
      error(why, 0)
    end
  elseif result then
    fail(owner, channel)
  else
    remove(entry, channel)
  end
  return 1
end

return serve(open, finish)
