-- Removes a sale, or what is left of one. UNLINK takes constant time, and the
-- server frees the memory on another thread.
--
-- Keys       see keys.lua
-- Arguments  none
-- Reply      'ok'
-- Replay     is answered from the receipt, and so spares a newer sale

local function open(...)
  open_keys(...)
  check_keys()
end

local function delete()
  redis.call('UNLINK', key.main, key.items, key.orders, key.buyers, key.holds, key.finished, key.scans, key.events)
  return 'ok'
end

return serve(open, delete)
