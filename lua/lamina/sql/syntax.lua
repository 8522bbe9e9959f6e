---Errors that point into a script.
local errors = require("lamina.errors")
local lexicon = require("lamina.sql.lexicon")

local syntax = {}

local LONGEST_SHOWN_TOKEN = 40
local CLOSERS = { ["'"] = "'", ['"'] = '"', ["`"] = "`", ["["] = "]", ["/"] = "*/" }

---@param script string
---@param position integer
---@return string # as in "line 2, column 7"; columns count characters, or bytes if the line is not UTF-8
local function place(script, position)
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
function syntax.raise_at(code, script, position, message)
  errors.raise(code, "%s (%s)", message, place(script, position))
end

---@param choices string[]
---@return string
local function one_of(choices)
  if #choices == 1 then
    return choices[1]
  end
  return table.concat(choices, ", ", 1, #choices - 1) .. " or " .. choices[#choices]
end

---@param token string
---@return string
local function show(token)
  local shown = token:match("^[^\n]*")
  if #shown > LONGEST_SHOWN_TOKEN then
    shown = shown:sub(1, LONGEST_SHOWN_TOKEN):gsub("[\194-\244][\128-\191]*$", "")
  end
  return '"' .. shown .. (shown == token and '"' or '..."')
end

---@param script string
---@param position integer
---@param expected string[]
function syntax.raise(script, position, expected)
  local token = lexicon.token_at(script, position)
  local opener = script:sub(position, position)
  local problem
  if token or position > #script then
    problem = ("expected %s, but found %s"):format(one_of(expected), token and show(token) or "the end")
  elseif script:find("\0", position, true) then
    problem = "expected text without a NUL byte"
  else
    problem = ("expected a closing %s for the %s that starts here"):format(
      CLOSERS[opener],
      opener == "/" and "comment" or "quote"
    )
  end
  errors.raise("invalid", "syntax error at %s: %s", place(script, position), problem)
end

return syntax
