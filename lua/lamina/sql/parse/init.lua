---The first pass: cuts a script into statements, and makes a syntax tree of each.
local Cursor = require("lamina.sql.parse.cursor")
local expressions = require("lamina.sql.parse.expressions")
local lexicon = require("lamina.sql.parse.lexicon")
local limits = require("lamina.sql.tree.limits")
local places = require("lamina.sql.tree.places")
local queries = require("lamina.sql.parse.queries")
local read_statement = require("lamina.sql.parse.statements")

local parse = {}

-- A tree takes a few hundred bytes for each token. So the statements that start later in a script are only
-- kept in outline until they run.
local MOST_BYTES_IN_TREES = 64 * 1024

---Which other fields there are depends on the kind.
---@class lamina.sql.Statement
---@field kind string
---@field script string the whole text, which the positions of nodes refer to
---@field from integer
---@field parameter_count integer
---@field parameter_numbers table<string, integer> of those that have names
---@field is_outline? boolean it has only the fields above
---@field programs? lamina.sql.Program[] what it has been compiled into
---@field [string] any

local between_statements = lexicon.space * (";" * lexicon.space) ^ 0

---@param script string
---@param position integer
---@return lamina.sql.Statement
---@return integer end
local function statement_at(script, position)
  local most = limits.STATEMENT_BYTES
  if #script - position >= most and lexicon.statement:match(script, position) - position > most then
    places.raise("limit", script, position, ("a statement may have up to %d bytes"):format(most))
  end
  local cursor = Cursor.new(script, position, queries.query)
  local statement = read_statement(cursor)
  for _, each in ipairs { statement, statement.statement } do
    each.script, each.from, each.parameter_count = script, position, cursor.parameter_count
    each.parameter_numbers = cursor.parameter_numbers
  end
  statement.has_parameter_as_point = cursor.has_parameter_as_point
  return statement, cursor.from
end

---Checks the syntax and the limits of every statement.
---@param script string
---@return lamina.sql.Statement[]
function parse.statements(script)
  local statements, position = {}, between_statements:match(script)
  while position <= #script do
    local statement, finish = statement_at(script, position)
    if #statements > 0 and finish > MOST_BYTES_IN_TREES then
      statement = {
        kind = statement.kind,
        script = script,
        from = position,
        parameter_count = statement.parameter_count,
        parameter_numbers = statement.parameter_numbers,
        is_outline = true,
      }
    end
    statements[#statements + 1], position = statement, between_statements:match(script, finish)
  end
  return statements
end

---@param statement lamina.sql.Statement
---@return lamina.sql.Statement whole the same, unless it is an outline
function parse.whole(statement)
  return statement.is_outline and statement_at(statement.script, statement.from) or statement
end

---@param statement lamina.sql.Statement
---@param piece lamina.sql.Piece
---@return lamina.sql.Ast query
function parse.piece(statement, piece)
  local cursor, rows = Cursor.new(statement.script, piece.from, queries.query), {}
  cursor.parameter_count, cursor.parameter_numbers = piece.parameter_count, statement.parameter_numbers
  for index = 1, piece.count do
    rows[index] = queries.row(cursor)
    cursor:accept(",")
  end
  return { kind = "query", from = piece.from, body = { kind = "values", from = piece.from, rows = rows } }
end

---@param script string
---@param piece lamina.sql.Piece without expressions
---@return string[][] rows of literals, as they are written
function parse.literals(script, piece)
  local rows, position = {}, piece.from
  for index = 1, piece.count do
    rows[index], position = lexicon.literals:match(script, position)
  end
  return rows
end

---@param text string
---@param read fun(cursor: lamina.sql.Cursor): lamina.sql.Ast
---@return lamina.sql.Ast
local function stored_text(text, read)
  local cursor = Cursor.new(text, lexicon.space:match(text), queries.query)
  local node = read(cursor)
  if cursor.kind ~= "end" then
    cursor:fail("the end")
  elseif cursor.last_parameter then
    places.raise("invalid", text, cursor.last_parameter, "a view or a condition cannot have parameters")
  end
  node.written = cursor:since(1)
  return node
end

---@param text string of a view
---@return lamina.sql.Ast
function parse.query(text)
  return stored_text(text, queries.query)
end

---@param text string of a check
---@return lamina.sql.Ast
function parse.expression(text)
  return stored_text(text, expressions.any)
end

---The condition is parsed alone, so that it cannot run on into another clause or statement.
---@param name string of a table
---@param condition string
---@return lamina.sql.Statement
function parse.erasure(name, condition)
  return {
    kind = "erase",
    table = name,
    where = parse.expression(condition),
    script = condition,
    from = 1,
    parameter_count = 0,
    parameter_numbers = {},
  }
end

return parse
