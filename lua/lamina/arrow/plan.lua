---Makes a table ready for Arrow data, by the options of a load: creates it, or changes its columns.
local definitions = require("lamina.write.definitions")
local lookup = require("lamina.read.lookup")
local errors = require("lamina.base.errors")
local types = require("lamina.arrow.types")

local plan = {}

local TYPE_OF_VALUE = { integer = "bigint", float = "double", boolean = "boolean" }

---@generic T: table
---@param list T[]?
---@param name string
---@param field? string by default `name`
---@return T?
local function find(list, name, field)
  for _, item in ipairs(list or {}) do
    if lookup.same_name(item[field or "name"], name) then
      return item
    end
  end
end

---@param names string[]
---@param name string
---@return boolean
local function lists(names, name)
  for _, each in ipairs(names) do
    if lookup.same_name(each, name) then
      return true
    end
  end
  return false
end

---@param options table<string, any>
---@param name string
---@return string?
local function stated_type(options, name)
  local stated = find(options.types, name, "column")
  return stated and stated.type
end

---@param fields lamina.core.ArrowField[]
---@param options table<string, any>
function plan.check_fields(fields, options)
  if #fields == 0 then
    errors.raise("invalid", "the Arrow data has no named columns")
  end
  for _, stated in ipairs(options.types or {}) do
    if not find(fields, stated.column) and not find(options.partition, stated.column, "column") then
      errors.raise("invalid", "the data has no column '%s', which the option types names", stated.column)
    end
  end
end

---@param fields lamina.core.ArrowField[]
---@param options table<string, any>
---@param partition_by? string[] unless the option `partition` names some
---@return lamina.Definition
function plan.definition(fields, options, partition_by)
  if (options.mode == "upsert" or options.mode == "sync") and not (options.key and options.key[1]) then
    errors.raise("invalid", "upsert and sync match rows by primary key; set the option key")
  end
  local columns, partitions = {}, {}
  for index, field in ipairs(fields) do
    local column_type = stated_type(options, field.name) or types.of_field(field)
    columns[index] = { name = field.name, type = column_type, not_null = not field.nullable }
  end
  for index, partition in ipairs(options.partition or {}) do
    local name, value = partition.column, partition.value
    partitions[index] = name
    if value ~= nil and not find(fields, name) then
      local value_type = TYPE_OF_VALUE[math.type(value) or type(value)] or "string"
      columns[#columns + 1] = { name = name, type = stated_type(options, name) or value_type }
    end
  end
  return { columns = columns, key = options.key, partition_by = partitions[1] and partitions or partition_by }
end

---@param definition lamina.core.Definition
---@param fields lamina.core.ArrowField[]
---@param options table<string, any>
---@return lamina.core.Alteration[]
function plan.renames(definition, fields, options)
  local alterations = {}
  for _, rename in ipairs(options.rename or {}) do
    if not find(fields, rename.to) then
      errors.raise("invalid", "cannot rename '%s' to '%s': the data has neither column",
        rename.from, rename.to)
    elseif find(definition.columns, rename.from) then
      alterations[#alterations + 1] = { kind = "rename", name = rename.from, text = rename.to }
    elseif not find(definition.columns, rename.to) then
      errors.raise("invalid", "cannot rename '%s': table '%s' has no such column",
        rename.from, definition.name)
    end
  end
  return alterations
end

---@param definition lamina.core.Definition
---@param name string of the table
---@param key? string[]
function plan.check_key(definition, name, key)
  local same = key == nil or #key == 0 or #key == #definition.key
  for _, column in ipairs(key or {}) do
    same = same and lists(definition.key, column)
  end
  if not same and #definition.key == 0 then
    errors.raise("invalid", "table '%s' has no primary key, and a write cannot add one", name)
  elseif not same then
    errors.raise("invalid", "the option key differs from the primary key of table '%s', which is '%s'", name,
      table.concat(definition.key, "', '"))
  end
end

---@param definition lamina.core.Definition
---@param column lamina.Column
---@param field lamina.core.ArrowField
---@param options table<string, any>
---@return string
local function wanted_type(definition, column, field, options)
  local stated = stated_type(options, column.name)
  if stated and stated ~= column.type and not options.evolve then
    errors.raise("invalid", "column '%s' is %s, not %s as in the option types; set the option evolve to "
      .. "change it", column.name, column.type, stated)
  elseif stated or not options.evolve or lists(definition.partition_by, column.name) then
    return stated or column.type
  end
  local wider = types.widened(column.type, field)
  return (wider == "bigint" or not lists(definition.key, column.name)) and wider or column.type
end

---Drops come last, so that the table is never without a column.
---@param definition lamina.core.Definition
---@param fields lamina.core.ArrowField[]
---@param options table<string, any>
---@return lamina.core.Alteration[]
function plan.alterations(definition, fields, options)
  local alterations = {}
  if not options.evolve and not options.types then
    return alterations
  end
  for _, field in ipairs(fields) do
    local column = find(definition.columns, field.name)
    local wanted = column and wanted_type(definition, column, field, options)
    if column and wanted ~= column.type then
      alterations[#alterations + 1] = { kind = "change_type", name = column.name, type = wanted }
    elseif not column and options.evolve then
      local added = { name = field.name, type = stated_type(options, field.name) or types.of_field(field) }
      alterations[#alterations + 1] = { kind = "add", column = definitions.check_column(added) }
    end
  end
  -- The data says which columns there are only if it replaces every row.
  local is_whole = (options.mode == "sync" or options.mode == "overwrite") and not options.partition
  for _, column in ipairs(options.evolve and is_whole and definition.columns or {}) do
    if not find(fields, column.name) and not lists(definition.partition_by, column.name) then
      alterations[#alterations + 1] = { kind = "drop", name = column.name }
    end
  end
  return alterations
end

local NUMBER_TYPES = { int = true, bigint = true, float = true, double = true }
local TRUTH = { ["true"] = true, ["false"] = false }

---The partitions to write. Text, which is all that a command line has, is read as its column's type.
---@param definition lamina.core.Definition
---@param options table<string, any>
---@return { column: string, value: any }[]?
function plan.partition(definition, options)
  if options.mode == "overwrite_partitions" then
    local name = definition.partition_by[1]
      or error(errors.new("invalid", "table '%s' has no partitions", definition.name))
    return { { column = name } }
  end
  local partition = options.partition and {}
  for index, given in ipairs(options.partition or {}) do
    local column, value = find(definition.columns, given.column), given.value
    if type(value) == "string" and column and NUMBER_TYPES[column.type] then
      value = tonumber(value) or value
    elseif column and column.type == "boolean" and TRUTH[value] ~= nil then
      value = TRUTH[value]
    end
    partition[index] = { column = given.column, value = value }
  end
  return partition
end

return plan
