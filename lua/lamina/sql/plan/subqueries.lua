---Turns subqueries into joins, so that they run once and not for each row.
local estimates = require("lamina.sql.plan.estimates")
local exprs = require("lamina.sql.tree.exprs")
local joins = require("lamina.sql.plan.joins")
local plans = require("lamina.sql.tree.plans")
local tests = require("lamina.sql.plan.tests")
local types = require("lamina.sql.tree.types")

local NONE = plans.NONE

local subqueries = {}

-- For this few rows it is cheaper to run a subquery for each than to group its whole table.
local FEW_ROWS = 8
-- Finding one row costs as much as putting this many into a table.
local COST_OF_SEARCH = 20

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
  for index, sought in ipairs(node) do
    local is_equal = exprs.test("=", sought, relation.values[index])
    -- NOT IN also fails where a NULL leaves the answer open.
    lifted[#lifted + 1] = not is_negated and is_equal
      or exprs.test("not", exprs.test("is", is_equal, exprs.constant(types.BOOLEAN, false)))
  end
  if not inner or #keys_among(lifted, outer, inner) == 0 then
    return nil
  end
  planner.joined[node] = true
  inner = planner:improve(inner, NONE, false)
  return joins.make(planner, is_negated and "anti" or "semi", plan, inner, lifted)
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
  if #keys == 0 or #keys < #lifted then
    return nil
  elseif aggregate.is_single then
    local _, inner_rows = estimates.domain(keys[1].right)
    if estimates.rows(planner, plan) * COST_OF_SEARCH < (inner_rows or 0) then
      return nil
    end
  end
  local groups = { inner, kind = "aggregate", key_count = #keys, exprs = {}, columns = {} }
  local on, counts = {}, {}
  for index, key in ipairs(keys) do
    groups.exprs[index], groups.columns[index] = key.right, exprs.column_for(key.right)
    on[index] = exprs.test(key.null_matches and "is" or "=", key.left, groups.columns[index])
  end
  for index, measure in ipairs(aggregate.exprs) do
    local column = aggregate.columns[index]
    groups.exprs[#keys + index], groups.columns[#keys + index] = measure, column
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
