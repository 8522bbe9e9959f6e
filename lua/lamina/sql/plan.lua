---A query that SQLite has compiled against the tables as they were defined at the time.
local Getter = require("lamina.sql.getter")
local Text = require("lamina.sql.text")
local add_twins = require("lamina.sql.twins")
local aggregation = require("lamina.sql.aggregation")
local blob_parameters = require("lamina.sql.blobs")
local core = require("lamina.core")
local raise_if_refused = require("lamina.sql.refusal")
local sources = require("lamina.sql.sources")

---@class lamina.sql.Source
---@field place integer in the query
---@field node table what `sources.locate` takes
---@field definition lamina.core.Definition

---@class lamina.sql.Plan
---@field query lamina.core.Query
---@field sql string
---@field pushdown boolean
---@field sources lamina.sql.Source[]
---@field parameters integer[]
---@field blobs table<integer, boolean> the parameters that are compared with a binary column
---@field columns string[] distinct
---@field types table<integer, string> of the columns that show a table's
---@field aggregation? lamina.sql.Aggregation what the engine works out first
---@field getter? lamina.sql.Getter can answer without this plan
---@field shortcut? lamina.sql.Plan to be tried before this one
local Plan = {}
Plan.__index = Plan

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param node table
---@param use fun(model: lamina.core.Table): integer
---@return lamina.sql.Source
local function add_source(call, txn, node, use)
  local holdings <close> = sources.holdings()
  local source_txn, id = sources.locate(call, txn, holdings, node)
  local model <close> = source_txn:table(id)
  return { place = use(model), node = node, definition = model:definition() }
end

---Any word may name a table. Only SQLite can tell which do, so it is offered all that could.
---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param query lamina.core.Query
---@param text lamina.sql.Text
---@return lamina.sql.Source[] offered
---@return table<string, lamina.Error> unreadable by name in lower case
local function offer_sources(call, txn, query, text)
  local offered, unreadable = {}, {}
  local function offer(name, node)
    offered[#offered + 1] = add_source(call, txn, node, function(model)
      return query:add_source(name, model, node.arguments and "changes" or "table")
    end)
  end
  for name, node in pairs(text.tables) do
    offer(name, node)
  end
  for lower, name in pairs(text.names) do
    if txn:find_table(name) then
      unreadable[lower] = select(2, pcall(offer, name, { name = name }))
    end
  end
  return offered, unreadable
end

---@param query lamina.core.Query
---@param text lamina.sql.Text
---@param sql string
---@return string[] names
---@return table<integer, string> types
local function result_columns(query, text, sql)
  local names, types, taken, seen = {}, {}, {}, {}
  for place = 1, query:width() do
    names[place], types[place] = query:column(place)
    names[place] = text:original(names[place], sql)
    taken[names[place]] = true
  end
  for place, name in ipairs(names) do
    local number = seen[name] or 1
    while seen[name] and taken[names[place]] do
      number = number + 1
      names[place] = ("%s_%d"):format(name, number)
    end
    seen[name], taken[names[place]] = number, true
  end
  return names, types
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param plan lamina.sql.Plan
---@param recognised lamina.sql.Aggregation
---@return lamina.sql.Plan?
local function compile_shortcut(call, txn, plan, recognised)
  local query = core.sql.query(true)
  local operands = Text.new(call.script, recognised.operands):sql()
  local source = add_source(call, txn, plan.sources[1].node, function(model)
    local groups, measures = recognised.groups, recognised.measures
    query:add_aggregation(aggregation.TABLE_NAME, model, groups, measures, recognised.criteria, operands)
    return 1
  end)
  local sql = Text.new(call.script, recognised.rest):sql()
  if source.definition ~= plan.sources[1].definition or not query:prepare(sql) then
    query:close()
    return nil
  end
  return setmetatable({
    query = query,
    sql = sql,
    pushdown = true,
    sources = { source },
    parameters = plan.parameters,
    blobs = plan.blobs,
    columns = plan.columns,
    types = plan.types,
    aggregation = recognised,
  }, Plan)
end

---@param plan lamina.sql.Plan
---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param select lamina.sql.SelectParts
local function compile(plan, call, txn, select)
  local query, text = plan.query, Text.new(call.script, { select.head, select.tail })
  local offered, unreadable = offer_sources(call, txn, query, text)
  plan.sql = text:sql()
  local compiled, message, code, position = query:prepare(plan.sql)
  local missing = not compiled and message:match("^no such table: (.*)")
  if missing and unreadable[missing:lower()] then
    error(unreadable[missing:lower()], 0)
  end
  raise_if_refused(query, text, compiled, message, code, position)
  for _, check in ipairs(select.checks or {}) do
    local checked = Text.new(call.script, check)
    raise_if_refused(query, checked, query:check(checked:sql()))
  end

  for _, source in ipairs(offered) do
    if query:uses(source.place) then
      table.insert(plan.sources, source)
    end
  end
  plan.parameters = text.parameters
  plan.blobs = #text.parameters > 0 and blob_parameters(text, plan.sources) or {}
  plan.columns, plan.types = result_columns(query, text, plan.sql)
  if select.items then
    add_twins(query, select, function(extra_columns)
      return Text.new(call.script, { select.head, extra_columns, select.tail }):sql()
    end)
  end
  if select.shape and plan.pushdown and #plan.sources == 1 then
    local recognised = aggregation.recognise(select.shape, plan.sources[1].definition)
    plan.shortcut = recognised and compile_shortcut(call, txn, plan, recognised)
    plan.getter = Getter.recognise(select.shape, plan.sources[1], plan.columns)
  end
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param select lamina.sql.SelectParts
---@return lamina.sql.Plan
function Plan.new(call, txn, select)
  local pushdown = call.state.pushdown
  local plan = setmetatable({ query = core.sql.query(pushdown), pushdown = pushdown, sources = {} }, Plan)
  local compiled, problem = pcall(compile, plan, call, txn, select)
  if not compiled then
    plan:close()
    error(problem, 0)
  end
  return plan
end

---A run that has started goes on.
function Plan:close()
  self.query:close()
  if self.shortcut then
    self.shortcut:close()
  end
end

---@return boolean
function Plan:is_idle()
  return not self.query:is_running() and (not self.shortcut or self.shortcut:is_idle())
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param holdings lamina.sql.Holdings takes the run, and the versions that it reads
---@return lamina.core.Run? run nil if a table no longer fits the plan
---@return lamina.sql.Plan? running this plan or its shortcut
function Plan:start(call, txn, holdings)
  if self.shortcut then
    local run = self.shortcut:start(call, txn, holdings)
    if not run or run:aggregate() then
      return run, self.shortcut
    end
    run:close()
  end
  local run = self.query:start(txn, call.now)
  holdings[#holdings + 1] = run
  for _, source in ipairs(self.sources) do
    if not run:attach(source.place, sources.locate(call, txn, holdings, source.node)) then
      run:close()
      return nil
    end
  end
  for _, number in ipairs(self.parameters) do
    run:bind(number, call.arguments[number], self.blobs[number])
  end
  return run, self
end

return Plan
