---Whole queries: WITH, VALUES, compounds, and their order and limit.
local Scope = require("lamina.sql.bind.scope")
local comparison = require("lamina.sql.bind.comparison")
local conversion = require("lamina.sql.bind.conversion")
local expressions = require("lamina.sql.bind.expressions")
local exprs = require("lamina.sql.tree.exprs")
local from = require("lamina.sql.bind.from")
local grouping = require("lamina.sql.bind.grouping")
local plans = require("lamina.sql.tree.plans")
local select = require("lamina.sql.bind.select")
local types = require("lamina.sql.tree.types")
local words = require("lamina.sql.tree.words")

local NONE = plans.NONE

local queries = {}

local ROUNDS_OF_TYPING = 4

---@param binder lamina.sql.Binder
---@param node lamina.sql.Ast
---@param what string
---@param rows lamina.sql.Expr[][]
---@param names string[]
---@return lamina.sql.Expr[] columns
---@return lamina.sql.Expr[] values row after row, in the types of those
local function stacked(binder, node, what, rows, names)
  local columns, all, width = {}, {}, #rows[1]
  for _, row in ipairs(rows) do
    if #row ~= width then
      binder:fail(node, "the parts of %s have %d and %d columns, and need the same number", what, width, #row)
    end
    table.move(row, 1, width, #all + 1, all)
  end
  for place = 1, width do
    local values, some_json, only_json = {}, false, true
    for index, row in ipairs(rows) do
      local value = row[place]
      values[index], some_json = value, some_json or value.is_json
      only_json = only_json and (value.is_json or value.kind == "constant" and value.value == nil)
    end
    local collation = comparison.collation(values)
    columns[place] = exprs.column(conversion.unify(binder, node, what, values, "result"), names[place])
    columns[place].collation = collation and { name = collation.name, is_explicit = false }
    columns[place].is_json = only_json and some_json or nil
    for index, value in ipairs(values) do
      all[(index - 1) * width + place] = value
    end
  end
  return columns, all
end

---@param outer lamina.sql.Scope
---@param node lamina.sql.Ast
---@return lamina.sql.Relation
local function values_of(outer, node)
  local scope, rows, names = Scope.new(outer.binder, outer, nil, "VALUES"), {}, {}
  for index, row in ipairs(node.rows) do
    rows[index] = {}
    for place, cell in ipairs(row) do
      rows[index][place] = expressions.value(scope, cell)
      names[place] = names[place] or ("column" .. place)
    end
  end
  local columns, all = stacked(outer.binder, node, "VALUES", rows, names)
  local plan = { kind = "values", row_count = #rows, exprs = all, columns = columns }
  return { plan = plan, values = table.move(columns, 1, #columns, 1, {}), names = names }
end

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast
---@return lamina.sql.Relation
local function term(scope, node)
  return node.kind == "select" and select.bind(scope, node)
    or node.kind == "values" and values_of(scope, node)
    or queries.bind(scope, node)
end

---@param binder lamina.sql.Binder
---@param node lamina.sql.Ast
---@param what string
---@param parts lamina.sql.Relation[]
---@return lamina.sql.Relation
local function concatenation(binder, node, what, parts)
  if #parts == 1 then
    return parts[1]
  end
  local plan, rows = { kind = "concat" }, {}
  for index, part in ipairs(parts) do
    plan[index], rows[index] = part.plan, part.values
  end
  plan.columns, plan.exprs = stacked(binder, node, what, rows, parts[1].names)
  return { plan = plan, values = table.move(plan.columns, 1, #plan.columns, 1, {}), names = parts[1].names }
end

---@param relation lamina.sql.Relation
---@return lamina.sql.Relation
local function distinct(relation)
  local values = table.move(relation.values, 1, #relation.values, 1, {})
  local plan, keys = grouping.apply(relation.plan, relation.values, grouping.measures(), { values }, "")
  return { plan = grouping.in_order(plan, keys), values = values, names = relation.names }
end

---@param binder lamina.sql.Binder
---@param node lamina.sql.Ast
---@param operator string
---@param left lamina.sql.Relation
---@param right lamina.sql.Relation
---@return lamina.sql.Relation
local function intersection(binder, node, operator, left, right)
  local columns, all = stacked(binder, node, operator, { left.values, right.values }, left.names)
  local others, tests, width = {}, {}, #columns
  for place, column in ipairs(columns) do
    others[place] = exprs.copy(column)
    tests[place] = exprs.test("is", comparison.key(column), comparison.key(others[place]))
  end
  local kept = plans.project(left.plan, columns, table.move(all, 1, width, 1, {}))
  local sought = plans.project(right.plan, others, table.move(all, width + 1, 2 * width, 1, {}))
  local plan = plans.join(operator == "EXCEPT" and "anti" or "semi", kept, sought, tests)
  return distinct { plan = plan, values = columns, names = left.names }
end

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast
---@param last integer the last part to take
---@return lamina.sql.Relation
---@return lamina.sql.Relation[] parts
local function compound(scope, node, last)
  local binder, parts = scope.binder, { term(scope, node[1]) }
  local pending = { parts[1] }
  for index = 2, last do
    local operator = node.operators[index]
    parts[index] = term(scope, node[index])
    if operator == "INTERSECT" or operator == "EXCEPT" then
      local left = concatenation(binder, node, "UNION", pending)
      pending = { intersection(binder, node, operator, left, parts[index]) }
    else
      pending[#pending + 1] = parts[index]
      if operator == "UNION" and (index == last or node.operators[index + 1] ~= "UNION") then
        pending = { distinct(concatenation(binder, node, "UNION", pending)) }
      end
    end
  end
  return concatenation(binder, node, "UNION", pending), parts
end

---@param left any
---@param right any
---@return boolean # the two trees were written alike, but for case and qualifiers
local function is_alike(left, right)
  if left.kind ~= right.kind or #left ~= #right or left.query or left.operator ~= right.operator
    or left.text ~= right.text or left.value ~= right.value or left.type ~= right.type
    or words.lower(left.name or "") ~= words.lower(right.name or "") then
    return false
  end
  for index, operand in ipairs(left) do
    if not is_alike(operand, right[index]) then
      return false
    end
  end
  return true
end

---@param binder lamina.sql.Binder
---@param node lamina.sql.Ast a compound
---@param parts lamina.sql.Relation[]
---@param sought lamina.sql.Ast
---@return integer? place of the result column that a term of ORDER BY names in any part
local function place_in_compound(binder, node, parts, sought)
  local place = select.ordinal(binder, sought, #parts[1].values)
  for index, part in ipairs(place and NONE or parts) do
    for candidate, name in ipairs(part.names) do
      if sought.kind == "name" and words.lower(name) == words.lower(sought.name) then
        return candidate
      end
    end
    local items = node[index] and node[index].items or NONE
    for candidate, item in ipairs(#items == #part.names and items or NONE) do
      if item.value and is_alike(item.value, sought) then
        return candidate
      end
    end
  end
  return place
end

---@param scope lamina.sql.Scope
---@param query lamina.sql.Ast
---@param relation lamina.sql.Relation of a body that is not one SELECT
---@param parts lamina.sql.Relation[]
---@return lamina.sql.Expr[] keys
local function sort_keys(scope, query, relation, parts)
  local entries, keys = {}, {}
  for index, value in ipairs(relation.values) do
    entries[index] = { name = relation.names[index], value = value }
  end
  local frame = { plan = relation.plan, entries = entries, tables = NONE }
  local inner = Scope.new(scope.binder, scope, frame, "ORDER BY")
  local function find(sought)
    return relation.values[place_in_compound(scope.binder, query.body, parts, sought)]
  end
  for index, each in ipairs(query.order) do
    keys[index] = select.named_result(each.value, find, inner) or expressions.value(inner, each.value)
  end
  return keys
end

---@param scope lamina.sql.Scope
---@param query lamina.sql.Ast
---@return lamina.sql.Expr[] bounds its LIMIT and its OFFSET
local function bounds_of(scope, query)
  local inner, bounds = Scope.new(scope.binder, scope, nil, "LIMIT"), {}
  for index, clause in ipairs { "limit", "offset" } do
    bounds[index] = not query[clause] and exprs.constant(types.BIGINT, index == 1 and -1 or 0)
      or conversion.to(expressions.value(inner, query[clause]), types.BIGINT, "assign", words.upper(clause))
  end
  return bounds
end

-- WITH

---@param source lamina.sql.Ast?
---@param name string in lower case
---@return integer # how often a FROM names the table itself
local function mentions(source, name)
  if source and source.kind == "join" then
    return mentions(source.left, name) + mentions(source.right, name)
  end
  local is_plain = source and source.kind == "table" and not source.point
  return source and is_plain and words.lower(source.name) == name and 1 or 0
end

---@param binder lamina.sql.Binder
---@param node lamina.sql.Ast a table of a WITH
---@return integer? first the first part of its query that reads it
local function first_recursive_part(binder, node)
  local body, name, first = node.query.body, words.lower(node.name), nil
  for index = 2, body.kind == "compound" and #body or 0 do
    local count = mentions(body[index].source, name)
    first = first or count > 0 and index or nil
    if first and (count ~= 1 or body.operators[index] ~= body.operators[first]
        or not body.operators[index]:find("^UNION")) then
      binder:fail(body[index], "each of the last parts of %s has to read it once, after a UNION", node.name)
    end
  end
  return first
end

---A column that grows with each row gets all the room that its kind has.
---@param before lamina.sql.Type
---@param after lamina.sql.Type
---@return lamina.sql.Type
local function grown(before, after)
  if after == before or after.kind ~= "decimal" then
    return after.is_integer and after ~= before and types.BIGINT or after
  end
  return after.soft and types.DOUBLE or types.decimal(types.MOST_DIGITS, after.scale)
end

---Binds the later parts again until the types that they give are those that they read.
---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast a table of a WITH
---@param first integer
---@param read_as fun(relation: lamina.sql.Relation?) sets what the table's name means
---@return lamina.sql.Relation
local function recursion(scope, node, first, read_as)
  local binder, query, body = scope.binder, node.query, node.query.body
  local anchor, parts = compound(scope, body, first - 1)
  local names, wanted, current, plan, rows = from.renamed(binder, node, anchor.names), {}, {}, {}, {}
  for place, value in ipairs(anchor.values) do
    wanted[place] = value.type.is_integer and value.type.reads_as or value.type
  end
  for round = 1, ROUNDS_OF_TYPING do
    current, plan, rows = {}, { anchor.plan, kind = "recursive" }, { anchor.values }
    for place, type in ipairs(wanted) do
      current[place] = exprs.column(type, names[place])
    end
    read_as { plan = plans.one_row(), values = current, names = names, is_current = true }
    for index = first, #body do
      parts[index] = term(scope, body[index])
      plan[#plan + 1], rows[#rows + 1] = parts[index].plan, parts[index].values
    end
    read_as(nil)
    local is_stable = true
    rows[#rows + 1] = current
    for place, column in ipairs((stacked(binder, body, "UNION", rows, names))) do
      local type = round < ROUNDS_OF_TYPING and grown(wanted[place], column.type) or wanted[place]
      if type.kind == "decimal" and wanted[place].kind == "decimal" and type.scale < wanted[place].scale then
        type = types.decimal(types.MOST_DIGITS, wanted[place].scale)
      end
      is_stable, wanted[place] = is_stable and type == wanted[place], type
    end
    rows[#rows] = nil
    if is_stable then
      break
    end
  end
  plan.current, plan.columns, plan.exprs, plan.order = current, {}, {}, {}
  for place, column in ipairs(current) do
    plan.columns[place] = exprs.copy(column)
  end
  for _, row in ipairs(rows) do
    for place, value in ipairs(row) do
      plan.exprs[#plan.exprs + 1] = conversion.to(value, current[place].type)
    end
  end
  for index, each in ipairs(query.order or NONE) do
    local place = place_in_compound(binder, body, parts, each.value)
      or place_in_compound(binder, NONE, { { plan = plan, values = current, names = names } }, each.value)
      or binder:fail(each.value, "the ORDER BY of a recursive table has to name its columns")
    plan.order[index] = { place = place, descending = each.descending, nulls_first = each.nulls_first }
  end
  plan.is_distinct = body.operators[first] == "UNION"
  table.move(bounds_of(scope, query), 1, 2, #plan.exprs + 1, plan.exprs)
  return { plan = plan, values = plan.columns, names = names }
end

---A table is bound when it is first read, and runs once however often that is.
---@param scope lamina.sql.Scope of its WITH
---@param node lamina.sql.Ast
---@return lamina.sql.CommonTable
local function common_table(scope, node)
  local shared, is_being_bound, current = nil, false, nil
  local function read_as(relation)
    current = relation
  end
  local function reference(at)
    if current then
      for index = 2, #node.query.body do
        if from.is_part_of(node.query.body[index].source, at) then
          return current
        end
      end
      scope.binder:fail(at, "reading the recursive table %s in a subquery is not supported", node.name)
    elseif is_being_bound then
      return nil
    elseif not shared then
      is_being_bound = true
      local first = first_recursive_part(scope.binder, node)
      local relation = first and recursion(queries.scope_of(scope, node.query.with), node, first, read_as)
        or queries.bind(scope, node.query)
      is_being_bound = false
      shared = { plan = relation.plan, values = {}, is_materialized = node.materialized }
      shared.names = from.renamed(scope.binder, node, relation.names)
      for index, value in ipairs(relation.values) do
        shared.values[index] = conversion.as_literal(scope.binder, value)
      end
    end
    return plans.share(assert(shared))
  end
  return { reference = reference, definition = function() return not is_being_bound and node or nil end }
end

---@param outer lamina.sql.Scope
---@param with lamina.sql.Ast?
---@return lamina.sql.Scope
function queries.scope_of(outer, with)
  if not with then
    return outer
  end
  local scope = Scope.new(outer.binder, outer)
  scope.common_tables = {}
  for _, node in ipairs(with) do
    local name = words.lower(node.name)
    scope.common_tables[name] = not scope.common_tables[name] and common_table(scope, node)
      or outer.binder:fail(node, "a WITH has two tables named %s", node.name)
  end
  return scope
end

---@param outer lamina.sql.Scope
---@param query lamina.sql.Ast
---@return lamina.sql.Relation
function queries.bind(outer, query)
  local scope, body = queries.scope_of(outer, query.with), query.body
  local relation
  if body.kind == "select" then
    relation = select.bind(scope, body, query.order)
  else
    local parts
    if body.kind == "compound" then
      relation, parts = compound(scope, body, #body)
    else
      relation = term(scope, body)
    end
    if query.order then
      local keys = sort_keys(scope, query, relation, parts or { relation })
      relation.plan = select.sorted(relation.plan, keys, query.order, relation.values)
    end
  end
  if query.limit then
    relation.plan = { relation.plan, kind = "limit", exprs = bounds_of(scope, query), columns = NONE }
  end
  return relation
end

return queries
