-- Wraps begin.lua for a remote caller's request, which may have several attempts at once. The
-- request's record keeps all but the first answer from beginning a run.
--
-- Keys       see record.lua; then the request's record: "1 <the first answer's state> <detail>".
--            The detail of a grant is "<the lease's id> <owner>"
-- Arguments  "1" if the wait is over; for how many ms to keep the request's record; the lease's
--            id; then those of begin.lua
-- Reply      as from begin.lua, but { 'granted', the lease's id }. A repeated refusal has only
--            its state, and -1 ms left. { 'over' } if the request's run has ended with no outcome.
-- Replay     finds the record
--
-- Needs  allow_rewrite, read_record, serve, set_for, unpin, unreadable
-- Gives  serve

local serve_each = serve

local REFUSALS = { running = true, mismatch = true, unresolved = true }

local function serve(open, begin)
  local key, request

  local function open_request(record_key, list, request_key)
    key, request = record_key, request_key
    open(record_key, list)
  end

  local function begin_once(last, keep, lease, member, most, term, fingerprint, owner, ...)
    local stored, deadline = unpin(redis.call('GET', request))
    local first, detail = string.match(stored or '', '^1 (%a+) (.*)$')
    if stored and not first then
      unreadable(string.match(stored, '^(%d+) '), "the request's key")
    elseif stored then
      allow_rewrite(request)
      set_for(request, stored, keep, deadline)
      lease, owner = string.match(detail, '^(%S*) ?(.*)$')
      local record = read_record(key)
      if REFUSALS[first] then
        return { first, -1 }
      elseif record.state ~= 'result' and record.state ~= 'failure' and (record.state ~= 'running' or record.owner ~= owner) then
        return { 'over' }
      end
    end

    local reply = begin(member, most, term, fingerprint, owner, ...)
    local state = reply[1]
    if not stored and state ~= 'large' and (state ~= 'running' or last == '1') then
      set_for(request, '1 ' .. state .. ' ' .. (state == 'granted' and lease .. ' ' .. owner or ''), keep, deadline)
    end
    return state == 'granted' and { state, lease } or reply
  end

  return serve_each(open_request, begin_once)
end
