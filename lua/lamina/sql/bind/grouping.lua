---Groups rows, and restates what comes after in terms of the groups.
local comparison = require("lamina.sql.bind.comparison")
local exprs = require("lamina.sql.tree.exprs")
local plans = require("lamina.sql.tree.plans")

local grouping = {}

---The aggregates that a query calls, each once.
---@class lamina.sql.Measures
---@field [integer] lamina.sql.Expr
---@field columns lamina.sql.Expr[]
---@field fingerprint fun(node: lamina.sql.Expr): integer
---@field by_fingerprint table<integer, lamina.sql.Expr>
---@field is_own lamina.sql.Columns
---@field extremes lamina.sql.Expr[] those that are a `min` or a `max`

---@return lamina.sql.Measures
function grouping.measures()
  local fingerprint = exprs.fingerprinter()
  return { columns = {}, fingerprint = fingerprint, by_fingerprint = {}, is_own = {}, extremes = {} }
end

---@param extreme lamina.sql.Expr a `min` or a `max`
---@param value lamina.sql.Expr
---@return lamina.sql.Expr measure the value in the row that has it
local function at_extreme(extreme, value)
  local measure = { value, comparison.key(extreme[1]), kind = "measure", name = "at_" .. extreme.name }
  measure.type, measure.is_filtered, measure[3] = value.type, extreme.is_filtered, extreme[2]
  return measure
end

---@param measures lamina.sql.Measures
---@param measure lamina.sql.Expr whose last operand is its FILTER, if it `is_filtered`
---@return lamina.sql.Expr column
function grouping.add(measures, measure)
  local fingerprint = measures.fingerprint(measure)
  local column = measures.by_fingerprint[fingerprint]
  if not column then
    column = { kind = "column", type = measure.type, value_of = measure }
    if measure.name == "min" or measure.name == "max" then
      table.insert(measures.extremes, measure)
      measure = comparison.key(measure[1]) == measure[1] and measure or at_extreme(measure, measure[1])
    end
    measures[#measures + 1], measures.columns[#measures + 1] = measure, column
    measures.by_fingerprint[fingerprint], measures.is_own[column] = column, true
  end
  return column
end

---@param column lamina.sql.Expr that is neither grouped nor aggregated
---@param extremes lamina.sql.Expr[]
---@param advice string
---@return lamina.sql.Expr measure
local function measure_of_bare(column, extremes, advice)
  if #extremes == 1 then
    return at_extreme(extremes[1], column)
  end
  local what = column.kind == "column" and ("column '%s'"):format(column.name or "?") or "an expression"
  local label = ("%s has several values in one group; %s"):format(what, advice)
  return { column, kind = "measure", name = "only", type = column.type, label = label }
end

---A column of the input stays the same object above the groups, so subqueries that read it need no change.
---@param input lamina.sql.Plan
---@param keys lamina.sql.Expr[]
---@param measures lamina.sql.Measures
---@param lists lamina.sql.Expr[][] restated in place
---@param advice string for a column with several values
---@return lamina.sql.Plan
---@return lamina.sql.Expr[] key_columns
function grouping.apply(input, keys, measures, lists, advice)
  local own, fingerprint = plans.visible(input), measures.fingerprint
  local node = { input, kind = "aggregate", exprs = {}, columns = {} }
  local grouped, representatives = {}, {}
  local function add(value, column)
    node.exprs[#node.exprs + 1], node.columns[#node.columns + 1] = value, column
    return column
  end
  for _, value in ipairs(keys) do
    local key = comparison.key(value)
    local id = fingerprint(key)
    grouped[id] = grouped[id] or add(key, own[key] and key or exprs.column_for(key))
    if key ~= value then
      representatives[#representatives + 1] = value
    end
  end
  node.key_count = #node.columns
  local key_columns = table.move(node.columns, 1, node.key_count, 1, {})
  for index, measure in ipairs(measures) do
    add(measure, measures.columns[index])
  end
  -- Any of the values that a collation takes for equal stands for them all.
  for _, value in ipairs(representatives) do
    for _, each in ipairs { value, value.kind == "cast" and value[1] or nil } do
      local id, first = fingerprint(each), { each, kind = "measure", name = "first", type = each.type }
      grouped[id] = grouped[id] or add(first, own[each] and each or exprs.column_for(each))
    end
  end

  local function keep(column)
    if own[column] and not grouped[fingerprint(column)] then
      grouped[fingerprint(column)] = add(measure_of_bare(column, measures.extremes, advice), column)
    end
  end
  -- In `SELECT n / ? ... GROUP BY n / ?` only the run can tell that the two are the same.
  local shape, is_shape_of_key = exprs.fingerprinter(true), {}
  for _, key in ipairs(keys) do
    is_shape_of_key[shape(key)] = key[1] and exprs.reads_any(key, own)
  end
  local restate = exprs.rewriter(function(value)
    local column = value.kind ~= "constant" and value.kind ~= "parameter" and grouped[fingerprint(value)]
    if column then
      return column
    elseif value[1] and is_shape_of_key[shape(value)] then
      return add(measure_of_bare(value, measures.extremes, advice), exprs.column_for(value))
    end
    keep(value)
    for _, free in ipairs(value.free or plans.NONE) do
      keep(free)
    end
  end)
  for _, list in ipairs(lists) do
    for index, value in ipairs(list) do
      list[index] = restate(value)
    end
  end
  return node, key_columns
end

---Groups come in the order of their keys wherever that shows, as programs written for SQLite expect.
---@param plan lamina.sql.Plan
---@param columns lamina.sql.Expr[]
---@return lamina.sql.Plan
function grouping.in_order(plan, columns)
  local order = {}
  for index = 1, #columns do
    order[index] = { descending = false, nulls_first = true }
  end
  local sort = { plan, kind = "sort", exprs = columns, order = order, columns = plans.NONE }
  sort.is_implied = true
  return #columns > 0 and sort or plan
end

return grouping
