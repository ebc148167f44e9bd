-- Extends a loader's lease.
--
-- Key        see entry.lua
-- Arguments  the owner, and the term in ms
-- Reply      1 if the owner is the loader, else 0
-- Replay     extends it again
--
-- Needs  expire, serve, read_entry

local entry

local function open(key)
  entry = read_entry(key)
end

local function renew(owner, term)
  if entry.owner ~= owner then
    return 0
  end
  expire(entry.key, term)
  return 1
end

return serve(open, renew)
