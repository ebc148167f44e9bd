-- The shortcut of one.lua for a lone call that a bucket admits, which is what a quiet
-- process sends. It stores what bucket.lua would, and leaves that every rarer case.

local function shortcut()
  if ARGV[1] ~= '\1\0\1\1\1' then -- one key, one call, one time
    return
  end
  local key, match = KEYS[1], string.match
  local cost, most, per_text, rate = match(ARGV[2], '(%d+) (%d+) (%d+) (%d+)')
  local time, stored = redis.call('TIME'), redis.call('GET', key)
  local now, per, used, credit, history = time[1] * 1000000 + time[2], per_text + 0, 0, 0, nil
  rate = rate + 0
  if stored then
    local was_used, was_credit, at, was_per
    was_used, was_credit, at, was_per, history = match(stored, '^1 (%d+) (%d+) (%d+) (%d+) (%d+ %d+)$')
    local elapsed = was_per == per_text and now - at or -1
    local drained = elapsed >= 0 and elapsed * rate + was_credit
    if not drained or drained >= 2 ^ 53 then
      return
    end
    credit = drained % per
    used = was_used - (drained - credit) / per
  end
  if used <= 0 then
    used, credit, history = 0, 0, string.format('%d 0', now)
  end
  used = used + cost
  local ttl = (used - credit / per) * per / rate / 1000 + 2
  if used <= most + 0 and ttl < 9e12 then
    local state = string.format('1 %d %d %d %s %s', used, credit, now, per_text, history)
    redis.call('SET', key, state, 'PX', string.format('%d', ttl))
    return { state }
  end
end
