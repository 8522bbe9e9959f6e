---What a table's indexes do for a scan: they narrow its conditions, and give its rows in order. The engine
---chooses for itself on each run, and is right with any choice, so this only has to foresee the usual one.
local exprs = require("lamina.sql.tree.exprs")
local plans = require("lamina.sql.tree.plans")
local scans = require("lamina.sql.plan.scans")

local indexes = {}

---@class lamina.sql.Index
---@field name? string nil for the primary key
---@field columns string[]
---@field unique boolean

local BOUNDS = { lt = "le", le = "le", gt = "ge", ge = "ge" }

---@param index lamina.sql.Index
---@param conditions lamina.sql.Condition[]
---@return integer listed how many of its first columns the conditions list values for
---@return boolean bounded they bound the next
---@return number keys how many choices the lists leave
local function narrowing(index, conditions)
  local keys = 1.0
  for place, name in ipairs(index.columns) do
    local count, bounded = nil, false
    for _, condition in ipairs(conditions) do
      if condition.column.name == name then
        bounded = bounded or BOUNDS[condition.test] ~= nil
        count = (condition.test == "eq" or condition.test == "any_of") and #condition.values or count
      end
    end
    if not count then
      return place - 1, bounded, keys
    end
    keys = keys * count
  end
  return #index.columns, false, keys
end

---@class lamina.sql.Search
---@field index lamina.sql.Index
---@field is_listed boolean the conditions name values, and not just a range
---@field most_rows? number

---@param definition lamina.core.Definition
---@param conditions lamina.sql.Condition[]
---@return lamina.sql.Search? search of the secondary index that the conditions narrow most
function indexes.search(definition, conditions)
  local best, best_score = nil, 0
  for _, index in ipairs(definition.indexes) do
    local listed, bounded, keys = narrowing(index, conditions)
    local is_exact = index.unique and listed == #index.columns
    local score = is_exact and math.huge or 2 * listed + (bounded and 1 or 0)
    if score > best_score then
      best = { index = index, is_listed = listed > 0, most_rows = is_exact and keys or nil }
      best_score = score
    end
  end
  return best
end

---- Comparisons of rows -------------------------------------------------------------------------------------

---@param guard lamina.sql.Expr
---@return lamina.sql.Expr? equality unless which the guard holds
local function unless_equal(guard)
  local is = guard.kind == "call" and guard.name == "not" and guard[1]
  local equality = is and is.kind == "call" and is.name == "is" and is[2].value == true and is[1]
  return equality and equality.kind == "call" and equality.name == "=" and equality or nil
end

