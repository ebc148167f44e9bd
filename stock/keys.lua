-- Names a sale's keys. Every stock script takes all of them, in this order.
--
-- main      hash: the format version, the config, the state, and each restock
-- items     hash: item -> "stocked available reserved sold retired cap"
-- orders    hash: order id -> record; see orders.lua
-- buyers    hash: "buyer", or "buyer item" -> units that count against a cap
-- holds     sorted set: reserved orders, by when they expire
-- finished  sorted set: finished orders, by when retention removes them
-- scans     sorted set: running scans, by when they are given up for dead
-- events    stream: changes to orders that no consumer has acknowledged
--
-- All of them exist for as long as the sale does, so a key that is absent was
-- lost. MARKER keeps a hash or a sorted set from ever being empty; a stream
-- outlives its entries by itself.
--
-- Users' text arrives escaped: it is not empty, and has no space, bar or line
-- break. Times are the server's, in microseconds.

local VERSION, MARKER, KEY_COUNT = '1', '', 8

local key

-- open_keys returns how many of the keys exist. It refuses another format.
local function open_keys(main, items, orders, buyers, holds, finished, scans, events)
  key = {
    main = main, items = items, orders = orders, buyers = buyers,
    holds = holds, finished = finished, scans = scans, events = events,
  }
  local version = redis.call('HGET', main, 'version')
  if version ~= VERSION and redis.call('EXISTS', main) == 1 then
    unreadable(version, 'the sale')
  end
  return redis.call('EXISTS', main, items, orders, buyers, holds, finished, scans, events)
end
