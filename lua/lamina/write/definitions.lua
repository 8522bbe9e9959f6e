---Creating and describing tables, and changing their properties.
local check = require("lamina.base.check")
local core = require("lamina.core")
local properties = require("lamina.policy.properties")

---@class lamina.Index
---@field name? string TABLE_COLUMN_..._index unless it is given
---@field columns string|string[]
---@field unique? boolean

---@class lamina.Check
---@field name? string TABLE_COLUMN_check unless it is given
---@field expression string in SQL

---@class lamina.Definition
---@field checks? lamina.Check[]
---@field columns lamina.Column[]
---@field key? string|string[]
---@field partition_by? string|string[]
---@field indexes? lamina.Index[]
---@field versioned_on? "sequence"|"time"
---@field properties? table<string, string|number|boolean>

local definitions = {}

local COLUMN_FIELDS = {
  id = check.count, -- Ignored, so that what `schema` returns can define another table.
  name = check.string,
  type = check.string,
  not_null = check.boolean,
  default = check.any,
  default_now = check.boolean,
  auto = check.boolean,
  comment = check.string,
}

---@param column lamina.Column
---@param value any
---@return lamina.Value?
function definitions.stored_default(column, value)
  local is_text = value == nil or value == core.null or type(value) == "string"
  return column.type == "json" and not is_text and core.encode_json(value, column.name) or value
end

---@param value any
---@return lamina.Column
function definitions.check_column(value)
  local column = check.options(check.table(value, "a column"), COLUMN_FIELDS, "a column")
  check.string(column.name, "a column's name")
  check.string(column.type, ("the type of '%s'"):format(column.name))
  column.type = column.type:lower():find("^jsonb?$") and "json" or column.type
  column.default = definitions.stored_default(column, column.default)
  return column
end

---@param value any
---@param what string
---@return table<string, string>
function definitions.check_properties(value, what)
  local texts = {}
  for _, name in ipairs(check.keys(value, what)) do
    local kind = type(value[name])
    if kind ~= "string" and kind ~= "number" and kind ~= "boolean" then
      check.refuse(value[name], ("the property '%s'"):format(name), "text")
    end
    texts[name] = tostring(value[name])
  end
  return texts
end

local INDEX_FIELDS = { name = check.string, columns = check.strings, unique = check.boolean }

---@param value any
---@return lamina.Index
function definitions.check_index(value)
  return check.options(check.table(value, "an index"), INDEX_FIELDS, "an index")
end

local CHECK_FIELDS = { name = check.string, expression = check.string }

---@param value any
---@return lamina.Check
function definitions.check_check(value)
  local declared = check.options(check.table(value, "a check"), CHECK_FIELDS, "a check")
  check.string(declared.expression, "a check's expression")
  return declared
end

local DEFINITION_FIELDS = {
  checks = check.array_of(definitions.check_check),
  columns = check.array_of(definitions.check_column),
  key = check.strings,
  partition_by = check.strings,
  indexes = check.array_of(definitions.check_index),
  versioned_on = check.one_of("sequence", "time"),
  properties = definitions.check_properties,
}

---@param session lamina.Session
---@param name string
---@param definition lamina.Definition
---@return lamina.core.Definition stored without its checks, which SQL has to compile
---@return lamina.Check[] checks
function definitions.prepare(session, name, definition)
  local checked = check.options(check.table(definition, "the definition"), DEFINITION_FIELDS, "a definition")
  return {
    name = check.string(name, "the table's name"),
    columns = checked.columns or {},
    key = checked.key or {},
    partition_by = checked.partition_by or {},
    indexes = checked.indexes,
    versioned_on_time = checked.versioned_on == "time",
    properties = (properties.prepare(session.connection.policy_path, {}, checked.properties or {}, {})),
  }, checked.checks or {}
end

---@generic T
---@param value T
---@return T
local function copy(value)
  if type(value) ~= "table" then
    return value
  end
  local result = {}
  for key, item in pairs(value) do
    result[key] = copy(item)
  end
  return result
end

---@param source lamina.core.Table
---@return lamina.Definition definition which the caller may change
function definitions.describe(source)
  local definition = source:definition()
  return copy {
    columns = definition.columns,
    key = definition.key,
    partition_by = definition.partition_by,
    indexes = definition.indexes[1] and definition.indexes,
    versioned_on = definition.versioned_on_time and "time" or "sequence",
    properties = definition.properties,
  }
end

---Checks a change of properties against those that the table has.
---@param session lamina.Session
---@param txn lamina.core.Txn
---@param id integer
---@param set? table<string, string>
---@param reset? string[]
---@return lamina.core.Alteration[]
function definitions.property_changes(session, txn, id, set, reset)
  local target <close> = txn:table(id)
  local current = copy(target:definition().properties)
  local to_set, to_reset = properties.prepare(session.connection.policy_path, current, set or {}, reset or {})
  local alterations = {}
  for _, name in ipairs(to_reset) do
    alterations[#alterations + 1] = { kind = "reset", name = name }
  end
  for _, name in ipairs(check.keys(to_set, "properties")) do
    alterations[#alterations + 1] = { kind = "set", name = name, text = to_set[name] }
  end
  return alterations
end

return definitions
