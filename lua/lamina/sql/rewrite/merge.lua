---Rewrites a MERGE into one insert for each WHEN. All of them read the tables as they were before it, and the
---same rows of its source.
local errors = require("lamina.base.errors")
local quoting = require("lamina.sql.tree.quoting")

---The source's column of the same name for each of the target's.
---@param target lamina.sql.Target
---@return integer[] places
---@return lamina.sql.Ast[] values
local function every_column(target)
  local source = target.statement.source
  local alias = source.alias or source.name
  if not alias then
    errors.raise("invalid", "to use * in a MERGE, give the source an alias")
  end
  local places, values = {}, {}
  for place, column in ipairs(target.definition.columns) do
    local written = quoting.name(alias) .. "." .. quoting.name(column.name)
    places[place] = place
    values[place] = { kind = "name", from = source.from, qualifier = alias, name = column.name }
    values[place].written = written
  end
  return places, values
end

---@param target lamina.sql.Target
---@param when lamina.sql.When
---@return integer[] places
---@return lamina.sql.Ast[] values
local function values_of(target, when)
  if when.all then
    return every_column(target)
  elseif when.action ~= "insert" then
    return target:assigned(when.assignments or {})
  end
  local places, values = target:places(when.columns or {}), assert(when.row)
  for place in ipairs(when.columns and {} or target.definition.columns) do
    places[place] = place
  end
  if #values ~= #places then
    errors.raise("invalid", "MERGE inserts %d values into %d columns", #values, #places)
  end
  return places, values
end

---@param from integer
---@param operand lamina.sql.Ast
---@return lamina.sql.Ast
local function negated(from, operand)
  return { operand, kind = "operator", from = from, operator = "not" }
end

---@param target lamina.sql.Target
---@return lamina.sql.Ast source
---@return lamina.sql.Ast join of the source and the target
local function sides(target)
  local statement = target.statement
  local source = { statement.source, kind = "once", from = statement.source.from }
  local join = { kind = "join", from = source.from, type = "inner", on = statement.on }
  join.left, join.right = source, target.node
  return source, join
end

---@param target lamina.sql.Target
---@param when lamina.sql.When
---@param earlier lamina.sql.Ast[] the conditions of the same case that were tried first
---@return lamina.sql.Rows
local function rows_of(target, when, earlier)
  local statement, source, join = target.statement, sides(target)
  local from, on = statement.from, statement.on
  local rows = { source = join, qualifier = quoting.name(target.alias) .. "." }
  rows.shown = ("%s JOIN %s ON %s"):format(statement.source.written, target:shown(), on.written)
  local tests, shown = { kind = "and", from = from }, {}
  if when.case ~= "matched" then
    local own, other = { source, statement.source.written }, { target.node, target:shown() }
    if when.case == "target_only" then
      own, other = other, own
    end
    rows.source, rows.shown = own[1], own[2]
    tests[1] = negated(from, target:exists(other[1], on))
    shown[1] = ("NOT EXISTS (SELECT 1 FROM %s WHERE %s)"):format(other[2], on.written)
  end
  for _, condition in ipairs(earlier) do
    local yes = { kind = "stored", type = "boolean", value = true }
    local no = { kind = "stored", type = "boolean", value = false }
    tests[#tests + 1] = { condition, no, yes, kind = "case", from = from }
    shown[#shown + 1] = ("(%s) IS NOT TRUE"):format(condition.written)
  end
  if when.condition then
    tests[#tests + 1], shown[#shown + 1] = when.condition, "(" .. when.condition.written .. ")"
  end
  rows.where = #tests > 1 and tests or tests[1]
  rows.shown = rows.shown .. (#shown > 0 and " WHERE " .. table.concat(shown, " AND ") or "")
  return rows
end

---@param target lamina.sql.Target
---@return lamina.sql.Insert[]
return function(target)
  local tried, is_exhausted = { matched = {}, source_only = {}, target_only = {} }, {}
  -- Binding the join also refuses a name in ON that both sides have, which a subquery would not.
  local inserts = { target:repeated_matches((select(2, sides(target)))) }
  for index, when in ipairs(target.statement.clauses) do
    if is_exhausted[when.case] then
      errors.raise("invalid", "WHEN number %d of the MERGE follows one of its kind that has no AND", index)
    end
    local places, values = values_of(target, when)
    inserts[index + 1] = target:insert(when.action, places, values, rows_of(target, when, tried[when.case]))
    is_exhausted[when.case] = not when.condition
    tried[when.case][#tried[when.case] + 1] = when.condition
  end
  -- The engine refuses to change a row twice, but a condition can hide the second match from it.
  inserts[1].must_be_empty = #tried.matched > 0 and not is_exhausted.matched
  return inserts
end
