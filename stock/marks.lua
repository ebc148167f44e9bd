-- Notices a server that has lost what it confirmed to a client. See marks.go.
--
-- The key marks is a sorted set: client -> its mark, which is the time of its last
-- confirmed call. MARKER's score is the floor. A mark that is no higher than the
-- floor need not be there: the sale was deleted since, an operator accepted the
-- loss, or the mark made way for those of newer clients.
--
-- Every call's first argument starts with "client mark missing|": the last mark that
-- its client was given, and one that the client knows to be missing. Each may be 0.
--
-- Needs  batch, int, now, KEY_COUNT, MARKER, NEVER, key, allow_when_full
-- Needs  keep_set, ttl_of, unlist
-- Gives  check_marks, confirmed, write_mark, reset_marks

local MAX_CLIENTS = 1000
-- MARK_LIFETIME is how long a mark is missed for, and so how long a floor outlives its sale.
local MARK_LIFETIME = 7 * 24 * 3600 * 1000000

-- The part's client: id; stored, its mark on this server or else the floor; known,
-- if it has a mark here; and once a reply needs them, its new mark and their prefix.
local client

local function read_floor()
  return math.max((redis.call('ZSCORE', key.marks, MARKER) or 0) + 0, now() - MARK_LIFETIME)
end

-- set_floor removes every mark, and the key's TTL or deadline.
local function set_floor(floor)
  redis.call('UNLINK', key.marks)
  unlist(key.marks)
  redis.call('ZADD', key.marks, int(floor), MARKER)
end

-- make_room prepares the key for one more client.
local function make_room()
  if ttl_of(key.marks) >= 0 or redis.call('ZCOUNT', key.marks, '-1', '-1') > 0 then -- it is what a deleted sale left
    set_floor(read_floor())
  elseif redis.call('ZCARD', key.marks) >= MAX_CLIENTS then
    local lowest = redis.call('ZRANGE', key.marks, '0', '1', 'WITHSCORES')
    local i = lowest[1] == MARKER and 3 or 1
    redis.call('ZREM', key.marks, lowest[i])
    redis.call('ZADD', key.marks, lowest[i + 1], MARKER)
  end
end

-- write_mark stores the client's new mark, if it has one.
local function write_mark()
  if client.mark then
    if not client.known then
      make_room()
    end
    redis.call('ZADD', key.marks, client.mark, client.id)
  end
end

-- check_marks returns whether the server has all that it confirmed to the part's client.
-- If not, it makes the sale damaged for every client, by leaving it with some of its keys
-- but not all. present is how many there are. The key scans holds nothing that lasts,
-- so that is the one that it adds or removes, and that accept.lua puts right.
local function check_marks(present)
  -- Only the part's first call is asked. If another has a newer mark that is missing,
  -- the client learns that from the reply.
  local id, mark, missing = string.match(ARGV[batch.args_at], '^(%w+) (%d+) (%d+)|')
  mark = mark + 0
  local score = redis.call('ZSCORE', key.marks, id)
  client = { id = id, known = score, stored = score and score + 0 or read_floor() }
  if mark <= client.stored and (missing == '0' or missing + 0 <= read_floor()) then
    return true
  end

  allow_when_full()
  if present == 0 then
    redis.call('ZADD', key.scans, NEVER, MARKER)
  elseif present == KEY_COUNT then
    redis.call('UNLINK', key.scans)
  end
  client.mark = int(math.max(mark, client.stored)) -- so that the next floor covers it, whatever the clock says
  write_mark()
  client.mark = nil
  return false
end

-- confirmed adds "@<stored mark> <new mark> " to a reply that its caller may rely on: to
-- the start of text, or the end of a list. Storing the mark gives WAIT a write to wait for,
-- and with it every earlier one. So a reply that only reports a change is as safe as the
-- change's own.
local function confirmed(reply)
  if not client.mark then
    client.mark = int(math.max(now(), client.stored + 1))
    client.prefix = '@' .. int(client.stored) .. ' ' .. client.mark .. ' '
  end
  if type(reply) == 'string' then
    return client.prefix .. reply
  end
  reply[#reply + 1] = client.prefix
  return reply
end

-- reset_marks raises the floor over every mark so far. With no sale, the floor expires.
local function reset_marks(sale_exists)
  local highest = redis.call('ZRANGE', key.marks, '-1', '-1', 'WITHSCORES')[2] or 0
  set_floor(math.max(now(), highest + 0))
  if not sale_exists then
    keep_set(key.marks, MARK_LIFETIME / 1000)
  end
end
