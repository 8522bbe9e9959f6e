---Cuts a script into statements.
local core = require("lamina.core")
local grammar = require("lamina.sql.grammar")
local lexicon = require("lamina.sql.lexicon")
local lpeg = require("lpeg")
local syntax = require("lamina.sql.syntax")

local parser = {}

-- A token takes a few hundred bytes. So a longer statement has its lists read in bulk, and the statements
-- that start later in a script are only kept in outline until they run.
local MOST_BYTES_IN_TOKENS = 64 * 1024

---What `grammar.lua` captures. Which other fields there are depends on the kind.
---@class lamina.sql.Statement
---@field kind string
---@field script string the whole text, which the positions of nodes refer to
---@field from integer
---@field parameter_count integer
---@field is_outline? boolean it has only the fields above
---@field selects lamina.sql.Select[] the queries that have been made for it
---@field [string] any

local between_statements = lexicon.space * (";" * lexicon.space) ^ 0

local function unlabelled(_, pattern)
  return pattern
end

---@type table<lamina.sql.Detail, any> each is built when it is first needed
local statement_patterns = setmetatable({}, {
  __index = function(patterns, detail)
    patterns[detail] = grammar(unlabelled, detail)
    return patterns[detail]
  end,
})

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
  end, "bulk")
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
    end
    node.number, highest = number --[[@as integer]], math.max(highest, number)
  end
  return highest
end

---@param script string
---@param position integer
---@param only_checks boolean
---@return lamina.sql.Detail
local function measure(script, position, only_checks)
  local size, has_parameters, excess, excess_position, is_syntax_error = core.sql.measure(script, position)
  if excess then
    syntax.raise_at(is_syntax_error and "invalid" or "limit", script, excess_position, excess)
  elseif size > MOST_BYTES_IN_TOKENS then
    return "bulk"
  end
  return only_checks and not has_parameters and "outline" or "tokens"
end

---@param script string
---@param position integer
---@param only_checks boolean
---@return lamina.sql.Statement
---@return integer end
local function match_statement(script, position, only_checks)
  local pattern, found = statement_patterns[measure(script, position, only_checks)], { parameters = {} }
  local statement, finish = pattern:match(script, position, found)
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

---LPeg's stacks can run out a little before the limit on nesting.
---@param script string
---@param position integer
---@param matched boolean
---@param ... any what else `pcall` gave
---@return any ...
local function unless_too_deep(script, position, matched, ...)
  if matched then
    return ...
  end
  local problem = ...
  if type(problem) == "string" and (problem:find("stack overflow") or problem:find("too deep")) then
    syntax.raise_at("limit", script, position, "the statement is nested too deeply")
  end
  error(problem, 0)
end

---@param script string
---@param position integer
---@param only_checks boolean
---@return lamina.sql.Statement
---@return integer end
local function parse_statement(script, position, only_checks)
  return unless_too_deep(script, position, pcall(match_statement, script, position, only_checks))
end

---Checks the outer shape and the limits of every statement.
---@param script string
---@return lamina.sql.Statement[]
function parser.statements(script)
  local statements, position = {}, between_statements:match(script)
  while position <= #script do
    local is_outline = #statements > 0 and position > MOST_BYTES_IN_TOKENS
    local statement, finish = parse_statement(script, position, is_outline)
    statements[#statements + 1] = not is_outline and statement or {
      kind = statement.kind,
      script = script,
      from = position,
      parameter_count = statement.parameter_count,
      is_outline = true,
    }
    position = between_statements:match(script, finish)
  end
  return statements
end

---@param statement lamina.sql.Statement
---@return lamina.sql.Statement whole the same, unless it is an outline
function parser.whole(statement)
  return statement.is_outline and parse_statement(statement.script, statement.from, false) or statement
end

local row_rules = lexicon.rules(lpeg.P(")"), true)
row_rules[1] = (lexicon.plain_row + lpeg.V("group")) * ("," * lexicon.space) ^ -1 * lpeg.Cp()
local row_pattern = lpeg.P(row_rules)

---@param script string
---@param batch lamina.sql.Node
---@return lamina.sql.Node[] rows
function parser.rows(script, batch)
  local rows, position = {}, batch.from
  while position < batch.to do
    rows[#rows + 1], position =
      unless_too_deep(script, position, pcall(lpeg.match, row_pattern, script, position, {}))
  end
  return rows
end

return parser
