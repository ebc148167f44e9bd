-- What the shortcut knows of buckets and windows: how to admit calls that all fit, on a key
-- that is unused or that only their clause's period uses. Its readings and states must be
-- those of bucket.lua and window.lua, byte for byte.
--
-- Needs  clock, read_usage, format, lifetime, match, min, bucket_at, bucket_state
-- Gives  admitter

-- admitter returns a function for a clause, as clause.lua describes it. It returns nothing
-- for a clause that only the script can decide.
--
-- admit(key, times) only reads. If it can admit that many calls, it returns their reading, the
-- state to store and its TTL, whether the key was unused, and its deadline if it is pinned.
local function admitter(text)
  local cost, most, per_text, rate = match(text, '^bucket (%d+) (%d+) (%d+) (%d+)')
  if cost then
    local per, time_text = per_text + 0, format('%d', clock)
    cost, most, rate = cost + 0, most + 0, rate + 0
    return function(key, times)
      local stored, was = read_usage(key)
      local used, credit, history = 0, 0, nil
      if stored then
        used, credit, history = bucket_at(stored, clock, rate, per, per_text)
      end
      if used and used + times * cost <= most then
        local state, micros = bucket_state(used + times * cost, credit, history, time_text, rate, per, per_text)
        return state, state, lifetime(micros), not stored, was
      end
    end
  end

  local per, start
  cost, most, per, start = match(text, '^window (%d+) (%d+) (%d+) %d+ (%d+)')
  if not cost then
    return
  end
  cost, most, per = cost + 0, most + 0, per + 0
  start = start == '1' and clock - clock % per or start + 0
  if start > 0 and (clock < start or clock >= start + per) then
    return
  end
  return function(key, times)
    local stored, was, ms_left = read_usage(key)
    local used, since = 0, clock
    if stored then
      used, since = match(stored, '^1 (%d+) (%d+)$')
      if not used then
        return
      end
      used, since = used + 0, since + 0
      -- Outside a calendar, only the TTL shows whose period this is; see periods.lua.
      local period = start > 0 and per or clock + ((ms_left or redis.call('PTTL', key)) - 2) * 1000 - since
      if math.abs(period - per) > min(per / 16, 100000) then
        return
      elseif since < start or since + per <= clock then
        used, since = 0, clock
      end
    end
    if used + times * cost <= most then
      local state, left = format('1 %d %d', used + times * cost, since), (start > 0 and start or since) + per - clock
      return state .. format(' %d', left), state, lifetime(left), not stored, was
    end
  end
end
