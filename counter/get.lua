-- Reads a counter.
--
-- Key        see the layout
-- Arguments  the field
-- Reply      the value, or nil if the counter is absent
-- Replay     reads again

return serve(open, get)
