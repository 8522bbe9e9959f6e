---One SELECT, clause by clause in the order in which they apply.
local Scope = require("lamina.sql.bind.scope")
local comparison = require("lamina.sql.bind.comparison")
local expressions = require("lamina.sql.bind.expressions")
local exprs = require("lamina.sql.tree.exprs")
local from = require("lamina.sql.bind.from")
local grouping = require("lamina.sql.bind.grouping")
local limits = require("lamina.sql.tree.limits")
local places = require("lamina.sql.tree.places")
local plans = require("lamina.sql.tree.plans")
local windows = require("lamina.sql.bind.windows")
local words = require("lamina.sql.tree.words")

local NONE = plans.NONE

local select = {}

---@param scope lamina.sql.Scope
---@param item table
---@return lamina.sql.Entry[]
local function starred(scope, item)
  local frame = scope.frame or scope.binder:fail(item, "* needs a FROM")
  if not item.qualifier then
    return frame.entries
  end
  for _, table in ipairs(frame.tables) do
    if table.alias == words.lower(item.qualifier) then
      return table.entries
    end
  end
  return scope.binder:fail(item, "no such table in FROM: %s", item.qualifier)
end

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast
---@return lamina.sql.Expr[] values
---@return string[] names
---@return table<string, lamina.sql.Expr> aliased by name in lower case
local function results(scope, node)
  local values, names, aliased = {}, {}, {}
  for _, item in ipairs(node.items) do
    for _, entry in ipairs(item.star and starred(scope, item) or NONE) do
      if not entry.is_hidden then
        values[#values + 1], names[#names + 1] = entry.value, entry.name
      end
    end
    if not item.star then
      local value = expressions.value(scope, item.value)
      local entry = item.value.kind == "name" and not item.alias and scope:own_entry(item.value)
      values[#values + 1] = value
      names[#names + 1] = item.alias or entry and entry.name or item.written or item.value.name or ""
      if item.alias then
        aliased[words.lower(item.alias)] = aliased[words.lower(item.alias)] or value
      end
    end
    if #values > limits.TABLE_COLUMNS + limits.LIST then
      places.raise("limit", scope.binder.script, node.from, "a result has too many columns")
    end
  end
  return values, names, aliased
end

---A term of GROUP BY or ORDER BY that is a whole number counts the result columns.
---@param binder lamina.sql.Binder
---@param term lamina.sql.Ast
---@param count integer
---@return integer? place
function select.ordinal(binder, term, count)
  local is_whole = term.kind == "number" and term.text:find("^%-?[0-9]+$")
  local place = is_whole and math.tointeger(tonumber(term.text))
  if place and (place < 1 or place > count) then
    binder:fail(term, "there is no result column %d; there are %d", place, count)
  end
  return place or nil
end

---@param term lamina.sql.Ast
---@param find fun(term: lamina.sql.Ast): lamina.sql.Expr?
---@param scope lamina.sql.Scope
---@return lamina.sql.Expr? # the result column that the term names, with the term's COLLATE
function select.named_result(term, find, scope)
  if term.kind ~= "collate" then
    return find(term)
  end
  local value = select.named_result(term[1], find, scope)
  local operand = { kind = "bound", from = term.from, value = value }
  return value and expressions.value(scope, { operand, kind = "collate", from = term.from, name = term.name })
end

---@param plan lamina.sql.Plan
---@param keys lamina.sql.Expr[]
---@param terms { descending: boolean, nulls_first: boolean }[]
---@param values lamina.sql.Expr[] restated in place, so that one that is a key is computed once
---@return lamina.sql.Plan
function select.sorted(plan, keys, terms, values)
  local collated = {}
  for index, key in ipairs(keys) do
    collated[index] = comparison.key(key)
  end
  local input, columns = plans.with_columns(plan, collated)
  local column_of = {}
  for index, key in ipairs(collated) do
    column_of[key] = columns[index]
  end
  for index, value in ipairs(values) do
    values[index] = column_of[value] or value
  end
  return { input, kind = "sort", exprs = columns, order = terms, columns = NONE }
end

---@param node lamina.sql.Ast
---@return fun(scope: lamina.sql.Scope, name: string): lamina.sql.Expr?
local function early_aliases(node)
  return function(scope, name)
    for _, item in ipairs(node.items) do
      if item.alias and words.lower(item.alias) == words.lower(name) then
        return expressions.value(Scope.new(scope.binder, scope.parent, scope.frame, scope.clause), item.value)
      end
    end
  end
end

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast
---@param value lamina.sql.Expr a result column, which the clause being bound has named
---@return lamina.sql.Expr value
local function checked(scope, node, value)
  local found
  exprs.any(value, function(each)
    found = each.windows == scope.windows and not scope.takes_windows and "a window function"
      or scope.clause and scope.measures.is_own[each] and "an aggregate"
    return found
  end)
  if found then
    scope.binder:fail(node, "%s cannot stand in %s", found, scope.clause or "HAVING or another function")
  end
  return value
end

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast?
---@return lamina.sql.Expr[]
local function tests_of(scope, node)
  return node and exprs.terms(expressions.test(scope, node), "and") or {}
end

---@param outer lamina.sql.Scope
---@param node lamina.sql.Ast
---@param order? { value: lamina.sql.Ast, descending: boolean, nulls_first: boolean }[]
---@return lamina.sql.Relation
function select.bind(outer, node, order)
  local binder, frame = outer.binder, node.source and from.bind(outer, node.source, early_aliases(node))
  local scope = Scope.new(binder, outer, frame, node.clause)
  scope.measures, scope.named_windows = grouping.measures(), node.windows
  scope.windows, scope.takes_windows = { calls = {}, columns = {}, exprs = {} }, not node.clause
  local values, names, aliased = results(scope, node)
  function scope.aliases(name)
    local value = aliased[words.lower(name)]
    return value and checked(scope, node, value)
  end

  local function counted(term)
    local place = select.ordinal(binder, term, #values)
    return place and checked(scope, term, values[place])
  end
  local function counted_or_aliased(term)
    return term.kind == "name" and not term.qualifier and aliased[words.lower(term.name)] or counted(term)
  end

  local sort_keys, keys = {}, {}
  for index, term in ipairs(order or NONE) do
    sort_keys[index] = select.named_result(term.value, counted_or_aliased, scope)
      or expressions.value(scope, term.value)
  end
  local qualify = tests_of(scope, node.qualify)
  scope.takes_windows = false
  local having = tests_of(scope, node.having)
  scope.clause = "WHERE"
  local plan = plans.filter(frame and frame.plan or plans.one_row(), tests_of(scope, node.where))
  scope.clause = "GROUP BY"
  for index, term in ipairs(node.groups or NONE) do
    keys[index] = select.named_result(term, counted, scope) or expressions.value(scope, term)
  end

  if node.groups or node.having or #scope.measures > 0 then
    if frame and frame.is_current then
      binder:fail(node, "an aggregate over a recursive table is not supported")
    end
    local lists = { values, having, scope.windows.exprs, qualify, sort_keys }
    local advice = "add it to GROUP BY, or take its min() or max()"
    plan, keys = grouping.apply(plan, keys, scope.measures, lists, advice)
    plan = grouping.in_order(plans.filter(plan, having), keys)
  end
  if #scope.windows.calls > 0 then
    plan = windows.apply(plan, scope.windows)
  end
  plan = plans.filter(plan, qualify)
  if node.distinct then
    local distinct = table.move(values, 1, #values, 1, {})
    local advice = "select it too, to sort by it"
    plan = grouping.apply(plan, distinct, grouping.measures(), { values, sort_keys }, advice)
  end
  plan = order and select.sorted(plan, sort_keys, order, values) or plan
  return { plan = plan, values = values, names = names }
end

return select
