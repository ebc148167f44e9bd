-- The exact sliding window: a log of the charges of the last rule.per. See
-- rule.lua for take and give.
--
-- Key      a sorted set. The charges of one instant are one member, "time units",
--          scored by that time. The header, "1 sum", has score 0.
-- Reading  "1 used at left need wait". A charge is logged at time `at`, and the
--          last one ends after `left`. There is room for `need` units after
--          `wait`; need is ahead + cost, less any whole windows' worth.

do
  local PAGE = 64

  local function entry(member)
    local time, units = match(member, '^(%d+) (%d+)$')
    if not time then
      wrong_type("the limit's key was not written by Redweir")
    end
    return time + 0, units + 0
  end

  -- read returns the usage, how many entries have ended, and the newest entry.
  local function read(key, rule)
    local newest = redis.call('ZRANGE', key, '-1', '-1')[1]
    if not newest then
      return 0, 0, 0, 0
    end
    local past = redis.call('ZRANGEBYSCORE', key, '0', int(now() - rule.per))
    local used = match(past[1] or '', '^1 (%d+)$') or refuse(past[1] or '')
    for i = 2, #past do
      local _, units = entry(past[i])
      used = used - units
    end
    return used + 0, #past - 1, entry(newest)
  end

  -- write drops what has ended, and changes the entry at a time from one size to another.
  local function write(key, rule, used, time, from, to)
    -- This comes first because maxmemory can refuse only a script's first write.
    if to > 0 then
      redis.call('ZADD', key, int(time), format('%d %d', time, to))
    end
    if from > 0 then
      redis.call('ZREM', key, format('%d %d', time, from))
    end
    redis.call('ZREMRANGEBYSCORE', key, '0', int(now() - rule.per))
    if used > 0 then
      redis.call('ZADD', key, '0', format('1 %d', used))
      local newest = entry(redis.call('ZRANGE', key, '-1', '-1')[1])
      redis.call('PEXPIRE', key, lifetime(newest + rule.per - now()))
    end
  end

  -- until_freed returns how long it is until the oldest `units` in use have ended.
  local function until_freed(key, rule, first, units)
    while units > 0 do
      local page = redis.call('ZRANGE', key, int(first), int(first + min(units, PAGE) - 1))
      if #page == 0 then
        break
      end
      for _, member in ipairs(page) do
        local time, size = entry(member)
        units = units - size
        if units <= 0 then
          return time + rule.per - now()
        end
      end
      first = first + #page
    end
    return 0
  end

  local function take(key, rule, times, ahead)
    local used, ended, newest, size = read(key, rule)
    local at = max(now(), newest)
    local fit = floor((rule.most - used - ahead) / rule.cost)
    if fit > 0 and times > 0 then
      local units, from = min(fit, times) * rule.cost, newest == at and size or 0
      used, ended, newest = used + units, 0, at
      write(key, rule, used, at, from, from + units)
    end
    local need = (ahead + rule.cost - 1) % rule.most + 1
    local wait = until_freed(key, rule, ended + 1, used + need - rule.most)
    return fit, format('1 %d %d %d %d %d', used, at, max(newest + rule.per - now(), 0), need, wait)
  end

  local function give(key, rule, units, reading)
    local at, used = reading[3], read(key, rule)
    local member = at + rule.per > now() and redis.call('ZRANGEBYSCORE', key, int(at), int(at))[1]
    if member then
      local _, size = entry(member)
      units = min(units, size)
      write(key, rule, used - units, at, size, size - units)
    end
  end

  algorithms.log = { take = take, give = give }
end
