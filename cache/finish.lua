-- Ends a loader's lease, and stores its value if it has one.
--
-- Key        see entry.lua
-- Arguments  as for store in entry.lua; then the owner, and the grant under which
--            it began to load
-- Reply      1 if the owner was the loader, else 0
-- Replay     changes nothing

local function call(encoded, ttl_ms, channel, claimant, granted)
  if owner ~= claimant then
    return 0
  end
  store(encoded, grant == granted and ttl_ms or '0', channel)
  return 1
end

return serve(open, call)
