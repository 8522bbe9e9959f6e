---Makes hash joins: finds their keys, the side to hash, and the order of several.
local conversion = require("lamina.sql.bind.conversion")
local estimates = require("lamina.sql.plan.estimates")
local exprs = require("lamina.sql.tree.exprs")
local plans = require("lamina.sql.tree.plans")
local tests = require("lamina.sql.plan.tests")
local types = require("lamina.sql.tree.types")

local joins = {}

-- A table this small is hashed even if the other is smaller, so that rows come in the order that was written.
local FEW_ROWS = 64

---@param planner lamina.sql.Planner
---@param left lamina.sql.Plan
---@param right lamina.sql.Plan
---@return boolean
local function hashes_left(planner, left, right)
  if planner:repeats_often() then
    -- A table that does not depend on the outer row is built once.
    local left_varies, right_varies = #plans.free { plan = left } > 0, #plans.free { plan = right } > 0
    if left_varies ~= right_varies then
      return right_varies
    end
  end
  local right_rows = estimates.rows(planner, right)
  return right_rows > FEW_ROWS and estimates.rows(planner, left) < right_rows
end

---An equality that can fail may only see the pairs that the other tests leave, so it is no key. This test
---follows from it and is one: it compares the same values, or holds for all pairs if any value would fail.
---@param planner lamina.sql.Planner
---@param test lamina.sql.Expr
---@param left lamina.sql.Plan
---@param right lamina.sql.Plan
---@return lamina.sql.Expr?
local function harmless_key(planner, test, left, right)
  local key = planner.pushdown and not exprs.has_subquery(test)
    and tests.as_key(test, plans.visible(left), plans.visible(right))
  if not key or estimates.rows(planner, left) * estimates.rows(planner, right) <= FEW_ROWS * FEW_ROWS then
    return nil
  end
  local values, troubles = { key.left, key.right }, {}
  for index, plan in ipairs { left, right } do
    local failures = {}
    local lenient = tests.lenient(values[index], failures)
    local relation = { plan = plan, values = plans.NONE, names = plans.NONE }
    relation.plan = #failures > 0 and plans.filter(plan, { exprs.connect("or", failures) }) or plan
    if not lenient or #failures > 0 and (#plans.free(relation) > 0 or plans.is_volatile(plan)) then
      return nil
    end
    values[index] = lenient
    local fails = { kind = "exists", type = types.TEST, relation = relation, free = {}, is_improved = true }
    troubles[#troubles + 1] = #failures > 0 and fails or nil
  end
  if #troubles == 0 then
    return nil
  end
  local type = values[1].type.code == values[2].type.code and values[1].type or types.DOUBLE
  local has_trouble = exprs.connect("or", troubles)
  local same = conversion.to(exprs.constant(types.STRING, type.is_time and "2000-01-01" or "0"), type, "try")
  for index, value in ipairs(values) do
    values[index] = exprs.call("case", type, { has_trouble, same, conversion.to(value, type, "try") })
  end
  return exprs.test(test.name, values[1], values[2])
end

---@param planner lamina.sql.Planner
---@param type string
---@param left lamina.sql.Plan improved, as the right is
---@param right lamina.sql.Plan
---@param list lamina.sql.Expr[]
---@param keeps_sides? boolean
---@return lamina.sql.Plan
function joins.make(planner, type, left, right, list, keeps_sides)
  -- A row without columns stands for the row of the query around it.
  local left_columns = #left.columns + #left > 0 and plans.visible(left) or nil
  local right_columns = plans.visible(right)
  local safe, risky = tests.split(list, function(test)
    return not tests.can_fail(test)
  end)
  local keys, residual, all = {}, {}, {}
  for index, test in ipairs(risky) do
    safe[#safe + 1] = (#safe > 0 or index > 1) and harmless_key(planner, test, left, right) or nil
  end
  for index, test in ipairs(tests.joined(safe, risky)) do
    test = planner:with_subplans(test, left, right)
    -- A key is worked out for every row of its side, so one that can fail is the last resort.
    local key = (index <= #safe or #keys == 0) and tests.as_key(test, left_columns, right_columns)
    table.insert(key and keys or residual, key or test)
    all[index] = test
  end
  local join = plans.join(type, left, right, all)
  join.keys, join.residual = keys, #residual > 0 and exprs.connect("and", residual) or nil
  join.band = planner.pushdown and tests.as_band(residual, left_columns, right_columns) or nil
  join.hashes_left = not keeps_sides and planner.pushdown and hashes_left(planner, left, right)
  return join
end

---Some of the tables of an inner join, joined.
---@class lamina.sql.Part
---@field tables integer a bit for each
---@field plan lamina.sql.Plan
---@field rows number

---A test between tables.
---@class lamina.sql.Edge
---@field test lamina.sql.Expr
---@field tables integer
---@field share number of the rows that pass
---@field is_key? boolean
---@field can_fail? boolean

---@param test lamina.sql.Expr
---@param owners table<lamina.sql.Expr, integer>
---@return integer tables a bit for each that it reads
local function tables_read(test, owners)
  local tables = 0
  for column in pairs(exprs.reads(test)) do
    tables = tables | (owners[column] or 0)
  end
  return tables
end

---@param tables integer
---@return boolean
local function is_one(tables)
  return tables & (tables - 1) == 0
end

---Several keys between the same two tables are estimated together, since they are seldom independent.
---@param edges lamina.sql.Edge[]
---@param parts table<integer, lamina.sql.Part> by bit
---@param owners table<lamina.sql.Expr, integer>
local function weigh(edges, parts, owners)
  local keys_between = {}
  for _, edge in ipairs(edges) do
    local test = edge.test
    local is_equality = test.kind == "call" and (test.name == "=" or test.name == "is")
    local left = is_equality and tables_read(test[1], owners) or 0
    local right = is_equality and tables_read(test[2], owners) or 0
    edge.is_key = left ~= 0 and right ~= 0 and left & right == 0
    if edge.is_key and is_one(left) and is_one(right) then
      local keys = keys_between[edge.tables] or { edge = edge }
      keys_between[edge.tables], keys[#keys + 1] = keys, { left = test[1], right = test[2] }
      edge.share = 1
      keys.edge.share = estimates.share_of_keys(keys, parts[left].rows, parts[right].rows)
    else
      edge.share = estimates.share(test)
    end
  end
end

---@param edges lamina.sql.Edge[]
---@param left lamina.sql.Part
---@param right lamina.sql.Part
---@return integer rank 1 with a key, 2 with one that can fail, and 3 with none
---@return number rows
local function prospect(edges, left, right)
  local rank, rows, both = 3, left.rows * right.rows, left.tables | right.tables
  for _, edge in ipairs(edges) do
    local tables = edge.tables
    if tables & both == tables and tables & left.tables ~= 0 and tables & right.tables ~= 0 then
      rank, rows = math.min(rank, not edge.is_key and 3 or edge.can_fail and 2 or 1), rows * edge.share
    end
  end
  return rank, math.max(rows, 1)
end

---Joins the two parts that give the fewest rows, until one is left.
---@param planner lamina.sql.Planner
---@param parts lamina.sql.Part[]
---@param edges lamina.sql.Edge[] loses those that it uses
---@return lamina.sql.Plan
local function greedily(planner, parts, edges)
  while #parts > 1 do
    local best = { rank = math.huge }
    for first = 1, planner.pushdown and #parts - 1 or 1 do
      for second = first + 1, #parts do
        local rank, rows = prospect(edges, parts[first], parts[second])
        local is_smaller = rank == best.rank and rows < best.rows and best.rows > FEW_ROWS
        if rank < best.rank or is_smaller and planner.pushdown then
          best = { rank = rank, rows = rows, first = first, second = second }
        end
      end
    end
    local left, right, list = parts[best.first], table.remove(parts, best.second), {}
    local both = left.tables | right.tables
    for index = #edges, 1, -1 do
      local edge = edges[index]
      if edge.tables & both == edge.tables and (not edge.can_fail or edge.is_key and best.rank == 2) then
        table.insert(list, 1, table.remove(edges, index).test)
      elseif edge.tables & both == edge.tables and edge.is_key then
        list[#list + 1] = harmless_key(planner, edge.test, left.plan, right.plan)
      end
    end
    local plan = joins.make(planner, "inner", left.plan, right.plan, list)
    plan.rows, parts[best.first] = best.rows, { tables = both, plan = plan, rows = best.rows }
  end
  return parts[1].plan
end

---@param plan lamina.sql.Plan
---@param inputs lamina.sql.Plan[]
---@param list lamina.sql.Expr[]
---@param room { tables: integer } each table takes a bit of an integer
local function flatten(plan, inputs, list, room)
  local is_inner = plan.kind == "join" and plan.type == "inner"
  local is_plain_filter = plan.kind == "filter"
    and not (tests.can_fail(plan.exprs) or exprs.is_volatile(plan.exprs))
  if not (is_inner and room.tables > 0 or is_plain_filter) then
    inputs[#inputs + 1] = plan
    return
  end
  room.tables = room.tables - (#plan - 1)
  for _, input in ipairs(plan) do
    flatten(input, inputs, list, room)
  end
  table.move(plan.exprs, 1, #plan.exprs, #list + 1, list)
end

---Takes a tree of inner joins apart, gives each table its own tests, and joins them again in a good order.
---@param planner lamina.sql.Planner
---@param join lamina.sql.Plan
---@param above lamina.sql.Expr[]
---@return lamina.sql.Plan
---@return lamina.sql.Expr[] tests that have to come after all the joins
function joins.inner(planner, join, above)
  local inputs, list, owners, own_tests = {}, {}, {}, {}
  flatten(join, inputs, list, { tables = 63 })
  for index, input in ipairs(inputs) do
    own_tests[1 << (index - 1)] = {}
    for column in pairs(plans.visible(input)) do
      owners[column] = 1 << (index - 1)
    end
  end
  local edges, late = {}, {}
  for _, test in ipairs(tests.joined(tests.factored(list), above)) do
    local tables, can_fail = tables_read(test, owners), tests.can_fail(test)
    local is_dear = exprs.is_volatile(test) or exprs.any(test, function(node)
      return node.free and #node.free > 0
    end)
    if is_one(tables) and not can_fail and not is_dear then
      table.insert(own_tests[tables == 0 and 1 or tables], test)
    else
      late[#late + 1] = test
      if not is_one(tables) and not is_dear then
        edges[#edges + 1] = { test = test, tables = tables, can_fail = can_fail }
      end
    end
  end
  local parts, by_bit = {}, {}
  for index, input in ipairs(inputs) do
    local bit = 1 << (index - 1)
    for _, edge in ipairs(edges) do
      own_tests[bit][#own_tests[bit] + 1] = not edge.can_fail and tests.implied(edge.test, function(term)
        return tables_read(term, owners) == bit and not exprs.has_subquery(term)
      end) or nil
    end
    local plan = planner:improve(input, own_tests[bit], false)
    parts[index] = { tables = bit, plan = plan, rows = estimates.rows(planner, plan) }
    by_bit[bit] = parts[index]
  end
  weigh(edges, by_bit, owners)
  local is_used = {}
  for _, edge in ipairs(edges) do
    is_used[edge.test] = true
  end
  local plan = greedily(planner, parts, edges)
  for _, edge in ipairs(edges) do
    is_used[edge.test] = false
  end
  return plan, (select(2, tests.split(late, function(test)
    return is_used[test]
  end)))
end

return joins
