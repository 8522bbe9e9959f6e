---Guesses at how many rows a plan gives, from the counts of tables and the statistics of their blocks.
local core = require("lamina.core")
local exprs = require("lamina.sql.tree.exprs")
local plans = require("lamina.sql.tree.plans")
local types = require("lamina.sql.tree.types")

local estimates = {}

local MICROSECONDS_PER_DAY = 86400e6
local UNKNOWN_ROWS = 100
local UNKNOWN_VALUES = 20
local SHARE_OF_UNKNOWN_TEST = 0.3
local SHARE_OF_NARROW_TEST = 0.1
local ORDERINGS = { ["<"] = "lt", ["<="] = "le", [">"] = "gt", [">="] = "ge" }

---@param value lamina.sql.Expr
---@return lamina.sql.Expr? column of a table that it is a copy of
local function origin(value)
  while value and not value.source do
    value = value.kind == "cast" and value[1] or value.value_of
  end
  return value
end

---@param column lamina.sql.Expr of a table
---@return number? least
---@return number most
local function range(column)
  local source = column.source
  if column.place < 1 or column.place > #source.definition.columns then
    return nil, 0
  end
  source.ranges = source.ranges or {}
  source.ranges[column.place] = source.ranges[column.place] or { core.sql.range(source.model, column.place) }
  return source.ranges[column.place][1], source.ranges[column.place][2]
end

---@param value lamina.sql.Expr
---@return number? count of its different values, before any filter
---@return number? rows of its table
function estimates.domain(value)
  local column = origin(value)
  if not column then
    return nil, nil
  end
  local rows, key = math.max(column.source.rows, 1), column.source.definition.key
  if #key == 1 and key[1] == column.name or column.place == -1 then
    return rows, rows
  end
  local least, most = range(column)
  if not least or column.type.is_real then
    return nil, rows
  end
  return math.min(rows, (most - least) * 10 ^ (column.type.scale or 0) + 1), rows
end

---@param planner lamina.sql.Planner
---@param value lamina.sql.Expr
---@param column lamina.sql.Expr
---@return number? position in the units of the column's range
local function position(planner, value, column)
  local known = exprs.is_invariant(value) and not exprs.has_subquery(value) and planner.evaluate(value) or nil
  if known and column.type.is_time then
    return core.parse_time(known --[[@as string]]) / (column.type == types.DATE and MICROSECONDS_PER_DAY or 1)
  end
  return tonumber(known)
end

---@param planner lamina.sql.Planner
---@param conditions lamina.sql.Condition[]
---@return number share of the rows that meet them
local function share_of_conditions(planner, conditions)
  local share, bounds = 1, {}
  for _, condition in ipairs(conditions) do
    local column, test = condition.column, condition.test
    if test == "eq" or test == "any_of" then
      share = share * math.min(#condition.values / (estimates.domain(column) or UNKNOWN_VALUES), 1)
    elseif test ~= "ne" then
      local least, most = range(column)
      local at = least and most > least and position(planner, condition.values[1], column)
      local below = at and math.min(math.max((at - least) / (most - least), 0), 1)
      local bound = bounds[column] or { lower = 0, upper = 1 }
      if not below then
        share = share * SHARE_OF_UNKNOWN_TEST
      elseif test == "lt" or test == "le" then
        bounds[column], bound.upper = bound, math.min(bound.upper, below)
      else
        bounds[column], bound.lower = bound, math.max(bound.lower, below)
      end
    end
  end
  for _, bound in pairs(bounds) do
    share = share * math.max(bound.upper - bound.lower, 0.001)
  end
  return share
end

---@param test lamina.sql.Expr
---@return number share of the rows that pass
function estimates.share(test)
  local name = test.kind == "call" and test.name
  if name == "and" or name == "or" then
    local share = 1
    for _, term in ipairs(test) do
      share = share * (name == "and" and estimates.share(term) or 1 - estimates.share(term))
    end
    return name == "and" and share or 1 - share
  elseif name == "not" then
    return 1 - estimates.share(test[1])
  elseif name == "=" or name == "is" or name == "in" then
    return math.min((#test - 1) / (estimates.domain(test[1]) or UNKNOWN_VALUES), 1)
  end
  return name == "<>" and 1 or ORDERINGS[name] and SHARE_OF_UNKNOWN_TEST or SHARE_OF_NARROW_TEST
end

---Without better knowledge, the keys of a join are taken for those of its smaller table.
---@param keys lamina.sql.JoinKey[] between the same two tables
---@param left_rows number
---@param right_rows number
---@return number share of all pairs of rows that match
function estimates.share_of_keys(keys, left_rows, right_rows)
  local combinations, smaller_table = 1, math.huge
  for _, key in ipairs(keys) do
    local left_values, left_table = estimates.domain(key.left)
    local right_values, right_table = estimates.domain(key.right)
    local known = left_values or right_values or math.huge
    combinations = combinations * math.max(left_values or known, right_values or known)
    smaller_table = math.min(smaller_table, left_table or left_rows, right_table or right_rows)
  end
  return #keys == 0 and 1 or 1 / math.max(math.min(combinations, smaller_table), 1)
end

---@type table<string, fun(planner: lamina.sql.Planner, plan: lamina.sql.Plan): number>
local kinds = {}

---@param planner lamina.sql.Planner
---@param plan lamina.sql.Plan one that has been improved
---@return number
function estimates.rows(planner, plan)
  planner.choices.made = true
  if not plan.rows then
    local estimate = kinds[plan.kind]
    plan.rows = math.max(estimate and estimate(planner, plan) or estimates.rows(planner, plan[1]), 1)
  end
  return plan.rows
end

local rows = estimates.rows

function kinds.scan(planner, plan)
  return plan.keys_sought or plan.search and plan.search.most_rows
    or plan.source.rows * share_of_conditions(planner, plan.conditions)
end

function kinds.changes(_, plan)
  return plan.source.rows
end

function kinds.values(_, plan)
  return plan.row_count
end

function kinds.recursive()
  return UNKNOWN_ROWS
end

function kinds.share(planner, plan)
  return rows(planner, plan.shared.plan)
end

function kinds.filter(planner, plan)
  return rows(planner, plan[1]) * estimates.share(exprs.connect("and", plan.exprs))
end

function kinds.join(planner, plan)
  local left, right = rows(planner, plan[1]), rows(planner, plan[2])
  local matches = left * right * estimates.share_of_keys(plan.keys, left, right)
    * (plan.residual and estimates.share(plan.residual) or 1)
  if plan.type == "semi" then
    return math.min(left, matches)
  elseif plan.type == "anti" then
    return math.max(left - matches, left * SHARE_OF_NARROW_TEST)
  end
  local keeps_left = plan.type == "left" or plan.type == "full"
  local keeps_right = plan.type == "right" or plan.type == "full"
  return math.max(matches, keeps_left and left or 0, keeps_right and right or 0)
end

function kinds.aggregate(planner, plan)
  local groups = 1
  for index = 1, plan.key_count do
    groups = groups * (estimates.domain(plan.exprs[index]) or UNKNOWN_ROWS)
  end
  return plan.key_count == 0 and 1 or math.min(groups, rows(planner, plan[1]))
end

function kinds.limit(planner, plan)
  local count = plan.exprs[1].kind == "constant" and math.tointeger(plan.exprs[1].value) or UNKNOWN_ROWS
  return math.min(rows(planner, plan[1]), count >= 0 and count or math.huge)
end

function kinds.concat(planner, plan)
  local total = 0
  for _, input in ipairs(plan or plans.NONE) do
    total = total + rows(planner, input)
  end
  return total
end

return estimates
