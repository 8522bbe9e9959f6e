---Runs queries.
local Program = require("lamina.sql.program")
local Result = require("lamina.sql.result")
local programs = require("lamina.sql.programs")
local sources = require("lamina.sql.sources")
local types = require("lamina.sql.tree.types")

local selects = {}

local BREADTHS = { bigint = 1, double = 2, string = 3, binary = 4 }

---Answers without a run, if an earlier one has shown that the query is only the engine's `get`.
---@param call { session: lamina.Session, state: lamina.sql.State, arguments: table }
---@param statement lamina.sql.Statement
---@return lamina.QueryRows?
function selects.look_up(call, statement)
  local program = programs.find(call, statement)
  local lookup, key = program and program.lookup, { nil }
  if not (program and lookup) then
    return nil
  end
  for index = 1, #lookup.key do
    local value = lookup.key[index]
    key[index] = value.value or call.arguments[value.number]
  end
  local session = call.session
  local reader = session.txn and session:read() or session.connection.db
  local row = reader:get(lookup.definition, false, table.unpack(key))
  if row and lookup.selected then
    local whole, names, selected = row, program.columns, assert(lookup.selected)
    row = {}
    for index = 1, #names do
      row[names[index]] = whole[selected[index]]
    end
  end
  return row ~= false and { row, columns = { table.unpack(program.columns) } } or nil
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
