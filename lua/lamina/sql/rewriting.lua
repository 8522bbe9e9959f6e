---Rewrites each statement that changes rows into the steps that insert them.
local Select = require("lamina.sql.select")
local Text = require("lamina.sql.text")
local make_step = require("lamina.sql.step")
local nodes = require("lamina.sql.nodes")
local parser = require("lamina.sql.parser")
local quoting = require("lamina.sql.quoting")

local PIECE_BYTES = 32 * 1024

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

---SQLite takes about a kilobyte for each row of a VALUES, so a long one is given to it in pieces.
---@param target lamina.sql.Target
---@param first integer a place in the statement's rows, which may be batches
---@return lamina.sql.Node[] rows
---@return integer next
local function piece_at(target, first)
  local statement = target.statement
  local listed = statement.rows or {}
  if not listed[1] or listed[1].kind ~= "batch" then
    return listed, #listed + 1
  end
  local rows, next = {}, first
  repeat
    local batch = parser.rows(statement.script, listed[next])
    table.move(batch, 1, #batch, #rows + 1, rows)
    next = next + 1
    -- A WITH has to be worked out once for all rows.
  until not listed[next] or not statement.with and listed[next].to - listed[first].from > PIECE_BYTES
  return rows, next
end

---@param target lamina.sql.Target
---@param places integer[]
---@param first integer
---@return lamina.sql.Select select of one piece
---@return integer next
local function select_values(target, places, first)
  local piece, next = piece_at(target, first)
  local rows = {}
  for number, row in ipairs(piece) do
    rows[number] = row.kind == "group" and row_of_values(target, places, row) or row
  end
  if target.statement.defaults then
    rows[1] = "(" .. ("lamina_default()"):rep(#places, ", ") .. ")"
  end
  return Select.new { head = { target.prefix, "VALUES ", Text.join(rows, ", ") }, tail = "" }, next
end

---@param target lamina.sql.Target
---@param places integer[]
---@param next integer
---@return fun(): lamina.sql.Select?
local function selects_from(target, places, next)
  return function()
    if not target.statement.rows[next] then
      return nil
    end
    local select
    select, next = select_values(target, places, next)
    return select
  end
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
    explain = function()
      return explain_insert(target)
    end,
  }
  if query then
    step.select = Select.of_query(query, target.statement.with)
  else
    local next
    step.select, next = select_values(target, places, 1)
    step.later_selects = target.statement.rows and target.statement.rows[next] and function()
      return selects_from(target, places, next)
    end
  end
  return { step }
end

return rewriting
