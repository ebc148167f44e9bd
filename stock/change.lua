-- Confirms, cancels, extends or refunds an order. An order that is not in the
-- state that the action starts from stays as it is.
--
-- Keys       see keys.lua
-- Arguments  id, action; for 'extend', how long from now the order must last
-- Reply      the order's record afterwards, or 'no_order'
-- Replay     is answered from the receipt

local function change(id, action, lasts)
  local order = find_order(id)
  if not order then
    return 'no_order'
  end
  local reserved = order.state == 'reserved'
  if action == 'confirm' and reserved then
    move(order.lines, 'reserved', 'sold')
    order.state = 'sold'
    order.confirmed = stamp()
    staged.holds[id] = false
    save(id, order_record(order))
  elseif action == 'extend' and reserved and now() + tonumber(lasts) > tonumber(order.expires) then
    order.expires = int(now() + tonumber(lasts))
    save(id, order_record(order), order.expires)
  elseif action == 'cancel' and reserved then
    release(order, 'cancelled')
  elseif action == 'refund' and order.state == 'sold' then
    release(order, 'refunded')
  end
  return order_record(order)
end

return serve_sale(change)
