-- A mirror that announces each change of holder, for those who watch an election.
--
-- Arguments  the channel, ahead of the operation's

local channel

function gate.wrap(call)
  return function(channel_name, ...)
    channel = channel_name
    return call(...)
  end
end

for _, name in ipairs({ 'add', 'remove', 'clear' }) do
  local change = gate[name]
  gate[name] = function(...)
    redis.pcall('PUBLISH', channel, '')
    return change(...)
  end
end
