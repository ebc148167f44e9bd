-- status returns an order's status, or fails the call.
local function status(order)
  return redis.call('HGET', order, 'status') or error('NO_ORDER ' .. order)
end
