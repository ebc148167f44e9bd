-- Redisson's RLock, for shared.lua: a hash of owner -> hold count.
--
-- The other key, if there is one, is RFencedLock's counter.

function bare.admits()
  return false
end

bare.has = field

function bare.extend(_, term)
  redis.call('PEXPIRE', bare.key, term)
end

function bare.add(owner, term)
  redis.call('HSET', bare.key, owner, '1')
  bare.extend(owner, term)
end

function bare.remove()
  free()
end

function gate.next_token(owner)
  if not bare.other then
    return own.next_token(owner)
  end
  local counter = redis.call('GET', bare.other) or '0'
  if not string.find(counter, '^%d+$') or tonumber(counter) >= 2 ^ 52 then
    wrong_type("RFencedLock's counter is not a token")
  end
  local token = own.next_token(owner, tonumber(counter))
  redis.call('SET', bare.other, int(token))
  return token
end
