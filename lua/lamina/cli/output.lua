---Results go to standard output and everything else to standard error. A write that fails is an error.
local failure = require("lamina.cli.failure")
local terminal = require("lamina.cli.terminal")

local output = {}

local EPIPE = 32

---@param succeeded any
---@param reason string?
---@param number integer?
local function check(succeeded, reason, number)
  if not succeeded then
    failure.raise(number == EPIPE and "closed_pipe" or "io", "cannot write to standard output: %s", reason)
  end
end

---@param ... string
function output.write(...)
  check(io.stdout:write(...))
end

---@param text string
function output.line(text)
  check(io.stdout:write(text, "\n"))
end

function output.flush()
  check(io.stdout:flush())
end

---Writes one line to standard error, after the results so far.
---@param message string
function output.complain(message)
  io.stdout:flush()
  io.stderr:write("lamina: " .. terminal.escape((message:gsub("%s*\n%s*", " "))) .. "\n")
end

return output
