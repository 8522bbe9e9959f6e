---Runs the statements that create, alter and drop tables.
local Select = require("lamina.sql.select")
local constants = require("lamina.sql.constants")
local core = require("lamina.core")
local definitions = require("lamina.definitions")
local errors = require("lamina.errors")
local nodes = require("lamina.sql.nodes")
local shape_of = require("lamina.sql.shape")
local sources = require("lamina.sql.sources")
local syntax = require("lamina.sql.syntax")

local tables = {}

local RETENTION_POLICIES = { sequence = "last_n", time = "age" }
-- The types that hold each kind of value that a query gives.
local HOLDERS = {
  boolean = nodes.set("boolean"),
  bigint = nodes.set("int bigint float double string"),
  decimal = nodes.set("decimal"),
  double = nodes.set("float double string"),
  float = nodes.set("float"),
  string = nodes.set("string binary date timestamp"),
}

---@param call lamina.sql.Call
---@param parsed table
---@return lamina.Column
local function column_of(call, parsed)
  local column = { name = parsed.name, type = core.type_name(parsed.type), not_null = parsed.not_null }
  local default = parsed.default
  if default then
    -- It is stored as a value, so CURRENT_TIMESTAMP would stand still.
    if not nodes.is_literal(default) and not (#default == 1 and default[1].kind == "name") then
      syntax.raise_at("invalid", call.script, default[1].from, "a DEFAULT must be a literal or a parameter")
    end
    column.default = constants.for_column(call, default, column.type)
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
---@param definition lamina.Definition
---@param element table a column or a PRIMARY KEY
local function add_element(call, definition, element)
  if element.key or element.is_key then
    set_key(definition, element.key or { element.name })
  end
  if element.type then
    table.insert(definition.columns, column_of(call, element))
  end
end

---@param call lamina.sql.Call
---@param statement lamina.sql.Statement
---@param columns lamina.Column[] those of its query
---@return lamina.Definition
local function definition_of(call, statement, columns)
  local properties, partition_by = {}, {}
  local definition = { columns = columns, partition_by = partition_by, properties = properties }
  for _, element in ipairs(statement.elements or {}) do
    add_element(call, definition, element)
  end
  for _, clause in ipairs(statement.clauses) do
    for _, column in ipairs(clause.partitions or {}) do
      add_element(call, definition, column)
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
---@param query lamina.sql.Fragment
---@return table<string, string> types of the result columns that are casts, by name
local function cast_types(call, query)
  local types, shape = {}, shape_of(query)
  for _, item in ipairs(shape and shape.items or {}) do
    local type, length = item[1].type, 1
    if item[1].key == "CAST" then
      type, length = nodes.cast_type(item[2]), 2
    end
    local alias = item[length + (nodes.key(item[length + 1]) == "AS" and 2 or 1)]
    if not alias or alias == item[#item] and alias.value then
      types[alias and alias.value or call.script:sub(item[1].from, item[length].to - 1)] = type
    end
  end
  return types
end

---The first SELECT of a compound names a type, but another may bring values that do not fit it.
---@param named string?
---@param surveyed string
---@return string
local function fit_type(named, surveyed)
  if surveyed == "null" then
    return named or "string"
  end
  return named and (HOLDERS[surveyed] or {})[named:match("%a+")] and named or surveyed
end

---A table's column keeps its type, and a cast gives one. Anything else takes a type that holds its values.
---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
---@return lamina.Column[]
local function columns_of_query(call, txn, statement)
  local holdings <close> = sources.holdings()
  local run, plan = statement.selects[1]:start(call, txn, holdings)
  local columns, casts, surveyed = {}, cast_types(call, statement.query), nil
  local is_compound = shape_of(statement.query) == nil
  for place, name in ipairs(plan.columns) do
    local type = plan.types[place] or casts[name]
    if not type or is_compound then
      surveyed = surveyed or run:survey()
      type = fit_type(type, surveyed[place])
    end
    columns[place] = { name = name, type = type }
  end
  return columns
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
local function create_from_query(call, txn, statement)
  statement.selects[1] = statement.selects[1] or Select.of_query(statement.query)
  local definition = definition_of(call, statement, columns_of_query(call, txn, statement))
  local holdings <close> = sources.holdings()
  local run, plan = statement.selects[1]:start(call, txn, holdings)
  local id = definitions.create(call.session, txn, statement.table, definition)
  local filled, problem = pcall(function()
    local write <close> = txn:write(id, { mode = "append" })
    local places = {}
    for place, name in ipairs(plan.columns) do
      places[place] = write:table():column(name)
    end
    run:pour(write, "insert", places)
    write:finish()
  end)
  if not filled then
    pcall(txn.alter_table, txn, id, { { kind = "drop_table" } }) -- Only fails if the transaction has.
    error(problem, 0)
  end
end

---@type lamina.sql.Handler
function tables.create(call, statement)
  return call.session:write(nil, function(txn)
    if statement.if_not_exists and txn:find_table(statement.table) then
      return
    elseif statement.query then
      create_from_query(call, txn, statement)
    else
      definitions.create(call.session, txn, statement.table, definition_of(call, statement, {}))
    end
  end, statement.table)
end

---@type lamina.sql.Handler
function tables.drop(call, statement)
  return call.session:write(nil, function(txn)
    if txn:find_table(statement.table) or not statement.if_exists then
      txn:alter_table(definitions.find(txn, statement.table), { { kind = "drop_table" } })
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
      additions[index] = { kind = "add", column = column_of(call, column) }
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
    local id = definitions.find(txn, statement.table)
    txn:alter_table(id, alterations_of(call, txn, id, statement))
  end, statement.table)
end

return tables
