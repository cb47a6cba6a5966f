-- Returns a task's mark. Given a session, it also claims the task, unless a newer owner has it.
local marks = KEYS[1]
local version, pipeline, task, session, generation, epoch = unpack(ARGV)

local stored = redis.call('HMGET', marks, 'version', 'pipeline',
  task .. ':generation', task .. ':epoch', task .. ':offset', task .. ':closed')
if not session or stored[1] and (stored[1] ~= version or stored[2] ~= pipeline) then
  return stored
end

local newer = tonumber(generation) - (tonumber(stored[3]) or -1)
if newer > 0 or newer == 0 and tonumber(epoch) >= tonumber(stored[4]) then
  redis.call('HSET', marks, 'version', version, 'pipeline', pipeline, task .. ':session', session,
    task .. ':generation', generation, task .. ':epoch', epoch, task .. ':offset', newer > 0 and '0' or stored[5])
end
return stored
