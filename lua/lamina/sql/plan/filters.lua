---Applies tests and computes values above a plan that has been improved.
local exprs = require("lamina.sql.tree.exprs")
local joins = require("lamina.sql.plan.joins")
local plans = require("lamina.sql.tree.plans")
local subqueries = require("lamina.sql.plan.subqueries")
local tests = require("lamina.sql.plan.tests")
local words = require("lamina.sql.tree.words")

local filters = {}

local KEEPS_ORDER = words.set("filter project limit cache unnest window")

---@param planner lamina.sql.Planner
---@param plan lamina.sql.Plan
---@return boolean # a join above it cannot undo an order that was asked for
local function takes_joins(planner, plan)
  while KEEPS_ORDER[plan.kind] do
    plan = plan[1]
  end
  return planner.pushdown and plan.kind ~= "sort"
end

---@param planner lamina.sql.Planner
---@param plan lamina.sql.Plan
---@param values lamina.sql.Expr[]
---@param is_ordered? boolean the rows have to keep their order
---@return lamina.sql.Plan plan with whatever the values' subqueries need
---@return lamina.sql.Expr[] values that are ready to run over it
function filters.values(planner, plan, values, is_ordered)
  if not exprs.has_subquery(values) then
    return plan, values
  elseif takes_joins(planner, plan) then
    plan, values = subqueries.joined_in(planner, plan, values, is_ordered)
  end
  local ready = {}
  for index, value in ipairs(values) do
    ready[index] = planner:with_subplans(value, plan)
  end
  return plan, ready
end

---@param test lamina.sql.Expr
---@return boolean
local function is_plain(test)
  return not tests.can_fail(test) and not exprs.has_subquery(test)
end

---A subquery that runs for many rows and looks for equal values hashes them once.
---@param planner lamina.sql.Planner
---@param plan lamina.sql.Plan
---@param list lamina.sql.Expr[] plain tests
---@param others lamina.sql.Expr[] loses its first, if that becomes the key
---@return lamina.sql.Plan?
local function probed(planner, plan, list, others)
  if not planner:repeats_often() or #plans.free { plan = plan } > 0 then
    return nil
  end
  local own = plans.visible(plan)
  local keyed, unkeyed = tests.split(list, function(test)
    return tests.as_key(test, nil, own)
  end)
  local fixed, varying = tests.split(unkeyed, function(test)
    return not exprs.is_volatile(test) and #plans.free { plan = plan, values = { test } } == 0
  end)
  -- With nothing before it that depends on the outer row, one that can fail sees the same rows either way.
  local risky = #keyed + #varying == 0 and others[1]
  if risky and not exprs.has_subquery(risky) and tests.as_key(risky, nil, own) then
    keyed[1] = table.remove(others, 1)
  elseif #keyed == 0 then
    return nil
  end
  local hashed = plans.filter(plan, fixed)
  return joins.make(planner, "inner", plans.one_row(), hashed, tests.joined(keyed, varying), true)
end

---The tests that cannot fail come first, and the others in the order in which they were written.
---@param planner lamina.sql.Planner
---@param plan lamina.sql.Plan
---@param list lamina.sql.Expr[]
---@return lamina.sql.Plan
function filters.apply(planner, plan, list)
  if #list == 0 then
    return plan
  end
  local plain, others = tests.split(list, is_plain)
  plan = probed(planner, plan, plain, others) or plans.filter(plan, plain)
  for _, test in ipairs(others) do
    local join = takes_joins(planner, plan) and subqueries.as_join(planner, plan, test)
    plan = join or plans.filter(filters.values(planner, plan, { test }))
  end
  return plan
end

return filters
