-- Starts every built-in script, and turns away a script call that has arrived too
-- late. See barrier.go. It takes its keys and argument off the end of KEYS and ARGV.
--
-- Argument  "<expiry>", in seconds on the server's clock. If the call has to do with the
--           barrier: "<expiry> <the attempt's number> <what to raise the barrier to, or 0>"
--           A minus sign before the expiry says that the call must pin; see pin.lua
--           A plus sign at the end says that the last key is only there to be absent
-- Keys      the index of pinned keys, if it must pin; then the barrier, if it has to do with
--           it; then the absent key, if there is one
-- Barrier   a string: this client's attempts up to that number must not run
-- Reply     the error "EXPIRED <the server's time in seconds>" or "BARRED"
--
-- Gives  clock, barrier, raise_to, index, answered

local clock             -- the server's time in microseconds
local barrier, raise_to -- raise_to is set if this call must raise the barrier
local index             -- set if this call must pin what it writes
local answered = { nil } -- the replies so far, with room for one; see shortcut.lua

do
  local time, header = redis.call('TIME'), ARGV[#ARGV]
  ARGV[#ARGV] = nil
  local seconds, expiry = time[1] + 0, header
  clock = seconds * 1000000 + time[2]
  if string.find(header, ' ', 1, true) then
    local number, wanted, absent
    expiry, number, wanted, absent = string.match(header, '^(%-?%d+) (%d+) (%d+)(%+?)$')
    if absent == '+' then
      KEYS[#KEYS] = nil
    end
    barrier = KEYS[#KEYS]
    KEYS[#KEYS] = nil
    local barred_up_to = string.match(redis.call('GET', barrier) or '0', '%d+$') + 0 -- pinned or not
    if barred_up_to >= number + 0 then
      return { err = 'BARRED by a later call' }
    end
    raise_to = wanted ~= '0' and math.max(barred_up_to, wanted + 0)
  end
  expiry = expiry + 0
  if expiry < 0 then
    index, expiry = KEYS[#KEYS], -expiry
    KEYS[#KEYS] = nil
  end
  -- An expiry that is too far ahead would outlast the barrier, which is kept for 30 s.
  local left = expiry - seconds
  if left < 0 or left >= 29 then
    return { err = 'EXPIRED ' .. time[1] }
  end
end
