---Moves tests down a plan as far as they mean the same, with a rule for each kind of node.
local exprs = require("lamina.sql.tree.exprs")
local filters = require("lamina.sql.plan.filters")
local indexes = require("lamina.sql.plan.indexes")
local joins = require("lamina.sql.plan.joins")
local plans = require("lamina.sql.tree.plans")
local ranks = require("lamina.sql.plan.ranks")
local scans = require("lamina.sql.plan.scans")
local tests = require("lamina.sql.plan.tests")
local words = require("lamina.sql.tree.words")

local NONE = plans.NONE

---Gives the improved node, and the tests that still have to be applied above it. `is_ordered` says that the
---order of its rows can show.
---@alias lamina.sql.Rule
---| fun(planner: lamina.sql.Planner, plan: lamina.sql.Plan, list: lamina.sql.Expr[], is_ordered: boolean):
---  lamina.sql.Plan, lamina.sql.Expr[]

---@type table<string, lamina.sql.Rule>
local rules = {}

local SEES_ORDER = words.set("group_concat first at_min at_max")

---@param plan lamina.sql.Plan
---@param input lamina.sql.Plan
---@param values? lamina.sql.Expr[]
---@return lamina.sql.Plan
local function over(plan, input, values)
  local copy = exprs.copy(plan)
  copy[1], copy.exprs = input, values or plan.exprs
  return copy
end

---Restates the tests that can be, in terms of what a node's columns are made of.
---@param list lamina.sql.Expr[]
---@param columns lamina.sql.Expr[]
---@param values table<integer, lamina.sql.Expr> nil for a column that nothing below stands for
---@return lamina.sql.Expr[] restated
---@return lamina.sql.Expr[] others
local function restated(list, columns, values)
  if #list == 0 then
    return list, list
  end
  local value_of, renamed, opaque = {}, {}, {}
  for index, column in ipairs(columns) do
    local value = values[index]
    if not value or exprs.is_volatile(value) or exprs.has_subquery(value) then
      opaque[column] = true
    elseif value ~= column then
      value_of[column], renamed[column] = value, true
    end
  end
  local is_blocked = false
  local movable, others = tests.split(list, function(test)
    local stays = exprs.reads_any(test, opaque) or exprs.any(test, function(node)
      return node.free and exprs.reads_any(node.free, renamed)
    end)
    -- A test that can fail must not overtake one that may be its guard.
    stays = stays or is_blocked and tests.can_fail(test)
    is_blocked = is_blocked or stays
    return not stays
  end)
  local rewrite = exprs.rewriter(function(node)
    return value_of[node]
  end)
  for index, test in ipairs(movable) do
    movable[index] = rewrite(test)
  end
  return movable, others
end

---@param test lamina.sql.Expr
---@return boolean
local function cannot_fail(test)
  return not tests.can_fail(test)
end

function rules.filter(planner, plan, list, is_ordered)
  local own = tests.factored(plan.exprs)
  if exprs.is_volatile(own) then
    local steady, others = tests.split(own, function(test)
      return not exprs.is_volatile(test) and cannot_fail(test)
    end)
    return planner:improve(plan[1], steady, is_ordered), tests.joined(others, list)
  end
  return planner:improve(plan[1], tests.joined(own, list), is_ordered), NONE
end

