---A statement's queries, compiled for the definitions of its tables and the types of its arguments.
local Binder = require("lamina.sql.bind.binder")
local Planner = require("lamina.sql.plan.planner")
local bind = require("lamina.sql.bind")
local core = require("lamina.core")
local lowering = require("lamina.sql.plan.lowering")
local plans = require("lamina.sql.tree.plans")
local scans = require("lamina.sql.plan.scans")
local sources = require("lamina.sql.sources")
local words = require("lamina.sql.tree.words")

---@class lamina.sql.Program
---@field query lamina.core.Query
---@field steps lamina.sql.Step[] one for each root
---@field columns string[] of the first root, no two alike
---@field names string[] the same as they are written
---@field json_places table<integer, true> which of those are json columns
---@field types lamina.sql.Type[] of those
---@field sources lamina.sql.Source[]
---@field lookup? lamina.sql.Lookup can answer without a run
---@field reads_present boolean it is a query of tables as its transaction sees them
---@field pushdown boolean
---@field private assumptions lamina.sql.Assumption[]
---@field private has_choices boolean its plan depends on the sizes of tables
local Program = {}
Program.__index = Program

-- A table that has grown or shrunk by this factor, beyond a few rows, has the statement planned anew.
local DRIFT = 4
local FEW_ROWS = 256

