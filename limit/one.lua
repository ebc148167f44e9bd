-- Decides calls under a single clause. Redis runs a script's whole text on each
-- call, so each algorithm has a script of its own, which ends with serve_one.
--
-- Keys      the clause's state
-- Argument  the clause
-- Reply     as from decide in all.lua, or just the reading if one call was granted
-- Replay    charges again, so it is never resent
--
-- Needs  batch, serve, deadline_in, enlist, pin, written, written_ms, max, min, clause_of
-- Gives  serve_one

local function serve_one(algorithm)
  local take, locate, key, second_key = algorithm.take, algorithm.locate, nil, nil

  local function open(first, second)
    key, second_key = first, second
  end

  -- Most keys of a large set are unused when a call comes, and the same call at the same
  -- instant leaves them all alike. So after one such key, the next is assumed to be
  -- another, which takes a single command if it is.
  local last_text, last_reading, new_value, new_ttl, new_deadline, pins

  local function create()
    if pins and redis.call('SET', key, new_value, 'NX') then
      enlist(key, new_deadline)
      return true
    elseif not (pins or written[key]) and redis.call('SET', key, new_value, 'PXAT', new_deadline, 'NX') then
      written[key], written_ms[key] = new_value, new_ttl
      return true
    end
  end

  local function call(text)
    local times = batch.times
    if new_value and text == last_text and times == 1 and create() then
      return last_reading
    end
    local clause = clause_of(text)
    local fit, reading, value, ttl = take(locate and locate(key, second_key, clause) or key, clause, times, 0)
    last_text, last_reading, new_value, new_ttl, pins = text, reading, times == 1 and value, ttl, clause.pins
    if new_value then
      new_value, new_deadline = pins and pin(key, value, ttl) or value, deadline_in(ttl)
    end
    if not reading then
      return fit
    end
    local granted = min(fit, times)
    return granted == 1 and reading or { max(granted, 0), reading }
  end

  return serve(open, call)
end
