-- Remembers the usage that this script call has stored with a TTL, so that it never reads
-- that back: the key may seem to have expired. batch/ttl.lua says why. Its own remedy takes
-- more commands for each key than a limiter can spare.
--
-- Needs  unpin
-- Gives  read_usage, written, written_ms

local written, written_ms = {}, {} -- key -> its value; key -> its TTL

-- read_usage returns what unpin does for key's value. The ms that it has left also follow
-- if this script call wrote it.
local function read_usage(key)
  if written[key] then
    return written[key], nil, written_ms[key]
  end
  return unpin(redis.call('GET', key))
end
