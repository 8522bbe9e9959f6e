---SHOW and DESCRIBE.
local Result = require("lamina.sql.result")
local check = require("lamina.base.check")
local checks = require("lamina.sql.checks")
local lookup = require("lamina.read.lookup")
local history = require("lamina.read.history")
local quoting = require("lamina.sql.tree.quoting")

local reports = {}

local VERSION_COLUMNS = {
  "version", "time", "operations", "inserted", "updated", "deleted", "rows", "readers", "tags", "message",
}

---@param call lamina.sql.Call
---@param name string
---@return lamina.core.Definition
local function definition_of(call, name)
  local txn, _ <close> = call.session:read()
  local model <close> = txn:table(txn:find_view(name) or lookup.find(txn, name))
  return model:definition()
end

---@param names string[]
---@return table<string, integer> places
local function places_of(names)
  local places = {}
  for place, name in ipairs(names) do
    places[name] = place
  end
  return places
end

---@type lamina.sql.Handler
function reports.tables(call, statement)
  local txn, _ <close> = call.session:read()
  local rows = {}
  for index, name in ipairs(lookup.names(txn, statement.of_views)) do
    rows[index] = { name = name }
  end
  return nil, Result.of_rows({ "name" }, rows)
end

---@param call lamina.sql.Call
---@param name string
---@return integer
local function find(call, name)
  local txn, _ <close> = call.session:read()
  return lookup.find(txn, name)
end

---@type lamina.sql.Handler
function reports.versions(call, statement)
  local rows = {}
  for index, entry in ipairs(history.of_table(call.session, find(call, statement.table))) do
    local row = {}
    for _, name in ipairs(VERSION_COLUMNS) do
      row[name] = entry[name]
    end
    row.operations = history.describe_operations(entry)
    row.tags = #entry.tags > 0 and table.concat(entry.tags, ", ") or nil
    rows[index] = row
  end
  return nil, Result.of_rows(VERSION_COLUMNS, rows)
end

---@type lamina.sql.Handler
function reports.properties(call, statement)
  local properties, rows = definition_of(call, statement.table).properties, {}
  for index, name in ipairs(check.keys(properties, "properties")) do
    rows[index] = { key = name, value = properties[name] }
  end
  return nil, Result.of_rows({ "key", "value" }, rows)
end

---@type lamina.sql.Handler
function reports.indexes(call, statement)
  local rows = {}
  for place, index in ipairs(definition_of(call, statement.table).indexes) do
    rows[place] = { name = index.name, columns = quoting.names(index.columns), unique = index.unique }
  end
  return nil, Result.of_rows({ "name", "columns", "unique" }, rows)
end

---@type lamina.sql.Handler
function reports.describe(call, statement)
  local definition, rows = definition_of(call, statement.table), {}
  local key, partition_by = places_of(definition.key), places_of(definition.partition_by)
  for index, column in ipairs(definition.columns) do
    rows[index] = {
      name = column.name,
      type = column.type,
      not_null = column.not_null == true,
      default = column.auto and "AUTOINCREMENT" or column.default_now and "CURRENT_TIMESTAMP"
        or column.default,
      key = key[column.name] ~= nil,
      partition = partition_by[column.name] ~= nil,
      comment = column.comment,
    }
  end
  return nil, Result.of_rows({ "name", "type", "not_null", "default", "key", "partition", "comment" }, rows)
end

---@param column lamina.Column
---@return string
local function spell_column(column)
  local words = { quoting.name(column.name), column.type, column.not_null and "NOT NULL" or nil }
  if column.auto or column.default_now then
    words[#words + 1] = column.auto and "AUTOINCREMENT" or "DEFAULT CURRENT_TIMESTAMP"
  elseif column.default ~= nil then
    words[#words + 1] = "DEFAULT " .. quoting.value(column.default, column.type)
  end
  words[#words + 1] = column.comment and "COMMENT " .. quoting.string(column.comment)
  return table.concat(words, " ")
end

---@param opening string
---@param items string[]
---@return string?
local function spell_list(opening, items)
  return #items > 0 and ("%s (\n  %s\n)"):format(opening, table.concat(items, ",\n  ")) or nil
end

---@param definition lamina.core.Definition
---@return string
local function spell_table(definition)
  local is_partition, elements, partitions, properties = places_of(definition.partition_by), {}, {}, {}
  for _, column in ipairs(definition.columns) do
    table.insert(is_partition[column.name] and partitions or elements, spell_column(column))
  end
  if #elements == 0 then -- The list of columns cannot be empty, so the partitions refer to it.
    elements, partitions = partitions, { quoting.names(definition.partition_by) }
  end
  if #definition.key > 0 then
    elements[#elements + 1] = "PRIMARY KEY (" .. quoting.names(definition.key) .. ")"
  end
  for _, declared in ipairs(checks.describe(definition.checks)) do
    local name = quoting.name(declared.name)
    elements[#elements + 1] = ("CONSTRAINT %s CHECK (%s)"):format(name, declared.expression)
  end
  for index, name in ipairs(check.keys(definition.properties, "properties")) do
    properties[index] = quoting.string(name) .. " = " .. quoting.string(definition.properties[name])
  end
  local clauses = { spell_list("CREATE TABLE " .. quoting.name(definition.name), elements) }
  clauses[#clauses + 1] = spell_list("PARTITIONED BY", partitions)
  clauses[#clauses + 1] = definition.versioned_on_time and "MULTI_VERSIONED ON time" or nil
  clauses[#clauses + 1] = spell_list("TBLPROPERTIES", properties)
  return table.concat(clauses, "\n")
end

---@type lamina.sql.Handler
function reports.create_table(call, statement)
  local definition = definition_of(call, statement.table)
  local name = quoting.name(definition.name)
  local view = definition.view and ("CREATE VIEW %s AS %s"):format(name, definition.view)
  local texts = { view or spell_table(definition) }
  for _, index in ipairs(definition.indexes) do
    local kind, columns = index.unique and "UNIQUE INDEX" or "INDEX", quoting.names(index.columns)
    texts[#texts + 1] = ("CREATE %s %s ON %s (%s)"):format(kind, quoting.name(index.name), name, columns)
  end
  return nil, Result.of_rows({ "sql" }, { { sql = table.concat(texts, ";\n") } })
end

return reports
