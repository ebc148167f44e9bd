-- Takes the lease to load an entry, if that is vacant.
--
-- Key        see entry.lua
-- Arguments  the owner, and the lease's term in ms
-- Reply      'granted', or 'taken' if the entry has a value or another loader
-- Replay     the owner is granted again
--
-- Needs  expire, serve, read_entry

local entry

local function open(key)
  entry = read_entry(key)
end

local function claim(owner, term)
  local has_value = not entry.owner and redis.call('HLEN', entry.key) > (entry.failed and 2 or 1)
  if has_value or entry.owner and entry.owner ~= owner then
    return 'taken'
  end
  redis.call('HSET', entry.key, 'v', '1', 'owner', owner)
  expire(entry.key, term)
  entry.owner = owner
  return 'granted'
end

return serve(open, claim)
