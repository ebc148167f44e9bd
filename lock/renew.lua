-- Renews a lease. See gate.lua.
--
-- Arguments  owner, term in ms
-- Reply      1, or 0 if owner does not hold or has been broken
-- Replay     renews again

return operate(function(owner, term)
  local record, broken = gate.find(owner)
  if not record or broken then
    return 0
  end
  gate.extend(owner, term)
  return 1
end)
