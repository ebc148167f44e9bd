-- The loop that lets one script call serve many callers. It is joined in ahead
-- of every built-in script, which ends with `return serve(open, call, close)`.
--
-- Calls on the same keys form a part. For each part, serve runs
--   open(key, ...)  once: reads and checks the state
--   call(arg, ...)  for each call: returns its reply
--   close()         once, if given: writes what the calls changed
-- An error fails only the call, or the part, that raised it. Redis rolls nothing
-- back, so each function must check everything before its first write.
--
-- KEYS     the keys of each part in turn
-- ARGV[1]  the shape, in bytes. For each part: keys, flags, calls; and then for
--          each of its calls: arguments, times
--          Flags: 1 resent, 2 has a serial, 4 its first call echoes the one before
-- ARGV     for each part: its serial if it has one, then each call's arguments, unless
--          they are an echo
-- Reply    one value for each call; then a position and a message for each
--          call that failed
--
-- Needs  allow_rewrite, answered, barrier, clock, raise_to, set_for, write_index, write_ttls
-- Gives  batch, int, now, serve, unreadable, wrong_type

local batch = {
  resent = false, -- an earlier attempt at this part may have run
  times = 1,      -- how many identical calls the current one stands for
  serial = false, -- identifies the part, for receipts
  part_at = 0,    -- where the part starts in the shape
  args_at = 0,    -- and in ARGV
}

-- int gives a whole number as text. Lua's own conversion keeps 14 digits.
local function int(n)
  return string.format('%d', n)
end

-- now returns the server's time in microseconds, read once for the batch.
local function now()
  return clock
end

-- wrong_type fails the call with ErrWrongType.
local function wrong_type(what)
  error('WRONGTYPE ' .. what, 0)
end

-- unreadable fails the call for state that is not in this version's format.
-- version is the state's own, if it has one that can be found.
local function unreadable(version, what)
  if (tonumber(version or '') or 0) > 1 then
    error('NEWERFORMAT ' .. what .. ' has format version ' .. version, 0)
  end
  wrong_type(what .. ' was not written by Redweir')
end

local function serve(open, call, close)
  local byte, pcall, unpack, KEYS, ARGV = string.byte, pcall, unpack, KEYS, ARGV
  local shape = ARGV[1]
  local replies, failures = answered, nil
  local s, k, a, n = 1, 1, 2, #replies

  for _ = 1, n do -- the parts that a shortcut has answered
    local keys, flags, _, args = byte(shape, s, s + 3)
    s, k, a = s + 5, k + keys, flags >= 4 and a or a + args
  end

  while s < #shape do
    local keys, flags, calls, args, times = byte(shape, s, s + 4)
    batch.resent = flags % 2 == 1
    if flags >= 4 then
      a = a - args
    elseif flags >= 2 then
      batch.serial, a = ARGV[a], a + 1
    end
    batch.part_at = s
    batch.args_at = a
    local opened, err = pcall(open, unpack(KEYS, k, k + keys - 1))
    s, k = s + 3, k + keys

    for i = n + 1, n + calls do
      if i > n + 1 then
        args, times = byte(shape, s, s + 1)
      end
      local ok, reply = false, err
      if opened then
        batch.times = times
        ok, reply = pcall(call, unpack(ARGV, a, a + args - 1))
      end
      replies[i] = ok and reply or false
      if not ok then
        failures = failures or {}
        failures[i] = reply or 'nil'
      end
      s, a = s + 2, a + args
    end

    if opened and close then
      local closed, why = pcall(close)
      if not closed then
        failures = failures or {}
        for i = n + 1, n + calls do
          failures[i] = failures[i] or why or 'nil'
        end
      end
    end
    n = n + calls
  end

  -- This comes last, so that a full server allows it and nothing else.
  if raise_to then
    local raised, why = pcall(function()
      allow_rewrite(barrier)
      set_for(barrier, int(raise_to), 30000)
    end)
    for i = 1, raised and 0 or n do
      failures = failures or {}
      failures[i] = failures[i] or why
    end
  end

  write_ttls()
  write_index()

  if not failures then
    return replies
  end
  for i, err in pairs(failures) do
    local why = type(err) == 'table' and err.err or tostring(err)
    -- A replica can have written nothing, and a plain READONLY makes go-redis
    -- replace the connection. Redis 6.2 puts a position first.
    if string.find(why, '^READONLY ') or string.find(why, '^@user_script: %d+: %-READONLY ') then
      return redis.error_reply("READONLY You can't write against a read only replica.")
    end
    replies[n + 1] = i
    replies[n + 2] = why
    n = n + 2
  end
  return replies
end
