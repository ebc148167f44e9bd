-- The fixed window and the calendar quota. A window lasts rule.per, from its
-- first charge or from rule.start. See rule.lua for take and give.
--
-- Key      a string: "1 used born", where born is the time of the first charge
-- Reading  "1 used born left", where left is the time until the window ends.
--          There is none, and no charge, if the server's clock lies outside the
--          calendar window that the caller worked out.

do
  local function read(key, rule)
    local time, stored = now(), fetch(key)
    local used, born = 0, 0
    if stored then
      used, born = match(stored, '^1 (%d+) (%d+)$')
      if not used then
        refuse(stored)
      end
      used, born = used + 0, born + 0
    end
    if born < rule.start or born + rule.per <= time then
      used, born = 0, time
    end
    return used, born, (rule.start > 0 and rule.start or born) + rule.per - time
  end

  local function write(key, used, born, left)
    store(key, format('1 %d %d', used, born), left)
  end

  local function take(key, rule, times, ahead)
    if rule.start > 0 and (now() < rule.start or now() >= rule.start + rule.per) then
      return 0
    end
    local used, born, left = read(key, rule)
    local fit = floor((rule.most - used - ahead) / rule.cost)
    if fit > 0 and times > 0 then
      used = used + min(fit, times) * rule.cost
      write(key, used, born, left)
    end
    return fit, format('1 %d %d %d', used, born, left)
  end

  local function give(key, rule, units, reading)
    local used, born, left = read(key, rule)
    if used > 0 and born == reading[3] then
      write(key, max(used - units, 0), born, left)
    end
  end

  algorithms.window = { take = take, give = give }
end
