-- The waiters for one lock, in one sorted set:
--   <owner>    its number, which is positive and gives the order
--   ~<owner>   when its place lapses unless it asks again
--   !<word>    when a note ends, such as the bar on an owner that has given up
-- Times are in ms and negated, which keeps them apart from the waiters' numbers.

local queue = {
  PLACE_MS = 3000,
  FRONT = 128, -- the most waiters that are looked at in one call
}

-- note keeps member for ms.
function queue.note(member, ms)
  redis.call('ZADD', queue.key, int(-now_ms() - ms), member)
  outlast(queue.key, ms)
end

-- noted returns how many ms the note has left, or nil.
function queue.noted(member)
  local left = -(tonumber(redis.call('ZSCORE', queue.key, member) or 0)) - now_ms()
  return left > 0 and left or nil
end

-- sweep drops some of what has lapsed, and returns true if there may be more.
function queue.sweep()
  local MOST = 200
  local lapsed = redis.call('ZRANGEBYSCORE', queue.key, int(-now_ms()), '(0', 'LIMIT', '0', MOST)
  local count = #lapsed
  for i = 1, count do
    if string.sub(lapsed[i], 1, 1) == '~' then
      lapsed[#lapsed + 1] = string.sub(lapsed[i], 2)
      queue.stirred = true
    end
  end
  if count > 0 then
    redis.call('ZREM', queue.key, unpack(lapsed))
  end
  return count == MOST
end

-- number returns owner's number, if it has a place.
function queue.number(owner)
  return tonumber(redis.call('ZSCORE', queue.key, owner) or '')
end

-- front returns up to limit waiters, in order, that are ahead of number.
function queue.front(limit, number)
  return redis.call('ZRANGEBYSCORE', queue.key, '(0', number and '(' .. int(number) or '+inf', 'LIMIT', '0', limit)
end

-- join gives owner a place, with its old number if it has one.
function queue.join(owner, number)
  if not number then
    local last = redis.call('ZRANGE', queue.key, '-1', '-1', 'WITHSCORES')[2]
    number = math.max(tonumber(last or 0) + 1, now())
  end
  redis.call('ZADD', queue.key, int(number), owner)
  queue.note('~' .. owner, queue.PLACE_MS)
  return number
end

-- leave returns whether owner had a place.
function queue.leave(owner)
  return redis.call('ZREM', queue.key, owner, '~' .. owner) > 0
end

-- close wakes the first waiter if anything has stirred, and those behind it that
-- fit too. A message is only a hint, so a user that may not publish goes on.
function queue.close()
  local stirred = queue.stirred
  queue.stirred = false
  if not stirred or redis.call('EXISTS', queue.key) == 0 then
    return
  end
  local ahead = 0
  for i, owner in ipairs(queue.front(gate.overlaps and queue.FRONT or 1)) do
    if i > 1 and not gate.admits(owner, ahead) then
      break
    end
    redis.pcall('PUBLISH', string.match(owner, '^(.*):'), owner)
    ahead = ahead + gate.weight(owner)
  end
end

-- operate serves an operation on the gate.
local function operate(call)
  return serve(gate.open, gate.wrap(call), queue.close)
end
