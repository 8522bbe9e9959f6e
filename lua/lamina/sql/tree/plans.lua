---Logical plans, which the binder makes and the planner improves. None changes once it is made.
---
---A node's inputs are its array, `exprs` is all that it computes or reads, and `columns` are those that it
---makes. The columns of its inputs pass through too, but for the kinds marked with a star.
---
---    scan       `columns` of `source`, in the rows that meet `conditions`; with an `order`, from `exprs` on
---    changes    the same of its feed
---    values     `row_count` rows of `exprs`
---    filter     the rows for which all `exprs` are true, tried in order
---    project    a column for each of `exprs`
---    join       of a `type`, on all `exprs`
---    aggregate* `key_count` keys and then measures, with a column for each
---    window     a column for each of `calls`
---    unnest     the rows of SQLite's table function `name` of `exprs`, for each row
---    sort       by `exprs`, which are columns, as `order` says; one that `is_implied` was not asked for
---    limit      the count and the offset
---    concat*    the rows of each input in turn; `exprs` has a row's values for each
---    recursive* as a concat, whose later inputs run for each row, which they read as `current`
---    share      the rows of the relation `shared`, which runs once
---    cache      the rows of its input, which runs once however often they are read
---    rank       sorted as a sort is, with each row's number, rank and dense rank in its partition
---    frames     over a rank: a column for each of `measures`, which read `exprs`
local exprs = require("lamina.sql.tree.exprs")

local plans = {}

---@class lamina.sql.Plan
---@field kind string
---@field [integer] lamina.sql.Plan
---@field exprs lamina.sql.Expr[]
---@field columns lamina.sql.Expr[]
---@field [string] any

---The result of a query.
---@class lamina.sql.Relation
---@field plan lamina.sql.Plan
---@field values lamina.sql.Expr[] over the plan's columns
---@field names string[]
---@field uses? integer of one that is shared
---@field is_materialized? boolean it runs on its own even if it has one use
---@field serial? integer of one that is shared, in the order in which they were improved
---@field is_current? boolean it is the row at hand of a recursive table
---@field free? lamina.sql.Expr[] as `plans.free` gives them

local NONE = {}
local HIDES_INPUTS = { aggregate = true, concat = true, recursive = true }

plans.NONE = NONE

---@return lamina.sql.Plan # one row without columns
function plans.one_row()
  return { kind = "values", row_count = 1, exprs = NONE, columns = NONE }
end

---@param input lamina.sql.Plan
---@param tests lamina.sql.Expr[]
---@return lamina.sql.Plan
function plans.filter(input, tests)
  return #tests == 0 and input or { input, kind = "filter", exprs = tests, columns = NONE }
end

---@param input lamina.sql.Plan
---@param columns lamina.sql.Expr[]
---@param values lamina.sql.Expr[]
---@return lamina.sql.Plan
function plans.project(input, columns, values)
  return #columns == 0 and input or { input, kind = "project", exprs = values, columns = columns }
end

---@param type "inner"|"left"|"right"|"full"|"semi"|"anti"
---@param left lamina.sql.Plan
---@param right lamina.sql.Plan
---@param tests lamina.sql.Expr[]
---@return lamina.sql.Plan
function plans.join(type, left, right, tests)
  return { left, right, kind = "join", type = type, exprs = tests, columns = NONE }
end

---Gives a column to each value that is not one of the plan's already.
---@param plan lamina.sql.Plan
---@param values lamina.sql.Expr[]
---@param names? string[]
---@return lamina.sql.Plan
---@return lamina.sql.Expr[] columns one for each value
function plans.with_columns(plan, values, names)
  local own, all, added, computed, made = plans.visible(plan), {}, {}, {}, {}
  for index, value in ipairs(values) do
    all[index] = own[value] and value or made[value]
    if not all[index] then
      all[index] = exprs.column_for(value, names and names[index])
      made[value], added[#added + 1], computed[#computed + 1] = all[index], all[index], value
    end
  end
  return plans.project(plan, added, computed), all
end

---@param plan lamina.sql.Plan
---@param into? lamina.sql.Columns
---@return lamina.sql.Columns columns that a node above it can read
function plans.visible(plan, into)
  into = into or {}
  for _, column in ipairs(plan.columns) do
    into[column] = true
  end
  local passed = HIDES_INPUTS[plan.kind] and 0 or (plan.type == "semi" or plan.type == "anti") and 1 or #plan
  for index = 1, passed do
    plans.visible(plan[index], into)
  end
  return into
end

---@param plan lamina.sql.Plan
---@param read lamina.sql.Columns
---@param made lamina.sql.Columns
local function survey(plan, read, made)
  exprs.reads(plan.exprs, read)
  for _, condition in ipairs(plan.conditions or NONE) do
    exprs.reads(condition.values, read)
  end
  if plan.shared then
    exprs.reads(plans.free(plan.shared), read)
  end
  exprs.reads(plan.columns, made)
  exprs.reads(plan.current or NONE, made)
  for _, input in ipairs(plan) do
    survey(input, read, made)
  end
end

---@param relation { plan: lamina.sql.Plan, values: lamina.sql.Expr[]?, free: lamina.sql.Expr[]? }
---@return lamina.sql.Expr[] columns that it reads from the queries around it
function plans.free(relation)
  if not relation.free then
    local read, made, free = exprs.reads(relation.values or NONE), {}, {}
    survey(relation.plan, read, made)
    for column in pairs(read) do
      free[#free + 1] = not made[column] and column or nil
    end
    relation.free = free
  end
  return relation.free
end

---@param plan lamina.sql.Plan
---@return boolean
function plans.is_volatile(plan)
  if exprs.is_volatile(plan.exprs) then
    return true
  end
  for _, input in ipairs(plan) do
    if plans.is_volatile(input) then
      return true
    end
  end
  return false
end

---A new reference to a relation that runs once.
---@param shared lamina.sql.Relation
---@return lamina.sql.Relation
function plans.share(shared)
  local columns = {}
  for index, value in ipairs(shared.values) do
    columns[index] = exprs.column_for(value, shared.names[index])
  end
  shared.uses = (shared.uses or 0) + 1
  local plan = { kind = "share", shared = shared, exprs = NONE, columns = columns }
  return { plan = plan, values = columns, names = shared.names }
end

return plans
