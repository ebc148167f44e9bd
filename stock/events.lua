-- Acknowledges events, and reads the oldest of the rest. The reply waits for
-- replicas, so it holds no event that a failover could take back.
--
-- Keys       see keys.lua
-- Arguments  how many to read; to acknowledge, the id of the sale that the events
--            came from, and the number of the first that is not acknowledged
-- Reply      { the sale's id, the number of its last event, entries }
-- Replay     trims nothing more, and reads again

local function events(count, from, first)
  local id = redis.call('HGET', key.main, 'id')
  if from == id then -- and not a deleted sale of the same name
    redis.call('XTRIM', key.events, 'MINID', first .. '-0')
  end
  touch()
  return { id, int(sale.seq), redis.call('XRANGE', key.events, '-', '+', 'COUNT', count) }
end

return serve_sale(events)
