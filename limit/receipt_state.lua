-- The record of a charge that any process may settle, once. It is not the engine's receipt
-- for a resend.
--
-- Key  a string, "1 settled charge", where settled is 0 or 1 and only Go reads the charge.
--      It may be pinned
--
-- Needs  allow_rewrite, set_for, ttl_of, unpin, unreadable
-- Gives  receipt

local receipt = {}

-- read returns the charge and whether it is settled, or nothing. If the key is pinned, its
-- deadline and the ms until then follow.
function receipt.read(key)
  local stored, deadline, left = unpin(redis.call('GET', key))
  if not stored then
    return nil
  end
  local settled, charge = string.match(stored, '^1 ([01]) (.*)$')
  if not settled then
    unreadable(string.match(stored, '^(%d+) '), "the receipt's key")
  end
  return charge, settled == '1', deadline, left
end

function receipt.create(key, charge, ms)
  set_for(key, '1 0 ' .. charge, ms)
end

function receipt.prolong(key, ms)
  local charge, settled, deadline, left = receipt.read(key)
  if (left or ttl_of(key)) < ms then
    allow_rewrite(key)
    set_for(key, (settled and '1 1 ' or '1 0 ') .. charge, ms, deadline)
  end
end

function receipt.settle(key)
  local charge, _, deadline, left = receipt.read(key)
  set_for(key, '1 1 ' .. charge, math.max(left or ttl_of(key), 1), deadline)
end
