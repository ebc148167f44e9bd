-- Time in milliseconds, which is what Redis counts a TTL in.
--
-- Needs  expire, now, ttl_of
-- Gives  now_ms, outlast

local function now_ms()
  return math.floor(now() / 1000)
end

-- outlast makes key live for at least ms.
local function outlast(key, ms)
  expire(key, math.max(ttl_of(key), tonumber(ms)))
end
