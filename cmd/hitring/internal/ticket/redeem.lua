-- Takes one step in the use of a ticket. Each can be repeated.
--
-- KEYS[1]   the hash of the secret that signed it
-- ARGV[1]   read, claim or release
-- ARGV[2]   the ticket's serial number
-- ARGV[3]   the claim: a cost, a colon and a random text
--
-- Returns nil if the hash is gone. Otherwise read returns the secret, and the others
-- the first claim to the ticket.

local secret, holder = unpack(redis.call('HMGET', KEYS[1], 'secret', ARGV[2]))
if not secret or ARGV[1] == 'read' then
  return secret
end
if ARGV[1] == 'claim' and not holder then
  redis.call('HSET', KEYS[1], ARGV[2], ARGV[3])
elseif ARGV[1] == 'release' and holder == ARGV[3] then
  redis.call('HDEL', KEYS[1], ARGV[2])
end
return holder or ARGV[3]
