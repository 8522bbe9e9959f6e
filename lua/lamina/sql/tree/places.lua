---Errors that point into a script.
local errors = require("lamina.base.errors")

local places = {}

---@param script string
---@param position integer
---@return string # as in "line 2, column 7"; columns count characters, or bytes if the line is not UTF-8
function places.describe(script, position)
  local line, start = 1, 1
  for after in script:sub(1, position - 1):gmatch("\n()") do
    line, start = line + 1, after --[[@as integer]]
  end
  local characters = utf8.len(script, start, position - 1) or position - start
  return ("line %d, column %d"):format(line, characters + 1)
end

---@param code lamina.ErrorCode
---@param script string
---@param position integer
---@param message string
function places.raise(code, script, position, message)
  errors.raise(code, "%s (%s)", message, places.describe(script, position))
end

return places
