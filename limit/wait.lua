-- A waiter's turn: grants its call if that leaves room for all who are ahead of
-- it, and otherwise keeps its place in the queue. A place is no charge, so a waiter
-- that leaves or dies has used nothing.
--
-- Keys       each rule's state, then two sorted sets of places ("id cost"):
--            queue   by order of arrival, after a header, "1 queue", whose score
--                    is minus the cost of them all
--            lapses  by the time at which each lapses
-- Arguments  the place, how long to keep it in microseconds (0 leaves), the rules
-- Reply      as from decide in all.lua, and then the units that are ahead
-- Replay     charges again, so it is never resent

local HEADER = '1 queue'
local EXACT = 32  -- further back, the cost ahead is estimated from the average
local SWEEP = 256 -- the most lapsed places that one call removes
local queue, lapses

local function open_queue(...)
  open(...)
  lapses = table.remove(keys)
  queue = table.remove(keys)
end

local function cost_of(place)
  return match(place, '%d+$') + 0
end

local function remove(place)
  redis.call('ZREM', lapses, place)
  if redis.call('ZREM', queue, place) == 1 and redis.call('ZINCRBY', queue, int(cost_of(place)), HEADER) + 0 >= 0 then
    redis.call('DEL', queue, lapses)
  end
end

local function ahead_of(place)
  local total = -(redis.call('ZSCORE', queue, HEADER) or 0)
  local rank = redis.call('ZRANK', queue, place)
  if not rank then
    return total
  elseif rank > EXACT then
    return floor((total - cost_of(place)) * ((rank - 1) / (redis.call('ZCARD', queue) - 2)) + 0.5)
  end
  local ahead = 0
  for _, other in ipairs(redis.call('ZRANGE', queue, '1', int(rank - 1))) do
    ahead = ahead + cost_of(other)
  end
  return ahead
end

local function keep(place, hold)
  if not redis.call('ZSCORE', queue, place) then
    local last = redis.call('ZRANGE', queue, '-1', '-1', 'WITHSCORES')[2] or 0
    redis.call('ZADD', queue, int(last + 1), place)
    redis.call('ZINCRBY', queue, int(-cost_of(place)), HEADER)
  end
  redis.call('ZADD', lapses, int(now() + hold), place)
  local ttl = lifetime(redis.call('ZRANGE', lapses, '-1', '-1', 'WITHSCORES')[2] - now())
  redis.call('PEXPIRE', queue, ttl)
  redis.call('PEXPIRE', lapses, ttl)
end

local function call(place, hold, ...)
  local header = redis.call('ZRANGE', queue, '0', '0')[1]
  if header and header ~= HEADER then
    refuse(header)
  end
  local lapsed = redis.call('ZRANGEBYSCORE', lapses, '0', int(now()), 'LIMIT', '0', int(SWEEP))
  if hold == '0' then
    remove(place)
    return 0
  end
  for _, other in ipairs(lapsed) do
    if other ~= place then
      remove(other)
    end
  end

  local ahead = header and ahead_of(place) or 0
  local granted, reply = decide({ ... }, 1, ahead)
  if type(reply) ~= 'table' then
    return reply
  elseif granted == 0 then
    keep(place, hold + 0)
  elseif header then
    remove(place)
  end
  reply[#reply + 1] = int(ahead)
  return reply
end

return serve(open_queue, call)
