---Makes the steps that the engine runs from an improved plan. Each step has only the columns that are needed.
local exprs = require("lamina.sql.tree.exprs")
local plans = require("lamina.sql.tree.plans")
local sqlite_steps = require("lamina.sql.plan.sqlite_steps")

local NONE = plans.NONE

local lowering = {}

---A node of lamina_query.h. A column in its expressions is one of its inputs', or else has a slot.
---@class lamina.sql.Step
---@field kind string
---@field [integer] lamina.sql.Step
---@field columns lamina.sql.Expr[] all that it gives, in order
---@field exprs lamina.sql.Expr[]
---@field slots table<lamina.sql.Expr, integer> the parameter that holds each column of the queries around it
---@field plan? lamina.sql.Plan that it stands for
---@field [string] any

---@class lamina.sql.Lowering
---@field slots table<lamina.sql.Expr, integer>
---@field whole { slot_count: integer, shares: lamina.sql.Share[] } what the statement's plans have in common

---A shared relation is lowered last, when all that its readers need is known.
---@class lamina.sql.Share
---@field relation lamina.sql.Relation
---@field step lamina.sql.Step
---@field context lamina.sql.Lowering
---@field wanted lamina.sql.Expr[] for each of its values, a column if any reader needs it

---@alias lamina.sql.Lower
---| fun(context: lamina.sql.Lowering, plan: lamina.sql.Plan, needed: lamina.sql.Columns): lamina.sql.Step

---@type table<string, lamina.sql.Lower>
local kinds = {}

---@param context lamina.sql.Lowering
---@param plan lamina.sql.Plan
---@param needed lamina.sql.Columns
---@return lamina.sql.Step # which may give more columns than those
local function lower(context, plan, needed)
  local step = kinds[plan.kind](context, plan, needed)
  step.slots, step.plan = step.slots or context.slots, step.plan or plan
  return step
end

---@param needed lamina.sql.Columns
---@param values lamina.sql.Expr[]
---@return lamina.sql.Columns
local function also(needed, values)
  return exprs.reads(values, exprs.copy(needed))
end

