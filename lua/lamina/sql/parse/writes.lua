---The grammar of the statements that change rows.
local expressions = require("lamina.sql.parse.expressions")
local lexicon = require("lamina.sql.parse.lexicon")
local limits = require("lamina.sql.tree.limits")
local queries = require("lamina.sql.parse.queries")

local writes = {}

-- The tree of a value takes hundreds of bytes. So the rows of a long VALUES are checked, forgotten, and read
-- again in pieces of about this size when their turn comes.
local PIECE_BYTES = 32 * 1024

---Rows of a VALUES that are not kept as a tree.
---@class lamina.sql.Piece
---@field from integer
---@field count integer of rows
---@field parameter_count integer before it
---@field has_expressions? boolean and not only literals

---The word TABLE is optional, and may itself be the name.
---@param cursor lamina.sql.Cursor
---@return string
function writes.table_name(cursor)
  local next, kind = nil, nil
  if cursor.key == "TABLE" then
    next, kind = cursor:peek()
  end
  if kind == "name" or kind == "word" and next ~= "VALUES" and next ~= "SELECT" then
    cursor:advance()
  end
  return cursor:table_name()
end

---@param cursor lamina.sql.Cursor
---@return { column: string, value: lamina.sql.Ast? }
local function partition_item(cursor)
  return { column = cursor:column_name(), value = cursor:accept("=") and expressions.single(cursor) or nil }
end

---@param cursor lamina.sql.Cursor
---@return table[]?
local function partition(cursor)
  return cursor:accept("PARTITION") and cursor:group(partition_item) or nil
end

