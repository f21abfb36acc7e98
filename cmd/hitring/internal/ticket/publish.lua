-- Stores a secret that signs tickets.
--
-- KEYS[1]   the secret's hash
-- ARGV[1]   the secret
-- ARGV[2]   for how many seconds its tickets work
--
-- Returns 1.

redis.call('HSET', KEYS[1], 'secret', ARGV[1])
return redis.call('EXPIRE', KEYS[1], ARGV[2])
