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

-- Most keys of a large set are unused when a call comes, and the same call at the same
-- instant leaves them all alike. So after one such key, the next is assumed to be
-- another, which takes a single command if it is.
local first_text, first_reply

local function call(text)
  local times = batch.times
  if text == first_text and times == 1 and redis.call('SET', key, first_state, 'PX', first_ttl, 'NX') then
    return first_reply
  end
  first_text = nil
  first_state = nil -- store sets it again if this key is unused

  local rule = rules[text] or rule_of(text)
  local fit, reading = rule.algorithm.take(key, rule, times, 0)
  if not reading then
    return now()
  elseif first_state and times == 1 then
    first_text = text
    first_reply = reading
  end
  local granted = min(fit, times)
  return granted == 1 and reading or { max(granted, 0), reading }
end

return serve(open, call)
