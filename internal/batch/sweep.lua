-- Deletes the pinned keys that have lapsed, of those that it is given, and finds the next
-- that may have. See pin.lua and sweep.go. It works on a full server.
--
-- Keys       an index; then the keys that the last call on it found, if any
-- Arguments  the most keys to find
-- Reply      {the server's time in ms, the lowest score in the index or -1, {the keys found}}
-- Replay     finds less to delete
--
-- Needs  int, now_ms, serve, unpin

local keys

local function open(...)
  keys = { ... }
end

-- header_of returns the text that has key's deadline, if key is pinned.
local function header_of(key)
  if redis.call('PTTL', key) ~= -1 then
    return nil -- it has gone, or has a TTL again
  end
  local kind = redis.call('TYPE', key).ok
  if kind == 'string' then
    return redis.call('GET', key)
  elseif kind == 'hash' then
    local fields = redis.call('HMGET', key, 'state', 'v')
    return fields[1] or fields[2]
  elseif kind == 'zset' then
    return redis.call('ZRANGE', key, '0', '0')[1]
  end
end

local function sweep(most)
  local from, lapsed, later, done = keys[1], {}, {}, {}
  for i = 2, #keys do
    local value, deadline = unpin(header_of(keys[i]))
    if deadline and value then
      later[#later + 1] = int(deadline)
      later[#later + 1] = keys[i]
    else
      done[#done + 1] = keys[i]
    end
    if deadline and not value then
      lapsed[#lapsed + 1] = keys[i]
    end
  end
  if lapsed[1] then
    redis.call('UNLINK', unpack(lapsed))
  end
  if keys[2] then
    redis.call('ZREM', from, '', unpack(done)) -- even if that is none, a full server then allows the ZADD
  end
  if later[1] then
    redis.call('ZADD', from, unpack(later))
  end

  local lowest = redis.call('ZRANGE', from, '0', '0', 'WITHSCORES')[2]
  return { int(now_ms()), int(lowest and lowest + 0 or -1), redis.call('ZRANGEBYSCORE', from, '-inf', '(' .. int(now_ms()), 'LIMIT', '0', most) }
end

return serve(open, sweep)
