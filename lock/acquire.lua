-- Grants a lock, or keeps the caller's place in its queue. See gate.lua.
--
-- Arguments  owner, term in ms, details, number: "" not to wait, "0" for a new
--            place, or the number that owner was given
-- Reply      the token, if granted
--            {"again", token} if owner held already
--            {"wait", number, ms until it should ask again or -1, foreign}
--            {"held", holders as gate.list gives them, foreign}
--            {"untidy"} in place of that, if what is in the way may have lapsed
--            {"large", size} if owner can never fit
--            {"barred"} if owner has given up, or been broken
--            foreign is the ms left to another library's hold, or -1
-- Replay     is recognised by the owner

-- SHORT_MS is the interval at which waiters ask anyway. If a lease is shorter,
-- the next waiter is woken to learn when it may lapse.
local SHORT_MS = 1000

-- its_turn returns whether owner fits together with all who are ahead of it, and
-- whether there are none.
local function its_turn(owner, number)
  local fits = gate.admits(owner, 0)
  local ahead = queue.front(fits and gate.overlaps and queue.FRONT or 1, number)
  if not fits or #ahead == 0 or #ahead == queue.FRONT then
    return fits and #ahead == 0, #ahead == 0
  end
  local weight = 0
  for _, other in ipairs(ahead) do
    weight = weight + gate.weight(other)
  end
  return gate.admits(owner, weight), false
end

local function acquire(owner, term, details, number)
  if gate.idle() then
    return grant(owner, details, term)
  end
  local record, broken = gate.find(owner)
  if broken or queue.noted('!' .. owner) then
    return { 'barred' }
  elseif record then
    return regrant(owner, record, term)
  elseif gate.weight(owner) > gate.size(owner) then
    return { 'large', gate.size(owner) }
  end

  local untidy = gate.tidy()
  untidy = queue.sweep() or untidy
  local waits = number ~= ''
  number = waits and (queue.number(owner) or number ~= '0' and tonumber(number)) or nil
  local turn, first = its_turn(owner, number)
  if turn then
    local token = grant(owner, details, term)
    if number and queue.leave(owner) and (gate.overlaps or tonumber(term) < SHORT_MS) then
      queue.stirred = true
    end
    return token
  end

  local left, foreign
  if first or not waits then
    left, foreign = gate.blocker()
  end
  if not waits then
    return untidy and { 'untidy' } or { 'held', (gate.list(1)), foreign and left or -1 }
  end
  return { 'wait', queue.join(owner, number), untidy and 0 or left or -1, foreign and left or -1 }
end

return operate(acquire)
