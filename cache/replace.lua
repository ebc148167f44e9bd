-- Sets or deletes an entry, which ends its loader's lease.
--
-- Key        see entry.lua
-- Arguments  as for store in entry.lua
-- Reply      empty text
-- Replay     is answered from the receipt, so it cannot undo a later change

local function call(encoded, ttl_ms, channel)
  store(encoded, ttl_ms, channel)
  return ''
end

return serve(open, call)
