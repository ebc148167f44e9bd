-- Keeps state from a server that evicts keys with a TTL. See pin.go. It is joined in
-- ahead of batch.lua, or of a shortcut that asks for it. Such a shortcut calls write_index
-- if it answers every part.
--
-- A pinned key has no TTL. Its value, or the part of it that has the format version, is
-- "2 @<deadline> <what it would otherwise be>". The deadline is the last millisecond of the
-- key's life, on the server's clock. Every script reads both forms. It writes the pinned
-- form if it was given an index, and the form with a TTL if not.
--
-- Index  a sorted set: pinned key -> a time no later than its deadline. So a write that
--        moves a deadline on, as most do, leaves the index alone.
--
-- `was`, below, is the deadline that unpin gave for the key, if it gave one.
--
-- Needs  clock, index
-- Gives  deadline_in, enlist, pin, unlist, unpin, write_index

local listed -- key -> its new score in the index, or false to remove it

-- unpin returns a stored value as it would be with a TTL, so false if it has lapsed.
-- If it is pinned, its deadline and the ms until then follow.
local function unpin(stored)
  if stored and string.byte(stored, 3) == 64 then -- "@"
    local deadline, value = string.match(stored, '^2 @(%d+) (.*)$')
    if deadline then
      deadline = deadline + 0
      local left = deadline - math.floor(clock / 1000)
      return left >= 0 and value, deadline, left
    end
  end
  return stored
end

-- enlist gives key a score in the index, as text.
local function enlist(key, score)
  if index then
    listed = listed or {}
    listed[key] = score
  end
end

-- unlist takes a key that has been deleted out of the index.
local function unlist(key)
  enlist(key, false)
end

-- deadline_in returns the deadline of what is to last for ms, as text and as a number.
local function deadline_in(ms)
  local deadline = math.floor(clock / 1000) + ms
  return string.format('%d', deadline), deadline
end

-- pin returns the pinned form of value, to last for ms, and its deadline as a number and
-- as text. The caller stores it under key.
local function pin(key, value, ms, was)
  local text, deadline = deadline_in(ms)
  if not was or deadline < was then
    enlist(key, text)
  end
  return '2 @' .. text .. ' ' .. value, deadline, text
end

-- write_index ends a script call. It fails no call, since their work is done; an index
-- that cannot be written cannot be swept either, and the sweeper reports that.
local function write_index()
  if not listed then
    return
  end
  local added, removed, n = {}, {}, 0
  for key, score in pairs(listed) do
    if score then
      added[n + 1] = score
      added[n + 2] = key
      n = n + 2
    else
      removed[#removed + 1] = key
    end
  end
  if n > 0 then -- first, since a slot that is migrating refuses a key that has been emptied
    redis.pcall('ZADD', index, unpack(added))
  end
  if removed[1] then
    redis.pcall('ZREM', index, unpack(removed))
  end
end
