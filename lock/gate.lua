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

local since -- the time as text, spelled once for the batch

-- next_token returns a fencing token above floor and above any before it in this
-- slot, and its text. The clock carries tokens over the loss of the mark.
function gate.next_token(_, floor)
  -- Nearly always the clock is ahead, and this one command does it.
  local ours = '1 ' .. since
  local stored = redis.call('SET', mark, ours, 'GET')
  if not floor and (not stored or (tonumber(string.match(stored, '^1 (%d+)$') or '') or math.huge) < now()) then
    return now(), since
  end
  if stored then
    redis.call('SET', mark, stored) -- in case it is not ours
  end
  local token = math.max((number_in(stored, 'the token mark') or 0) + 1, now(), (floor or 0) + 1)
  redis.call('SET', mark, '1 ' .. int(token))
  return token, int(token)
end

-- grant makes owner a holder, in place of giver if there is one, and returns its token.
local function grant(owner, details, term, giver)
  since = since or int(now())
  local token, text = gate.next_token(owner)
  if giver then
    gate.remove(giver)
  end
  gate.add(owner, (text or int(token)) .. ' ' .. since .. ' ' .. details, term)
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
