-- Makes a write that leaves nothing behind, and looks for commands that scripts cannot use.
--
-- Key        one that holds nothing
-- Arguments  names of commands, each of which needs arguments
-- Reply      those that the server does not know, separated by spaces
-- Replay     writes again
--
-- Needs  serve, set_expiring

local key

local function open(probe)
  key = probe
end

local function write(...)
  set_expiring(key, '', 1000) -- the TTL is for a user who is denied DEL
  redis.call('DEL', key)
  local unknown = {}
  for _, command in ipairs({ ... }) do
    local refusal = redis.pcall(command).err or ''
    if string.find(string.lower(refusal), 'unknown') then
      unknown[#unknown + 1] = command
    end
  end
  return table.concat(unknown, ' ')
end

return serve(open, write)
