-- Reads an order.
--
-- Keys       see keys.lua
-- Arguments  id
-- Reply      the order's record, or 'no_order'
-- Replay     reads again

local function lookup(id)
  local order = find_order(id)
  if not order then
    return 'no_order'
  end
  touch()
  return order_record(order)
end

return serve_sale(lookup)
