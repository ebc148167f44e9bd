-- The token bucket and the leaky bucket: usage drains at rule.rate units every
-- rule.per. See rule.lua for take and give.
--
-- Key      a string: "1 used credit at per born returned"
--          At time `at`, usage was used - credit/per. The bucket was last unused
--          at `born`, and refunds have since given back `returned` units.
-- Reading  the same

do
  local newborn -- the history of a bucket that was unused until now

  local function read(key, rule)
    local time, stored = now(), fetch(key)
    if stored then
      local used, credit, at, per, history = match(stored, '^1 (%d+) (%d+) (%d+) (%d+) (%d+ %d+)$')
      if not used then
        refuse(stored)
      end
      if per ~= rule.per_text then
        credit = floor(credit / per * rule.per)
      end
      local elapsed = time - at
      local drained, rest = divide(max(elapsed, 0), rule.rate, credit + 0, rule.per)
      used = used - drained
      if used > 0 then
        return used, rest, history, elapsed < 0
      end
    end
    return 0, 0
  end

  local function spell(rule, used, credit, history)
    rule.stamp = rule.stamp or format('%d %s', now(), rule.per_text)
    if not history then
      newborn = newborn or format('%d 0', now())
    end
    return format('1 %d %d %s %s', used, credit, rule.stamp, history or newborn)
  end

  local function write(key, rule, used, credit, state)
    store(key, state, (used - credit / rule.per) * rule.per / rule.rate)
  end

  local function take(key, rule, times, ahead)
    local used, credit, history, clock_went_back = read(key, rule)
    local fit = floor((rule.most - used - ahead) / rule.cost)
    if fit > 0 then
      used = used + min(fit, times) * rule.cost
    end
    local state = spell(rule, used, credit, history)
    -- A state from the future would not drain until the clock caught up with it.
    if times > 0 and (fit > 0 or clock_went_back) then
      write(key, rule, used, credit, state)
    end
    return fit, state
  end

  local function give(key, rule, units, reading)
    local _, was_used, was_credit, was_at, _, was_born, was_returned = unpack(reading)
    local used, credit, history = read(key, rule)
    local born, returned = match(history or '0 0', '(%d+) (%d+)')
    if born + 0 ~= was_born then
      return
    end

    -- The charge drains once the usage ahead of it has. Any refund since may have
    -- been of that usage.
    local left = was_used - (returned - was_returned)
    if left <= rule.cost then
      left, was_credit = rule.cost, 0
    end
    local drained, part = divide(max(now() - was_at, 0), rule.rate, was_credit, rule.per)
    left = left - drained
    if left <= 0 then
      return
    elseif left <= units then
      units, credit = left, credit - part
    end

    used = used - units
    if credit < 0 then
      used, credit = used + 1, credit + rule.per
    end
    if used > 0 then
      write(key, rule, used, credit, spell(rule, used, credit, format('%s %d', born, returned + units)))
    else
      redis.call('DEL', key)
    end
  end

  algorithms.bucket = { take = take, give = give }
end
