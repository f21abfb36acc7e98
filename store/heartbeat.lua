-- Records that a server is alive, or has left, in its counter's registry.
--
-- KEYS[1]    the registry
-- ARGV[1]    the server's field
-- ARGV[2]    its entry, or "" to leave
-- ARGV[3]    the time, in Unix milliseconds
-- ARGV[4]    "1" to look through the servers now
-- ARGV[5]    the registry's least TTL, in seconds
-- ARGV[6]    the tier of levels that every server should write
-- ARGV[7]    the settings that the next four replace: "RETENTION/LEVELS"
-- ARGV[8-11] resolution, retention, needed and levels
--
-- Returns those four as they now stand, the number of live servers that limit,
-- the longest flush interval among them, the latest deadline of those in a lower
-- tier, and the entry that was replaced. With another Resolution it changes nothing.

local SWEEP_EVERY, LIST_DEAD_FOR = 5000, 300000
local registry, field, entry, now = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])

local function decimal(number)
  return string.format('%d', number)
end

local resolution, retention, needed, levels, swept, limiters, slowest, replaced = unpack(redis.call(
  'HMGET', registry, 'resolution', 'retention', 'needed', 'levels', 'swept', 'limiters', 'slowest', field))
levels = levels or ''
if resolution and resolution ~= ARGV[8] then
  return {resolution, retention, needed, levels, '0', '0', '0', ''}
end

-- Redis checks its memory only at a script's first write, and not if that is a
-- deletion. So a full Redis still hears that this server lives and cannot flush.
redis.call('HDEL', registry, field)
if entry ~= '' then
  redis.call('HSET', registry, field, entry)
end

if not retention or retention .. '/' .. levels == ARGV[7] then
  if retention ~= ARGV[9] or tonumber(ARGV[10]) > tonumber(needed) then
    retention, needed = ARGV[9], ARGV[10]
    redis.call('HSET', registry, 'resolution', ARGV[8], 'retention', retention, 'needed', needed)
  end
  if levels ~= ARGV[11] then
    levels = ARGV[11]
    redis.call('HSET', registry, 'levels', levels)
  end
end

-- One server's heartbeat walks the fleet for all, so it stays cheap in a large one.
local lagging = 0
if ARGV[4] == '1' or not swept or math.abs(now - swept) >= SWEEP_EVERY then
  local count, longest = 0, 0
  local fields = redis.call('HGETALL', registry)
  for i = 1, #fields, 2 do
    local deadline, limits, interval = string.match(fields[i + 1], '^(%-?%d+) ([01]) (%d+) ')
    deadline = string.sub(fields[i], 1, 2) == 's:' and tonumber(deadline)
    if deadline and now > deadline + LIST_DEAD_FOR then
      redis.call('HDEL', registry, fields[i])
    elseif deadline and now <= deadline then
      if limits == '1' then
        count, longest = count + 1, math.max(longest, tonumber(interval))
      end
      if fields[i] ~= field and (string.match(fields[i + 1], ' (%d)$') or '0') < ARGV[6] then
        lagging = math.max(lagging, deadline)
      end
    end
  end
  limiters, slowest = decimal(count), decimal(longest)
  redis.call('HSET', registry, 'swept', ARGV[3], 'limiters', limiters, 'slowest', slowest)
end

if redis.call('TTL', registry) < tonumber(ARGV[5]) then
  redis.call('EXPIRE', registry, ARGV[5])
end
return {ARGV[8], retention, needed, levels, limiters, slowest, decimal(lagging), replaced or ''}
