-- The gate of a lock with one holder. See operate.lua.
--
-- holders  "1 <broken: 0 or 1> <record> <owner>"; its TTL, or its deadline if it is
--          pinned, is the lease
--
-- Needs  allow_rewrite, expire, index, next_token, set_for, time_left, unlist, unpin, unreadable
-- Gives  gate

local gate = {}
local holders, waiters, last_token
local value, deadline -- as holder last read them

function gate.open(holders_key, queue_key, token_key)
  holders, waiters, last_token = holders_key, queue_key, token_key
end

function gate.arguments(...)
  return ...
end

-- holder returns the owner, its record and whether it is broken, or nil.
local function holder()
  value, deadline = unpin(redis.call('GET', holders))
  if not value then
    return nil
  end
  local broken, record, owner = string.match(value, '^1 ([01]) (%d+ %d+ %S+) (.*)$')
  if not owner then
    unreadable(string.match(value, '^(%d+) '), "the lock's key")
  end
  return owner, record, broken == '1'
end

function gate.idle()
  return redis.call('EXISTS', holders, waiters) == 0
end

function gate.tidy() end

function gate.weight()
  return 1
end

gate.size = gate.weight

function gate.admits(_, ahead)
  return ahead == 0 and not time_left(holders, "the lock's key")
end

function gate.blocker()
  return time_left(holders, "the lock's key")
end

function gate.find(owner)
  local found, record, broken = holder()
  if found == owner then
    return record, broken
  end
end

function gate.token(_, time, floor)
  return next_token(last_token, time, floor)
end

function gate.add(owner, record, term)
  set_for(holders, '1 0 ' .. record .. ' ' .. owner, term)
end

-- extend follows find.
function gate.extend(_, term)
  if index or deadline then
    allow_rewrite(holders)
    set_for(holders, value, term, deadline)
  else
    expire(holders, term)
  end
end

function gate.remove(owner)
  local stored = redis.call('GET', holders)
  if stored and string.sub(stored, -#owner) == owner then -- which is quicker than parsing it
    gate.clear()
    return true, string.sub(unpin(stored) or '', 1, 3) == '1 0'
  end
end

function gate.list()
  local owner, record, broken = holder()
  if not owner then
    return {}, 0
  end
  return { { owner, record, time_left(holders, "the lock's key"), broken and 1 or 0 } }, 1
end

function gate.break_all()
  local owner, record = holder()
  if owner and (index or deadline) then
    set_for(holders, '1 1 ' .. record .. ' ' .. owner, math.max(gate.blocker(), 1), deadline)
  elseif owner then
    redis.call('SET', holders, '1 1 ' .. record .. ' ' .. owner, 'KEEPTTL')
  end
end

function gate.clear()
  redis.call('DEL', holders)
  unlist(holders)
end
