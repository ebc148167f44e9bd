-- A mirror that keeps Redisson's key in step with the gate. An owner holds only
-- if both say so. rlock.lua or rwlock.lua follows, and fills in `bare`:
--   admits(owner)  whether owner may join those who hold the key now
--   has(owner), add(owner, term), extend(owner, term), remove(owner)
--
-- Keys       the gate's; then Redisson's key, and one for rlock.lua or rwlock.lua
-- Arguments  Redisson's channel and its twin, ahead of the operation's. Our waiters
--            subscribe to both, so the difference tells whether Java waits.

local bare = {}
local channel, twin

-- Java ignores the queue, and could lose every race to it. So when Java waits, a
-- release keeps our waiters out for YIELD_MS, at most once in YIELD_EVERY_MS.
local YIELD_MS, YIELD_EVERY_MS = 50, 250

local own = {}
for name, value in pairs(gate) do
  own[name] = value
end

-- subscribers counts what the server will tell: an older one has no sharded channels.
local function subscribers(name)
  local count = 0
  for _, kind in ipairs({ 'NUMSUB', 'SHARDNUMSUB' }) do
    count = count + ((redis.pcall('PUBSUB', kind, name) or {})[2] or 0)
  end
  return count
end

local function java_waits()
  local count = subscribers(channel)
  return count > 0 and count > subscribers(twin)
end

-- yielding returns the ms for which Java still has the first turn, or nil.
local function yielding()
  local left = (queue.noted('!yield') or 0) - (YIELD_EVERY_MS - YIELD_MS)
  return left > 0 and left or nil
end

local function bare_left()
  return time_left(bare.key, 'the key with the shared name')
end

-- field reads Redisson's hash. Another library's string has no fields.
local function field(name)
  local value = redis.pcall('HGET', bare.key, name)
  return type(value) == 'string' and value or nil
end

-- announce reaches Redisson's waiters whichever way they listen.
local function announce(message)
  redis.pcall('PUBLISH', channel, message)
  redis.pcall('SPUBLISH', channel, message)
end

-- free deletes Redisson's key, and wakes one waiter in each Java client, or all.
local function free(wake_all)
  redis.call('DEL', bare.key)
  if java_waits() and not queue.noted('!yield') then
    queue.note('!yield', YIELD_EVERY_MS)
  end
  if wake_all then
    announce('1')
  end
  -- Java keeps a "0" for a thread that is about to sleep, but drops a "1".
  announce('0')
end

function gate.wrap(call)
  return function(channel_name, twin_name, ...)
    channel, twin = channel_name, twin_name
    return call(...)
  end
end

function gate.open(...)
  local key, other = select(own.overlaps and 6 or 4, ...)
  bare.key = key
  bare.other = other
  own.open(...)
end

function gate.idle()
  return own.idle() and not bare_left()
end

function gate.admits(owner, ahead)
  return (not bare_left() or bare.admits(owner)) and own.admits(owner, ahead) and not yielding()
end

function gate.blocker()
  local ours = own.blocker()
  if ours then
    -- Nothing tells a reader that gives way to Java when Java stops waiting.
    return own.overlaps and java_waits() and math.min(ours, YIELD_MS) or ours
  end
  local theirs = bare_left()
  if theirs then
    return theirs, true
  end
  return yielding()
end

function gate.find(owner)
  local record, broken = own.find(owner)
  if record and bare.has(owner) then
    return record, broken
  end
end

function gate.add(owner, record, term)
  own.add(owner, record, term)
  bare.add(owner, term)
end

function gate.extend(owner, term)
  own.extend(owner, term)
  bare.extend(owner, term)
end

function gate.remove(owner)
  local removed, whole = own.remove(owner)
  if not bare.has(owner) then
    return removed, false
  end
  bare.remove(owner)
  return true, whole
end

function gate.clear()
  if bare_left() then
    free(own.overlaps)
  end
  own.clear()
end
