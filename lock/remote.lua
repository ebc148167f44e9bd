-- Wraps acquire.lua for a remote caller, whose request may have several attempts at once. Each
-- attempt is an owner of its own, and the request's record makes the first answer that of all.
--
-- Keys       as for operate.lua; then the record, which is also an argument
-- Arguments  'ask', 'last' if the wait is over, or 'leave'; the record's key; for how many ms to
--            keep it, or "" if the request has no id; the lease's id; then those of acquire.lua
-- Record     "1 waiting <number>", so that a new attempt keeps the place in the queue
--            "1 granted <1 if another attempt was told, else 0> <lease's id> <owner>"
--            "1 held <a holder's record, if any>" or "1 large <size>"
-- Reply      {"granted", token, the lease's id}, {"held", a holder's record}, {"large", size}
--            {"over"} if the request was granted, and that lease has ended
--            otherwise as from acquire.lua; or 0 to 'leave'
-- Replay     finds the record, or that owner holds
--
-- Needs  allow_rewrite, gate, int, operate, queue, regrant, set_for, unlist, unpin, unreadable
-- Gives  operate

local operate_each = operate

local function read_request(key, keep)
  local stored, deadline = unpin(keep ~= '' and redis.call('GET', key))
  local state, detail = string.match(stored or '', '^1 (%a+) (.*)$')
  if stored and not state then
    unreadable(string.match(stored, '^(%d+) '), "the request's key")
  end
  local request = { key = key, keep = keep, deadline = deadline, state = state, detail = detail }
  if state == 'granted' then
    request.told, request.lease, request.owner = string.match(detail, '^(%d) (%S+) (.*)$')
  end
  return request
end

local function record(request, state, detail)
  if request.keep ~= '' then
    set_for(request.key, '1 ' .. state .. ' ' .. detail, request.keep, request.deadline)
  end
end

-- leave undoes an attempt that has no caller left. Its grant stays if another attempt was told of it.
local function leave(request, waiters, owner)
  if request.owner == owner and request.told == '1' then
    return 0
  elseif request.owner == owner then
    redis.call('DEL', request.key)
    unlist(request.key)
  end
  return 0, gate.remove(owner) or queue.leave(waiters, owner)
end

-- answer_again writes the record too, so that WAIT has something to wait for.
local function answer_again(request, owner, term)
  allow_rewrite(request.key)
  if request.state ~= 'granted' then
    record(request, request.state, request.detail)
    return { request.state, request.detail }
  end
  record(request, 'granted', (owner == request.owner and request.told or '1') .. string.sub(request.detail, 2))
  local holder, broken = gate.find(request.owner)
  return holder and not broken and { 'granted', regrant(request.owner, holder, term), request.lease } or { 'over' }
end

local function operate(acquire)
  return operate_each(function(waiters, action, key, keep, lease, owner, term, details, number)
    local request = read_request(key, keep)
    if action == 'leave' then
      return leave(request, waiters, owner)
    elseif request.state == 'waiting' then
      number = number == '0' and request.detail or number
    elseif request.state then
      return answer_again(request, owner, term), queue.leave(waiters, owner)
    end

    local reply, moved = acquire(waiters, owner, term, details, number)
    if type(reply) == 'number' then
      record(request, 'granted', '0 ' .. lease .. ' ' .. owner)
      return { 'granted', reply, lease }, moved
    elseif reply[1] == 'large' then
      reply = { 'large', int(reply[2]) }
    elseif reply[1] == 'held' or reply[1] == 'wait' and action == 'last' then
      local holder = gate.list(1)[1]
      reply = { 'held', holder and holder[2] or '' }
    else
      if reply[1] == 'wait' and not request.state then
        record(request, 'waiting', int(reply[2]))
      end
      return reply, moved
    end
    record(request, reply[1], reply[2])
    return reply, queue.leave(waiters, owner) or moved
  end)
end
