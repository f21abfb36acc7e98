-- Records that a server is alive, or has left, in its counter's registry.
--
-- KEYS[1]   the registry
-- ARGV[1]   the server's field
-- ARGV[2]   its entry, or "" to leave
-- ARGV[3]   the time, in Unix milliseconds
-- ARGV[4]   its Resolution, in seconds
-- ARGV[5]   its Retention, in seconds
-- ARGV[6]   how many seconds the registry outlives the longest Retention
-- ARGV[7]   "1" to count the servers now
--
-- Returns the counter's Resolution, its longest Retention before and after, the
-- number of live servers that limit, the longest flush interval among them, and
-- the entry that was replaced. With another Resolution it changes nothing.

local SWEEP_EVERY, LIST_DEAD_FOR = 5000, 300000
local registry, field, entry, now = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])

local function decimal(number)
  return string.format('%d', number)
end

local resolution, before, needed, swept, limiters, slowest, replaced = unpack(redis.call(
  'HMGET', registry, 'resolution', 'retention', 'needed', 'swept', 'limiters', 'slowest', field))
if resolution and resolution ~= ARGV[4] then
  return {resolution, before, before, '0', '0', ''}
end

-- The longest Retention holds until the last hit written under it has aged out.
local retention = before
if not before or tonumber(ARGV[5]) >= tonumber(before) or now > tonumber(needed) then
  retention, needed = ARGV[5], decimal(now + 1000 * (ARGV[5] + ARGV[6]))
end
redis.call('HSET', registry, 'resolution', ARGV[4], 'retention', retention, 'needed', needed, field, entry)
if entry == '' then
  redis.call('HDEL', registry, field)
end

-- One server's beat walks the fleet for all, so a beat stays cheap in a large one.
if ARGV[7] == '1' or not swept or math.abs(now - swept) >= SWEEP_EVERY then
  local count, longest = 0, 0
  local fields = redis.call('HGETALL', registry)
  for i = 1, #fields, 2 do
    local deadline, limits, interval = string.match(fields[i + 1], '^(%-?%d+) ([01]) (%d+) ')
    if deadline and now > deadline + LIST_DEAD_FOR then
      redis.call('HDEL', registry, fields[i])
    elseif limits == '1' and now <= tonumber(deadline) then
      count, longest = count + 1, math.max(longest, tonumber(interval))
    end
  end
  limiters, slowest = decimal(count), decimal(longest)
  redis.call('HSET', registry, 'swept', ARGV[3], 'limiters', limiters, 'slowest', slowest)
end

local ttl = retention + ARGV[6]
if redis.call('TTL', registry) < ttl then
  redis.call('EXPIRE', registry, decimal(ttl))
end
return {ARGV[4], before or retention, retention, limiters, slowest, replaced or ''}