---@param columns lamina.sql.Expr[]
---@param needed lamina.sql.Columns
---@return lamina.sql.Expr[]
local function among(columns, needed)
  local kept = {}
  for _, column in ipairs(columns) do
    kept[#kept + 1] = needed[column] and column or nil
  end
  return kept
end

---@param context lamina.sql.Lowering
---@param columns lamina.sql.Expr[]
---@return lamina.sql.Lowering context in which those are parameters
---@return integer first slot
local function with_slots(context, columns)
  local first, slots = context.whole.slot_count, exprs.copy(context.slots)
  for index, column in ipairs(columns) do
    slots[column] = first + index - 1
  end
  context.whole.slot_count = first + #columns
  return { slots = slots, whole = context.whole }, first
end

---@type fun(context: lamina.sql.Lowering, plan: lamina.sql.Plan, values: lamina.sql.Expr[]): lamina.sql.Step
local lower_relation

---@param context lamina.sql.Lowering
---@param values lamina.sql.Expr[]
---@return lamina.sql.Expr[] values whose subqueries have their steps, and their outer columns as operands
local function with_steps(context, values)
  if not exprs.has_subquery(values) then
    return values
  end
  local rewrite
  rewrite = exprs.rewriter(function(node)
    if not node.relation then
      return nil
    end
    assert(node.is_improved, "the planner has missed a subquery")
    local lowered, passed = exprs.copy(node), {}
    for index, operand in ipairs(node) do
      lowered[index] = rewrite(operand)
    end
    for _, column in ipairs(node.free) do
      passed[#passed + 1] = not context.slots[column] and column or nil
    end
    local inner, first = with_slots(context, passed)
    lowered.first_slot, lowered.step = first, lower_relation(inner, node.relation.plan, node.relation.values)
    return table.move(passed, 1, #passed, #lowered + 1, lowered)
  end)
  local lowered = {}
  for index, value in ipairs(values) do
    lowered[index] = rewrite(value)
  end
  return lowered
end

---@param context lamina.sql.Lowering
---@param input lamina.sql.Step
---@param columns lamina.sql.Expr[]
---@param values lamina.sql.Expr[]
---@return lamina.sql.Step
local function projected(context, input, columns, values)
  local is_same = #values == #input.columns
  for index = 1, is_same and #values or 0 do
    is_same = is_same and values[index] == input.columns[index] and values[index] == columns[index]
  end
  if is_same then
    return input
  end
  values = with_steps(context, values)
  return { input, kind = "project", columns = columns, exprs = values, slots = context.slots }
end

---For a step that copies or stores its input.
---@param context lamina.sql.Lowering
---@param plan lamina.sql.Plan
---@param needed lamina.sql.Columns
---@return lamina.sql.Step
local function lower_narrowly(context, plan, needed)
  local input = lower(context, plan, needed)
  local columns = among(input.columns, needed)
  return projected(context, input, columns, columns)
end

function lower_relation(context, plan, values)
  return projected(context, lower(context, plan, exprs.reads(values)), values, values)
end

function kinds.scan(context, plan, needed)
  local conditions = {}
  for index, condition in ipairs(plan.conditions) do
    conditions[index] = exprs.copy(condition)
    conditions[index].values = with_steps(context, condition.values)
  end
  local columns = among(plan.columns, needed)
  local number = plan.source.number
  local step = { kind = plan.kind, table = number, columns = columns, conditions = conditions }
  step.order, step.exprs = plan.order or NONE, plan.order and plan.exprs or NONE
  return step
end

---A feed takes the values of its conditions as arguments.
function kinds.changes(context, plan, needed)
  local step, values = kinds.scan(context, plan, needed), {}
  for _, condition in ipairs(step.conditions) do
    table.move(condition.values, 1, #condition.values, #values + 1, values)
  end
  step.exprs = values
  return step
end

function kinds.values(context, plan)
  local values = with_steps(context, plan.exprs)
  return { kind = "values", columns = plan.columns, row_count = plan.row_count, exprs = values }
end

function kinds.filter(context, plan, needed)
  local input = lower(context, plan[1], also(needed, plan.exprs))
  local condition = with_steps(context, { exprs.connect("and", plan.exprs) })[1]
  return { input, kind = "filter", columns = input.columns, condition = condition, exprs = NONE }
end

function kinds.project(context, plan, needed)
  local made, computed = {}, {}
  for index, column in ipairs(plan.columns) do
    if needed[column] then
      made[#made + 1], computed[#computed + 1] = column, plan.exprs[index]
    end
  end
  local input = lower(context, plan[1], also(needed, computed))
  if #made == 0 then
    return input
  end
  local columns, values = among(input.columns, needed), among(input.columns, needed)
  table.move(made, 1, #made, #columns + 1, columns)
  return projected(context, input, columns, table.move(computed, 1, #computed, #values + 1, values))
end

local MIRRORED =
{ inner = "inner", left = "right", right = "left", full = "full", semi = "right_semi", anti = "right_anti" }

---@param context lamina.sql.Lowering
---@param list lamina.sql.JoinKey[]
---@param is_mirrored? boolean
---@return lamina.sql.JoinKey[]
local function lower_pairs(context, list, is_mirrored)
  local lowered = {}
  for index, pair in ipairs(list) do
    local sides = with_steps(context, is_mirrored and { pair.right, pair.left } or { pair.left, pair.right })
    lowered[index] = { left = sides[1], right = sides[2], null_matches = pair.null_matches }
  end
  return lowered
end

function kinds.join(context, plan, needed)
  local wanted, band = also(needed, plan.exprs), plan.band
  local probe, build = lower_narrowly(context, plan[1], wanted), lower_narrowly(context, plan[2], wanted)
  local columns, is_filter = probe.columns, plan.type == "semi" or plan.type == "anti"
  if plan.hashes_left then
    probe, build, band = build, probe, band and { band[2], band[1] }
  end
  if not is_filter then
    columns = table.move(probe.columns, 1, #probe.columns, 1, {})
    table.move(build.columns, 1, #build.columns, #columns + 1, columns)
  end
  return {
    probe,
    build,
    kind = "join",
    join = plan.hashes_left and MIRRORED[plan.type] or plan.type,
    columns = columns,
    keys = lower_pairs(context, plan.keys, plan.hashes_left),
    band = band and lower_pairs(context, band, plan.hashes_left),
    condition = plan.residual and with_steps(context, { plan.residual })[1],
    exprs = NONE,
  }
end

function kinds.aggregate(context, plan, needed)
  local columns, values = {}, {}
  for index, column in ipairs(plan.columns) do
    if index <= plan.key_count or needed[column] then
      columns[#columns + 1], values[#values + 1] = column, plan.exprs[index]
    end
  end
  local input = lower(context, plan[1], exprs.reads(values))
  values = with_steps(context, values)
  return {
    input,
    kind = "aggregate",
    columns = columns,
    exprs = table.move(values, 1, plan.key_count, 1, {}),
    measures = table.move(values, plan.key_count + 1, #values, 1, {}),
  }
end

function kinds.sort(context, plan, needed)
  local input, order, places = lower_narrowly(context, plan[1], also(needed, plan.exprs)), {}, {}
  for index, column in ipairs(input.columns) do
    places[column] = index
  end
  for index, column in ipairs(plan.exprs) do
    local term = plan.order[index]
    order[index] = { place = places[column], descending = term.descending, nulls_first = term.nulls_first }
  end
  local columns = table.move(input.columns, 1, #input.columns, 1, {})
  return {
    input,
    kind = plan.kind,
    columns = table.move(plan.columns, 1, #plan.columns, #columns + 1, columns),
    order = order,
    partition_count = plan.partition_count,
    row_count = plan.row_count,
    exprs = NONE,
  }
end

kinds.rank = kinds.sort

function kinds.frames(context, plan, needed)
  local measures, operands, added = {}, {}, {}
  for index, measure in ipairs(plan.measures) do
    if needed[plan.columns[index]] then
      measures[#measures + 1], added[#added + 1] = measure, plan.columns[index]
      table.move(measure, 1, #measure, #operands + 1, operands)
    end
  end
  local input = lower(context, plan[1], also(needed, operands))
  local columns = table.move(input.columns, 1, #input.columns, 1, {})
  table.move(added, 1, #added, #columns + 1, columns)
  return { input, kind = "window", columns = columns, measures = measures, exprs = NONE }
end

function kinds.limit(context, plan, needed)
  local input = lower(context, plan[1], needed)
  return { input, kind = "limit", columns = input.columns, exprs = with_steps(context, plan.exprs) }
end

function kinds.cache(context, plan, needed)
  local input = lower_narrowly(context, plan[1], needed)
  return { input, kind = "share", columns = input.columns, exprs = NONE }
end

---@param plan lamina.sql.Plan a concat or a recursive table
---@param index integer of an input
---@param needed? lamina.sql.Columns
---@return lamina.sql.Expr[]
local function branch_values(plan, index, needed)
  local values = {}
  for place, column in ipairs(plan.columns) do
    if not needed or needed[column] then
      values[#values + 1] = plan.exprs[(index - 1) * #plan.columns + place]
    end
  end
  return values
end

function kinds.concat(context, plan, needed)
  local step = { kind = "concat", columns = among(plan.columns, needed), exprs = NONE }
  for index, input in ipairs(plan) do
    step[index] = lower_relation(context, input, branch_values(plan, index, needed))
  end
  return step
end

function kinds.recursive(context, plan)
  local step = { kind = "sqlite", columns = plan.columns }
  step[1] = lower_relation(context, plan[1], branch_values(plan, 1))
  local inner, first = with_slots(context, plan.current)
  for index = 2, #plan do
    step[index] = lower_relation(inner, plan[index], branch_values(plan, index))
  end
  step.exprs = with_steps(context, { table.unpack(plan.exprs, #plan.exprs - 1) })
  step.sql, step.first_slot = sqlite_steps.recursive(plan), first
  return step
end

function kinds.window(context, plan, needed)
  local input = lower_narrowly(context, plan[1], also(needed, plan.exprs))
  local step = { input, kind = "sqlite", columns = among(input.columns, needed), exprs = {} }
  sqlite_steps[plan.kind](step, plan, needed)
  return step
end

kinds.unnest = kinds.window

---@param context lamina.sql.Lowering
---@param relation lamina.sql.Relation
---@return lamina.sql.Share
local function share_of(context, relation)
  -- One that reads an outer row has to take it from the slots of its reader.
  local slots = #plans.free(relation) > 0 and context.slots or NONE
  for _, share in ipairs(context.whole.shares) do
    if share.relation == relation and share.context.slots == slots then
      return share
    end
  end
  local step = { kind = "share", exprs = NONE, slots = slots, columns = NONE }
  local own = { slots = slots, whole = context.whole }
  local share = { relation = relation, step = step, context = own, wanted = {} }
  table.insert(context.whole.shares, share)
  return share
end

function kinds.share(context, plan, needed)
  local share, columns, values = share_of(context, plan.shared), {}, {}
  for place, column in ipairs(plan.columns) do
    if needed[column] then
      share.wanted[place] = share.wanted[place] or exprs.column_for(column)
      columns[#columns + 1], values[#values + 1] = column, share.wanted[place]
    end
  end
  return { share.step, kind = "project", columns = columns, exprs = values }
end

---A relation is improved after those that it reads, so the one that was improved last has all its readers.
---@param shares lamina.sql.Share[]
---@return lamina.sql.Share?
local function next_share(shares)
  local latest
  for _, share in ipairs(shares) do
    if not share.step[1] and (not latest or share.relation.serial > latest.relation.serial) then
      latest = share
    end
  end
  return latest
end

---@param relations lamina.sql.Relation[] improved
---@param slot_count integer that the statement's own parameters take
---@return lamina.sql.Step[] roots
---@return integer slot_count
function lowering.lower(relations, slot_count)
  local whole, roots = { slot_count = slot_count, shares = {} }, {}
  for index, relation in ipairs(relations) do
    roots[index] = lower_relation({ slots = NONE, whole = whole }, relation.plan, relation.values)
  end
  for share in next_share, whole.shares do
    local columns, values = {}, {}
    for place, value in ipairs(share.relation.values) do
      columns[#columns + 1], values[#values + 1] = share.wanted[place], share.wanted[place] and value
    end
    share.step[1], share.step.columns = lower_relation(share.context, share.relation.plan, values), columns
  end
  return roots, whole.slot_count
end

return lowering
