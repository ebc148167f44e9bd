-- Adds one chunk of members to a set, and returns how many were new.

local set = KEYS[1]
if #ARGV > 1000 then -- unpack fails at a few thousand
  return redis.error_reply('TOO_MANY at most 1000 members at a time')
end
return redis.call('SADD', set, unpack(ARGV))
