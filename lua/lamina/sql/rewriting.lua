---Rewrites each statement that changes rows into the steps that insert them.
local Select = require("lamina.sql.select")
local Text = require("lamina.sql.text")
local make_step = require("lamina.sql.step")
local nodes = require("lamina.sql.nodes")
local quoting = require("lamina.sql.quoting")

---@class lamina.sql.Rewrite
---@field [integer] lamina.sql.Step
---@field repeated_match? lamina.sql.Select has a row if a MERGE finds one target row twice

---@type table<string, fun(target: lamina.sql.Target): lamina.sql.Rewrite>
local rewriting = { merge = require("lamina.sql.merging") }

---@param target lamina.sql.Target
---@return lamina.sql.Rows
local function filtered_rows(target)
  local where = target.statement.where
  return {
    from = target.node,
    where = where and { " WHERE (", where, ")" } or "",
    shown = target:shown() .. (where and " WHERE " .. target:written(where) or ""),
    qualifier = "",
  }
end

function rewriting.update(target)
  local places, values = target:assigned(target.statement.assignments)
  return { make_step(target, "update", places, values, filtered_rows(target)) }
end

function rewriting.delete(target)
  return { make_step(target, "delete", {}, {}, filtered_rows(target)) }
end

---The columns that are listed, or else all, then the dynamic partitions, and never the static ones.
---@param target lamina.sql.Target
---@return integer[]
local function inserted_places(target)
  local statement, is_static, is_dynamic = target.statement, {}, {}
  for _, item in ipairs(statement.partition or {}) do
    local place = target.model:column(item.column)
    is_static[place], is_dynamic[place] = item.value ~= nil, item.value == nil
  end
  local places = target:places(statement.columns or {})
  for _, place in ipairs(places) do
    is_dynamic[place] = false
  end
  for place in ipairs(target.definition.columns) do
    if is_dynamic[place] or not statement.columns and not is_static[place] then
      places[#places + 1] = place
    end
  end
  return places
end

---@param target lamina.sql.Target
---@param places integer[]
---@param row lamina.sql.Node
---@return lamina.sql.Parts
local function row_of_values(target, places, row)
  local values = {}
  for index, value in ipairs(nodes.split(row)) do
    if #value == 0 then
      return row -- SQLite reports it.
    end
    values[index] = target:value(value, places[index])
  end
  return #values > 0 and { "(", Text.join(values, ", "), ")" } or row
end

---@param target lamina.sql.Target
---@param places integer[]
---@return lamina.sql.Select
local function select_values(target, places)
  local rows = {}
  for number, row in ipairs(target.statement.rows or {}) do
    rows[number] = row.kind == "group" and row_of_values(target, places, row) or row
  end
  if target.statement.defaults then
    rows[1] = "(" .. ("lamina_default()"):rep(#places, ", ") .. ")"
  end
  return Select.new { head = { target.prefix, "VALUES ", Text.join(rows, ", ") }, tail = "" }
end

---@param target lamina.sql.Target
---@return string
local function explain_insert(target)
  local statement, partition = target.statement, {}
  for index, item in ipairs(statement.partition or {}) do
    partition[index] = quoting.name(item.column) .. (item.value and " = " .. target:written(item.value) or "")
  end
  local source = statement.query or statement.rows
  return ("INSERT %s TABLE %s%s%s %s%s"):format(
    statement.overwrite and "OVERWRITE" or "INTO",
    quoting.name(target.definition.name),
    #partition > 0 and " PARTITION (" .. table.concat(partition, ", ") .. ")" or "",
    statement.columns and " (" .. quoting.names(statement.columns) .. ")" or "",
    statement.rows and "VALUES " or "",
    source and target:written(source) or "DEFAULT VALUES"
  )
end

function rewriting.insert(target)
  local query, places = target.statement.query, inserted_places(target)
  local step = {
    action = "insert",
    places = places,
    select = query and Select.of_query(query, target.statement.with) or select_values(target, places),
    explain = function()
      return explain_insert(target)
    end,
  }
  return { step }
end

return rewriting
