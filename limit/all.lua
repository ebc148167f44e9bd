-- What the scripts for any number of rules share. keys[i] is the state of the
-- rule texts[i].

local keys

local function open(...)
  keys = { ... }
end

local function take_each(texts, times, ahead)
  local least, reply = math.huge, { 0 }
  for i, text in ipairs(texts) do
    local rule = rule_of(text)
    local fit, reading = rule.algorithm.take(keys[i], rule, times, ahead)
    if not reading then
      return 0, now()
    end
    least = min(least, fit)
    reply[i + 1] = reading
  end
  return least, reply
end

-- decide grants as many of `times` calls as fit under every rule. It returns that
-- number and a reply: the number again, and each rule's reading. If a calendar
-- rule is for another period, the reply is the server's time instead.
local function decide(texts, times, ahead)
  local fit, reply = take_each(texts, 0, ahead)
  local granted = max(min(fit, times), 0)
  if granted > 0 then
    fit, reply = take_each(texts, granted, ahead)
    reply[1] = granted
  end
  return granted, reply
end
