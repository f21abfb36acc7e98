-- Applies one batch to one bucket, at most once, and reads the bucket.
--
-- KEYS[1]   the bucket
-- ARGV[1]   the mark that the writer must be at; 0:0 for none
-- ARGV[2]   the mark to leave
-- ARGV[3]   the least TTL, in seconds
-- ARGV[4]   "add" or "reset"
-- ARGV[5]   n, the number of fields to change; with 0 the script only reads
-- ARGV[6]   the mark's field
-- then      n fields, their n packed deltas, and any fields to read afterwards.
--           A reset's fields are the floor, the count and the total, and its
--           first delta is the new floor.
--
-- Returns the mark and the fields that were read.

local find, match, gmatch, sub, format = string.find, string.match, string.gmatch, string.sub, string.format
local tonumber, ARGV = tonumber, ARGV
local MAX = 9007199254740991
local bucket, n, markField = KEYS[1], tonumber(ARGV[5]), ARGV[6]

local function corrupt()
  error('HITRINGCORRUPT the bucket holds a value that is not packed counts', 0)
end

-- Returns packed with one slot's count raised by amount. A new slot goes
-- first, where the next writer of the same second finds it at once.
local function addSlot(packed, letter, amount)
  local at = find(packed, letter, 1, true)
  if not at then
    return letter .. amount .. packed
  end
  local count, rest = match(packed, '^(%-?%d+)(.*)', at + 1)
  count = (count or corrupt()) + amount
  if count > MAX then count = MAX elseif count < -MAX then count = -MAX end
  if at > 1 then
    letter = sub(packed, 1, at)
  end
  return letter .. format('%d', count) .. rest
end

-- Turns a reset's deltas into the rise of the floor and its negative.
local function riseOfFloor(floor)
  local up, down = '', ''
  for letter, wanted in gmatch(ARGV[7 + n], '(%D)(%d+)') do
    local at = find(floor, letter, 1, true)
    local rise = wanted - (at and (match(floor, '^%d+', at + 1) or corrupt()) or 0)
    if rise > 0 then
      up, down = up .. letter .. format('%d', rise), down .. letter .. format('%d', -rise)
    end
  end
  ARGV[7 + n], ARGV[8 + n], ARGV[9 + n] = up, down, down
end

local old = redis.call('HMGET', bucket, unpack(ARGV, 6, 6 + n))
local mark = old[1]

if n > 0 and (mark or '0:0') == ARGV[1] then
  if ARGV[4] == 'reset' then
    riseOfFloor(old[2] or '')
  end
  -- Most deltas are one slot, and the same few recur, so each is parsed once.
  local letters, amounts = {}, {}
  local new = {markField, ARGV[2], 'v', markField .. ARGV[2]}
  for i = 1, n do
    local packed, delta = old[1 + i], ARGV[6 + n + i]
    if not packed then
      packed = delta
    else
      local letter = letters[delta]
      if not letter then
        letter, amounts[delta] = match(delta, '^(.)(%-?%d+)$')
        letters[delta] = letter
      end
      if letter then
        packed = addSlot(packed, letter, amounts[delta])
      else
        for each, amount in gmatch(delta, '(%D)(%-?%d+)') do
          packed = addSlot(packed, each, amount)
        end
      end
    end
    new[3 + 2 * i], new[4 + 2 * i] = ARGV[6 + i], packed
  end
  if not mark then
    new[5 + 2 * n] = 'i'
    new[6 + 2 * n] = 'Being over 64 bytes, this value makes Redis index the hash, not scan it.'
  end
  -- The only write that can fail, so a refusal leaves nothing half done.
  redis.call('HSET', bucket, unpack(new))
  mark = ARGV[2]
end

local ttl = redis.call('TTL', bucket)
if ttl ~= -2 and ttl < tonumber(ARGV[3]) then
  redis.call('EXPIRE', bucket, ARGV[3])
end

if #ARGV > 6 + 2 * n then
  return redis.call('HMGET', bucket, markField, unpack(ARGV, 7 + 2 * n))
end
return {mark}
