-- Keeps the first value that it is given.
--
-- Key        a string: "1 <value>"
-- Arguments  a value, or "" only to read; for how many more ms to keep the key
-- Reply      the first value, or "" if there is none
-- Replay     writes the first value again
--
-- Needs  allow_rewrite, serve, set_for, unpin, unreadable

local key

local function open(its_key)
  key = its_key
end

local function remember(value, keep)
  local stored, deadline = unpin(redis.call('GET', key))
  if stored then
    value = string.match(stored, '^1 (.+)$') or unreadable(string.match(stored, '^(%d+) '), "the request's key")
    allow_rewrite(key)
  end
  if value ~= '' then
    set_for(key, '1 ' .. value, keep, deadline)
  end
  return value
end

return serve(open, remember)
