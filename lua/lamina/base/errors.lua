---Errors are raised as tables with a `code` and a `message`, and print as their message.
local core = require("lamina.core")

---@alias lamina.ErrorCode
---| "invalid"
---| "not_found"
---| "exists"
---| "constraint"
---| "conflict"
---| "schema_conflict"
---| "rolled_back"
---| "expired"
---| "policy"
---| "locked"
---| "read_only"
---| "closed"
---| "limit"
---| "corrupt"
---| "io"

---@class lamina.Error
---@field code lamina.ErrorCode
---@field message string
---@field where? string the file and line of the call, which an uncaught error prints first

local errors = {}

core.error_metatable.library = debug.getinfo(1, "S").source:match("^(.*/)base/errors%.lua$")

---@param code lamina.ErrorCode
---@param message string a format if arguments follow, and plain text otherwise
---@param ... any
---@return lamina.Error
function errors.new(code, message, ...)
  if select("#", ...) > 0 then
    message = message:format(...)
  end
  return setmetatable({ code = code, message = message, where = core.find_caller() }, core.error_metatable)
end

---@param code lamina.ErrorCode
---@param message string a format if arguments follow, and plain text otherwise
---@param ... any
function errors.raise(code, message, ...)
  error(errors.new(code, message, ...))
end

---Tells whether `value` is one of Lamina's errors and, if `code` is given, has that code.
---@param value any
---@param code? lamina.ErrorCode
---@return boolean
function errors.is(value, code)
  return getmetatable(value) == core.error_metatable and (code == nil or value.code == code)
end

return errors
