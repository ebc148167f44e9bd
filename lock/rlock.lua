-- Redisson's RLock, for shared.lua: a hash of owner -> hold count.
--
-- The other key, if there is one, is RFencedLock's counter.
--
-- Needs  expire, redisson, wrong_type
-- Gives  mirror

local mirror = { has = redisson.field }

function mirror.admits()
  return false
end

function mirror.extend(lock, _, term)
  expire(lock.key, term)
end

function mirror.add(lock, owner, term)
  redis.call('HSET', lock.key, owner, '1')
  mirror.extend(lock, owner, term)
end

function mirror.remove(lock)
  redisson.free(lock)
end

function mirror.token(lock, issue)
  if not lock.other then
    return issue()
  end
  local counter = redis.call('GET', lock.other) or '0'
  if not string.find(counter, '^%d+$') or tonumber(counter) >= 2 ^ 52 then
    wrong_type("RFencedLock's counter is not a token")
  end
  local token = issue(tonumber(counter))
  redis.call('SET', lock.other, token)
  return token
end
