-- Takes, renews or gives up the turn to deliver a sale's events. It works on a full
-- server, since delivering events is what frees the memory.
--
-- Key        a string: "1 <owner>"; its TTL, or its deadline if it is pinned, is the lease
-- Arguments  'take' or 'renew', the owner and the term in ms; or 'release', the owner
--            and the channel of the consumers that stand by
-- Reply      1 if the owner has, or had, the turn. If not, 0; or to 'take', { ms left }
-- Replay     is recognised by the owner
--
-- Needs  allow_rewrite, serve, set_for, ttl_of, unlist, unpin, unreadable

local key, holder
local deadline, left -- if the key is pinned

local function open(turn_key)
  local stored
  stored, deadline, left = unpin(redis.call('GET', turn_key))
  key = turn_key
  holder = stored and (string.match(stored, '^1 (.+)$') or unreadable(string.match(stored, '^(%d+) '), "the consumers' key"))
end

local function turn(action, owner, argument)
  if holder ~= owner and action ~= 'take' then
    return 0
  elseif holder and holder ~= owner then
    return { left or ttl_of(key) }
  end
  if action == 'release' then
    redis.call('DEL', key)
    holder, deadline = false, nil
    unlist(key)
    redis.pcall('PUBLISH', argument, '') -- if that is denied, they have their timers
  else
    holder, left = owner, argument + 0
    allow_rewrite(key)
    set_for(key, '1 ' .. owner, argument, deadline)
  end
  return 1
end

return serve(open, turn)
