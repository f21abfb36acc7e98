-- Applies one batch to one bucket, at most once.
--
-- KEYS[1]   the bucket
-- ARGV[1]   the mark that the writer must be at; 0:0 for none
-- ARGV[2]   the mark to leave
-- ARGV[3]   the least TTL, in seconds
-- ARGV[4]   "add" or "reset"
-- ARGV[5]   n, the number of fields to change; with 0 it only renews the TTL
-- ARGV[6]   the mark's field
-- then      the n fields;
--           pairs of a packed delta and how many of the next fields take it.
--
-- A reset's fields are the floor, the count and the total. Its first delta is
-- the new floor, and its second, for the other two, is worked out here.
--
-- Returns the mark.

local find, match, gmatch, sub, format = string.find, string.match, string.gmatch, string.sub, string.format
local ARGV, MAX = ARGV, 9007199254740991
local bucket, n, markField = KEYS[1], tonumber(ARGV[5]), ARGV[6]
local old = redis.call('HMGET', bucket, unpack(ARGV, 6, 6 + n))
local mark = old[1]
local apply = n > 0 and (mark or '0:0') == ARGV[1]

local function corrupt()
  error('HITRINGCORRUPT the bucket holds a value that is not packed counts', 0)
end

-- Raises one slot in the values from first to last. A new slot goes in front,
-- where the next writer of the same second finds it at once.
local function addSlot(values, first, last, slot)
  local letter, raised = sub(slot, 1, 1), nil
  for i = first, last do
    local packed = values[i]
    local at = packed and find(packed, letter, 1, true)
    if at then
      local before = match(packed, '^.%-?%d+', at) or corrupt()
      raised = raised or {} -- the same few counts recur, and printing one is slow
      local after = raised[before]
      if not after then
        local count = sub(before, 2) + sub(slot, 2)
        if count > MAX then count = MAX elseif count < -MAX then count = -MAX end
        after = letter .. format('%d', count)
        raised[before] = after
      end
      if at > 1 then
        after = sub(packed, 1, at - 1) .. after
      end
      values[i] = after .. sub(packed, at + #before)
    else
      values[i] = packed and slot .. packed or slot
    end
  end
end

if apply and ARGV[4] == 'reset' then
  -- The floor takes its rise, and the count and the total take the negative.
  local floor, up, down = old[2] or '', '', ''
  for letter, wanted in gmatch(ARGV[10], '(%D)(%d+)') do
    local at = find(floor, letter, 1, true)
    local rise = wanted - (at and (match(floor, '^%d+', at + 1) or corrupt()) or 0)
    if rise > 0 then
      up, down = up .. letter .. format('%d', rise), down .. letter .. format('%d', -rise)
    end
  end
  ARGV[10], ARGV[12] = up, down
end

local arg, done = 7 + n, 1
while done <= n do
  local last = done + ARGV[arg + 1]
  if last == done + 1 and not old[last] then
    old[last] = ARGV[arg]
  elseif apply then
    for slot in gmatch(ARGV[arg], '.%-?%d+') do
      addSlot(old, done + 1, last, slot)
    end
  end
  arg, done = arg + 2, last
end

if apply then
  local new = {markField, ARGV[2], 'v', markField .. ARGV[2]}
  for i = 1, n do
    new[3 + 2 * i] = ARGV[6 + i]
    new[4 + 2 * i] = old[1 + i] or ''
  end
  if not mark then
    new[5 + 2 * n] = 'i'
    new[6 + 2 * n] = 'Being over 64 bytes, this value makes Redis index the hash, not scan it.'
  end
  -- The only write that can fail, so a refusal leaves nothing half done.
  redis.call('HSET', bucket, unpack(new))
  mark = ARGV[2]
end

if n == 0 or not old[1] then
  local ttl = redis.call('TTL', bucket)
  if ttl ~= -2 and ttl < tonumber(ARGV[3]) then
    redis.call('EXPIRE', bucket, ARGV[3])
  end
end
return mark or ''
