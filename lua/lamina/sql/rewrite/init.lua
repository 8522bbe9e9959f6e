---The second pass: each statement that changes rows becomes inserts of the rows of queries.
local Target = require("lamina.sql.rewrite.target")
local conflicts = require("lamina.sql.rewrite.conflicts")
local quoting = require("lamina.sql.tree.quoting")

---@type table<string, fun(target: lamina.sql.Target): lamina.sql.Insert[]>
local kinds = { merge = require("lamina.sql.rewrite.merge") }

---@param target lamina.sql.Target
---@return lamina.sql.Rows
local function filtered_rows(target)
  local where = target.statement.where
  local shown = target:shown() .. (where and " WHERE " .. where.written or "")
  return { source = target.node, where = where, shown = shown, qualifier = "" }
end

---The engine refuses a row that the join finds twice, since its new values would be a matter of chance.
function kinds.update(target)
  local statement, rows = target.statement, filtered_rows(target)
  local source, where = statement.source, statement.where
  if source then
    rows.source = { kind = "join", from = source.from, type = "inner", left = target.node, right = source }
    local condition = where and " WHERE " .. where.written or ""
    rows.shown = ("%s, %s%s"):format(target:shown(), source.written, condition)
    rows.qualifier = quoting.name(target.alias) .. "."
  end
  local places, values = target:assigned(statement.assignments)
  local update = target:insert("update", places, values, rows)
  return source and { target:repeated_matches(rows.source, where), update } or { update }
end

function kinds.delete(target)
  local statement, rows = target.statement, filtered_rows(target)
  local source, where = statement.source, statement.where
  if source then
    rows.where = target:exists(source, where)
    local condition = where and " WHERE " .. where.written or ""
    rows.shown = ("%s WHERE EXISTS (SELECT 1 FROM %s%s)"):format(target:shown(), source.written, condition)
  end
  return { target:insert("delete", {}, {}, rows) }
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
---@return string
local function explain_insert(target)
  local statement, partition = target.statement, {}
  for index, item in ipairs(statement.partition or {}) do
    partition[index] = quoting.name(item.column) .. (item.value and " = " .. item.value.written or "")
  end
  return ("INSERT %s TABLE %s%s%s %s"):format(
    statement.overwrite and "OVERWRITE" or "INTO",
    quoting.name(target.definition.name),
    #partition > 0 and " PARTITION (" .. table.concat(partition, ", ") .. ")" or "",
    statement.columns and " (" .. quoting.names(statement.columns) .. ")" or "",
    statement.script:sub(table.unpack(statement.source_span))
  )
end

function kinds.insert(target)
  local statement, places, targets, defaults = target.statement, inserted_places(target), {}, {}
  local query, default = statement.query, { kind = "default", from = statement.from }
  for index, place in ipairs(places) do
    targets[index], defaults[index] = target.definition.columns[place], default
  end
  local from, name = statement.from, target.definition.name
  local one_row = { kind = "values", from = from, rows = { defaults } }
  query = query or { kind = "query", from = from, body = one_row }
  for _, row in ipairs(query.body.rows or {}) do
    for index, value in ipairs(row) do
      target:note_value(targets[index], value)
    end
  end
  local insert = { action = "insert", places = places, query = query, targets = targets, table = name }
  function insert.explain()
    return explain_insert(target)
  end

  return statement.on_conflict and conflicts(target, insert) or { insert }
end

---@param statement lamina.sql.Statement
---@param model lamina.core.Table that it writes to
---@return lamina.sql.Insert[]
return function(statement, model)
  return kinds[statement.kind](Target.new(statement, model))
end
