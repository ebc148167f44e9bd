-- The shortcut of one.lua and decide.lua. It answers parts in turn, and leaves the rest to the
-- script from the first that admit.lua cannot admit under every clause.
--
-- Needs  answered, index, deadline_in, enlist, pin, write_index, written, written_ms, admitter
-- Gives  shortcut

local function shortcut()
  local KEYS, call = KEYS, redis.call
  local limits -- one for each clause of the current call: its admit, and what that last gave
  local bare   -- the call is one.lua's: it has only its clause, and calls on one key share a part

  -- read_clauses sets limits from the clauses in ARGV[first] to ARGV[last], and reports whether it could.
  local function read_clauses(first, last)
    limits = {}
    for a = first, last do
      local admit = admitter(ARGV[a])
      if not admit then
        return false
      end
      limits[#limits + 1] = { admit = admit, pins = index and string.sub(ARGV[a], -1) == '1', value = false, ttl = false, deadline = false }
    end
    return true
  end

  -- charge returns the reply to calls on the keys after KEYS[k], and whether those were all unused.
  local function charge(part, k, times)
    local reply, all_unused = { times, false }, true
    for i = 1, #limits do
      local limit, unused = limits[i], nil
      reply[i + 1], limit.value, limit.ttl, unused, limit.was = limit.admit(KEYS[k + i], times)
      if not limit.value then
        return
      end
      all_unused = all_unused and unused
    end
    for i = 1, #limits do
      local limit, key, _ = limits[i], KEYS[k + i], nil
      if limit.pins then
        limit.value, _, limit.deadline = pin(key, limit.value, limit.ttl, limit.was)
        call('SET', key, limit.value)
      else
        limit.deadline = deadline_in(limit.ttl)
        call('SET', key, limit.value, 'PXAT', limit.deadline)
      end
      if not bare then
        written[key], written_ms[key] = not limit.pins and limit.value, limit.ttl
      end
      answered[part] = false -- if the next write fails, the script must not repeat this one
    end
    return reply, all_unused
  end

  -- create gives the keys after KEYS[k] what the last call stored, if they are all unused. It
  -- reports whether they were. The first SET checks its own key.
  local function create(part, k)
    for i = 1, bare and 0 or #limits do
      if written[KEYS[k + i]] then
        return false
      end
    end
    if limits[2] and call('EXISTS', unpack(KEYS, k + 2, k + #limits)) > 0 then
      return false
    end
    for i = 1, #limits do
      local limit, key = limits[i], KEYS[k + i]
      if limit.pins then
        if not call('SET', key, limit.value, 'NX') then
          return false
        end
        enlist(key, limit.deadline)
      elseif not call('SET', key, limit.value, 'PXAT', limit.deadline, 'NX') then
        return false
      elseif not bare then
        written[key], written_ms[key] = limit.value, limit.ttl
      end
      answered[part] = false
    end
    return true
  end

  -- Most keys of a large set are unused when a call comes, and the same call at the same instant
  -- leaves them all alike. So after one part with unused keys, the next is assumed to be another.
  local shape, byte, k, a, alike = ARGV[1], string.byte, 0, 2, false
  for part = 1, #shape / 5 do
    local keys, flags, calls, args, times = byte(shape, 5 * part - 4, 5 * part)
    bare = args == 1
    if calls > 1 then
      return
    elseif flags < 4 then -- not an echo
      if not ((bare or ARGV[a] == '1') and read_clauses(bare and a or a + 1, a + args - 1)) then
        return
      end
      a, alike = a + args, false
    end

    if alike and times == 1 and create(part, k) then
      answered[part] = answered[part - 1]
    else
      local reply, unused = charge(part, k, times)
      if not reply then
        return
      end
      answered[part], alike = bare and times == 1 and reply[2] or reply, unused and times == 1
    end
    k = k + keys
  end
  write_index()
  return answered
end
