-- Sets or reads the size of a semaphore. See weighted.lua.
--
-- Arguments  the size; "0" to unset it; none to read it
-- Reply      the size that is set, or "0"
-- Replay     is answered from a receipt

local size_key

local function open(...)
  size_key = select(5, ...)
  gate.open(...)
end

local function resize(size)
  if size == '0' then
    redis.call('DEL', size_key)
  elseif size then
    redis.call('SET', size_key, '1 ' .. size)
  end
  if size then
    set_size = size ~= '0' and tonumber(size) or nil
    queue.stirred = true
  end
  return int(set_size or 0)
end

return serve(open, resize, queue.close)
