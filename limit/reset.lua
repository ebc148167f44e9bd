-- Forgets all usage, unless a key holds something else.
--
-- Keys       each rule's state
-- Arguments  the rules
-- Reply      as from decide in all.lua, with the readings before the reset
-- Replay     would forget later usage, so it is never resent

local function call(...)
  local _, reply = decide({ ... }, 0, 0)
  if type(reply) == 'table' then
    redis.call('DEL', unpack(keys))
  end
  return reply
end

return serve(open, call)
