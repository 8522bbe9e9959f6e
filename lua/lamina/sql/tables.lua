---Runs the statements that create, alter and drop tables.
local Program = require("lamina.sql.program")
local checks = require("lamina.sql.checks")
local core = require("lamina.core")
local definitions = require("lamina.write.definitions")
local lookup = require("lamina.read.lookup")
local errors = require("lamina.base.errors")
local places = require("lamina.sql.tree.places")
local selects = require("lamina.sql.selects")
local sources = require("lamina.sql.sources")
local words = require("lamina.sql.tree.words")

local tables = {}

local RETENTION_POLICIES = { sequence = "last_n", time = "age" }
local LITERALS = words.set("number string blob null parameter")

---@param node lamina.sql.Ast
---@return boolean
local function is_literal(node)
  if node.kind == "name" then
    return not words.lower(node.name):find("^current_")
  end
  local has_one_operand = node.kind == "cast" or node.kind == "operator" and not node[2]
  return LITERALS[node.kind] or has_one_operand and is_literal(node[1])
end

---@param node lamina.sql.Ast
---@param type string of its column
---@return boolean # it is the time of each write
local function is_now(node, type)
  local word = (node.kind == "name" and not node.quote or node.kind == "call" and not node[1])
    and words.lower(node.name)
  return word == "current_timestamp" or word == "current_date" and type == "date"
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param node lamina.sql.Ast
---@param column lamina.Column
---@return lamina.Value? default
---@return boolean? default_now
local function default_of(call, txn, node, column)
  if is_now(node, column.type) then
    return nil, true
  elseif not is_literal(node) then
    local message = "a DEFAULT must be a literal, a parameter, CURRENT_TIMESTAMP, or for a date CURRENT_DATE"
    places.raise("invalid", call.script, node.from, message)
  end
  return Program.evaluate(call, txn, node, column)
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param parsed table
---@return lamina.Column
local function column_of(call, txn, parsed)
  local column = { name = parsed.name, type = core.type_name(parsed.type), not_null = parsed.not_null }
  if parsed.default then
    column.default, column.default_now = default_of(call, txn, parsed.default, column)
  end
  column.comment, column.auto = parsed.comment, parsed.auto
  return column
end

---@param properties table<string, string>
---@param name string
---@param value string
local function add_property(properties, name, value)
  if properties[name] ~= nil and properties[name] ~= value then
    errors.raise("invalid", "the property '%s' is given two values", name)
  end
  properties[name] = value
end

