---Runs queries.
local Program = require("lamina.sql.program")
local Result = require("lamina.sql.result")
local core = require("lamina.core")
local programs = require("lamina.sql.programs")
local sources = require("lamina.sql.sources")
local types = require("lamina.sql.tree.types")

local selects = {}

local BREADTHS = { bigint = 1, double = 2, string = 3, binary = 4 }

---@param reader lamina.core.Db|lamina.core.Txn
---@param program lamina.sql.Program
---@param lookup lamina.sql.Lookup
---@param arguments table
---@return lamina.Row[]? rows nil if the table has another definition now
local function look_up(reader, program, lookup, arguments)
  local key = { nil }
  for index = 1, #lookup.key do
    local value = lookup.key[index]
    key[index] = value.value or arguments[value.number]
  end
  local row = reader:get(lookup.definition, lookup.wanted, table.unpack(key))
  if row and lookup.selected then
    local whole, names, selected = row, program.columns, assert(lookup.selected)
    row = {}
    for index = 1, #names do
      row[names[index]] = whole[selected[index]]
    end
  end
  return row ~= false and { row, columns = nil } or nil
end

---Gives all the rows in one call of the engine, if an earlier run has left a program that still suits.
---@param session lamina.Session
---@param state lamina.sql.State
---@param statement lamina.sql.Statement
---@param arguments table
---@return lamina.QueryRows?
function selects.repeat_run(session, state, statement, arguments)
  local program = programs.find(statement, state, arguments)
  if not (program and program.reads_present) then
    return nil
  end
  local db, txn, lookup = session.connection.db, session.txn and session:read(), program.lookup
  local rows
  if lookup then
    rows = look_up(txn or db, program, lookup, arguments)
  else
    rows = program.query:all(txn, db, core.now(), arguments, program.columns)
  end
  return rows and Result.finished(rows, program.columns, program.json_places)
end

---@param call lamina.sql.Call
---@param start function takes the call, a transaction, the holdings and the further arguments
---@param ... any
---@return lamina.sql.Holdings holdings which the caller has to close
---@return any
---@return any
local function holding(call, start, ...)
  local txn, owned = call.session:read()
  local holdings = sources.holdings(owned)
  local started, first, second = pcall(start, call, txn, holdings, ...)
  if not started then
    holdings:close()
    error(first, 0)
  end
  return holdings, first, second
end

---@type lamina.sql.Handler
function selects.run(call, statement)
  statement.roots = statement.roots or { { query = statement.query } }
  local holdings, run, running = holding(call, programs.start, statement, statement.roots)
  return nil, Result.of_run(running.columns, run, holdings):with_json(running.json_places)
end

---@param value lamina.Value
---@return string type
local function type_of_any(value)
  if type(value) == "string" then
    return utf8.len(value) and "string" or "binary"
  end
  return math.type(value) == "integer" and "bigint" or "double"
end

---The columns of a query. One of no fixed type gets a type that holds its values, which takes a run.
---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param query lamina.sql.Ast
---@return lamina.Column[]
function selects.columns(call, txn, query)
  local holdings <close> = sources.holdings()
  local run, program = Program.run_once(call, txn, holdings, { { query = query } })
  local columns, open = {}, {}
  for place, name in ipairs(program.columns) do
    local type = program.json_places[place] and "json" or program.types[place].name
    columns[place] = { name = name, type = type }
    open[#open + 1] = program.types[place] == types.ANY and columns[place] or nil
  end
  local row = #open > 0 and run:next(program.columns)
  while row do
    for _, column in ipairs(open) do
      local found = row[column.name] ~= nil and type_of_any(row[column.name])
      column.type = found and BREADTHS[found] > (BREADTHS[column.type] or 0) and found or column.type
    end
    row = run:next(program.columns)
  end
  for _, column in ipairs(open) do
    column.type = BREADTHS[column.type] and column.type or "string"
  end
  return columns
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param holdings lamina.sql.Holdings
---@param query lamina.sql.Ast
---@param address lightuserdata
local function start_stream(call, txn, holdings, query, address)
  local columns, names = selects.columns(call, txn, query), {}
  for place, column in ipairs(columns) do
    names[place] = column.name
  end
  local run = Program.run_once(call, txn, holdings, { { query = query, targets = columns } })
  run:arrow(address, names, holdings)
end

---@param call lamina.sql.Call
---@param query lamina.sql.Ast
---@param address lightuserdata of an ArrowArrayStream, which holds the query's version until it is released
function selects.stream(call, query, address)
  holding(call, start_stream, query, address)
end

return selects
