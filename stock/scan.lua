-- Reads a page of orders, and keeps retention from removing any meanwhile.
--
-- Keys       see keys.lua
-- Arguments  the scan's id; how long it may take to come back, or '0' if it is
--            over; the cursor, or nothing to read no page; '1' if replicas must
--            confirm the page
-- Reply      { next cursor, { id, record, ... } }, or 'ok' without a cursor
-- Replay     reads again

local PAGE = '250'

local function scan(id, lasts, cursor, confirmed)
  local page = cursor and redis.call('HSCAN', key.orders, cursor, 'COUNT', PAGE)
  if sale.retention > 0 then
    redis.call('ZREMRANGEBYSCORE', key.scans, '-inf', int(now()))
    if lasts == '0' then
      redis.call('ZREM', key.scans, id)
    else
      redis.call('ZADD', key.scans, int(now() + tonumber(lasts)), id)
    end
  end
  if confirmed then
    touch()
  end
  return page or 'ok'
end

return serve_sale(scan)
