-- Describes a lock, and changes nothing. See gate.lua.
--
-- Arguments  the most holders to list
-- Reply      {holders as gate.list gives them, how many hold, how many wait,
--             ms left to a holder that is not ours or -1}

return operate(function(limit)
  local list, count = gate.list(limit)
  local lapsed = redis.call('ZRANGEBYSCORE', queue.key, int(-now_ms()), '(0', 'LIMIT', 0, 1000)
  local waiters = redis.call('ZCOUNT', queue.key, '(0', '+inf')
  for _, member in ipairs(lapsed) do
    waiters = waiters - (string.sub(member, 1, 1) == '~' and 1 or 0)
  end
  local left, foreign = gate.blocker()
  return { list, count, waiters, foreign and left or -1 }
end)
