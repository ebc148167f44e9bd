-- The exact sliding window: a log of the charges of the last clause.per. See
-- clause.lua for an algorithm's functions.
--
-- Keys     the log; and the log of this period, for while another has the first.
--          A log is a sorted set. The charges of one instant are one member,
--          "time units", scored by that time. The header, "1 sum", is scored by the
--          period, or by 0 if only the TTL shows that. A pinned log has its deadline
--          in the header. Its entries end by then, so it needs no check for having lapsed.
-- Reading  "1 used at left need wait refill". A charge is logged at time `at`, and the
--          last one ends after `left`. There is room for `need` units after `wait`;
--          need is ahead + cost, less any whole windows' worth. There is more room
--          than now after `refill`.
--          take gives 0 instead if it has more ended entries to drop first.
--
-- Needs  int, now, wrong_type, floor, format, lifetime, match, max, min, refuse, may_be_own, time_stored
-- Needs  drop_ttl, expire, pin, unlist, unpin
-- Gives  log

local log = {}

do
  local FEW = 16            -- entries that any call may go through
  local budget = 800        -- and how many more the calls of one batch may, between them
  local BELOW_ENTRIES = 1e14 -- a score above every header's

  local deadline, left -- of the log whose header was read last, if it is pinned

  local function entry(member)
    local time, units = match(member, '^(%d+) (%d+)$')
    if not time then
      wrong_type("the limit's key was not written by Redweir")
    end
    return time + 0, units + 0
  end

  local function entry_at(key, rank)
    return entry(redis.call('ZRANGE', key, int(rank), int(rank))[1])
  end

  local function sum_in(header)
    local _
    _, deadline, left = unpin(header)
    return header and (match(header, deadline and ' 1 (%d+)$' or '^1 (%d+)$') or refuse(header)) + 0 or 0
  end

  -- trim drops the entries up to a time, and records the sum of the rest. With micros,
  -- the log then lasts for that long; call prepare first.
  local function trim(key, clause, time, sum, micros)
    redis.call('ZREMRANGEBYSCORE', key, '0', int(time))
    if sum <= 0 then
      deadline = nil
      return unlist(key)
    end
    local header = format('1 %d', sum)
    if micros and clause.pins or not micros and deadline then
      redis.call('ZADD', key, clause.per_text, (pin(key, header, micros and lifetime(micros) or left, deadline)))
      return
    end
    redis.call('ZADD', key, clause.per_text, header)
    if micros then
      expire(key, lifetime(micros))
    end
  end

  -- prepare takes the TTL off a log that is about to be pinned.
  local function prepare(key, clause)
    if clause.pins and not deadline then
      drop_ttl(key)
    end
  end

  -- resize changes the entry at a time from one size to another.
  local function resize(key, time, from, to)
    if to > 0 then
      redis.call('ZADD', key, int(time), format('%d %d', time, to))
    end
    if from > 0 then
      redis.call('ZREM', key, format('%d %d', time, from))
    end
  end

  -- read returns the usage, and the rank and time of the oldest entry that counts. If
  -- many entries have ended it drops them, and returns nothing if it did not get through all.
  local function read(key, clause)
    local page = redis.call('ZRANGE', key, '0', '2')
    local used, most = sum_in(page[1]), max(budget, FEW + 1)
    local i, ended, last_ended, oldest = 2, 0, nil, nil
    while page[i] and ended < most do
      local time, units = entry(page[i])
      if time + clause.per > now() then
        oldest = time
        break
      end
      i, used, ended, last_ended = i + 1, used - units, ended + 1, time
      if not page[i] and used > 0 and ended < most then
        i, page = 1, redis.call('ZRANGE', key, int(ended + 1), int(min(4 * ended, most)))
      end
    end
    if ended <= FEW then
      return used, ended + 1, oldest
    end
    budget = budget - ended
    trim(key, clause, last_ended, used)
    return (oldest or used == 0) and used or nil, 1, oldest
  end

  -- time_holding returns the time of the entry that holds the nth of the units in use,
  -- which start at rank first. Where that lies deep in a log whose entries differ in
  -- size, it goes by their average.
  local function time_holding(key, nth, used, first)
    local count = redis.call('ZCARD', key) - first
    if count < used then
      local page = redis.call('ZRANGE', key, int(first), int(first + min(nth, max(floor(budget / 4), FEW)) - 1))
      budget = budget - #page
      for _, member in ipairs(page) do
        local time, units = entry(member)
        nth, used = nth - units, used - units
        if nth <= 0 then
          return time
        end
      end
      first, count = first + #page, count - #page
    end
    return (entry_at(key, first + min(math.ceil(nth * count / used), count) - 1))
  end

  function log.locate(key, second_key, clause)
    if redis.call('EXISTS', second_key) == 1 then
      return second_key
    end
    local header, period = unpack(redis.call('ZRANGE', key, '0', '0', 'WITHSCORES'))
    if not header or sum_in(header) == 0 or period + 0 == clause.per then
      return key
    elseif period + 0 == 0 and may_be_own(time_stored(key, (entry_at(key, -1))) or clause.per, clause) then
      return key
    end
    return second_key
  end

  function log.take(key, clause, times, ahead)
    local used, first, oldest = read(key, clause)
    if not used then
      return 0
    end
    local newest, size = 0, 0
    if oldest then
      newest, size = entry_at(key, -1)
    end
    local at = max(now(), newest)
    local fit = floor((clause.most - used - ahead) / clause.cost)
    if fit > 0 and times > 0 then
      local units, from = min(fit, times) * clause.cost, newest == at and size or 0
      used, first, oldest, newest = used + units, 1, oldest or at, at
      prepare(key, clause)
      resize(key, at, from, from + units) -- before trim, since maxmemory can refuse only a script's first write
      trim(key, clause, now() - clause.per, used, at + clause.per - now())
    end

    local function until_ended(units)
      if units <= 0 or used == 0 then
        return 0
      end
      return (units == 1 and oldest or time_holding(key, units, used, first)) + clause.per - now()
    end
    local n = clause.rate -- clause.most is far higher for a charge that need not fit
    local need, surplus = (ahead + clause.cost - 1) % n + 1, used - n
    local refill = until_ended(max(surplus, 0) + 1)
    local wait = need == 1 and surplus >= 0 and refill or until_ended(surplus + need)
    return fit, format('1 %d %d %d %d %d %d', used, at, max(newest + clause.per - now(), 0), need, wait, refill)
  end

  function log.give(key, clause, units, reading)
    local at = reading[3]
    local member = at + clause.per > now() and redis.call('ZRANGEBYSCORE', key, int(at), int(at))[1]
    if not member then
      return
    end
    local _, size = entry(member)
    units = min(units, size)
    local sum = sum_in(redis.call('ZRANGE', key, '0', '0')[1]) - units
    prepare(key, clause)
    resize(key, at, size, size - units)
    trim(key, clause, BELOW_ENTRIES, sum, sum > 0 and max(entry_at(key, -1) + clause.per - now(), 0))
  end

  function log.forget(key)
    redis.call('UNLINK', key) -- which frees a long log in the background
    unlist(key)
  end
end
