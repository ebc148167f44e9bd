-- Buys or reserves an order: all of it, or nothing.
--
-- Keys       see keys.lua
-- Arguments  id, buyer, lines ("item quantity ..."); then, each '' or nothing if
--            it does not apply: how long the reservation lasts; the note; '1' if
--            an earlier script call for this order went unanswered
-- Reply      the head of the order's record, "refused reason item", 'conflict'
--            or 'again'
-- Replay     finds the record and moves nothing. After a lost attempt a refusal
--            is recorded too, so that the attempt cannot land late.

local parsed    -- text -> lines, since most orders of a part are alike
local spelled = {} -- number -> text, for the same reason
local sale_phase, sold_head
local nth, records, totals -- which call of the part this is, and what is stored for each

local function prepare()
  parsed = {}
  sale_phase = phase()
  sold_head = nil
  nth = 0
  records = redis.call('HMGET', key.orders, unpack(column(1)))
  totals = sale.cap > 0 and redis.call('HMGET', key.buyers, unpack(column(2)))
end

local function replay(id, record, contents)
  touch()
  local head, stored = string.match(record, '^([^|]*)(.*)$')
  if stored ~= contents then
    return 'conflict'
  end
  return string.find(head, '^barred ') and head or order_head(current_order(id, record))
end

-- charge counts lines against the buyer's caps. If they do not fit, it changes
-- nothing and returns the item that goes over.
local function charge(buyer, lines)
  local total, by_item = sale.cap > 0 and held(buyer, totals[nth]), nil
  for i = 1, #lines do
    local line = lines[i]
    total = total and total + line.quantity
    if total and total > sale.cap then
      return line.name
    end
    if line.item.cap > 0 then
      local field = buyer .. ' ' .. line.name
      by_item = by_item or {}
      by_item[field] = held(field) + line.quantity
      if by_item[field] > line.item.cap then
        return line.name
      end
    end
  end
  if total then
    spelled[total] = spelled[total] or int(total)
    staged.buyers[buyer] = spelled[total]
  end
  if by_item then
    for field, units in pairs(by_item) do
      staged.buyers[field] = int(units)
    end
  end
end

-- admit charges the buyer, or returns a reason to refuse and its item.
local function admit(buyer, lines)
  if sale_phase ~= 'open' then
    return sale_phase, lines[1].name
  elseif lines.unknown then
    return 'unknown_item', lines.unknown
  end
  for i = 1, #lines do
    if lines[i].item.available < lines[i].quantity then
      return 'sold_out', lines[i].name
    end
  end
  local over = charge(buyer, lines)
  return over and 'buyer_limit', over
end

local function place(id, buyer, lines_text, lasts, note, doubted)
  nth = nth + 1
  local record = find_record(id, records[nth])
  if record then
    return replay(id, record, '|' .. buyer .. '|' .. lines_text)
  end
  local lines = parsed[lines_text] or read_lines(lines_text)
  parsed[lines_text] = lines

  local reason, item = admit(buyer, lines)
  if sale.behind and (reason == 'sold_out' or reason == 'buyer_limit') then
    return 'again'
  elseif reason and (batch.resent or doubted) then
    local head = 'barred ' .. reason .. ' ' .. item
    staged.orders[id] = head .. '|' .. buyer .. '|' .. lines_text
    retain(id)
    return head
  elseif reason then
    return 'refused ' .. reason .. ' ' .. item
  end

  local head, expires
  if lasts and lasts ~= '' then
    expires = int(now() + tonumber(lasts))
    head = 'reserved ' .. stamp() .. ' ' .. expires .. ' 0 0'
  else
    sold_head = sold_head or 'sold ' .. stamp() .. ' 0 0 0'
    head = sold_head
  end
  head = with_note(head, note)
  move(lines, 'available', expires and 'reserved' or 'sold')
  save(id, head .. '|' .. buyer .. '|' .. lines_text, expires)
  return head
end

return serve_sale(place, prepare)
