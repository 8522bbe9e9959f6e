---Improves a logical plan, without changing its answer.
local estimates = require("lamina.sql.plan.estimates")
local exprs = require("lamina.sql.tree.exprs")
local filters = require("lamina.sql.plan.filters")
local plans = require("lamina.sql.tree.plans")
local rules = require("lamina.sql.plan.pushdown")
local tests = require("lamina.sql.plan.tests")

---@class lamina.sql.Planner
---@field pushdown boolean false leaves scans whole, joins in their order, and subqueries as they are
---@field evaluate fun(value: lamina.sql.Expr): lamina.Value? nil if it fails
---@field choices { made: boolean } something has been decided by an estimate
---@field repeats number how often the plan at hand will run
---@field joined table<lamina.sql.Expr, true> the subqueries that have become joins
---@field shared table<lamina.sql.Relation|integer, lamina.sql.Relation> each as it was improved, and in order
---@field subplans table<lamina.sql.Relation, lamina.sql.Relation> the same for subqueries
local Planner = {}
Planner.__index = Planner

-- Hashing a table costs about as much as scanning it this often.
local MANY_REPEATS = 16

local COSTLY = { aggregate = true, window = true, limit = true, recursive = true }

---@param pushdown boolean
---@param evaluate fun(value: lamina.sql.Expr): lamina.Value?
---@return lamina.sql.Planner
function Planner.new(pushdown, evaluate)
  local planner = { pushdown = pushdown, evaluate = evaluate, repeats = 1, choices = { made = false } }
  planner.joined, planner.shared, planner.subplans = {}, {}, {}
  return setmetatable(planner, Planner)
end

---@param times number? for each run of the plan at hand; nil for once in the whole statement
---@return lamina.sql.Planner
function Planner:repeated(times)
  local planner = setmetatable(exprs.copy(self), Planner)
  planner.repeats = times and self.repeats * times or 1
  return planner
end

---@return boolean
function Planner:repeats_often()
  return self.repeats > MANY_REPEATS
end

---@param plan lamina.sql.Plan
---@param list lamina.sql.Expr[] tests that its rows have to pass
---@param is_ordered boolean the order of its rows can show
---@return lamina.sql.Plan
function Planner:improve(plan, list, is_ordered)
  if self.repeats > 1 and COSTLY[plan.kind] and #plans.free { plan = plan } == 0 then
    local fixed, varying = tests.split(list, function(test)
      return not tests.can_fail(test) and #plans.free { plan = plan, values = { test } } == 0
    end)
    local cache = { self:repeated(nil):improve(plan, fixed, is_ordered), kind = "cache", exprs = plans.NONE }
    cache.columns = plans.NONE
    return filters.apply(self, cache, varying)
  end
  return filters.apply(self, rules[plan.kind](self, plan, list, is_ordered))
end

---@param relation lamina.sql.Relation
---@param is_ordered boolean
---@return lamina.sql.Relation # whose values are all columns, if any has a subquery
function Planner:relation(relation, is_ordered)
  local plan, values = relation.plan, relation.values
  if exprs.has_subquery(values) then
    plan, values = plans.with_columns(plan, values)
  end
  return { plan = self:improve(plan, plans.NONE, is_ordered), values = values, names = relation.names }
end

---@param value lamina.sql.Expr
---@param plan lamina.sql.Plan whose rows it runs for
---@param other? lamina.sql.Plan or pairs of these
---@return lamina.sql.Expr value with the plans of its subqueries improved
function Planner:with_subplans(value, plan, other)
  if not exprs.has_subquery(value) then
    return value
  end
  local rewrite
  rewrite = exprs.rewriter(function(node)
    if not node.relation or node.is_improved then
      return nil
    end
    local improved = exprs.copy(node)
    if not self.subplans[node.relation] then
      local rows = #node.free > 0
        and math.max(estimates.rows(self, plan), other and estimates.rows(self, other) or 0)
      self.subplans[node.relation] = self:repeated(rows or nil):relation(node.relation, false)
    end
    improved.relation, improved.is_improved = self.subplans[node.relation], true
    for index, operand in ipairs(node) do
      improved[index] = rewrite(operand)
    end
    return improved
  end)
  return rewrite(value)
end

return Planner
