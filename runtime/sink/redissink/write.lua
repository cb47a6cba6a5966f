-- Stores lists, side rows and a mark, and returns how many lists were out of date, or -1 to an ended session.
-- Redis runs a script alone but undoes nothing, so all that can fail is checked before the first change.
local marks, firstStream = KEYS[1], 6
local task, session, offset, closed, maxRows = unpack(ARGV, 1, 5)
local lists, firstRow = {{2, ARGV[6]}, {4, ARGV[7]}}, 8

if redis.call('HGET', marks, task .. ':session') ~= session then
  return -1
end
local function check(key, kind, ...)
  local found = redis.call('TYPE', key).ok
  if found ~= 'none' and found ~= kind then
    error(redis.error_reply('WRONGTYPE the key ' .. key .. ' holds a ' .. found .. ', not a ' .. kind))
  end
  for _, command in ipairs({...}) do
    if not redis.acl_check_cmd(command[1], key, unpack(command, 2)) then
      error(redis.error_reply('NOPERM the user may not run ' .. command[1] .. ' on ' .. key))
    end
  end
end
for _, list in ipairs(lists) do
  check(KEYS[list[1]], 'zset', {'DEL'}, {'ZADD', '0', ''})
  check(KEYS[list[1] + 1], 'hash', {'HMGET', ''}, {'HSET', '', ''})
end
for i = firstStream, #KEYS do
  check(KEYS[i], 'stream', {'XADD', '*', '', ''})
end

-- A full server refuses only a script's first change, and never a DEL, so this one goes first.
redis.call('HSET', marks, task .. ':offset', offset, task .. ':closed', closed)

local function replace(set, window, list)
  local shown = redis.call('HMGET', window, 'window_end_ms', 'revision', 'result_state')
  local later = shown[1] and tonumber(list.window_end_ms) - tonumber(shown[1]) or 1
  if later < 0 or later == 0 and (shown[3] == 'FINAL' or tonumber(list.revision) <= tonumber(shown[2])) then
    return false
  end
  redis.call('DEL', set)
  for _, entry in ipairs(list.top) do
    redis.call('ZADD', set, entry.count, entry.key)
  end
  redis.call('HSET', window, 'window_start', list.window_start, 'window_end', list.window_end, 'window_end_ms', list.window_end_ms,
    'revision', list.revision, 'result_state', list.result_state, 'partial', tostring(list.partial))
  return true
end
local rejected = 0
for i, list in ipairs(lists) do
  if list[2] ~= '' then
    local decoded = cjson.decode(list[2])
    -- A FINAL list is usually older than the current one. It is out of date only if the final set refuses it too.
    if not replace(KEYS[list[1]], KEYS[list[1] + 1], decoded) and (i == 2 or decoded.result_state ~= 'FINAL') then
      rejected = rejected + 1
    end
  end
end

for i = firstRow, #ARGV, 2 do
  redis.call('XADD', KEYS[firstStream + ARGV[i]], 'MAXLEN', maxRows, '*', 'row', ARGV[i + 1])
end
return rejected
