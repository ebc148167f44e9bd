-- Gives up a lease, or a place in the queue. See gate.lua.
--
-- Arguments  owner; and "1" to bar an acquire by owner that is still on its way
-- Reply      1 if owner held the lock, unbroken; else 0
-- Replay     finds nothing, and replies 0

local BAR_MS = 30000

return operate(function(owner, bar)
  local removed, whole = gate.remove(owner)
  if removed or queue.leave(owner) then
    queue.stirred = true
  end
  if bar then
    queue.note('!' .. owner, BAR_MS)
  end
  return whole and 1 or 0
end)
