-- Shows that a key's server runs scripts.
--
-- Key     any; it only chooses the server
-- Reply   1
-- Replay  harmless

return serve(function() end, function() return 1 end)