---@param cursor lamina.sql.Cursor
---@param statement table
local function returning(cursor, statement)
  statement.returning = cursor:accept("RETURNING") and cursor:list(queries.item) or nil
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Piece[]
local function pieces(cursor)
  local list, piece = {}, nil
  repeat
    if not piece or cursor.from - piece.from > PIECE_BYTES then
      piece = { from = cursor.from, count = 0, parameter_count = cursor.parameter_count }
      list[#list + 1] = piece
    end
    piece.count = piece.count + 1
    local past = lexicon.plain_row:match(cursor.script, cursor.from)
    if past and past - cursor.from < 2 * limits.LIST then -- A longer one may have too many values.
      cursor:jump(past)
    else
      piece.has_expressions = true
      queries.row(cursor)
    end
  until not cursor:accept(",")
  return list
end

---@param cursor lamina.sql.Cursor
---@param statement table
local function inserted_values(cursor, statement)
  local from, parameter_count = cursor.from, cursor.parameter_count
  cursor:advance()
  local rows = {}
  repeat
    rows[#rows + 1] = queries.row(cursor)
    -- A WITH has to be worked out once for all rows.
    local is_long = cursor.from - from > PIECE_BYTES and not statement.with
  until is_long or not cursor:accept(",")
  if cursor:accept(",") then
    statement.pieces = pieces(cursor)
  end
  if statement.pieces and (expressions.CONTINUES_QUERY[cursor.key] or cursor.key == "ON") then
    -- Parameters with names keep the numbers that they have been given.
    statement.pieces = nil
    cursor.parameter_count = next(cursor.parameter_numbers) and cursor.parameter_count or parameter_count
    cursor:jump(from)
    statement.query = queries.query(cursor)
  else
    statement.query = queries.query(cursor, { kind = "values", from = from, rows = rows })
  end
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
local function written_value(cursor)
  local from = cursor.from
  local value = expressions.or_default(cursor)
  value.written = cursor:since(from)
  return value
end

---@param cursor lamina.sql.Cursor
---@return { qualifier: string?, column: string, value: lamina.sql.Ast }
local function assignment(cursor)
  if cursor.key == "(" then
    cursor:unsupported("assigning to a list of columns", "write one assignment for each")
  end
  local qualifier, column = nil, cursor:column_name()
  if cursor:tolerate(".") then
    qualifier, column = column, cursor:column_name()
  end
  cursor:expect("=")
  return { qualifier = qualifier, column = column, value = written_value(cursor) }
end

---@class lamina.sql.OnConflict
---@field columns? string[]
---@field assignments? table[] nil for DO NOTHING
---@field where? lamina.sql.Ast

---@param cursor lamina.sql.Cursor
---@param statement table
---@return lamina.sql.OnConflict
local function on_conflict(cursor, statement)
  if statement.overwrite or statement.partition then
    cursor:unsupported("ON CONFLICT with " .. (statement.overwrite and "OVERWRITE" or "PARTITION"))
  end
  cursor:expect("ON", "CONFLICT")
  local clause = { columns = cursor.key == "(" and cursor:group(cursor.column_name) or nil }
  cursor:expect("DO")
  if not cursor:accept("NOTHING") then
    cursor:expect("UPDATE", "SET")
    clause.assignments = cursor:list(assignment)
    clause.where = cursor:accept("WHERE") and expressions.written(cursor) or nil
  end
  return clause
end

---@param cursor lamina.sql.Cursor
---@param statement table
function writes.insert(cursor, statement)
  if cursor.key == "OR" then
    cursor:unsupported("INSERT OR", "write ON CONFLICT")
  end
  statement.overwrite = not cursor:accept("INTO") and (cursor:accept("OVERWRITE") or cursor:fail())
  statement.table, statement.partition = writes.table_name(cursor), partition(cursor)
  statement.alias = cursor:tolerate("AS") and cursor:name("an alias") or nil
  local next = cursor.key == "(" and cursor:peek()
  -- Any word can name a column, so only what follows it tells a list of columns from a query.
  if cursor.key == "(" and next ~= "(" and (not expressions.STARTS_QUERY[next] or cursor:peek(2) == ","
      or cursor:peek(2) == ")") then
    statement.columns = cursor:group(cursor.column_name)
  end
  local from = cursor.from
  if cursor.key == "VALUES" then
    inserted_values(cursor, statement)
  elseif not cursor:accept_phrase("DEFAULT", "VALUES") then
    statement.query = queries.query(cursor)
  end
  statement.source_span = { from, cursor.passed - 1 }
  statement.on_conflict = cursor.key == "ON" and on_conflict(cursor, statement) or nil
  returning(cursor, statement)
end

---@param cursor lamina.sql.Cursor
---@param statement table
local function target(cursor, statement)
  statement.table, statement.alias = cursor:table_name(), queries.alias(cursor)
end

---@param cursor lamina.sql.Cursor
---@param statement table
local function condition(cursor, statement)
  statement.where = cursor:accept("WHERE") and expressions.written(cursor) or nil
  if cursor.key == "LIMIT" or cursor.key == "ORDER" then
    cursor:unsupported(cursor.key .. " in a write", "choose the rows with ROW__ID IN (SELECT ...)")
  end
  returning(cursor, statement)
end

---@param cursor lamina.sql.Cursor
---@param statement table
function writes.update(cursor, statement)
  target(cursor, statement)
  cursor:expect("SET")
  statement.assignments = cursor:list(assignment)
  statement.source = cursor:accept("FROM") and queries.sources(cursor) or nil
  condition(cursor, statement)
end

---@param cursor lamina.sql.Cursor
---@param statement table
function writes.delete(cursor, statement)
  cursor:expect("FROM")
  target(cursor, statement)
  statement.source = cursor:accept("USING") and queries.sources(cursor) or nil
  condition(cursor, statement)
end

---@param cursor lamina.sql.Cursor just after the word ERASE
---@return table
function writes.erase(cursor)
  local statement = { kind = "erase" }
  cursor:expect("FROM")
  target(cursor, statement)
  cursor:expect("WHERE")
  statement.where, statement.dry_run = expressions.written(cursor), cursor:accept_phrase("DRY", "RUN")
  return statement
end

---@class lamina.sql.When
---@field case "matched"|"source_only"|"target_only"
---@field condition? lamina.sql.Ast
---@field action lamina.sql.Action
---@field all? boolean `SET *` or `INSERT *`
---@field assignments? table[]
---@field columns? string[]
---@field row? lamina.sql.Ast[]

---@param cursor lamina.sql.Cursor just after the word WHEN
---@return lamina.sql.When
local function merge_clause(cursor)
  local when = { case = "matched" }
  if cursor:accept_phrase("NOT", "MATCHED") then
    when.case = "source_only"
    if cursor:accept("BY") and not cursor:accept("TARGET") then
      cursor:expect("SOURCE")
      when.case = "target_only"
    end
  else
    cursor:expect("MATCHED")
  end
  when.condition = cursor:accept("AND") and expressions.written(cursor) or nil
  cursor:expect("THEN")
  if when.case == "source_only" then
    cursor:expect("INSERT")
    when.action, when.all = "insert", cursor:accept("*")
    if not when.all then
      when.columns = cursor.key == "(" and cursor:group(cursor.column_name) or nil
      cursor:expect("VALUES")
      when.row = cursor:group(written_value)
    end
  elseif cursor:accept("DELETE") then
    when.action = "delete"
  else
    cursor:expect("UPDATE", "SET")
    when.action, when.all = "update", cursor:accept("*")
    when.assignments = not when.all and cursor:list(assignment) or nil
  end
  return when
end

---@param cursor lamina.sql.Cursor
---@param statement table
function writes.merge(cursor, statement)
  cursor:expect("INTO")
  target(cursor, statement)
  cursor:expect("USING")
  local from = cursor.from
  statement.source = queries.source(cursor)
  statement.source.written = cursor:since(from)
  cursor:expect("ON")
  statement.on, statement.clauses = expressions.written(cursor), {}
  cursor:expect("WHEN")
  repeat
    if #statement.clauses == limits.MERGE_CLAUSES then
      cursor:exceed("a MERGE may have up to %d WHEN clauses", limits.MERGE_CLAUSES)
    end
    table.insert(statement.clauses, merge_clause(cursor))
  until not cursor:accept("WHEN")
  returning(cursor, statement)
end

---@param cursor lamina.sql.Cursor
---@return table
function writes.truncate(cursor)
  return { kind = "truncate", table = writes.table_name(cursor), partition = partition(cursor) }
end

---@param cursor lamina.sql.Cursor
---@return { name: string?, value: lamina.sql.Ast }
local function option_entry(cursor)
  local name = cursor:peek() == "=" and cursor:name("a name") or nil
  if name then
    cursor:advance()
  end
  return { name = name, value = expressions.single(cursor) }
end

---An option is a value, or in parentheses a list of values or of `name = value`.
---@param cursor lamina.sql.Cursor
---@return { name: string, value: lamina.sql.Ast?, entries: table[]? }
local function load_option(cursor)
  local name = cursor:name("an option")
  cursor:expect("=")
  if cursor.key == "(" then
    return { name = name, entries = cursor:tolerate_phrase("(", ")") and {} or cursor:group(option_entry) }
  end
  return { name = name, value = expressions.single(cursor) }
end

---@param cursor lamina.sql.Cursor
---@return table
function writes.load(cursor)
  cursor:expect("DATA")
  cursor:accept("LOCAL")
  cursor:expect("INPATH")
  local statement = { kind = "load", file = expressions.single(cursor) }
  statement.overwrite = cursor:accept("OVERWRITE")
  cursor:expect("INTO")
  statement.table, statement.partition = writes.table_name(cursor), partition(cursor)
  statement.options = cursor:accept("OPTIONS") and cursor:group(load_option) or {}
  return statement
end

return writes
