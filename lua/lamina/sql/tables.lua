---Runs the statements that create, alter and drop tables.
local Program = require("lamina.sql.program")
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

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param parsed table
---@return lamina.Column
local function column_of(call, txn, parsed)
  local column = { name = parsed.name, type = core.type_name(parsed.type), not_null = parsed.not_null }
  if parsed.default then
    -- It is stored as a value, so CURRENT_TIMESTAMP would stand still.
    if not is_literal(parsed.default) then
      places.raise("invalid", call.script, parsed.default.from, "a DEFAULT must be a literal or a parameter")
    end
    column.default = Program.evaluate(call, txn, parsed.default, column)
  end
  column.comment = parsed.comment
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
---@param element table a column or a PRIMARY KEY
local function add_element(call, txn, definition, element)
  if element.key or element.is_key then
    set_key(definition, element.key or { element.name })
  end
  if element.type then
    table.insert(definition.columns, column_of(call, txn, element))
  end
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
---@param columns lamina.Column[] those of its query
---@return lamina.Definition
local function definition_of(call, txn, statement, columns)
  local properties, partition_by = {}, {}
  local definition = { columns = columns, partition_by = partition_by, properties = properties }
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
  return definition
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
local function create_from_query(call, txn, statement)
  local columns, filled = selects.columns(call, txn, statement.query), {}
  local root = { query = statement.query, targets = table.move(columns, 1, #columns, 1, {}) }
  local definition = definition_of(call, txn, statement, columns)
  local holdings <close> = sources.holdings()
  local run = Program.run_once(call, txn, holdings, { root })
  local savepoint <close> = core.arrow.savepoint(txn, statement.table)
  do
    local id = definitions.create(call.session, txn, statement.table, definition)
    local write <close> = txn:write(id, { mode = "append" })
    for place, column in ipairs(root.targets) do
      filled[place] = write:table():column(column.name)
    end
    run:write(1, write, "insert", filled)
    write:finish()
  end
  savepoint:keep()
end

---@type lamina.sql.Handler
function tables.create(call, statement)
  return call.session:write(nil, function(txn)
    if statement.if_not_exists and txn:find_table(statement.table) then
      return
    elseif statement.query then
      create_from_query(call, txn, statement)
    else
      definitions.create(call.session, txn, statement.table, definition_of(call, txn, statement, {}))
    end
  end, statement.table)
end

---@type lamina.sql.Handler
function tables.drop(call, statement)
  return call.session:write(nil, function(txn)
    if txn:find_table(statement.table) or not statement.if_exists then
      txn:alter_table(lookup.find(txn, statement.table), { { kind = "drop_table" } })
    end
  end, statement.table)
end

---Hive's CHANGE restates the name and the type, of which only what differs is a change.
---@param statement lamina.sql.Statement
---@param model lamina.core.Table
---@return lamina.core.Alteration[]
local function column_changes(statement, model)
  local name = statement.column
  if statement.drop then
    return { { kind = "drop", name = name } }
  end
  local column, changes = model:definition().columns[model:column(name)], {}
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
---@param id integer
---@param statement lamina.sql.Statement
---@return lamina.core.Alteration[]
local function alterations_of(call, txn, id, statement)
  if statement.new_table then
    return { { kind = "rename_table", text = statement.new_table } }
  elseif statement.column then
    local model <close> = txn:table(id)
    return column_changes(statement, model)
  elseif statement.add then
    local additions = {}
    for index, column in ipairs(statement.add) do
      if column.is_key then
        errors.raise("invalid", "the added column '%s' cannot be a PRIMARY KEY", column.name)
      end
      additions[index] = { kind = "add", column = column_of(call, txn, column) }
    end
    return additions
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
