-- The approximate sliding window: usage is this window's count, plus the part of
-- the last one's that the past rule.per still overlaps, rounded up. See rule.lua
-- for take and give.
--
-- Key      a string: "1 current previous start", where start is this window's
-- Reading  "1 current previous start left", where left is the time until it ends

do
  local function read(key, rule)
    local time, stored = now(), fetch(key)
    if stored then
      local current, previous, start = match(stored, '^1 (%d+) (%d+) (%d+)$')
      if not current then
        refuse(stored)
      end
      current, previous, start = current + 0, previous + 0, start + 0
      if time >= start + rule.per then
        previous = current
        current, start = 0, start + rule.per
      end
      if time < start + rule.per and current + previous > 0 then
        return current, previous, start, start + rule.per - time
      end
    end
    return 0, 0, time, rule.per
  end

  local function write(key, rule, current, previous, start, left)
    store(key, format('1 %d %d %d', current, previous, start), current > 0 and left + rule.per or left)
  end

  local function take(key, rule, times, ahead)
    local current, previous, start, left = read(key, rule)
    local overlap = divide(previous, min(left, rule.per), rule.per - 1, rule.per)
    local fit = floor((rule.most - current - overlap - ahead) / rule.cost)
    if fit > 0 and times > 0 then
      current = current + min(fit, times) * rule.cost
      write(key, rule, current, previous, start, left)
    end
    return fit, format('1 %d %d %d %d', current, previous, start, left)
  end

  local function give(key, rule, units, reading)
    local current, previous, start, left = read(key, rule)
    if start == reading[4] and current > 0 then
      write(key, rule, max(current - units, 0), previous, start, left)
    elseif start == reading[4] + rule.per and previous > 0 then
      write(key, rule, current, max(previous - units, 0), start, left)
    end
  end

  algorithms.counters = { take = take, give = give }
end
