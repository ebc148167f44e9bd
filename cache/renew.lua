-- Extends a loader's lease.
--
-- Key        see entry.lua
-- Arguments  the owner, and the term in ms
-- Reply      1 if the owner is the loader, else 0
-- Replay     extends it again

local function call(claimant, term)
  if owner ~= claimant then
    return 0
  end
  return redis.call('PEXPIRE', key, term)
end

return serve(open, call)
