---Reports, in terms of the user's script, why SQLite would not compile a query.
local errors = require("lamina.errors")
local syntax = require("lamina.sql.syntax")

-- SQLite does not say what it expected, so it is offered each of these. `unless` names an earlier token that
-- makes this one a matter of course.
local OFFERS = {
  { token = "NULL", label = "an expression" },
  { token = "x", label = "a name", unless = "NULL" },
  { token = "/", label = "an operator" },
  { token = "(", label = '"("', unless = "NULL" },
  { token = ",", label = '","' },
  { token = ")", label = '")"' },
  { token = "SELECT" },
  { token = "FROM" },
  { token = "WHERE" },
  { token = "JOIN" },
  { token = "AS", unless = "x" },
  { token = "BY", unless = "x" },
  { token = "WHEN" },
  { token = "THEN" },
  { token = "END", unless = "x" },
}

---@param message string
---@return boolean
local function is_misplaced_token(message)
  return message:find("^near .*: syntax error$") ~= nil or message == "incomplete input"
end

---@param query lamina.core.Query
---@param prefix string SQL up to the error
---@param is_in_parentheses boolean of the user's; the dialect puts its own around expressions
---@return string[]
local function expected_after(query, prefix, is_in_parentheses)
  local accepted, expected = {}, {}
  for _, offer in ipairs(OFFERS) do
    -- The "!" is no token, so SQLite stops there if it gets that far.
    local _, message = query:check(("%s %s !"):format(prefix, offer.token))
    accepted[offer.token] = not is_misplaced_token(message)
    if offer.token == ")" and accepted[")"] and not is_in_parentheses then
      expected[#expected + 1] = "the end of the expression"
    elseif accepted[offer.token] and not accepted[offer.unless] then
      expected[#expected + 1] = offer.label or offer.token
    end
  end
  local compiles, message = query:check(prefix)
  if compiles or not is_misplaced_token(message) then
    expected[#expected + 1] = "the end of the statement"
  end
  return #expected > 0 and expected or { "a keyword" }
end

---Takes the results of a `prepare` or `check` of `text`, and raises if they are a refusal.
---@param query lamina.core.Query
---@param text lamina.sql.Text
---@param compiled boolean
---@param message string
---@param code lamina.ErrorCode
---@param position? integer
return function(query, text, compiled, message, code, position)
  if compiled then
    return
  end
  local sql = text:sql()
  if is_misplaced_token(message) or message:find("^unrecognized token") then
    position = message ~= "incomplete input" and position or #sql + 1
    local origin = text:origin(position) or 1
    local expected = expected_after(query, sql:sub(1, position - 1), text:is_in_parentheses(origin))
    syntax.raise(text.script, origin, expected)
  elseif message:find("^no such table") then
    code = "not_found"
  elseif message:find("^parser stack overflow") or message:find("^Recursion limit") then
    message = "the statement is nested too deeply"
  end
  local origin = position and text:origin(position)
  if origin then
    syntax.raise_at(code, text.script, origin, message)
  end
  errors.raise(code, message)
end
