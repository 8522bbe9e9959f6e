---What one name in FROM stands for: a table, its changes, or one of SQLite's table functions.
local Scope = require("lamina.sql.bind.scope")
local conversion = require("lamina.sql.bind.conversion")
local expressions = require("lamina.sql.bind.expressions")
local exprs = require("lamina.sql.tree.exprs")
local plans = require("lamina.sql.tree.plans")
local sqlite_functions = require("lamina.sql.bind.sqlite_functions")
local types = require("lamina.sql.tree.types")
local words = require("lamina.sql.tree.words")

local tables = {}

-- With ROW__ID, it tells a write where a row is. It is not UTF-8, so no column has this name.
tables.VERSION = "\255version"

local ROW_ID_PLACE, VERSION_PLACE, VERSION_ID_PLACE = -1, -2, -3

local CHANGE_COLUMNS = {
  { "_op", types.STRING },
  { "_version", types.BIGINT },
  { "_time", types.TIMESTAMP },
  { "_row_id", types.BIGINT },
}

local JSON_FUNCTIONS = words.set("json_each json_tree")
local JSON_COLUMNS = {
  { "key", types.ANY },
  { "value", types.ANY },
  { "type", types.STRING },
  { "atom", types.ANY },
  { "id", types.BIGINT },
  { "parent", types.BIGINT },
  { "fullkey", types.STRING },
  { "path", types.STRING },
}

---@param plan lamina.sql.Plan whose last `hidden_count` columns are not part of `*`
---@param hidden_count integer
---@return lamina.sql.Entry[]
local function entries_of(plan, hidden_count)
  local entries, shown = {}, #plan.columns - hidden_count
  for index, column in ipairs(plan.columns) do
    entries[index] = { name = column.name, value = column, is_hidden = index > shown }
  end
  return entries
end

---@param binder lamina.sql.Binder
---@param node lamina.sql.Ast
---@return lamina.sql.Plan
---@return lamina.sql.Entry[]
function tables.stored(binder, node)
  local source, columns = binder.source_of(node), {}
  local function add(name, type, place)
    columns[#columns + 1] = { kind = "column", type = type, name = name, place = place, source = source }
  end
  for place, column in ipairs(source.definition.columns) do
    add(column.name, types.named(column.type), place)
    columns[place].is_json = column.type == "json" or nil
  end
  local plan = { kind = "scan", source = source, columns = columns }
  plan.exprs, plan.conditions = plans.NONE, plans.NONE
  if node.arguments then
    for _, column in ipairs(CHANGE_COLUMNS) do
      add(column[1], column[2], #columns + 1)
    end
    add("_message", types.STRING, #columns + 1)
    plan.kind = "changes"
    return plan, entries_of(plan, 1)
  end
  add("ROW__ID", types.BIGINT, ROW_ID_PLACE)
  local scale = source.definition.versioned_on_time and types.TIMESTAMP or types.BIGINT
  add("VERSION__ID", scale, VERSION_ID_PLACE)
  add(tables.VERSION, types.BIGINT, VERSION_PLACE)
  return plan, entries_of(plan, 3)
end

---@param column lamina.Column
---@param from integer
---@return lamina.sql.Ast value that the word DEFAULT stands for
function tables.default(column, from)
  if column.default_now then
    local clock = column.type == "date" and "current_date" or "current_timestamp"
    return { kind = "name", from = from, name = clock }
  end
  return { kind = "stored", from = from, type = column.type, value = column.default }
end

---@param node lamina.sql.Ast
---@return boolean # it can read the tables to its left
function tables.is_function(node)
  return node.kind == "table" and node.arguments ~= nil and words.lower(node.name) ~= "table_changes"
end

---@param outer lamina.sql.Scope
---@param node lamina.sql.Ast
---@param left? lamina.sql.Frame
---@return lamina.sql.Plan # the rows to its left, each with those of the function
---@return lamina.sql.Entry[]
function tables.unnest(outer, node, left)
  local binder, name = outer.binder, words.lower(node.name)
  if not JSON_FUNCTIONS[name] then
    binder:fail(node, "the table function %s is not supported", node.name)
  elseif #node.arguments < 1 or #node.arguments > 2 then
    binder:fail(node, "%s takes a document, and perhaps a path", name)
  end
  local scope, arguments, columns = Scope.new(binder, outer, left, "FROM"), {}, {}
  for index, argument in ipairs(node.arguments) do
    local value = expressions.value(scope, argument)
    arguments[index] = index == 1 and sqlite_functions.plain(value) or conversion.text(value)
  end
  for index, column in ipairs(JSON_COLUMNS) do
    columns[index] = exprs.column(column[2], column[1])
  end
  columns[2].json_type = columns[3]
  local input, operands = plans.with_columns(left and left.plan or plans.one_row(), arguments)
  local plan = { input, kind = "unnest", name = name, exprs = operands, columns = columns }
  return plan, entries_of(plan, 0)
end

return tables
