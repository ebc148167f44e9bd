-- Keeps apart the usage of clauses that share a key and differ in their period, so that
-- a short one never ends or drains the usage of a long one.
--
-- Key  a string. While one period is in use it is the algorithm's state, which starts
--      with "1". While several are, it is "2 " and then, for each of them,
--      "period expiry state;". A period that is in doubt has a leading 0. Either may be pinned.
--
-- Needs  floor, format, lifetime, max, min, now, refuse, wrong_type
-- Needs  allow_rewrite, deadline_in, pin, read_usage, unlist, written, written_ms
-- Gives  erase, erase_with_doubts, fetch, may_be_own, own_state, store, time_stored

-- The key that was fetched last, which is the one that the functions below work on; and
-- the deadline and the ms left that read_usage gave for it.
local fetched, deadline, left

-- fetch returns the value of key.
local function fetch(key)
  local stored
  fetched, stored, deadline, left = key, read_usage(key)
  return stored
end

-- ms_left counts from now(). Before Redis 7.2, PTTL counts from the live clock, which may
-- have been stepped back since.
local function ms_left(key)
  if key == fetched and left then
    return left
  end
  local ttl, time = redis.call('PTTL', key), redis.call('TIME')
  local behind = now() - time[1] * 1000000 - time[2]
  return ttl >= 0 and behind > 0 and max(redis.call('PTTL', key) - floor(behind / 1000), 0) or ttl
end

-- A window's state does not hold its period, but its TTL shows it. time_stored returns
-- the time from start until key expires, or nothing if it never does.
local function time_stored(key, start)
  local ttl = ms_left(key)
  return ttl >= 0 and max(now() + (ttl - 2) * 1000 - start, 0) or nil
end

-- may_be_own reports whether a period that was read from a TTL could be the clause's. It is
-- off by as long as the server paused within a script, or took to move the key.
local function may_be_own(period, clause)
  return math.abs(period - clause.per) < 500000 + clause.per / 8
end

-- own_state returns the clause's state within stored, if it has any, and the other
-- periods' part, if they have any. period_of(stored, key, clause) gives the period of a
-- single state, or nothing if stored is not one. inexact says that it goes by the TTL.
local function own_state(key, stored, clause, period_of, inexact)
  local MOST_PERIODS = 32
  local period = period_of(stored, key, clause)
  local tolerance = inexact and min(clause.per / 16, 100000) + 3000 or 0
  if period and math.abs(period - clause.per) <= tolerance then
    return stored
  elseif period then
    local expiry = now() + ms_left(key) * 1000
    -- In doubt, the usage counts under both periods.
    local doubt = inexact and may_be_own(period, clause)
    return doubt and stored, { text = format('%s%d %d %s;', doubt and '0' or '', period, expiry, stored), expiry = expiry }
  elseif not string.find(stored, '^2 [%d ;]+;$') then
    refuse(stored)
  end

  local own, others, last = nil, {}, 0
  for text, per, expiry, state in string.gmatch(string.sub(stored, 3), '((%d+) (%d+) ([%d ]+);)') do
    expiry = expiry + 0
    if expiry > now() and not own and math.abs(per - clause.per) <= tolerance then
      own = state
    elseif expiry > now() then
      others[#others + 1], last = text, max(last, expiry)
    end
  end
  if #others >= MOST_PERIODS then
    wrong_type("the limit's key is in use under " .. MOST_PERIODS .. ' other periods')
  end
  return own, others[1] and { text = table.concat(others), expiry = last }
end

-- set_state returns the TTL, or what it would be. A key that is pinned stays so while it has other
-- periods' usage, since theirs may be long.
local function set_state(key, value, micros, pins, others)
  local ttl = lifetime(micros)
  if pins or others and deadline then
    redis.call('SET', key, (pin(key, value, ttl, deadline)))
    written[key] = nil
  else
    redis.call('SET', key, value, 'PXAT', (deadline_in(ttl)))
    written[key], written_ms[key] = value, ttl
  end
  return ttl
end

-- store keeps the clause's state for micros, beside the others. It returns the key's TTL.
local function store(key, clause, state, micros, others)
  if others then
    state = format('2 %s%s %d %s;', others.text, clause.per_text, now() + lifetime(micros) * 1000, state)
    micros = max(micros, others.expiry - now())
  end
  return set_state(key, state, micros, clause.pins, others)
end

-- erase leaves only the others.
local function erase(key, others)
  if others then
    allow_rewrite(key)
    set_state(key, '2 ' .. others.text, others.expiry - now(), false, others)
  else
    redis.call('DEL', key)
    written[key] = nil
    unlist(key)
  end
end

-- erase_with_doubts also drops the usage that was kept under a second period only in doubt.
local function erase_with_doubts(key, clause, others)
  local kept, last = {}, 0
  for text, per, expiry in string.gmatch(others and others.text or '', '((%d+) (%d+) [%d ]+;)') do
    if not (string.find(per, '^0') and may_be_own(per + 0, clause)) then
      kept[#kept + 1], last = text, max(last, expiry + 0)
    end
  end
  erase(key, kept[1] and { text = table.concat(kept), expiry = last })
end
