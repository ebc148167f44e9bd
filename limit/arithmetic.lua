-- Arithmetic that every algorithm uses. It needs nothing from batch.lua, so a
-- shortcut can use it too.
--
-- Gives  floor, format, match, max, min
-- Gives  divide, lifetime

local floor, min, max, match, format = math.floor, math.min, math.max, string.match, string.format

-- lifetime gives a TTL, in ms, that outlasts micros. It stops at 285 years.
local function lifetime(micros)
  return floor(min(micros / 1000 + 2, 9e12))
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
