---Cuts a script into statements.
local errors = require("lamina.errors")
local grammar = require("lamina.sql.grammar")
local lexicon = require("lamina.sql.lexicon")
local lpeg = require("lpeg")
local syntax = require("lamina.sql.syntax")

local MOST_STATEMENT_BYTES = 16 * 1024 * 1024
local MOST_PARAMETERS = 32766

---What `grammar.lua` captures. Which other fields there are depends on the kind.
---@class lamina.sql.Statement
---@field kind string
---@field script string the whole text, which the positions of nodes refer to
---@field from integer
---@field parameter_count integer
---@field selects lamina.sql.Select[] the queries that have been made for it
---@field [string] any

local between_statements = lexicon.space * (";" * lexicon.space) ^ 0

local statement_pattern = grammar(function(_, pattern)
  return pattern
end)

-- Noting what was expected is slow, so it is left to a second grammar that only sees statements that failed.
local diagnosing_pattern

---@param script string
---@param position integer
local function raise_syntax_error(script, position)
  diagnosing_pattern = diagnosing_pattern or grammar(function(label, pattern)
    return pattern + lpeg.Cmt(lpeg.Carg(1), function(_, at, found)
      if at > found.farthest then
        found.farthest, found.expected = at, {}
      end
      if at == found.farthest and not found.expected[label] then
        found.expected[label] = true
        table.insert(found.expected, label)
      end
      return false
    end) * false
  end)
  local found = { parameters = {}, farthest = 0, expected = {} }
  diagnosing_pattern:match(script, position, found)
  syntax.raise(script, found.farthest, found.expected)
end

---Numbers parameters as SQLite does: `?3` is the third, and `?` the one after the highest so far.
---@param script string
---@param parameters lamina.sql.Node[]
---@return integer count
local function number_parameters(script, parameters)
  local highest = 0
  for _, node in ipairs(parameters) do
    local number = node.text == "?" and highest + 1 or tonumber(node.text:match("^%?(%d+)$"))
    if not number or number == 0 then
      syntax.raise_at("invalid", script, node.from, "write a parameter as ? or ?1, not as " .. node.text)
    elseif number > MOST_PARAMETERS then
      errors.raise("limit", "a statement may have up to %d parameters", MOST_PARAMETERS)
    end
    node.number, highest = number --[[@as integer]], math.max(highest, number)
  end
  return highest
end

---@param script string
---@param position integer
---@return lamina.sql.Statement
---@return integer end
local function parse_statement(script, position)
  if #script - position > MOST_STATEMENT_BYTES
    and lexicon.statement_text:match(script, position) - position > MOST_STATEMENT_BYTES then
    local message = ("a statement may have up to %d bytes"):format(MOST_STATEMENT_BYTES)
    syntax.raise_at("limit", script, position, message)
  end
  local found = { parameters = {} }
  local statement, finish = statement_pattern:match(script, position, found)
  if not statement then
    raise_syntax_error(script, position)
  end
  statement.script, statement.from, statement.selects = script, position, {}
  statement.parameter_count = number_parameters(script, found.parameters)
  if statement.kind == "explain" then
    local explained = statement.statement
    explained.script, explained.from, explained.selects = script, position, {}
  end
  return statement, finish
end

---@param problem any
---@return boolean
local function is_too_deep(problem)
  return type(problem) == "string" and (problem:find("stack overflow") or problem:find("too deep")) ~= nil
end

---@param script string
---@return lamina.sql.Statement[]
return function(script)
  local statements, position = {}, between_statements:match(script)
  while position <= #script do
    local parsed, statement, finish = pcall(parse_statement, script, position)
    if not parsed then
      if is_too_deep(statement) then
        syntax.raise_at("limit", script, position, "the statement is nested too deeply")
      end
      error(statement, 0)
    end
    statements[#statements + 1] = statement
    position = between_statements:match(script, finish)
  end
  return statements
end
