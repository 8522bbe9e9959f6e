---The errors that the command line raises itself, shaped like the library's, and how any error ends it.
local failure = {}

local metatable = {
  __tostring = function(self)
    return self.message
  end,
}

---Beside the library's codes there are `usage`, and `closed_pipe` for a reader that has gone.
---@param code string
---@param template string for string.format
---@param ... any
function failure.raise(code, template, ...)
  error(setmetatable({ code = code, message = template:format(...) }, metatable))
end

---@param problem any anything that was raised
---@return string? code
function failure.code(problem)
  return type(problem) == "table" and problem.code or nil
end

---@param problem any anything that was raised
---@return string
function failure.message(problem)
  if type(problem) == "table" and type(problem.message) == "string" then
    return problem.message
  end
  local message = tostring(problem)
  -- The interpreter turns Ctrl-C into an error at whichever line was running.
  return message:find("interrupted!$") and "interrupted" or message
end

return failure
