-- Sets keys to a value. A replay writes them again.
--
-- Keys     any
-- Argument the value
-- Reply    1 if an earlier attempt may have run, else 0

local keys

local function open(...)
  keys = { ... }
end

local function call(value)
  for _, key in ipairs(keys) do
    redis.call('SET', key, value)
  end
  return batch.resent and 1 or 0
end

return serve(open, call)
