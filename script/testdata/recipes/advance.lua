-- Moves an order from one status to the next, or says where it stands.
-- The request id lets a replay recognise its own change.
-- redweir:replayable
-- redweir:include lib/order.lua

local order, from, to, request = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

local now = status(order)
if redis.call('HGET', order, 'to:' .. to) == request then
  return true
end
if now ~= from then
  return redis.error_reply('WRONG_STATUS it is ' .. now)
end
redis.call('HSET', order, 'status', to, 'to:' .. to, request)
return true