---@param names string[]
---@return string[] # in which a name that comes again has a number
local function distinct_names(names)
  local distinct, taken, seen = {}, {}, {}
  for _, name in ipairs(names) do
    taken[name] = true
  end
  for place, name in ipairs(names) do
    local number = seen[name] or 1
    distinct[place] = name
    while seen[name] and taken[distinct[place]] do
      number = number + 1
      distinct[place] = ("%s_%d"):format(name, number)
    end
    seen[name], taken[distinct[place]] = number, true
  end
  return distinct
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param value lamina.sql.Expr that reads no table
---@return lamina.Value?
local function value_of(call, txn, value)
  local relation = { plan = plans.one_row(), values = { value }, names = plans.NONE }
  local query <close> = core.sql.query(lowering.lower({ relation }, 0), {}, call.parameter_count + 1,
    call.parameter_count + 1)
  local run <close> = assert(query:open_run(txn))
  run:start(call.session.connection.db, call.now, call.arguments)
  return assert(run:next { 1 })[1]
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param holdings lamina.sql.Holdings takes the tables
---@param found lamina.sql.Source[]
---@return fun(node: lamina.sql.Ast): lamina.sql.Source
local function source_finder(call, txn, holdings, found)
  local known = {}
  return function(node)
    local key = (node.point or node.arguments or node.stored_id) and node or words.lower(node.name)
    if not known[key] then
      local source_txn, id = sources.locate(call, txn, holdings, node, Program.evaluate)
      local model = node.stored_id and source_txn:stored_table(id) or source_txn:table(id)
      holdings[#holdings + 1] = model
      known[key] = {
        number = #found + 1,
        node = node,
        id = id,
        model = model,
        definition = model:definition(),
        rows = core.sql.row_count(model),
      }
      found[#found + 1] = known[key]
    end
    return known[key]
  end
end

---@param source lamina.sql.Source
---@return boolean
local function is_present(source)
  return not (source.node.point or source.node.arguments or source.node.stored_id)
end

---@private
---@param source lamina.sql.Source
---@return integer least rows with which the plan suits the table
---@return integer most
function Program:suitable_sizes(source)
  if not (self.has_choices and is_present(source)) then
    return 0, math.maxinteger
  end
  return math.max((source.rows - FEW_ROWS + DRIFT - 1) // DRIFT, 0), DRIFT * source.rows + FEW_ROWS
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param roots lamina.sql.Root[]
---@param with? lamina.sql.Ast
---@param inspect? fun(program: lamina.sql.Program, planner: lamina.sql.Planner) while its tables are open
---@return lamina.sql.Program
function Program.compile(call, txn, roots, with, inspect)
  local holdings <close>, found, models, pushdown = sources.holdings(), {}, {}, call.state.pushdown
  local source_of = source_finder(call, txn, holdings, found)
  local binder = Binder.new(call.script, call.arguments, source_of, bind.query)
  local planner = Planner.new(pushdown, function(value)
    local evaluated, result = pcall(value_of, call, txn, value)
    return evaluated and result or nil
  end)
  local relations, result_types = bind.roots(binder, roots, with), {}
  local json_places = {}
  for place, value in ipairs(relations[1].values) do
    json_places[place] = value.is_json
  end
  for index, relation in ipairs(relations) do
    relations[index] = planner:relation(relation, true)
  end
  for index, value in ipairs(relations[1].values) do
    result_types[index] = value.type
  end
  for index, source in ipairs(found) do
    models[index] = source.model
  end
  local steps, slot_count = lowering.lower(relations, call.parameter_count + 1)
  local columns = roots[1].targets and plans.NONE or distinct_names(relations[1].names)
  local program = setmetatable({
    query = core.sql.query(steps, models, call.parameter_count + 1, slot_count),
    columns = columns,
    names = relations[1].names,
    json_places = json_places,
    types = result_types,
    sources = found,
    lookup = not roots[1].targets and not binder.view_count and not next(json_places)
      and scans.lookup(relations[1], columns) or nil,
    reads_present = not roots[1].targets,
    pushdown = pushdown,
    assumptions = binder.assumptions,
    has_choices = planner.choices.made,
  }, Program)
  for number, source in ipairs(found) do
    program.reads_present = program.reads_present and is_present(source)
    program.query:expect(number, source.id, program:suitable_sizes(source))
  end
  if inspect then
    program.steps = steps
    inspect(program, planner)
  end
  return program
end

---A run that has started goes on.
function Program:close()
  self.query:close()
end

Program.__close = Program.close

---@param state lamina.sql.State
---@param arguments table
---@return boolean # it was compiled for arguments like these
function Program:suits(state, arguments)
  local assumptions = self.assumptions
  for index = 1, #assumptions do
    local assumption = assumptions[index]
    if assumption.classify(arguments[assumption.number]) ~= assumption.expected then
      return false
    end
  end
  return self.pushdown == state.pushdown
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param holdings lamina.sql.Holdings takes the run, and the versions that it reads
---@param timed? boolean
---@return lamina.core.Run? run nil if it is running already, or its tables no longer fit it
function Program:start(call, txn, holdings, timed)
  local run = self.query:open_run(txn)
  if not run then
    return nil
  end
  holdings[#holdings + 1] = run
  for number, source in ipairs(self.sources) do
    local rows = run:attach(number, sources.locate(call, txn, holdings, source.node, Program.evaluate))
    local least, most = self:suitable_sizes(source)
    if not rows or rows < least or rows > most then
      run:close()
      return nil
    end
  end
  run:start(call.session.connection.db, call.now, call.arguments, timed)
  return run
end

---Compiles queries and starts them, for one run.
---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param holdings lamina.sql.Holdings
---@param roots lamina.sql.Root[]
---@param with? lamina.sql.Ast
---@return lamina.core.Run
---@return lamina.sql.Program
function Program.run_once(call, txn, holdings, roots, with)
  while true do
    local program <close> = Program.compile(call, txn, roots, with)
    local run = program:start(call, txn, holdings)
    if run then
      return run, program
    end
  end
end

---Works out a value that a statement needs before its queries run.
---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param node lamina.sql.Ast
---@param column? lamina.Column converts the value as a write to this does
---@return lamina.Value? nil for NULL
function Program.evaluate(call, txn, node, column)
  if node.kind == "name" and node.quote == '"' then -- As Hive reads "text".
    node = { kind = "string", from = node.from, value = node.name }
  end
  local plain = node.kind == "string" and node.value
    or node.kind == "parameter" and call.arguments[node.number]
  if not column and (type(plain) == "string" or type(plain) == "number") then
    return plain
  end
  local body = { kind = "select", from = node.from, items = { { value = node } }, clause = "this value" }
  local root = { query = { kind = "query", from = node.from, body = body }, targets = column and { column } }
  local holdings <close> = sources.holdings()
  return assert(Program.run_once(call, txn, holdings, { root }):next { 1 })[1]
end

return Program
