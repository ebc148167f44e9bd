-- Makes a script safe to resend by keeping each part's replies in a receipt. It
-- is joined in after batch.lua for an Op with Receipt, and gives a serve of its own.
--
-- Key      the part's last key is its receipt, which open does not see
-- Serial   ends in "?" if the part must not run now. Its calls then get the stored
--          replies, or the error NOTRUN if there are none.
--          "1+<ms>" says that the receipt is a request's, and how long to keep it; see
--          request.go. Each reply then starts with "=" if it was stored, or else with "+"
-- Receipt  lines: the serial, then "+reply" or "-error" for each call
-- Replay   the same serial gets the stored replies, and the receipt is written
--          again so that WAIT has something to wait for. A lower serial is a
--          stray attempt that nobody awaits, and changes nothing.
--
-- A client reuses a receipt key once its part is settled, so receipts number no
-- more than its concurrent parts. Replies must be strings without a line break.
--
-- Needs  allow_rewrite, batch, serve, set_for, unpin
-- Gives  serve

local serve_each = serve

local function serve(open, call, close)
  local KEEP_MS = '60000'
  local receipt, request_ms, deadline, lines, replay, skip, done

  local function open_once(...)
    local keys = { ... }
    receipt = table.remove(keys)
    local stored
    stored, deadline = unpin(redis.call('GET', receipt))
    local serial, mark, ms = string.match(batch.serial, '^(%d+)(.?)(%d*)$')
    request_ms = mark == '+' and ms
    local stored_serial = tonumber(string.match(stored or '', '^%d+') or '0')
    if stored_serial > tonumber(serial) then
      error('a later call has used this receipt', 0)
    end
    lines = { serial }
    done = 1
    replay = stored_serial == tonumber(serial)
    skip = replay or mark == '?'
    if replay then
      allow_rewrite(receipt)
      for line in string.gmatch(stored, '\n([^\n]*)') do
        lines[#lines + 1] = line
      end
    elseif not skip then
      open(unpack(keys))
    end
  end

  local function call_once(...)
    done = done + 1
    if not skip then
      local ok, reply = pcall(call, ...)
      lines[done] = ok and '+' .. reply or '-' .. string.gsub(type(reply) == 'table' and reply.err or reply, '\n', ' ')
    elseif not replay then
      lines[done] = '-NOTRUN'
    end
    local text = string.sub(lines[done], 2)
    if string.sub(lines[done], 1, 1) == '-' then
      error(text, 0)
    end
    return request_ms and (replay and '=' or '+') .. text or text
  end

  local function close_once()
    if close and not skip then
      close()
    end
    set_for(receipt, table.concat(lines, '\n'), request_ms or KEEP_MS, deadline)
  end

  return serve_each(open_once, call_once, close_once)
end
