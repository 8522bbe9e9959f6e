---Runs the statements that change rows, on the write path that the Lua calls take.
local Program = require("lamina.sql.program")
local bind = require("lamina.sql.bind")
local Result = require("lamina.sql.result")
local check = require("lamina.base.check")
local core = require("lamina.core")
local distinct = require("lamina.sql.distinct")
local lookup = require("lamina.read.lookup")
local errors = require("lamina.base.errors")
local loading = require("lamina.loading")
local lua_writes = require("lamina.write.writes")
local parse = require("lamina.sql.parse")
local programs = require("lamina.sql.programs")
local returning = require("lamina.sql.returning")
local rewrite = require("lamina.sql.rewrite")
local sources = require("lamina.sql.sources")
local words = require("lamina.sql.tree.words")

local writes = {}

---Marks a host's argument `{ text }`, which like any table may only be the value for a json column.
writes.JSON = { host_name = "list or dict" }

---The rewrite stays with the statement until the table's definition changes.
---@param statement lamina.sql.Statement
---@param model lamina.core.Table
---@return lamina.sql.Insert[]
function writes.rewrite(statement, model)
  if statement.rewritten_for ~= model:definition() then
    programs.release(statement)
    statement.roots, statement.rewritten_for = rewrite(statement, model), model:definition()
  end
  return statement.roots
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
---@param model lamina.core.Table? nil if the table is yet to be made
---@return { column: string, value: lamina.Value? }[]?
local function partition_of(call, txn, statement, model)
  if not statement.partition then
    return nil
  end
  local partition = {}
  for index, item in ipairs(statement.partition) do
    local column = model and model:definition().columns[model:column(item.column)]
    partition[index] = { column = item.column }
    if item.value then
      local value = Program.evaluate(call, txn, item.value, column)
      partition[index].value = value == nil and core.null or value
    end
  end
  return partition
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param write lamina.core.Write
---@param statement lamina.sql.Statement
---@param written integer rows so far
local function write_pieces(call, txn, write, statement, written)
  local first = statement.roots[1]
  for _, piece in ipairs(statement.pieces) do
    local literals = not piece.has_expressions and parse.literals(statement.script, piece)
    if literals and bind.literals(literals, first.targets) then
      written = core.sql.write_literals(write, first.places, literals, written)
    else
      local query = parse.piece(statement, piece)
      local root = { query = query, targets = first.targets, table = first.table, rows_before = written }
      local holdings <close> = sources.holdings()
      local run = Program.run_once(call, txn, holdings, { root })
      written = run:write(1, write, "insert", first.places, written)
    end
  end
end

---@param run lamina.core.Run whose first root finds the rows of the table that match twice
---@param statement lamina.sql.Statement
local function refuse_repeated_match(run, statement)
  local names, values = assert(statement.roots[1].repeated), {}
  local row = run:next(names)
  for index, name in ipairs(row and names or {}) do
    local value = assert(row)[name]
    values[index] = ("%s = %s"):format(name, type(value) == "string" and check.show(value) or value)
  end
  if row then
    errors.raise("constraint", "%s found more than one source row for one row of '%s', that with %s",
      words.upper(statement.kind), statement.table, table.concat(values, ", "))
  end
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
---@param run lamina.core.Run
---@param write lamina.core.Write
---@return lamina.QueryRows? returned
local function write_rows(call, txn, statement, run, write)
  for index, insert in ipairs(statement.roots --[[@as lamina.sql.Insert[] ]]) do
    if insert.distinct then
      distinct.write(run, write, insert)
    elseif insert.action then
      local written = run:write(index, write, insert.action, insert.places)
      if statement.pieces then
        write_pieces(call, txn, write, statement, written)
      end
    end
  end
  local returned = statement.returning and returning.rows(call, txn, statement, write)
  write:finish()
  return returned
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
---@return lamina.QueryRows? returned
local function change(call, txn, statement)
  local id = lookup.find(txn, statement.table)
  local model <close> = txn:table(id)
  local inserts, partition = writes.rewrite(statement, model), partition_of(call, txn, statement, model)
  local holdings <close> = sources.holdings()
  for number, name in pairs(statement.json_parameters) do
    local value = call.arguments[number]
    if type(value) == "table" then
      local is_text = getmetatable(value) == writes.JSON
      call.arguments[number] = is_text and value[1] or core.encode_json(value, name)
    end
  end
  local run = programs.start(call, txn, holdings, statement, inserts)
  if inserts[1].must_be_empty then
    refuse_repeated_match(run, statement)
  end
  local mode = (statement.kind ~= "insert" or statement.on_conflict) and "edit"
    or statement.overwrite and "overwrite"
    or lua_writes.insert_mode(txn, id)
  local options = { mode = mode, partition = partition, keeps_rows = statement.returning ~= nil }
  local write <close> = txn:write(id, options)
  local written, result = pcall(write_rows, call, txn, statement, run, write)
  if written then
    return result
  elseif inserts[1].repeated and result --[[@as lamina.Error]].code == "constraint" then
    refuse_repeated_match(run, statement) -- The engine only knows that a row or a key came twice.
  end
  error(result, 0)
end

---INSERT, UPDATE, DELETE and MERGE.
---@type lamina.sql.Handler
function writes.change(call, statement)
  local outcome = call.session:write(nil, function(txn, transaction)
    transaction.returned = change(call, txn, statement)
  end, statement.table)
  local returned = outcome and outcome.returned --[[@as lamina.QueryRows?]]
  return outcome, returned and Result.of_rows(returned.columns, returned)
end

---@type lamina.sql.Handler
function writes.truncate(call, statement)
  return call.session:write(nil, function(txn)
    local id = lookup.find(txn, statement.table)
    local model <close> = txn:table(id)
    local partition, valued = partition_of(call, txn, statement, model), 0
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
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
---@return lamina.Partition?
local function load_partition(call, txn, statement)
  local id = txn:find_table(statement.table)
  local model <close> = id and txn:table(id) or nil
  local partition = {}
  for _, item in ipairs(partition_of(call, txn, statement, model) or {}) do
    if item.value == nil then
      partition[#partition + 1] = item.column
    else
      partition[item.column] = item.value
    end
  end
  return next(partition) and partition or nil
end

---A bare word is its own text, as in `mode = upsert` or `key = (id)`.
---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param option { value: lamina.sql.Ast?, entries: table[]? }
---@return any
local function option_value(call, txn, option)
  local node = option.value
  if node then
    local word = node.kind == "name" and words.lower(node.name)
    if word and word ~= "true" and word ~= "false" then
      return node.name
    end
    local value = Program.evaluate(call, txn, node)
    return value == nil and core.null or value
  end
  local entries = {}
  for _, entry in ipairs(option.entries) do
    entries[entry.name or #entries + 1] = option_value(call, txn, entry)
  end
  return entries
end

---@param call lamina.sql.Call
---@param statement lamina.sql.Statement
---@return any file
---@return lamina.LoadOptions
local function load_arguments(call, statement)
  local txn, _ <close> = call.session:read()
  local options = { mode = statement.overwrite and "overwrite" or nil, progress = stop_if_interrupted }
  options.partition = load_partition(call, txn, statement)
  for _, option in ipairs(statement.options) do
    local name = words.lower(option.name)
    if options[name] ~= nil then
      errors.raise("invalid", "LOAD DATA is given its %s twice", name)
    end
    options[name] = option_value(call, txn, option)
  end
  return Program.evaluate(call, txn, statement.file), options
end

---@type lamina.sql.Handler
function writes.load(call, statement)
  return loading.load(call.session, statement.table, load_arguments(call, statement))
end

return writes
