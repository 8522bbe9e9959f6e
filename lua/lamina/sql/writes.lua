---Runs the statements that change rows, on the write path that the Lua calls take.
local Target = require("lamina.sql.target")
local constants = require("lamina.sql.constants")
local core = require("lamina.core")
local definitions = require("lamina.definitions")
local errors = require("lamina.errors")
local loading = require("lamina.loading")
local lua_writes = require("lamina.writes")
local rewriting = require("lamina.sql.rewriting")
local sources = require("lamina.sql.sources")

local writes = {}

---The rewrite stays with the statement until the table's definition changes.
---@param statement lamina.sql.Statement
---@param model lamina.core.Table
---@return lamina.sql.Rewrite
function writes.rewrite(statement, model)
  if statement.rewritten_for ~= model:definition() then
    local rewrite = rewriting[statement.kind](Target.new(statement, model))
    for _, select in ipairs(statement.selects) do
      select:release()
    end
    statement.rewrite, statement.rewritten_for = rewrite, model:definition()
    statement.selects = { rewrite.repeated_match }
    for _, step in ipairs(rewrite) do
      table.insert(statement.selects, step.select)
    end
  end
  return statement.rewrite
end

---@param call lamina.sql.Call
---@param statement lamina.sql.Statement
---@param model lamina.core.Table? nil if the table is yet to be made
---@return { column: string, value: lamina.Value? }[]?
local function partition_of(call, statement, model)
  if not statement.partition then
    return nil
  end
  local partition = {}
  for index, item in ipairs(statement.partition) do
    local type = model and model:definition().columns[model:column(item.column)].type or ""
    partition[index] = { column = item.column }
    if item.value then
      partition[index].value = constants.for_column(call, item.value, type)
    end
  end
  return partition
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param holdings lamina.sql.Holdings
---@param step lamina.sql.Step
---@param definition lamina.core.Definition
---@param select? lamina.sql.Select one of its later ones
---@return lamina.core.Run
---@return lamina.sql.Plan
function writes.start_step(call, txn, holdings, step, definition, select)
  local run, plan = (select or step.select):start(call, txn, holdings)
  if step.action == "insert" and #plan.columns ~= #step.places then
    local names = {}
    for index, place in ipairs(step.places) do
      names[index] = definition.columns[place].name
    end
    local message = "the insert into '%s' gives %d values for %d columns (%s)"
    errors.raise("invalid", message, definition.name, #plan.columns, #names, table.concat(names, ", "))
  end
  return run, plan
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param rewrite lamina.sql.Rewrite
---@param name string
local function refuse_repeated_match(call, txn, rewrite, name)
  local holdings <close> = sources.holdings()
  if rewrite.repeated_match and rewrite.repeated_match:start(call, txn, holdings):next { "found" } then
    errors.raise("constraint", "MERGE found more than one source row for one row of '%s'", name)
  end
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param write lamina.core.Write
---@param step lamina.sql.Step
---@param poured integer rows so far
local function pour_later_selects(call, txn, write, step, poured)
  local definition = write:table():definition()
  for later in step.later_selects() do
    local select <close> = later
    local holdings <close> = sources.holdings()
    local run = writes.start_step(call, txn, holdings, step, definition, select)
    poured = run:pour(write, step.action, step.places, poured)
  end
end

---INSERT, UPDATE, DELETE and MERGE.
---@type lamina.sql.Handler
function writes.change(call, statement)
  return call.session:write(nil, function(txn)
    local id = definitions.find(txn, statement.table)
    local model <close> = txn:table(id)
    local rewrite, definition = writes.rewrite(statement, model), model:definition()
    refuse_repeated_match(call, txn, rewrite, definition.name)

    local holdings <close>, runs = sources.holdings(), {}
    for index, step in ipairs(rewrite) do
      runs[index] = writes.start_step(call, txn, holdings, step, definition)
    end
    local mode = statement.kind ~= "insert" and "edit"
      or statement.overwrite and "overwrite"
      or lua_writes.insert_mode(txn, id)
    local write <close> = txn:write(id, { mode = mode, partition = partition_of(call, statement, model) })
    for index, step in ipairs(rewrite) do
      local run <close> = runs[index] -- Its hash tables go before the next step builds its own.
      local poured = run:pour(write, step.action, step.places)
      if step.later_selects then
        pour_later_selects(call, txn, write, step, poured)
      end
    end
    write:finish()
  end, statement.table)
end

---@type lamina.sql.Handler
function writes.truncate(call, statement)
  return call.session:write(nil, function(txn)
    local id = definitions.find(txn, statement.table)
    local model <close> = txn:table(id)
    local partition, valued = partition_of(call, statement, model), 0
    for _, item in ipairs(partition or {}) do
      valued = valued + (item.value ~= nil and 1 or 0)
    end
    if partition and valued < #model:definition().partition_by then
      errors.raise("invalid", "TRUNCATE needs a value for every partition column, or no PARTITION")
    end
    local write <close> = txn:write(id, { mode = "overwrite", partition = partition })
    write:finish()
  end, statement.table)
end

local function stop_if_interrupted()
  if core.sql.take_interrupt() then
    errors.raise("closed", "the statement was interrupted")
  end
end

---@param call lamina.sql.Call
---@param statement lamina.sql.Statement
---@return lamina.Partition?
local function load_partition(call, statement)
  local txn, _ <close> = call.session:read()
  local id = txn:find_table(statement.table)
  local model <close> = id and txn:table(id) or nil
  local partition = {}
  for _, item in ipairs(partition_of(call, statement, model) or {}) do
    if item.value == nil then
      partition[#partition + 1] = item.column
    else
      partition[item.column] = item.value
    end
  end
  return next(partition) and partition or nil
end

---@param message string
---@return boolean
local function suggests_option(message)
  for name in message:gmatch("the option ([%l_]+)") do
    if name ~= "partition" then -- That is the statement's PARTITION.
      return true
    end
  end
  return false
end

---@type lamina.sql.Handler
function writes.load(call, statement)
  local file = constants.value(call, statement.file)
  local loaded, outcome = pcall(loading.load, call.session, statement.table, file, {
    mode = statement.overwrite and "overwrite" or "append",
    partition = load_partition(call, statement),
    progress = stop_if_interrupted,
  })
  if loaded then
    return outcome
  end
  local problem = outcome --[[@as lamina.Error]]
  if errors.is(problem, "invalid") and suggests_option(problem.message) then
    problem.message = problem.message .. " (LOAD DATA takes no options; `lamina load` and db:load do)"
  end
  error(problem, 0)
end

return writes
