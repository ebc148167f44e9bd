-- Adds to a number. It does not recognise a replay, so a second run shows.
--
-- Key      the number
-- Argument how much to add, for each merged call
-- Reply    the number before, as text

local key, value

local function open(k)
  key, value = k, tonumber(redis.call('GET', k) or '0')
end

local function call(step)
  if not tonumber(step) then
    wrong_type(step .. ' is not a number')
  end
  local before = value
  value = value + step * batch.times
  return int(before)
end

local function close()
  redis.call('SET', key, int(value))
end

return serve(open, call, close)
