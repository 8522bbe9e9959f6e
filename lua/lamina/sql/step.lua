---One `INSERT INTO TABLE t SELECT ...` of a rewritten UPDATE, DELETE or MERGE.
---
---A row with a ROW__ID replaces that row, or deletes it if it has no other values. The engine copies the
---columns that pass through unchanged, so SQLite is only asked for the row's address and the new values.
local Select = require("lamina.sql.select")
local Text = require("lamina.sql.text")
local quoting = require("lamina.sql.quoting")

---@alias lamina.sql.Action "insert"|"update"|"delete"

---@class lamina.sql.Step
---@field action lamina.sql.Action
---@field places integer[] the table's column for each value
---@field select lamina.sql.Select
---@field later_selects? fun(): fun(): lamina.sql.Select? of a long VALUES, each to be run once
---@field explain fun(): string

---Where a step's rows come from.
---@class lamina.sql.Rows
---@field from lamina.sql.Parts
---@field where lamina.sql.Parts "" or with its keyword
---@field shown string both, for EXPLAIN
---@field qualifier string "" or "t.", for the target's columns there
---@field reads_subquery? boolean
---@field check? lamina.sql.Parts a query that has to compile too

---@param target lamina.sql.Target
---@param action lamina.sql.Action
---@param places integer[]
---@param values lamina.sql.Fragment[]
---@param rows lamina.sql.Rows
---@return lamina.sql.SelectParts
local function select_parts(target, action, places, values, rows)
  local alias = quoting.quoted_name(target.alias)
  local columns, items, may_aggregate = {}, {}, false ---@type lamina.sql.Parts[]
  if action ~= "insert" then
    columns[1], items[1] = alias .. ".ROW__ID", {}
    columns[2], items[2] = alias .. "." .. quoting.quoted_name(quoting.INTERNAL .. "version"), {}
  end
  for index, value in ipairs(values) do
    columns[#columns + 1], items[#items + 1] = target:value(value, places[index]), value
    for _, node in ipairs(value) do
      may_aggregate = may_aggregate or node.kind == "group" or node.kind == "cast" or node.kind == "bulk"
    end
  end
  local list, checks = Text.join(columns, ", "), { rows.check }
  if may_aggregate then -- That would silently make one row of all. In a WHERE, SQLite refuses it.
    checks[#checks + 1] = { target.prefix, "SELECT 1 FROM ", rows.from, " WHERE NULL IN (", list, ")" }
  end
  return {
    head = { target.prefix, "SELECT ", list },
    tail = { " FROM ", rows.from, rows.where },
    items = items,
    reads_subquery = rows.reads_subquery or target.statement.with ~= nil,
    checks = checks,
  }
end

---@param target lamina.sql.Target
---@param action lamina.sql.Action
---@param values table<integer, lamina.sql.Fragment> by place
---@param rows lamina.sql.Rows
---@return string
local function explain(target, action, values, rows)
  local definition, with = target.definition, target.statement.with
  local columns = { action ~= "insert" and rows.qualifier .. "ROW__ID" or nil }
  for place, column in ipairs(definition.columns) do
    if values[place] then
      columns[#columns + 1] = values[place].shown or target:written(values[place])
    elseif action == "insert" then
      columns[#columns + 1] = "DEFAULT"
    elseif action == "update" or target.partitions[place] then
      columns[#columns + 1] = rows.qualifier .. quoting.name(column.name)
    end
  end
  return ("%sINSERT INTO TABLE %s%s SELECT %s FROM %s"):format(
    with and target:written(with) .. " " or "",
    quoting.name(definition.name),
    #definition.partition_by > 0 and " PARTITION (" .. quoting.names(definition.partition_by) .. ")" or "",
    table.concat(columns, ", "),
    rows.shown
  )
end

---@param target lamina.sql.Target
---@param action lamina.sql.Action
---@param places integer[]
---@param values lamina.sql.Fragment[] one for each place
---@param rows lamina.sql.Rows
---@return lamina.sql.Step
return function(target, action, places, values, rows)
  local by_place = {}
  for index, place in ipairs(places) do
    by_place[place] = values[index]
  end
  return {
    action = action,
    places = places,
    select = Select.new(select_parts(target, action, places, values, rows)),
    explain = function()
      return explain(target, action, by_place, rows)
    end,
  }
end
