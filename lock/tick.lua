-- Reads or sets the mark of a finished tick.
--
-- Keys       the mark: "1 <the latest slot that has finished>". A named tick has a
--            mark of its own, and slot 0.
-- Arguments  none to read; or the slot, and for how many ms to keep the mark
-- Reply      {the server's time in microseconds, the slot in the mark or -1}
-- Replay     writes the same again

local key

local function open(mark_key)
  key = mark_key
end

local function tick(slot, keep)
  local finished = number_in(redis.call('GET', key), "the tick's mark") or -1
  if slot then
    finished = math.max(finished, tonumber(slot))
    redis.call('SET', key, '1 ' .. int(finished), 'PX', keep)
  end
  return { now(), finished }
end

return serve(open, tick)