function rules.scan(planner, plan, list)
  if #list == 0 or not planner.pushdown then
    return plan, list
  end
  local own, conditions, is_taken = plans.visible(plan), {}, {}
  local is_guarded = false
  for _, test in ipairs(list) do
    -- A scan works its values out first, which would overtake the guard in `?1 <> 'all' AND id = ?1`.
    local condition = scans.condition(test, own)
    if condition and not (is_guarded and tests.converts(condition.values)) then
      conditions[#conditions + 1] = condition
    end
    is_guarded = is_guarded or not exprs.reads_any(test, own)
  end
  local scan = exprs.copy(plan)
  scan.keys_sought, scan.conditions = scans.keys_sought(plan.source, conditions), {}
  scan.search = not scan.keys_sought and indexes.search(plan.source.definition, conditions) or nil
  local is_hashed, is_sought = false, scan.keys_sought or scan.search and scan.search.is_listed
  for _, condition in ipairs(not is_sought and planner:repeats_often() and conditions or NONE) do
    is_hashed = is_hashed or tests.as_key(condition.original, nil, own) ~= nil
  end
  for _, condition in ipairs(conditions) do
    if not is_hashed or exprs.is_invariant(condition.values) then
      is_taken[condition.original] = true
      condition.values = select(2, filters.values(planner, plans.one_row(), condition.values))
      table.insert(scan.conditions, condition)
    end
  end
  for _, test in ipairs(list) do
    scan.conditions[#scan.conditions + 1] = not is_hashed and indexes.implied(test, own) or nil
  end
  scan.search = not scan.keys_sought and indexes.search(plan.source.definition, scan.conditions) or nil
  return scan, (select(2, tests.split(list, function(test)
    return is_taken[test]
  end)))
end

---@param values lamina.sql.Expr[]
---@return boolean # they can be worked out once, before any test that guards them
local function is_plain(values)
  return exprs.is_invariant(values) and not exprs.has_subquery(values) and not tests.converts(values)
end

---A feed gives both rows of an update if one of them passes, so the tests also stay above it.
function rules.changes(planner, plan, list)
  local own, width, feed = plans.visible(plan), #plan.source.definition.columns, exprs.copy(plan)
  feed.conditions = {}
  for _, test in ipairs(planner.pushdown and list or NONE) do
    local condition = scans.condition(test, own)
    if condition and condition.test ~= "ne" and condition.column.place <= width
      and is_plain(condition.values) then
      table.insert(feed.conditions, condition)
    end
  end
  return feed, list
end

function rules.values(planner, plan, list)
  local copy = exprs.copy(plan)
  copy.exprs = select(2, filters.values(planner, plans.one_row(), plan.exprs))
  return copy, list
end

function rules.project(planner, plan, list, is_ordered)
  local input = plan[1]
  if input.kind == "sort" and exprs.has_subquery(plan.exprs) then
    return rules.sort(planner, over(input, over(plan, input[1])), list, is_ordered)
  end
  local below, above = restated(list, plan.columns, plan.exprs)
  input = planner:improve(input, below, is_ordered)
  return over(plan, filters.values(planner, input, plan.exprs, is_ordered)), above
end

---@param plan lamina.sql.Plan
---@return lamina.sql.Plan? sort that is implied below it
local function implied_sort(plan)
  while plan.kind == "project" or plan.kind == "filter" do
    plan = plan[1]
  end
  return plan.is_implied and plan or nil
end

function rules.sort(planner, plan, list, is_ordered)
  local input = planner:improve(plan[1], list, false)
  if plan.is_implied and not is_ordered then
    return input, NONE
  end
  local sort, implied = over(plan, input), implied_sort(plan[1])
  if implied then -- Its keys break the ties.
    local is_key = exprs.reads(plan.exprs)
    sort.exprs, sort.order = exprs.copy(plan.exprs), exprs.copy(plan.order)
    for index, column in ipairs(implied.exprs) do
      if not is_key[column] then
        sort.exprs[#sort.exprs + 1], sort.order[#sort.order + 1] = column, implied.order[index]
      end
    end
  end
  return sort, NONE
end

function rules.limit(planner, plan, list)
  local bounds = select(2, filters.values(planner, plans.one_row(), plan.exprs))
  local input = plan[1]
  if input.kind == "project" then -- A sort right below a limit keeps only the rows that it needs.
    return planner:improve(over(input, over(plan, input[1])), NONE, true), list
  end
  input = planner:improve(input, NONE, true)
  return over(plan, planner.pushdown and indexes.without_sort(input) or input, bounds), list
end

function rules.aggregate(planner, plan, list, is_ordered)
  local below, above = NONE, list
  if plan.key_count > 0 and #list > 0 then
    local safe, risky = tests.split(list, cannot_fail)
    below, above = restated(safe, plan.columns, table.move(plan.exprs, 1, plan.key_count, 1, {}))
    above = tests.joined(above, risky)
  end
  is_ordered = is_ordered and plan.key_count > 0
  for index = plan.key_count + 1, #plan.exprs do
    is_ordered = is_ordered or SEES_ORDER[plan.exprs[index].name] or false
  end
  local input = planner:improve(plan[1], below, is_ordered)
  return over(plan, filters.values(planner, input, plan.exprs, is_ordered)), above
end

function rules.window(planner, plan, list)
  local counts, others = {}, plans.visible(plan)
  for _, call in ipairs(plan.calls) do
    local seen = {}
    for _, place in ipairs(call.partition) do
      local column = plan.exprs[place]
      counts[column], seen[column] = (counts[column] or 0) + (seen[column] and 0 or 1), true
      others[column] = counts[column] < #plan.calls or nil
    end
  end
  -- A test of what all windows are partitioned by removes whole partitions.
  local below, above = tests.split(list, function(test)
    return cannot_fail(test) and not exprs.reads_any(test, others)
  end)
  local window = over(plan, planner:improve(plan[1], below, true))
  return planner.pushdown and ranks.split_off(window, above) or window, above
end

function rules.unnest(planner, plan, list, is_ordered)
  local made = exprs.reads(plan.columns)
  local below, above = tests.split(list, function(test)
    return cannot_fail(test) and not exprs.reads_any(test, made)
  end)
  return over(plan, planner:improve(plan[1], below, is_ordered)), above
end

---@param planner lamina.sql.Planner
---@param plan lamina.sql.Plan a concat or a recursive table
---@param index integer
---@param list lamina.sql.Expr[] over the columns of the whole
---@param is_ordered boolean
---@return lamina.sql.Relation branch
local function branch(planner, plan, index, list, is_ordered)
  local width = #plan.columns
  local values = table.move(plan.exprs, (index - 1) * width + 1, index * width, 1, {})
  local input = planner:improve(plan[index], (restated(list, plan.columns, values)), is_ordered)
  input, values = filters.values(planner, input, values, is_ordered)
  return { plan = input, values = values, names = NONE }
end

---@param plan lamina.sql.Plan
---@param branches lamina.sql.Relation[]
---@return lamina.sql.Plan
local function of_branches(plan, branches)
  local copy = exprs.copy(plan)
  copy.exprs = table.move(plan.exprs, 1, #plan.exprs, 1, {})
  for index, each in ipairs(branches) do
    copy[index] = each.plan
    table.move(each.values, 1, #each.values, (index - 1) * #plan.columns + 1, copy.exprs)
  end
  return copy
end

function rules.concat(planner, plan, list, is_ordered)
  local below, above = tests.split(list, function(test)
    return cannot_fail(test) and not exprs.has_subquery(test)
  end)
  if exprs.is_volatile(plan.exprs) or exprs.has_subquery(plan.exprs) then
    below, above = NONE, list
  end
  local branches = {}
  for index = 1, #plan do
    branches[index] = branch(planner, plan, index, below, is_ordered)
  end
  return of_branches(plan, branches), above
end

function rules.recursive(planner, plan, list)
  local branches = { branch(planner, plan, 1, NONE, true) }
  for index = 2, #plan do
    branches[index] = branch(planner:repeated(math.huge), plan, index, NONE, true)
  end
  local copy = of_branches(plan, branches)
  for index = #copy.exprs - 1, #copy.exprs do
    copy.exprs[index] = planner:with_subplans(copy.exprs[index], plans.one_row())
  end
  return copy, list
end

function rules.share(planner, plan, list, is_ordered)
  local shared = plan.shared
  local is_volatile = exprs.is_volatile(shared.values) or plans.is_volatile(shared.plan)
  if shared.uses == 1 and not shared.is_materialized and not is_volatile then
    return planner:improve(plans.project(shared.plan, plan.columns, shared.values), list, is_ordered), NONE
  end
  local once = #plans.free(shared) == 0 and planner:repeated(nil) or planner
  if not planner.shared[shared] then
    local improved = once:relation(shared, true)
    table.insert(planner.shared, improved)
    planner.shared[shared], improved.serial = improved, #planner.shared
  end
  local copy = exprs.copy(plan)
  copy.shared = planner.shared[shared]
  return copy, list
end

local WITH_SIDES = {
  [true] = { [true] = "full", [false] = "left" },
  [false] = { [true] = "right", [false] = "inner" },
}

function rules.join(planner, plan, list)
  if plan.type == "inner" then
    return joins.inner(planner, plan, list)
  end
  local left, right = plans.visible(plan[1]), plans.visible(plan[2])
  local type = plan.type
  if type ~= "semi" and type ~= "anti" then
    -- The rows that an outer join fills with NULLs need not be made if a test is sure to remove them.
    local keeps_left = type ~= "right" and not tests.reject_nulls(list, right)
    type = WITH_SIDES[keeps_left][type ~= "left" and not tests.reject_nulls(list, left)]
    if type == "inner" then
      return joins.inner(planner, plans.join(type, plan[1], plan[2], plan.exprs), list)
    end
  end
  local function only_of(other, is_allowed)
    return function(test)
      local can_move = is_allowed and cannot_fail(test) and not exprs.is_volatile(test)
      return can_move and not exprs.reads_any(test, other)
    end
  end
  -- A test above can go to a side that is kept whole, and one of ON to the other.
  local for_left, others = tests.split(list, only_of(right, type ~= "right" and type ~= "full"))
  local for_right, above = tests.split(others, only_of(left, type == "right"))
  local from_on, on =
    tests.split(tests.factored(plan.exprs), only_of(type == "right" and right or left, type ~= "full"))
  local first = planner:improve(plan[1], type == "right" and from_on or for_left, false)
  local second = planner:improve(plan[2], type == "right" and for_right or from_on, false)
  return joins.make(planner, type, first, second, on), above
end

return rules
