-- What the algorithms share. It is joined in ahead of each of this package's
-- scripts, none of which is ever replayed.
--
-- A rule travels as "algorithm cost most per rate start": the units that one
-- call takes, the most that may be in use, a period in microseconds, the units
-- that a bucket drains in it, and when a calendar window starts (otherwise 0).
--
-- Each algorithm keeps one key, and has two functions.
--
--   take(key, rule, times, ahead) charges as many of `times` calls as fit, while
--   leaving `ahead` units for others. With times = 0 it writes nothing. It
--   returns how many calls would fit, and a reading of the state that it left:
--   whole numbers, of which the first two are the format version and the units
--   in use. Go works out all that a decision reports from the reading.
--
--   give(key, rule, units, reading) undoes up to `units` of the charge that
--   left this reading, as far as that charge still counts.

local floor, min, max, match, format = math.floor, math.min, math.max, string.match, string.format
local algorithms, rules = {}, {}

local function rule_of(text)
  local rule = rules[text]
  if not rule then
    local name, cost, most, per, rate, start = match(text, '^(%a+) (%d+) (%d+) (%d+) (%d+) (%d+)$')
    rule = {
      algorithm = algorithms[name], cost = cost + 0, most = most + 0,
      per = per + 0, per_text = per, rate = rate + 0, start = start + 0, stamp = false,
    }
    rules[text] = rule
  end
  return rule
end

local function refuse(stored)
  unreadable(match(stored, '^(%d+) '), "the limit's key")
end

-- lifetime gives a TTL that outlasts micros. It stops at 285 years.
local function lifetime(micros)
  return int(min(micros / 1000 + 2, 9e12))
end

-- fetch and store serve the algorithms whose key is a string. They note the state
-- and TTL that a key gets if it was unused.
local was_unused, first_state, first_ttl

local function fetch(key)
  local stored = redis.call('GET', key)
  was_unused = not stored
  return stored
end

local function store(key, state, micros)
  local ttl = lifetime(micros)
  redis.call('SET', key, state, 'PX', ttl)
  if was_unused then
    first_state = state
    first_ttl = ttl
  end
end

-- divide returns the quotient and remainder of (a * b + extra) / c, for b and c
-- below 2^46 and extra below c. Both are exact if the quotient is below 2^53.
local function divide(a, b, extra, c)
  local rest = a * b + extra
  if rest < 2 ^ 53 then
    local quotient = floor(rest / c)
    return quotient, rest - quotient * c
  end
  -- The product has lost digits, so multiply by six bits of b at a time.
  local whole, quotient = floor(a / c), 0
  a, rest = a - whole * c, 0
  for shift = 42, 0, -6 do
    rest = rest * 64 + a * (floor(b / 2 ^ shift) % 64) + (shift == 0 and extra or 0)
    local digit = floor(rest / c)
    quotient, rest = quotient * 64 + digit, rest - digit * c
  end
  return whole * b + quotient, rest
end
