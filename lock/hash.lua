-- Reads the hashes of the lock family, whose field "state" has the format version.
--
-- Needs  read_version, ttl_of, wrong_type
-- Gives  read_state

-- read_state returns the field and the ms that the hash has left, or nothing if it is
-- absent. The deadline follows if the hash is pinned, or was until it lapsed just now.
local function read_state(key, what)
  local ttl = ttl_of(key)
  if ttl == -2 then
    return nil
  end
  local state, deadline, left = read_version(key, 'state')
  if deadline then
    return state, left, deadline
  elseif ttl == -1 then
    wrong_type(what .. ' has no TTL, so it is not a lock')
  end
  return state or '', ttl
end
