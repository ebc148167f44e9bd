-- A waiter's turn: grants its call if that leaves room for all who are ahead of
-- it, and otherwise keeps its place in the queue. A place is no charge, so a waiter
-- that leaves or dies has used nothing.
--
-- Keys       each clause's state; the queue, as in lib/queue.lua, where each waiter ends
--            with "-<its cost>"; and a string, "1 <the cost of them all>"
-- Arguments  the waiter, which alone gives up its place. Otherwise there follow its
--            number or 0; 1 to ask for its turn, or 0 only to renew its place; its lead in
--            microseconds (see clause.lua), if it is first and if it is not; a digit for
--            each clause, which is 1 if the clause has a cost of its own, the same for every
--            waiter; and the clauses
-- Reply      as from decide in all.lua, and then the units ahead, how many waiters at the
--            front are ahead, its number, and how many are ahead in all if a clause needs
--            that. To a waiter that leaves, 1
-- Replay     a turn charges again, so it is never resent; the rest is harmless
--
-- Needs  int, serve, set_expiring, ttl_of, floor, match, max, min, refuse, decide, limits_of, queue
-- Needs  FRONT, has_moved, note_move, wake_front

-- How long a place lasts, in ms. waiter.go renews it two seconds sooner.
local FIRST_PLACE, OTHER_PLACE = 3000, 7000

local keys, queue_key, total_key, had_total, total
local unmoved -- how many waiters at the front still have the time that they were told

local function open(...)
  keys = { ... }
  total_key = table.remove(keys)
  queue_key = table.remove(keys)
  had_total = redis.call('GET', total_key)
  total = had_total and (match(had_total, '^1 (%d+)$') or refuse(had_total)) + 0 or 0
  unmoved = FRONT
end

local function cost_of(waiter)
  return match(waiter, '%d+$') + 0
end

-- ahead_of returns the units ahead of a number, or of a newcomer, and how many waiters at
-- the front are. Behind the front it goes by the average cost. own is the caller's share of total.
local function ahead_of(number, own)
  local front, units = queue.front(queue_key, FRONT, number), 0
  for _, waiter in ipairs(front) do
    units = units + cost_of(waiter)
  end
  if #front < FRONT then
    return units, #front
  end
  local rest = max(total - own - units, 0)
  if number then
    local others = queue.count(queue_key) - FRONT - min(own, 1)
    rest = floor(rest * ((queue.ahead(queue_key, number) - FRONT) / max(others, 1)) + 0.5)
  end
  return units + rest, FRONT
end

local function leave(waiter)
  local number = queue.number(queue_key, waiter)
  if number then
    unmoved = min(unmoved, queue.ahead(queue_key, number))
    queue.leave(queue_key, waiter)
    total = total - cost_of(waiter)
    note_move(queue_key)
  end
  return 1
end

local function call(waiter, number, times, lead_if_first, lead, own_costs, ...)
  if not number then
    return leave(waiter)
  end
  local limits, cost = limits_of(keys, { ... }), cost_of(waiter)
  local lapsed, more = queue.sweep(queue_key)
  for _, other in ipairs(lapsed) do
    total, unmoved = total - cost_of(other), 0
  end
  if lapsed[1] then
    note_move(queue_key)
  end
  if more then
    return 0
  end

  local queued = queue.number(queue_key, waiter)
  number = queued or number ~= '0' and number + 0 or nil
  local ahead, position = ahead_of(number, queued and cost or 0)
  local calls = position
  if position == FRONT and string.find(own_costs, '1') then
    calls = number and queue.ahead(queue_key, number) or queue.count(queue_key)
  end
  for i, limit in ipairs(limits) do
    limit.ahead = string.sub(own_costs, i, i) == '1' and calls * limit.clause.cost
  end
  local granted, reply = decide(limits, times + 0, ahead, (position == 0 and lead_if_first or lead) + 0)
  if type(reply) ~= 'table' then
    return reply
  elseif granted == 0 then
    number = queue.join(queue_key, waiter, number, position == 0 and FIRST_PLACE or OTHER_PLACE)
    total = queued and total or total + cost
  elseif queued then
    queue.leave(queue_key, waiter)
    total = total - cost
    if position < unmoved and has_moved(queue_key) then
      unmoved = unmoved - 1 -- so the waiter that now reaches the front is woken
    end
  end
  reply[#reply + 1] = int(ahead)
  reply[#reply + 1] = position
  reply[#reply + 1] = int(number or 0)
  reply[#reply + 1] = calls
  return reply
end

local function close()
  if unmoved < FRONT then
    wake_front(queue_key, unmoved)
  end
  if queue.front(queue_key, 1)[1] then
    set_expiring(total_key, '1 ' .. int(max(total, 0)), max(ttl_of(queue_key), 1))
  elseif had_total then
    redis.call('DEL', queue_key, total_key)
  end
end

return serve(open, call, close)
