-- Decides calls under a single rule. Redis runs a script's whole text on each
-- call, so this one is joined to just the algorithm that it needs.
--
-- Key       the rule's state
-- Argument  the rule
-- Reply     as from decide in all.lua, or just the reading if one call was granted
-- Replay    charges again, so it is never resent

local key

local function open(state)
  key = state
end

local function call(text)
  local rule = rules[text] or rule_of(text)
  local fit, reading = rule.algorithm.take(key, rule, batch.times, 0)
  if not reading then
    return now()
  end
  local granted = min(fit, batch.times)
  return granted == 1 and reading or { max(granted, 0), reading }
end

return serve(open, call)
