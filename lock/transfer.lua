-- Passes a hold to a new owner with no moment between: to a ticket, from a
-- ticket, or from a writer to a reader. See gate.lua.
--
-- Arguments  new owner, term in ms, details, old owner
-- Reply      the new token; {"again", token}; or {"barred"} if the old owner does not hold
-- Replay     is recognised by the new owner

return operate(function(owner, term, details, giver)
  local record, broken = gate.find(owner)
  if record and not broken then
    return regrant(owner, record, term)
  end
  record, broken = gate.find(giver)
  if not record or broken or queue.noted('!' .. owner) then
    return { 'barred' }
  end
  queue.stirred = true
  return grant(owner, details, term, giver)
end)
