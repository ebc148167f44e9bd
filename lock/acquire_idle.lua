-- The shortcut of acquire.lua, for exclusive locks that nobody holds or waits for.
-- It stores what gate.lua and exclusive.lua would, except that all get the same token,
-- which is safe because their names differ.

local function shortcut(n)
  local KEYS, ARGV, redis = KEYS, ARGV, redis
  if #KEYS ~= 3 * n or #ARGV[5] > 1 then -- the first caller has a place in a queue
    return
  end
  local present = redis.call('EXISTS', unpack(KEYS))
  if present > n then
    return
  end
  local marks, asked = {}, {}
  for i = 1, n do
    local key = KEYS[3 * i - 2]
    if asked[key] then
      return
    end
    asked[key], marks[i] = true, KEYS[3 * i]
  end

  local time = redis.call('TIME')
  local token = time[1] * 1000000 + time[2]
  local text = string.format('%d', token)
  local stored, marked, last = redis.call('MGET', unpack(marks)), 0, nil
  local ours, updates = '1 ' .. text, {}
  for i = 1, n do
    local mark = stored[i]
    if mark then
      if mark ~= last and (tonumber(string.match(mark, '^1 (%d+)$') or '') or token) >= token then
        return
      end
      marked, last = marked + 1, mark
    end
    updates[2 * i - 1], updates[2 * i], stored[i] = marks[i], ours, token
  end
  if present ~= marked then
    return
  end

  redis.call('MSET', unpack(updates))
  local head = '1 0 ' .. text .. ' ' .. text .. ' '
  for i = 1, n do
    local a = 4 * i - 2
    redis.call('SET', KEYS[3 * i - 2], head .. ARGV[a + 2] .. ' ' .. ARGV[a], 'PX', ARGV[a + 1])
  end
  return stored
end
