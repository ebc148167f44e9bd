-- Reads the keys of the lock family.
--
-- Needs  ttl_of, unpin, unreadable, wrong_type
-- Gives  number_in, time_left

-- time_left returns the ms that key has left, or nil if it is absent. A lock has a TTL
-- or is pinned, so a key with neither is someone's data.
local function time_left(key, what)
  local ms = ttl_of(key)
  if ms == -1 then
    local stored = redis.pcall('GET', key)
    local _, _, left = unpin(type(stored) == 'string' and stored)
    ms = left or wrong_type(what .. ' has no TTL, so it is not a lock')
  end
  return ms >= 0 and ms or nil
end

-- number_in returns the number in a value of the form "1 <number>", or nil if there is no value.
local function number_in(value, what)
  return value and tonumber(string.match(value, '^1 (%d+)$') or unreadable(string.match(value, '^(%d+) '), what)) or nil
end
