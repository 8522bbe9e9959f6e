---FROM: its tables and joins, and the names that they bring.
local Scope = require("lamina.sql.bind.scope")
local comparison = require("lamina.sql.bind.comparison")
local conversion = require("lamina.sql.bind.conversion")
local expressions = require("lamina.sql.bind.expressions")
local exprs = require("lamina.sql.tree.exprs")
local functions = require("lamina.sql.bind.functions")
local plans = require("lamina.sql.tree.plans")
local tables = require("lamina.sql.bind.tables")
local types = require("lamina.sql.tree.types")
local view = require("lamina.sql.bind.views")
local windows = require("lamina.sql.bind.windows")
local words = require("lamina.sql.tree.words")

local from = {}

---A table of a WITH.
---@class lamina.sql.CommonTable
---@field reference fun(node: lamina.sql.Ast): lamina.sql.Relation? nil inside its own definition
---@field definition fun(): lamina.sql.Ast? likewise

---@generic T
---@param first T[]
---@param second T[]
---@return T[]
local function concatenated(first, second)
  return table.move(second, 1, #second, #first + 1, table.move(first, 1, #first, 1, {}))
end

---@param binder lamina.sql.Binder
---@param node lamina.sql.Ast which may have `column_names`
---@param names string[]
---@return string[] names no two alike
function from.renamed(binder, node, names)
  local given, distinct, taken = node.column_names or plans.NONE, {}, {}
  if #given > #names or node.kind == "common" and #given > 0 and #given < #names then
    binder:fail(node, "%s has %d columns, but %d names are given", node.alias or node.name, #names, #given)
  end
  for index, name in ipairs(names) do
    name = given[index] or name
    local key = words.lower(name)
    distinct[index] = taken[key] and ("%s:%d"):format(name, taken[key]) or name
    taken[key] = (taken[key] or 0) + 1
  end
  return distinct
end

---@param binder lamina.sql.Binder
---@param relation lamina.sql.Relation
---@return lamina.sql.Plan
---@return lamina.sql.Entry[]
local function entries_of_relation(binder, relation)
  local values, entries = {}, {}
  for index, value in ipairs(relation.values) do
    value = conversion.as_literal(binder, value)
    -- Only a literal with a point is worth keeping exact. An integer has become a column of them.
    values[index] = (value.type.is_integer or value.type == types.JSON) and conversion.settled(value)
      or value.json_type and { value, kind = "cast", type = value.type, mode = "cast" }
      or value
  end
  local plan, columns = relation.plan, values
  if not relation.is_current then
    plan, columns = plans.with_columns(plan, values, relation.names)
  end
  for index, column in ipairs(columns) do
    entries[index] = { name = relation.names[index], value = column }
  end
  return plan, entries
end

---@param binder lamina.sql.Binder
---@param node lamina.sql.Ast
---@param plan lamina.sql.Plan
---@param entries lamina.sql.Entry[]
---@return lamina.sql.Frame
local function frame_of(binder, node, plan, entries)
  if node.column_names or plan.kind ~= "scan" or node.kind ~= "table" then
    local names, renamed = {}, {}
    for _, entry in ipairs(entries) do
      names[#names + 1] = not entry.is_hidden and entry.name or nil
    end
    names = from.renamed(binder, node, names)
    local count = 0
    for index, entry in ipairs(entries) do
      count = count + (entry.is_hidden and 0 or 1)
      renamed[index] = entry.is_hidden and entry or { name = names[count], value = entry.value }
    end
    entries = renamed
  end
  local alias = node.alias or node.name
  local named = alias and { alias = words.lower(alias), entries = entries }
  return { plan = plan, entries = node.needs_qualifier and {} or entries, tables = { named } }
end

---@param source lamina.sql.Ast?
---@param node lamina.sql.Ast
---@return boolean # the table is one of those that the FROM joins
function from.is_part_of(source, node)
  if source and source.kind == "join" then
    return from.is_part_of(source.left, node) or from.is_part_of(source.right, node)
  end
  return source == node
end

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast
---@return lamina.sql.Relation?
local function common_table(scope, node)
  if node.point or node.arguments or node.is_target then
    return nil
  end
  for common in scope:common_tables_named(node.name) do
    local relation = common.reference(node)
    if relation then
      return relation
    end
  end
end

local PLAIN_VALUES = words.set("string number parameter name")

---A point in history is worked out by a query of its own, which has to bring the tables of each WITH along.
---@param scope lamina.sql.Scope?
---@param value lamina.sql.Ast
---@return lamina.sql.Ast
local function within_common_tables(scope, value)
  while scope and not PLAIN_VALUES[value.kind] do
    local with = {}
    for _, common in pairs(scope.common_tables or plans.NONE) do
      with[#with + 1] = common.definition()
    end
    if with[1] then
      local body = { kind = "select", from = value.from, items = { { value = value } } }
      local query = { kind = "query", from = value.from, with = with, body = body }
      value = { kind = "subquery", from = value.from, query = query }
    end
    scope = scope.parent
  end
  return value
end

---A view at a point in history reads its tables at that point, and works out their own points there.
---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast a table, a view or a feed
---@return lamina.sql.Ast # the same, with all that it takes to locate it apart from the statement
local function self_contained(scope, node)
  local present = scope.binder.view and scope.binder.view.point
  if not (present or node.point or node.arguments) then
    return node
  end
  local copy = {}
  for field, value in pairs(node) do
    copy[field] = value
  end
  if node.arguments then
    copy.arguments, copy.present = {}, present
    for index, argument in ipairs(node.arguments) do
      copy.arguments[index] = within_common_tables(scope, argument)
    end
  elseif node.point then
    local value = within_common_tables(scope, node.point.value)
    copy.point = { value = value, is_time = node.point.is_time, present = present }
  else
    copy.point = present
  end
  return copy
end

---@param binder lamina.sql.Binder
---@param node lamina.sql.Ast
---@param left lamina.sql.Frame
---@param right lamina.sql.Frame
---@return lamina.sql.Entry[] entries of both, with one for each pair that the join names
---@return lamina.sql.Expr[] tests
local function paired_entries(binder, node, left, right)
  local names, replaced, tests, entries = node.using or {}, {}, {}, {}
  for _, entry in ipairs(node.natural and right.entries or plans.NONE) do
    local other = not entry.is_hidden and Scope.entry(left.entries, words.lower(entry.name))
    names[#names + 1] = other and not other.is_hidden and entry.name or nil
  end
  for index, name in ipairs(names) do
    local first, first_is_ambiguous = Scope.entry(left.entries, words.lower(name))
    local second, second_is_ambiguous = Scope.entry(right.entries, words.lower(name))
    if not (first and second) then
      binder:fail(node, "cannot join using column %s, which is not in both tables", name)
    elseif first_is_ambiguous or second_is_ambiguous then
      binder:fail(node, "ambiguous column name: %s", name)
    else
      tests[index] = comparison.values(binder, node, "=", first.value, second.value)
      local value = node.type == "right" and second.value
        or node.type == "full" and functions.call(binder, node, "coalesce", { first.value, second.value })
        or first.value
      replaced[first] = { name = first.name, value = value, is_hidden = first.is_hidden }
      replaced[second] = false
    end
  end
  for _, entry in ipairs(concatenated(left.entries, right.entries)) do
    entries[#entries + 1] = replaced[entry] ~= false and (replaced[entry] or entry) or nil
  end
  return entries, tests
end

---A LEFT JOIN with a table function: of each row's candidates those stay that pass, or else one, as NULLs.
---@param unnest lamina.sql.Plan
---@param tests lamina.sql.Expr[]
---@param entries lamina.sql.Entry[] the function's, which get new columns
---@return lamina.sql.Plan
local function outer_unnest(unnest, tests, entries)
  unnest.is_outer = true
  if #tests == 0 or #tests == 1 and tests[1].kind == "constant" and tests[1].value == true then
    return unnest
  end
  local origin = exprs.column(types.BIGINT, "origin")
  unnest.columns[#unnest.columns + 1] = origin
  local passes = exprs.test("is", exprs.connect("and", tests), exprs.constant(types.BOOLEAN, true))
  local plan, passed = plans.with_columns(unnest, { passes })
  local any, place = exprs.column(types.TEST), exprs.column(types.BIGINT)
  plan = windows.apply(plan, {
    exprs = { origin, passed[1] },
    columns = { any, place },
    calls = {
      { name = "max", type = types.TEST, arguments = { 2 }, partition = { 1 }, order = plans.NONE },
      { name = "row_number", type = types.BIGINT, arguments = {}, partition = { 1 }, order = plans.NONE },
    },
  })
  local is_first = exprs.test("=", place, exprs.constant(types.BIGINT, 1))
  local stands_in = exprs.test("and", exprs.test("not", any), is_first)
  local values = {}
  for index, entry in ipairs(entries) do
    local type = entry.value.type
    values[index] = exprs.call("case", type, { passed[1], entry.value, exprs.constant(type) })
  end
  plan, values = plans.with_columns(plans.filter(plan, { exprs.test("or", passed[1], stands_in) }), values)
  for index, entry in ipairs(entries) do
    entry.value = values[index]
  end
  return plan
end

---@param outer lamina.sql.Scope
---@param node lamina.sql.Ast
---@param aliases fun(scope: lamina.sql.Scope, name: string): lamina.sql.Expr?
---@return lamina.sql.Frame
local function join(outer, node, aliases)
  local binder, left = outer.binder, from.bind(outer, node.left, aliases)
  local is_lateral = tables.is_function(node.right) and (node.type == "inner" or node.type == "left")
  local right = is_lateral and frame_of(binder, node.right, tables.unnest(outer, node.right, left))
    or from.bind(outer, node.right, aliases)
  if left.is_current and (node.type == "right" or node.type == "full")
    or right.is_current and (node.type == "left" or node.type == "full") then
    binder:fail(node, "a recursive table on the optional side of an outer join is not supported")
  end
  local entries, tests = paired_entries(binder, node, left, right)
  local frame = { entries = entries, tables = concatenated(left.tables, right.tables) }
  frame.is_current = left.is_current or right.is_current
  if node.on then
    local scope = Scope.new(binder, outer, frame, "ON")
    function scope.aliases(name)
      return aliases(scope, name)
    end

    tests = exprs.terms(expressions.test(scope, node.on), "and")
  end
  if not is_lateral then
    frame.plan = plans.join(node.type, left.plan, right.plan, tests)
  elseif node.type == "left" then
    frame.plan = outer_unnest(right.plan, tests, right.entries)
  else
    frame.plan = plans.filter(right.plan, tests)
  end
  return frame
end

---The source of a MERGE, which all its steps read and which runs once.
---@param outer lamina.sql.Scope
---@param node lamina.sql.Ast
---@param aliases fun(scope: lamina.sql.Scope, name: string): lamina.sql.Expr?
---@return lamina.sql.Frame
local function once(outer, node, aliases)
  local binder = outer.binder
  binder.once = binder.once or from.bind(outer, node[1], aliases)
  local frame = assert(binder.once)
  if frame.plan.kind == "scan" then
    return from.bind(outer, node[1], aliases) -- A table cannot change under its statement.
  end
  if not frame.shared then
    frame.shared, frame.places = { plan = frame.plan, values = {}, names = {} }, {}
    for _, table in ipairs(concatenated({ frame }, frame.tables)) do
      for _, entry in ipairs(table.entries) do
        local place = frame.places[entry] or #frame.shared.values + 1
        frame.places[entry] = place
        frame.shared.values[place], frame.shared.names[place] = entry.value, entry.name
      end
    end
  end
  local reference = plans.share(frame.shared)
  local function referred(entries)
    local list = {}
    for index, entry in ipairs(entries) do
      local value = reference.values[frame.places[entry]]
      list[index] = { name = entry.name, value = value, is_hidden = entry.is_hidden }
    end
    return list
  end
  local result = { plan = reference.plan, entries = referred(frame.entries), tables = {} }
  for index, table in ipairs(frame.tables) do
    result.tables[index] = { alias = table.alias, entries = referred(table.entries) }
  end
  return result
end

---@param outer lamina.sql.Scope around the query
---@param node lamina.sql.Ast
---@param aliases fun(scope: lamina.sql.Scope, name: string): lamina.sql.Expr? for ON
---@return lamina.sql.Frame
function from.bind(outer, node, aliases)
  local binder = outer.binder
  if node.kind == "once" then
    return once(outer, node, aliases)
  elseif node.kind == "join" then
    local frame = join(outer, node, aliases)
    if not node.alias then
      return frame
    end
    return frame_of(binder, node, frame.plan, frame.entries)
  elseif tables.is_function(node) then
    return frame_of(binder, node, tables.unnest(outer, node))
  end
  local relation = node.kind == "derived" and binder.query(outer, node.query)
    or node.kind == "inserted" and binder.root(outer, node.root)
    or common_table(outer, node)
  if not relation then
    node = self_contained(outer, node)
    relation = view(binder, node)
  end
  if not relation then
    return frame_of(binder, node, tables.stored(binder, node))
  end
  for place in pairs(node.json_columns or plans.NONE) do
    relation.values[place].is_json = true
  end
  local frame = frame_of(binder, node, entries_of_relation(binder, relation))
  frame.is_current = relation.is_current
  return frame
end

return from
