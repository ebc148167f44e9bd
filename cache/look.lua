-- Reads an entry, and may claim it if it is vacant.
--
-- Key        see entry.lua
-- Arguments  none to read; to claim, the owner and the lease's term in ms
-- Reply      "value" and the value; "loading" and the ms left of the loader's
--            lease; "granted" and the grant; or, only to a read, "vacant"
-- Replay     the owner is granted again
--
-- The grant is the time of the claim. It tells this claim from a stray copy that
-- arrives after a Delete, and which must not let an earlier load be stored.

local function call(claimant, term)
  if value then
    return { 'value', value }
  elseif owner and owner ~= claimant then
    local left = redis.call('PTTL', key)
    if left < 0 then
      wrong_type('the cache entry has no TTL')
    end
    return { 'loading', left }
  elseif not claimant then
    return { 'vacant' }
  end
  local granted = grant or int(now())
  redis.call('HSET', key, 'v', '1', 'owner', claimant, 'grant', granted)
  redis.call('PEXPIRE', key, term)
  owner, grant = claimant, granted
  return { 'granted', grant }
end

return serve(open, call)
