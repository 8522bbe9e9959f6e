---Turns subqueries into joins, so that they run once and not for each row.
local estimates = require("lamina.sql.plan.estimates")
local exprs = require("lamina.sql.tree.exprs")
local joins = require("lamina.sql.plan.joins")
local plans = require("lamina.sql.tree.plans")
local tests = require("lamina.sql.plan.tests")
local types = require("lamina.sql.tree.types")
local words = require("lamina.sql.tree.words")

local NONE = plans.NONE

local subqueries = {}

-- For this few rows it is cheaper to run a subquery for each than to group its whole table.
local FEW_ROWS = 8
-- Finding one row costs as much as putting this many into a table.
local COST_OF_SEARCH = 20
-- With this many rows to a key, it is cheaper to group them than to try each.
local MANY_MATCHES = 16

local INEQUALITIES = words.set("< <= > >= <>")

---@param plan lamina.sql.Plan
---@param outer lamina.sql.Columns
---@return boolean
local function reads_outer(plan, outer)
  return exprs.reads_any(plans.free { plan = plan }, outer)
end

---Takes the tests that read the outer row out of a plan, and those that could fail without them.
---@param plan lamina.sql.Plan
---@param outer lamina.sql.Columns
---@param lifted lamina.sql.Expr[]
---@return lamina.sql.Plan? nil if it reads the outer row in another way
local function uncorrelated(plan, outer, lifted)
  if not reads_outer(plan, outer) then
    return plan
  end
  local copy, takes_tests = exprs.copy(plan), plan.kind == "filter" or plan.type == "inner"
  if takes_tests or plan.kind == "project" or plan.kind == "sort" or plan.type == "left" then
    for index = 1, plan.type == "inner" and 2 or 1 do
      copy[index] = uncorrelated(plan[index], outer, lifted)
      if not copy[index] then
        return nil
      end
    end
  end
  if takes_tests then
    local moved, kept = tests.split(tests.factored(plan.exprs), function(test)
      return exprs.reads_any(test, outer) or tests.can_fail(test)
    end)
    table.move(moved, 1, #moved, #lifted + 1, lifted)
    copy.exprs = kept
  end
  return not reads_outer(copy, outer) and not tests.can_fail(copy.exprs) and copy or nil
end

---@param list lamina.sql.Expr[]
---@param outer lamina.sql.Columns
---@param inner lamina.sql.Plan
---@return lamina.sql.JoinKey[]
local function keys_among(list, outer, inner)
  local keys, columns = {}, plans.visible(inner)
  for _, test in ipairs(list) do
    keys[#keys + 1] = not tests.can_fail(test) and tests.as_key(test, outer, columns) or nil
  end
  return keys
end

---@param inner lamina.sql.Plan
---@param keys lamina.sql.JoinKey[]
---@param measures lamina.sql.Expr[]
---@param columns lamina.sql.Expr[] one for each of those
---@return lamina.sql.Plan groups of the rows by their keys
---@return lamina.sql.Expr[] tests that find the group of an outer row
local function groups_of(inner, keys, measures, columns)
  local groups, on = { inner, kind = "aggregate", key_count = #keys, exprs = {}, columns = {} }, {}
  for index, key in ipairs(keys) do
    groups.exprs[index], groups.columns[index] = key.right, exprs.column_for(key.right)
    on[index] = exprs.test(key.null_matches and "is" or "=", key.left, groups.columns[index])
  end
  table.move(measures, 1, #measures, #keys + 1, groups.exprs)
  table.move(columns, 1, #columns, #keys + 1, groups.columns)
  return groups, on
end

---@param keys lamina.sql.JoinKey[]
---@return boolean # few rows are expected to share their values
local function are_selective(keys)
  for _, key in ipairs(keys) do
    local values, rows = estimates.domain(key.right)
    if values and rows < values * MANY_MATCHES then
      return true
    end
  end
  return false
end

---If any row of a group is above a value, its greatest is. So a join need not try them all.
---@param inner lamina.sql.Plan
---@param outer lamina.sql.Columns
---@param list lamina.sql.Expr[] keys, and one inequality
---@return lamina.sql.Plan? groups with a row for each key
---@return lamina.sql.Expr[] tests that a group passes if one of its rows passes the list
local function extremes(inner, outer, list)
  local keys, own = keys_among(list, outer, inner), plans.visible(inner)
  local inequalities = tests.split(list, function(test)
    return test.kind == "call" and INEQUALITIES[test.name]
  end)
  local test = #inequalities == 1 and #keys == #list - 1 and inequalities[1]
  if not test or tests.can_fail(test) or exprs.has_subquery(list) or are_selective(keys) then
    return nil, list
  end
  local side = exprs.reads_any(test[1], own) and 1 or 2
  local value = test[side]
  if exprs.reads_any(value, outer) or exprs.reads_any(test[3 - side], own) then
    return nil, list
  end
  local measures, columns, choices = {}, {}, {}
  for index, name in ipairs { "min", "max" } do
    measures[index] = { value, kind = "measure", name = name, type = value.type }
    columns[index], choices[index] = exprs.column(value.type, name), exprs.copy(test)
    choices[index][side] = columns[index]
  end
  local groups, on = groups_of(inner, keys, measures, columns)
  on[#on + 1] = exprs.connect("or", choices)
  return groups, on
end

---`x NOT IN (...)` fails where the group has `x`, or a NULL on either side leaves the answer open.
---@param planner lamina.sql.Planner
---@param plan lamina.sql.Plan
---@param inner lamina.sql.Plan
---@param keys lamina.sql.JoinKey[] that are all its tests
---@param is_equal lamina.sql.Expr
---@return lamina.sql.Plan # of the rows for which it is not open
local function without_open(planner, plan, inner, keys, is_equal)
  local has_null = exprs.column(types.TEST, "has_null")
  local measure = { exprs.test("is_null", is_equal[2]), kind = "measure", name = "max", type = types.TEST }
  local groups, on = groups_of(inner, keys, { measure }, { has_null })
  on[#on + 1] = exprs.test("or", has_null, exprs.test("is_null", is_equal[1]))
  return joins.make(planner, "anti", plan, planner:improve(groups, NONE, false), on)
end

---@param plan lamina.sql.Plan of an EXISTS
---@return lamina.sql.Plan
local function without_limit(plan)
  local count, offset = plan.exprs[1], plan.exprs[2]
  local keeps_a_row = plan.kind == "limit" and count.kind == "constant" and offset.kind == "constant"
    and count.value ~= nil and count.value ~= 0 and offset.value == 0
  return keeps_a_row and plan[1] or plan
end

---@param planner lamina.sql.Planner
---@param plan lamina.sql.Plan improved
---@param test lamina.sql.Expr
---@return lamina.sql.Plan? join that stands for the test, if that is an EXISTS or an IN
function subqueries.as_join(planner, plan, test)
  local is_negated = test.kind == "call" and test.name == "not"
  local node = is_negated and test[1] or test
  if node.kind ~= "exists" and node.kind ~= "in_plan" or node.is_volatile or planner.joined[node] then
    return nil
  end
  local outer, lifted, relation = plans.visible(plan), {}, node.relation --[[@as lamina.sql.Relation]]
  local whole = node.kind == "exists" and without_limit(relation.plan) or relation.plan
  local inner = uncorrelated(whole, outer, lifted)
  if not inner then
    return nil
  end
  local keys, is_open = keys_among(lifted, outer, inner), is_negated
  for index, sought in ipairs(node) do
    local is_equal = exprs.test("=", sought, relation.values[index])
    local is_apart = is_negated and #node == 1 and #keys > 0 and #keys == #lifted and not are_selective(keys)
      and not exprs.has_subquery { is_equal, table.unpack(lifted) } and not tests.can_fail(is_equal)
      and not exprs.reads_any(is_equal[2], outer)
    if is_apart then
      plan, is_open = without_open(planner, plan, inner, keys, is_equal), false
    end
    -- NOT IN also fails where a NULL leaves the answer open.
    lifted[#lifted + 1] = not is_open and is_equal
      or exprs.test("not", exprs.test("is", is_equal, exprs.constant(types.BOOLEAN, false)))
  end
  local groups, on = extremes(inner, outer, lifted)
  -- Run for each row, a subquery would convert the same values as a key that can fail does.
  local has_key = #keys_among(lifted, outer, inner) > 0
    or #node.free > 0 and lifted[1] and tests.as_key(lifted[1], outer, plans.visible(inner))
  if not (groups or has_key) then
    return nil
  end
  planner.joined[node] = true
  inner = planner:improve(groups or inner, NONE, false)
  return joins.make(planner, is_negated and "anti" or "semi", plan, inner, on)
end

---A subquery's value as measures of the rows that it reads.
---@param node lamina.sql.Expr
---@return lamina.sql.Plan? aggregate without keys
---@return lamina.sql.Expr value over its columns
local function as_aggregate(node)
  local relation = node.relation --[[@as lamina.sql.Relation]]
  local plan, value = relation.plan, relation.values[1]
  if plan.kind == "aggregate" then
    return plan.key_count == 0 and plan or nil, value
  end
  local count, first = exprs.column(types.BIGINT, "count(*)"), exprs.column_for(value)
  local measures = {
    { kind = "measure", name = "count", type = types.BIGINT },
    { value, kind = "measure", name = "first", type = value.type },
  }
  -- With several rows, the subquery itself gives the error.
  local has_several = exprs.test(">", count, exprs.constant(types.BIGINT, 1))
  local aggregate = { plan, kind = "aggregate", key_count = 0, exprs = measures, columns = { count, first } }
  aggregate.is_single = true
  return aggregate, exprs.call("case", value.type, { has_several, exprs.copy(node), first })
end

---@param planner lamina.sql.Planner
---@param plan lamina.sql.Plan improved
---@param node lamina.sql.Expr a scalar subquery
---@param is_ordered? boolean
---@return lamina.sql.Plan? plan joined with the groups of the subquery
---@return lamina.sql.Expr? value that stands for it there
local function grouped(planner, plan, node, is_ordered)
  local outer, lifted = plans.visible(plan), {}
  local aggregate, value = as_aggregate(node)
  if not aggregate or exprs.reads_any(aggregate.exprs, outer) or tests.can_fail(aggregate.exprs) then
    return nil
  end
  local inner = uncorrelated(aggregate[1], outer, lifted)
  local keys = inner and keys_among(lifted, outer, inner) or NONE
  if not inner or #keys == 0 or #keys < #lifted then
    return nil
  elseif aggregate.is_single then
    local _, inner_rows = estimates.domain(keys[1].right)
    if estimates.rows(planner, plan) * COST_OF_SEARCH < (inner_rows or 0) then
      return nil
    end
  end
  local groups, on = groups_of(inner, keys, aggregate.exprs, aggregate.columns)
  local counts = {}
  for index, measure in ipairs(aggregate.exprs) do
    local column = aggregate.columns[index]
    -- A row without a group has counted nothing.
    counts[column] = measure.name == "count"
      and exprs.call("coalesce", column.type, { column, exprs.constant(column.type, 0) }) or nil
  end
  if not aggregate.is_single and exprs.has_subquery(value) then
    return nil
  end
  value = exprs.rewriter(function(each)
    return counts[each]
  end)(value)
  return joins.make(planner, "left", plan, planner:improve(groups, NONE, false), on, is_ordered), value
end

---@param planner lamina.sql.Planner
---@param plan lamina.sql.Plan improved
---@param values lamina.sql.Expr[] over its columns
---@param is_ordered? boolean the rows have to keep their order
---@return lamina.sql.Plan plan with a join for each scalar subquery that can have one
---@return lamina.sql.Expr[] values
function subqueries.joined_in(planner, plan, values, is_ordered)
  local rewrite, rewritten = exprs.rewriter(function(node)
    if node.kind ~= "scalar" or #node.free == 0 or node.is_volatile or planner.joined[node]
      or estimates.rows(planner, plan) <= FEW_ROWS then
      return nil
    end
    local joined, value = grouped(planner, plan, node, is_ordered)
    plan, planner.joined[node] = joined or plan, joined and true
    return value
  end), {}
  for index, value in ipairs(values) do
    rewritten[index] = rewrite(value)
  end
  return plan, rewritten
end

return subqueries
