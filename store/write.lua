-- Offers each of some buckets a batch, which it takes at most once.
--
-- KEYS      the buckets; one may come again for its next batch
-- ARGV[1]   the field of the writer's mark
-- ARGV[2]   the version to leave in a bucket that changes; "" if there is no batch
-- ARGV[3]   "add" or "reset"
-- then, for each bucket:
--           the mark that the writer must be at; "" for none
--           the mark to leave
--           the least TTL, in seconds
--           n, the number of fields to change; with 0 only the TTL is renewed
--           m, the number of other fields to read; with -1 no field is returned
--           the n fields, and the m fields
--           pairs of a packed delta and the number of the last field that takes it
--
-- A reset's fields are the floor, the count and the total. Its first delta is
-- the new floor, and its second, for the other two, is worked out here.
--
-- Returns, for each bucket, its mark and then any fields, as the batch left them.
-- For a bucket that is broken, and so unchanged, the mark is "!" and the cause.

local call, pcall, unpack = redis.call, redis.pcall, unpack
local find, match, gmatch, sub, format = string.find, string.match, string.gmatch, string.sub, string.format
local KEYS, ARGV, MAX = KEYS, ARGV, 9007199254740991
local markField, isReset = ARGV[1], ARGV[3] == 'reset'
local sums, broken = {}, nil

-- Raises one slot in the values from first to last. A new slot goes in front,
-- where the next writer of the same second finds it at once.
local function addSlot(values, first, last, slot, letter, n)
  local raised = nil
  for i = first, last do
    local packed = values[i]
    local at = packed and find(packed, letter, 1, true)
    if at then
      local before = match(packed, '^%-?%d+', at + 1)
      if not before then
        broken = 'a value is not packed counts'
        return
      end
      if not raised then -- the same few counts recur, and printing one is slow
        raised = sums[n] or {}
        sums[n] = raised
      end
      local after = raised[before]
      if not after then
        local count = before + n
        if count > MAX then count = MAX elseif count < -MAX then count = -MAX end
        after = format('%d', count)
        raised[before] = after
      end
      values[i] = (at == 1 and letter or sub(packed, 1, at)) .. after .. sub(packed, at + 1 + #before)
    else
      values[i] = packed and slot .. packed or slot
    end
  end
end

local function addDelta(values, first, last, delta)
  if first == last and not values[last] then
    values[last] = delta
    return
  end
  local letter, n = match(delta, '^(.)(%-?%d+)$')
  if letter then
    return addSlot(values, first, last, delta, letter, n)
  end
  for slot, letter, n in gmatch(delta, '((.)(%-?%d+))') do
    addSlot(values, first, last, slot, letter, n)
  end
end

-- The floor takes its rise, and the count and the total take the negative.
local function riseOf(floor, wanted)
  local up, down = '', ''
  for letter, n in gmatch(wanted, '(%D)(%d+)') do
    local at = find(floor, letter, 1, true)
    local rise = n - (at and match(floor, '^%d+', at + 1) or 0)
    if rise > 0 then
      up, down = up .. letter .. format('%d', rise), down .. letter .. format('%d', -rise)
    end
  end
  return up, down
end

local reply, replies, new, ttls, arg = {}, 0, {markField, '', 'v', ARGV[2], '', '', '', ''}, nil, 4
for k = 1, #KEYS do
  local bucket, n, m, fields = KEYS[k], ARGV[arg + 3] + 0, ARGV[arg + 4] + 0, arg + 4
  local runs = fields + n + (m > 0 and m or 0) + 1
  local values = pcall('HMGET', bucket, markField, unpack(ARGV, fields + 1, runs - 1))
  broken = values.err
  if broken and not find(broken, 'WRONGTYPE', 1, true) then
    return values
  end
  local mark = values[1] or ''
  local apply = n > 0 and mark == ARGV[arg] and not broken
  if apply and isReset then
    ARGV[runs], ARGV[runs + 2] = riseOf(values[2] or '', ARGV[runs])
  end
  local done = 0
  while done < n do
    local last = ARGV[runs + 1] + 0
    if apply then
      addDelta(values, done + 2, last + 1, ARGV[runs])
    end
    runs, done = runs + 2, last
  end

  if broken then
    mark = '!' .. broken
  elseif apply or n == 0 then
    if n == 0 or mark == '' then
      ttls = ttls or {}
      ttls[#ttls + 1], ttls[#ttls + 2] = bucket, ARGV[arg + 2]
    end
    if apply then
      local size = 4
      for i = 1, n do
        new[size + 1], new[size + 2], size = ARGV[fields + i], values[1 + i] or '', size + 2
      end
      if mark == '' then
        new[size + 1], new[size + 2], size = 'i', 'Being over 64 bytes, this value makes Redis index the hash, not scan it.', size + 2
      end
      mark = ARGV[arg + 1]
      new[2] = mark
      call('HSET', bucket, unpack(new, 1, size))
    end
  end

  replies = replies + 1
  reply[replies] = mark
  for i = 2, m < 0 and 0 or n + m + 1 do
    replies = replies + 1
    reply[replies] = values[i] or false
  end
  arg = runs
end

-- These come last because Redis checks its memory only if a script's first write adds data.
for i = 1, ttls and #ttls or 0, 2 do
  local ttl = call('TTL', ttls[i])
  if ttl ~= -2 and ttl < ttls[i + 1] + 0 then
    call('EXPIRE', ttls[i], ttls[i + 1])
  end
end
return reply
