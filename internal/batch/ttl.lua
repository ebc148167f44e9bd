-- Sets and reads TTLs. It is joined in ahead of batch.lua.
--
-- Before 7.2, Redis counts a new TTL from its live clock, but judges whether a key has expired
-- by the time at which the script started. If the clock is stepped back in between, a key that
-- has just been given a TTL vanishes when the script next uses it. So on those servers a key
-- first gets a longer TTL, and its real one is postponed until the script ends.
--
-- Needs  deadline_in, index, pin
-- Gives  allow_rewrite, expire, set_expiring, set_for, ttl_of, write_ttls

-- Neither Redis 6.2 nor Kvrocks gives a version, but only Redis has replicate_commands.
-- Kvrocks must not postpone: a crash there can leave a script half done.
local postpones = (redis.REDIS_VERSION_NUM or 0) < 0x070200 and redis.replicate_commands
local postponed = {} -- key -> the ms that write_ttls is to give it

-- expire gives key a TTL. A full server allows it.
local function expire(key, ms)
  local CENTURY = '3155760000000'
  local text = string.format('%d', ms)
  redis.call('PEXPIRE', key, postpones and CENTURY or text)
  postponed[key] = postpones and text or nil
end

-- set_expiring stores a string with a TTL, counted from the time that header.lua read. So a
-- step matters only if it came before that read, and after a large one the header runs nothing.
local function set_expiring(key, value, ms)
  local LARGEST_STEP = 30000
  local short = postpones and ms + 0 < LARGEST_STEP
  redis.call('SET', key, value, 'PXAT', (deadline_in(short and LARGEST_STEP or ms)))
  postponed[key] = short and string.format('%d', ms) or nil
end

-- set_for stores a string for ms, pinned or with a TTL. See pin.lua for `was`.
local function set_for(key, value, ms, was)
  if index then
    redis.call('SET', key, (pin(key, value, ms, was)))
  else
    set_expiring(key, value, ms)
  end
end

-- allow_rewrite lets a full server, which judges a script by its first write, accept the SET
-- of key that must follow. DEL would too, but a slot that is migrating then refuses the SET.
local function allow_rewrite(key)
  redis.call('PEXPIRE', key, '30000')
end

-- ttl_of returns what PTTL would, had nothing been postponed.
local function ttl_of(key)
  local ms = redis.call('PTTL', key)
  return ms >= 0 and postponed[key] and postponed[key] + 0 or ms
end

-- write_ttls ends a script call. It fails no call: a user that may not use PEXPIRE has
-- postponed only a string's TTL, by seconds.
local function write_ttls()
  for key, ms in pairs(postponed) do
    if redis.pcall('PTTL', key) ~= -1 then -- or it has since been stored with none
      redis.pcall('PEXPIRE', key, ms)
    end
  end
end
