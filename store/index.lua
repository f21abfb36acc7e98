-- Lists a counter in the index for a while, and drops those whose time is up.
--
-- KEYS[1]   the index: a sorted set of names, scored by when they lapse
-- ARGV[1]   the counter's name
-- ARGV[2]   the time, in Unix seconds
-- ARGV[3]   for how many seconds to list it
--
-- Returns an empty array.

redis.call('ZADD', KEYS[1], 'GT', string.format('%d', ARGV[2] + ARGV[3]), ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', ARGV[2])
if redis.call('TTL', KEYS[1]) < tonumber(ARGV[3]) then
  redis.call('EXPIRE', KEYS[1], ARGV[3])
end
return {}
