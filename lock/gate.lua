-- What every lock script starts from. A script is state.lua, this file, queue.lua,
-- a gate (exclusive.lua or weighted.lua), perhaps a mirror that wraps the gate,
-- and one operation.
--
-- Keys   holders, queue, the slot's token mark; then the gate's and the mirror's
-- Owner  one acquisition: "<inbox channel>:<number>", and the gate's suffix
-- Record "<token> <since, in microseconds> <details>"
--
-- A gate keeps the holders, and has these functions:
--   open(key, ...)           takes the keys
--   idle()                   true if there is surely no holder and no waiter
--   tidy()                   drops some holders whose time is up; true if there may be more
--   weight(owner)            the permits that owner asks for
--   size(owner)              the permits that there are
--   admits(owner, ahead)     whether owner fits once `ahead` permits are taken
--   blocker()                ms until a holder may lapse, and whether it is another library's
--   find(owner)              owner's record and whether it is broken, if it holds
--   add(owner, record, term), extend(owner, term)
--   remove(owner)            whether owner had a record, and whether it still counted
--   list(limit)              {owner, record, ms left, broken}, ...; and how many hold
--   mark_broken(), clear()

local gate = {}
local holders, mark

-- next_token returns a fencing token above floor and above any before it in this
-- slot. The clock carries tokens over the loss of the mark.
function gate.next_token(_, floor)
  local token = math.max((read_number(mark, 'the token mark') or 0) + 1, now(), (floor or 0) + 1)
  redis.call('SET', mark, string.format('1 %d', token))
  return token
end

-- grant makes owner a holder, and returns its token.
local function grant(owner, details, term, token)
  token = token or gate.next_token(owner)
  gate.add(owner, string.format('%d %d ', token, now()) .. details, term)
  return token
end

-- regrant answers the replay of a grant. It writes, for WAIT's sake.
local function regrant(owner, record, term)
  gate.extend(owner, term)
  return { 'again', string.match(record, '^%d+') }
end

-- wrap lets a mirror take arguments of its own ahead of an operation's.
function gate.wrap(call)
  return call
end