---@param definition lamina.Definition
---@param key string[]
local function set_key(definition, key)
  if definition.key then
    errors.raise("invalid", "a table has one PRIMARY KEY; write PRIMARY KEY (a, b) for several columns")
  end
  definition.key = key
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param definition lamina.Definition
---@param element table a column, constraints or both
local function add_element(call, txn, definition, element)
  for _, constraint in ipairs(element) do
    if constraint.key then
      set_key(definition, constraint.key)
    end
    definition.indexes[#definition.indexes + 1] = constraint.index
    definition.checks[#definition.checks + 1] = constraint.check
  end
  if element.type then
    table.insert(definition.columns, column_of(call, txn, element))
  end
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
---@param columns lamina.Column[] those of its query
---@return lamina.core.Definition
local function definition_of(call, txn, statement, columns)
  local properties, partition_by = {}, {}
  local definition = { columns = columns, partition_by = partition_by, properties = properties }
  definition.indexes, definition.checks = {}, {}
  for _, element in ipairs(statement.elements or {}) do
    add_element(call, txn, definition, element)
  end
  for _, clause in ipairs(statement.clauses) do
    for _, column in ipairs(clause.partitions or {}) do
      add_element(call, txn, definition, column)
      table.insert(partition_by, column.name)
    end
    for _, property in ipairs(clause.properties or {}) do
      add_property(properties, property.name, property.value)
    end
    if clause.comment then
      add_property(properties, "comment", clause.comment)
    end
    local versioning = clause.versioning or {}
    definition.versioned_on = versioning.on or definition.versioned_on
    if versioning.keep then
      add_property(properties, "retention.policy", RETENTION_POLICIES[versioning.on])
      add_property(properties, "retention.keep", versioning.keep)
    end
  end
  local stored, declared = definitions.prepare(call.session, statement.table, definition)
  stored.checks = checks.compile(stored, declared)
  return stored
end

---@param txn lamina.core.Txn
---@param id integer
---@param run lamina.core.Run
---@param columns lamina.Column[] that it gives
local function fill(txn, id, run, columns)
  local write <close>, filled = txn:write(id, { mode = "append" }), {}
  for place, column in ipairs(columns) do
    filled[place] = write:table():column(column.name)
  end
  run:write(1, write, "insert", filled)
  write:finish()
end

---The query starts first, so it can read the table that it replaces.
---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
local function create(call, txn, statement)
  local name, query = statement.table, statement.query
  local columns = query and selects.columns(call, txn, query) or {}
  local definition = definition_of(call, txn, statement, table.move(columns, 1, #columns, 1, {}))
  local holdings <close> = sources.holdings()
  local run = query and Program.run_once(call, txn, holdings, { { query = query, targets = columns } })
  local id = statement.replaces and txn:find_table(name) or nil
  local former <close> = core.arrow.savepoint(txn, name)
  if id then
    txn:replace_table(id, definition)
  end
  id = id or txn:create_table(definition)
  if run then
    fill(txn, id, run, columns)
  end
  former:keep()
end

---@type lamina.sql.Handler
function tables.create(call, statement)
  return call.session:write(nil, function(txn)
    if not (statement.if_not_exists and txn:find_table(statement.table)) then
      create(call, txn, statement)
    end
  end, statement.table)
end

---@type lamina.sql.Handler
function tables.drop(call, statement)
  return call.session:write(nil, function(txn)
    if not statement.if_exists or txn:find_table(statement.table) or txn:find_view(statement.table) then
      txn:alter_table(lookup.find(txn, statement.table), { { kind = "drop_table" } })
    end
  end, statement.table)
end

---Hive's CHANGE restates the name and the type, of which only what differs is a change.
---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
---@param model lamina.core.Table
---@return lamina.core.Alteration[]
local function column_changes(call, txn, statement, model)
  local name = statement.column
  if statement.drop then
    return { { kind = "drop", name = name } }
  end
  local column, changes = model:definition().columns[model:column(name)], {}
  if statement.default then
    local default, default_now = default_of(call, txn, statement.default, column)
    return { { kind = "change_default", name = name, default = default, default_now = default_now } }
  elseif statement.not_null ~= nil then
    return { { kind = "change_not_null", name = name, not_null = statement.not_null } }
  end
  if statement.type and core.type_name(statement.type) ~= column.type then
    changes[#changes + 1] = { kind = "change_type", name = name, type = statement.type }
  end
  if statement.comment then
    changes[#changes + 1] = { kind = "change_comment", name = name, text = statement.comment }
  end
  if statement.new_name and statement.new_name ~= column.name then
    changes[#changes + 1] = { kind = "rename", name = name, text = statement.new_name }
  end
  return changes
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param elements table[]
---@param present lamina.core.Definition
---@return lamina.core.Alteration[]
local function additions(call, txn, elements, present)
  local added, alterations = { columns = {}, indexes = {}, checks = {} }, {}
  for _, element in ipairs(elements) do
    add_element(call, txn, added, element)
  end
  if added.key then
    errors.raise("invalid", "a PRIMARY KEY cannot be added, so '%s' cannot be one", added.key[1])
  end
  local columns = table.move(present.columns, 1, #present.columns, 1, {})
  for index, column in ipairs(added.columns) do
    alterations[index], columns[#columns + 1] = { kind = "add", column = column }, column
  end
  for _, index in ipairs(added.indexes) do
    alterations[#alterations + 1] = { kind = "create_index", index = index }
  end
  local altered = { name = present.name, columns = columns, checks = present.checks }
  for _, check in ipairs(checks.compile(altered, added.checks)) do
    alterations[#alterations + 1] = { kind = "add_check", check = check }
  end
  return alterations
end

---@param statement lamina.sql.Statement
---@param definition lamina.core.Definition
---@return lamina.core.Alteration? nil if there is nothing to drop
local function constraint_drop(statement, definition)
  for _, check in ipairs(definition.checks) do
    if lookup.same_name(check.name, statement.constraint) then
      return { kind = "drop_check", name = check.name }
    end
  end
  for _, index in ipairs(definition.indexes) do
    if index.unique and lookup.same_name(index.name, statement.constraint) then
      return { kind = "drop_index", name = index.name }
    end
  end
  if not statement.if_exists then
    errors.raise("not_found", "table '%s' has no constraint '%s'", definition.name, statement.constraint)
  end
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param id integer
---@param statement lamina.sql.Statement
---@return lamina.core.Alteration[]
local function alterations_of(call, txn, id, statement)
  local model <close> = txn:table(id)
  if statement.new_table then
    return { { kind = "rename_table", text = statement.new_table } }
  elseif statement.column then
    return column_changes(call, txn, statement, model)
  elseif statement.add then
    return additions(call, txn, statement.add, model:definition())
  elseif statement.constraint then
    return { constraint_drop(statement, model:definition()) }
  end
  local set = {}
  for _, property in ipairs(statement.set or {}) do
    add_property(set, property.name, property.value)
  end
  return definitions.property_changes(call.session, txn, id, set, statement.reset)
end

---@type lamina.sql.Handler
function tables.alter(call, statement)
  return call.session:write(nil, function(txn)
    local id = lookup.find(txn, statement.table)
    txn:alter_table(id, alterations_of(call, txn, id, statement))
  end, statement.table)
end

return tables
