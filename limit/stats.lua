-- Adds one process's counts to a limiter's stats, or reads them.
--
-- Keys       the totals, a hash: "v" -> "1"; minute of the day -> "<Unix minute> <admitted> <refused>"
--            the declaration, a string
--            for each ten minutes of the hour, two sorted sets of key -> calls: the busiest, and
--            the most refused. Each expires before its ten minutes come round again
-- Arguments  "add", admitted, refused, the declaration or "", for how many ms to keep that, how many
--            busiest keys follow; then a key and its calls for each of those, and of the most refused
--            "read", how many minutes, 1 if the keys are wanted
-- Reply      to "add": 1. To "read": {the Unix minute, the declaration, totals, each sorted set}
-- Replay     adds again, so it is never resent
--
-- Needs  expire, int, now_ms, serve, set_expiring, unreadable

local DAY, KEPT_KEYS = 1440, 100
local totals, declaration, lists

local function open(totals_key, declaration_key, ...)
  totals, declaration, lists = totals_key, declaration_key, { ... }
  local version = redis.call('HGET', totals, 'v')
  if version and version ~= '1' then
    unreadable(version, "the stats' key")
  end
end

-- add_keys adds to list the counts in args, from one position up to another.
local function add_keys(list, ms, args, from, to)
  local scores = {}
  for i = from, to, 2 do
    scores[i - from + 1], scores[i - from + 2] = int((redis.call('ZSCORE', list, args[i]) or 0) + args[i + 1]), args[i]
  end
  if not scores[1] then
    return
  end
  redis.call('ZADD', list, unpack(scores))
  local lowest = redis.call('ZRANGE', list, '0', int(-KEPT_KEYS - 1))
  if lowest[1] then
    redis.call('ZREM', list, unpack(lowest))
  end
  expire(list, ms)
end

local function add(minute, admitted, refused, declared, declared_for, busiest, ...)
  local field, args = int(minute % DAY), { ... }
  local was_admitted, was_refused = string.match(redis.call('HGET', totals, field) or '', '^' .. int(minute) .. ' (%d+) (%d+)$')
  redis.call('HSET', totals, 'v', '1', field, string.format('%d %d %d', minute, admitted + (was_admitted or 0), refused + (was_refused or 0)))
  expire(totals, DAY * 60000)
  if declared ~= '' then
    set_expiring(declaration, declared, declared_for)
  end
  local period = math.floor(minute / 10)
  local first, ms = 2 * (period % 6) + 1, (period + 6) * 600000 - 1000 - now_ms()
  add_keys(lists[first], ms, args, 1, 2 * busiest)
  add_keys(lists[first + 1], ms, args, 2 * busiest + 1, #args)
  return 1
end

local function read(minute, minutes, with_keys)
  local fields = {}
  for i = 1, minutes + 0 do
    fields[i] = int((minute - minutes + i) % DAY)
  end
  local reply = { minute, redis.call('GET', declaration), fields[1] and redis.call('HMGET', totals, unpack(fields)) or {} }
  for i = 1, with_keys == '1' and #lists or 0 do
    reply[3 + i] = redis.call('ZRANGE', lists[i], '0', '-1', 'WITHSCORES')
  end
  return reply
end

return serve(open, function(what, ...)
  return (what == 'add' and add or read)(math.floor(now_ms() / 60000), ...)
end)
