---Carries out one of `lamina.requests.operations` where it can be done: here if this process holds the
---database, else in the process that does, and with no holder under the lock, taken for the call.
---
---A request that gets no reply is sent again, so each must be safe to repeat.
local Connection = require("lamina.session.connection")
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local operations = require("lamina.requests.operations")
local wire = require("lamina.requests.wire")

local requests = {}

local WAIT_STEP_MILLISECONDS = 50
local PAUSE_MICROSECONDS = 5000

-- Even with no `busy_timeout`, a holder needs a moment to pick up, or to start or finish holding.
local LEAST_PATIENCE_SECONDS = 1

-- A request that kills each holder it meets must not go on for ever.
local MOST_LOST_REPLIES = 5

---@param line lamina.core.Line
---@param deadline? number on the monotonic clock
---@return string? message nil if none came in time, or the line has ended
local function receive(line, deadline)
  while not line:wait(WAIT_STEP_MILLISECONDS) do
    if deadline and core.monotonic() >= deadline then
      return nil
    end
  end
  return line:receive()
end

---Nothing is sent to a holder that does not greet, so one that is stopped cannot act on a request long
---after its caller has given up.
---@param path string
---@param request table
---@param file? file*
---@param deadline number
---@return table? reply `{ lost = true }` if the line ended before it; nil if no holder took the request
local function exchange(path, request, file, deadline)
  local bytes = wire.encode(request)
  if #bytes > core.MAX_REQUEST_BYTES then
    errors.raise("limit", "a request to another process cannot exceed %d MiB", core.MAX_REQUEST_BYTES >> 20)
  end
  local line <close> = core.connect(path)
  if not line then
    return nil
  end
  local greeting = receive(line, deadline)
  if greeting and greeting ~= core.GREETING then
    errors.raise("locked", "'%s' is held by another release of Lamina, which takes other requests", path)
  elseif not (greeting and line:send(bytes, file)) then
    return nil
  end
  local reply = receive(line)
  if not reply then
    return { lost = true }
  end
  return wire.decode(reply) or errors.raise("io", "the holder of '%s' failed: %s", path, reply)
end

---@param connection lamina.Connection
---@param request table
---@param file? file*
---@return table reply
local function under_the_lock(connection, request, file)
  local settings = assert(connection.settings)
  local engine = settings.engine
  local held <close>, locked = Connection.try_open(connection.path, {
    engine = { must_exist = true, no_sync = engine.no_sync, cache_bytes = engine.cache_bytes },
    policy_path = settings.policy_path,
    busy_timeout = settings.busy_timeout,
    maintenance_interval = false,
  })
  if not held then
    return { code = "locked", message = ("%s, which does not answer requests"):format(locked) }
  end
  local extras = { file = file, again = request.again }
  return { result = operations[request.operation].run(held, request.arguments, extras) }
end

---@param connection lamina.Connection
---@param request table
---@param file? file*
---@return any result
local function delegate(connection, request, file)
  local patience = math.max(connection.busy_timeout, LEAST_PATIENCE_SECONDS) * 1e6
  local deadline, lost = nil, 0
  while true do
    local started = core.monotonic()
    local reply = exchange(connection.path, request, file, deadline or started + patience)
      or under_the_lock(connection, request, file)
    if reply.lost or reply.closing then
      -- The next holder, which may be this process, gets the whole patience again.
      request.again, deadline = reply.lost or request.again, nil
      lost = lost + (reply.lost and 1 or 0)
    elseif reply.code == "locked" or reply.code == "conflict" then
      deadline = deadline or (reply.code == "locked" and started or core.monotonic()) + patience
    elseif reply.code then
      errors.raise(reply.code, reply.message)
    else
      return reply.result
    end

    local gives_up = lost >= MOST_LOST_REPLIES or (deadline and core.monotonic() >= deadline)
    if gives_up and request.again then
      errors.raise("io", "the holder of '%s' ended without a reply, so the %s may or may not have happened",
        connection.path, request.operation)
    elseif gives_up then
      errors.raise(reply.code, reply.message)
    end
    core.sleep(PAUSE_MICROSECONDS + started % PAUSE_MICROSECONDS)
  end
end

---@param connection lamina.Connection
---@param operation string
---@param arguments table
---@param file? file*
---@return any result
function requests.call(connection, operation, arguments, file)
  if not connection.attached then
    return operations[operation].run(connection, arguments, { file = file })
  end
  connection:check_open()
  return delegate(connection, { operation = operation, arguments = arguments }, file)
end

return requests
