---The holder's side of a request. It runs on a thread and in a Lua state of its own.
local Connection = require("lamina.session.connection")
local check = require("lamina.base.check")
local errors = require("lamina.base.errors")
local operations = require("lamina.requests.operations")
local wire = require("lamina.requests.wire")

-- Waiting out conflicts for longer is left to the caller, so that the holder can close promptly.
local BUSY_SECONDS = 0.1

local REQUEST_FIELDS = { operation = check.string, arguments = check.table, again = check.boolean }

---@param connection lamina.Connection
---@param bytes string
---@param extras lamina.RequestExtras
---@return any result
local function carry_out(connection, bytes, extras)
  local message = wire.decode(bytes) or errors.raise("invalid", "the request is malformed")
  local request = check.options(message, REQUEST_FIELDS, "a request")
  local operation = operations[request.operation]
  if not operation then
    check.refuse(request.operation, "the request", "one that the holder knows")
  end
  extras.again = request.again
  local arguments = check.options(request.arguments, operation.fields, request.operation)
  return operation.run(connection, arguments, extras)
end

---@param db lamina.core.Db
---@param path string
---@param policy_path string
---@param is_stopping fun(): boolean
---@param bytes string
---@param file? file*
---@return string reply
return function(db, path, policy_path, is_stopping, bytes, file)
  local connection = { db = db, path = path, policy_path = policy_path, busy_timeout = BUSY_SECONDS }
  local function checkpoint()
    if is_stopping() then
      errors.raise("closed", "the database is closing")
    end
  end
  local extras = { file = file, checkpoint = checkpoint }
  local ok, result = pcall(carry_out, setmetatable(connection, Connection), bytes, extras)
  if ok then
    return wire.encode { result = result }
  elseif is_stopping() then
    return wire.encode { closing = true }
  end
  return wire.encode { code = errors.is(result) and result.code or "invalid", message = tostring(result) }
end