---The binder makes `(a, b) > (x, y)` into `CASE WHEN NOT (a = x) IS TRUE THEN a > x ELSE b > y END`.
---@param test lamina.sql.Expr
---@param own lamina.sql.Columns
---@return lamina.sql.Condition[] bounds for its first columns, in one direction: no row that passes is beyond
local function row_bounds(test, own)
  local bounds = {}
  if test.kind ~= "call" or test.name ~= "case" then
    return bounds
  end
  local fingerprint = exprs.fingerprinter()
  for place = 1, #test, 2 do
    local bound = scans.condition(test[math.min(place + 1, #test)], own)
    local direction = bound and BOUNDS[bound.test]
    if not bound or not direction or bounds[1] and bounds[1].test ~= direction then
      break
    elseif place < #test then
      local equality = unless_equal(test[place])
      local equal = equality and scans.condition(equality, own)
      local value = equal and equal.column == bound.column and equal.values[1]
      if not value or fingerprint(value) ~= fingerprint(bound.values[1]) then
        break
      end
    end
    if exprs.has_subquery(bound.values) then
      break
    end
    bound.test, bounds[#bounds + 1] = direction, bound
  end
  return bounds
end

---@param test lamina.sql.Expr
---@param own lamina.sql.Columns
---@return lamina.sql.Condition? condition that follows from a comparison of rows, and does not replace it
function indexes.implied(test, own)
  return row_bounds(test, own)[1]
end

---- Order ---------------------------------------------------------------------------------------------------

---@param scan lamina.sql.Plan
---@return table<string, true> names of the columns that have one value in all its rows
local function fixed_columns(scan)
  local fixed = {}
  for _, condition in ipairs(scan.conditions) do
    fixed[condition.column.name] = fixed[condition.column.name] or condition.test == "eq" or nil
  end
  return fixed
end

---@param names string[]
---@param fixed table<string, true>
---@return string?
local function first_free(names, fixed)
  for _, name in ipairs(names) do
    if not fixed[name] then
      return name
    end
  end
end

---@param scan lamina.sql.Plan
---@param names string[] of the columns to order by
---@return lamina.sql.Index? index that gives the rows in the order of at least the first that can differ
local function serving(scan, names)
  local definition, fixed = scan.source.definition, fixed_columns(scan)
  local wanted, best, best_score = first_free(names, fixed), nil, -1
  for number = 0, wanted and #definition.indexes or -1 do
    local index = definition.indexes[number] or { columns = definition.key, unique = true }
    local leading = first_free(index.columns, fixed) or not index.unique and first_free(definition.key, fixed)
    local listed, bounded = narrowing(index, scan.conditions)
    local score = listed + (bounded and 1 or 0)
    if leading == wanted and score > best_score then
      best, best_score = index, score
    end
  end
  return best
end

---@param sort lamina.sql.Plan
---@param scan lamina.sql.Plan
---@return { place: integer, descending: boolean, name: string }[]? order nil unless the scan can give it
local function order_of(sort, scan)
  local own, order = plans.visible(scan), {}
  for index, column in ipairs(sort.exprs) do
    local term = sort.order[index]
    local stored = own[column] and scan.source.definition.columns[column.place]
    if not stored or not stored.not_null and not term.nulls_first == not term.descending then
      return nil
    end
    order[index] = { place = column.place, descending = term.descending, name = stored.name }
  end
  for _, condition in ipairs(scan.conditions) do
    if condition.test == "ne" and condition.null_matches then
      return nil
    end
  end
  return order
end

---@param scan lamina.sql.Plan that has its order
---@param list lamina.sql.Expr[] tests above it
---@return lamina.sql.Expr[] values of the first terms, before which no row passes
local function start_of(scan, list)
  local own, fixed, longest = plans.visible(scan), {}, plans.NONE
  for _, condition in ipairs(scan.conditions) do
    if condition.test == "eq" then
      fixed[condition.column.place] = condition.values[1]
    end
  end
  for _, test in ipairs(list) do
    local bounds, values, used = row_bounds(test, own), {}, 0
    for index, term in ipairs(scan.order) do
      local bound = bounds[used + 1]
      if bound and bound.column.place == term.place and (bound.test == "ge") == not term.descending then
        values[index], used = bound.values[1], used + 1
      elseif bound and fixed[term.place] and not exprs.has_subquery(fixed[term.place]) then
        values[index] = fixed[term.place]
      else
        break
      end
    end
    longest = used > 0 and #values > #longest and values or longest
  end
  return longest
end

---@param sort lamina.sql.Plan
---@param plan lamina.sql.Plan below it
---@param list lamina.sql.Expr[] the tests in between
---@return lamina.sql.Plan?
local function in_order(sort, plan, list)
  local copy = exprs.copy(plan)
  if plan.kind == "filter" or plan.kind == "project" then
    if plan.kind == "filter" then
      table.move(plan.exprs, 1, #plan.exprs, #list + 1, list)
    end
    copy[1] = in_order(sort, plan[1], list)
    return copy[1] and copy
  elseif plan.kind ~= "scan" or plan.keys_sought or plan.search and plan.search.most_rows then
    return nil
  end
  copy.order = order_of(sort, plan)
  local names = {}
  for index, term in ipairs(copy.order or plans.NONE) do
    names[index] = term.name
  end
  copy.ordered_by = serving(plan, names)
  if not copy.ordered_by then
    return nil
  end
  copy.exprs = start_of(copy, list)
  return copy
end

---For the input of a limit.
---@param plan lamina.sql.Plan that has been improved
---@return lamina.sql.Plan # without its sort, if a scan can give the rows in that order and stop early
function indexes.without_sort(plan)
  return plan.kind == "sort" and in_order(plan, plan[1], {}) or plan
end

return indexes
