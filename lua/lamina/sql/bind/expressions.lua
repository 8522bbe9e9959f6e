---Gives each expression of the syntax tree its meaning and its type.
local aggregates = require("lamina.sql.bind.aggregates")
local arithmetic = require("lamina.sql.bind.arithmetic")
local comparison = require("lamina.sql.bind.comparison")
local conversion = require("lamina.sql.bind.conversion")
local core = require("lamina.core")
local exprs = require("lamina.sql.tree.exprs")
local functions = require("lamina.sql.bind.functions")
local grouping = require("lamina.sql.bind.grouping")
local plans = require("lamina.sql.tree.plans")
local types = require("lamina.sql.tree.types")
local windows = require("lamina.sql.bind.windows")
local words = require("lamina.sql.tree.words")

local constant = exprs.constant

local expressions = {}

local COMPARISONS = words.set("= <> < <= > >= is")
local ARITHMETIC = words.set("+ - * / %")
local BITWISE = words.set("& | << >> ~")
local COLLATIONS = words.set("binary nocase rtrim")
local CLOCKS = words.set("current_date current_time current_timestamp")
local TRUTHS = { ["true"] = true, ["false"] = false }
local BARE_DECIMALS = words.set("numeric decimal")

---@type table<string, lamina.sql.BindValue>
local kinds = {}

---@type lamina.sql.BindValue
local function bind(scope, node)
  return kinds[node.kind](scope, node)
end

expressions.value = bind

---@type lamina.sql.BindValue
local function test(scope, node)
  return conversion.truth(scope.binder, node, bind(scope, node))
end

expressions.test = test

---@param scope lamina.sql.Scope
---@param nodes lamina.sql.Ast[]
---@return lamina.sql.Expr[]
local function bind_all(scope, nodes)
  local values = {}
  for index, node in ipairs(nodes) do
    values[index] = kinds[node.kind](scope, node)
  end
  return values
end

-- Literals and names

function kinds.number(scope, node)
  local text = node.text
  local number = tonumber(text)
  if text:find("^[1-9][0-9]*$") and math.type(number) == "integer" then
    return constant(types.integer_literal(#text), number)
  elseif text:find("[xX]") then
    local digits = text:match("[xX]0*(.*)")
    return #digits <= 16 and constant(types.integer_literal(#tostring(number)), number)
      or scope.binder:fail(node, "the number %s does not fit 64 bits", text)
  end
  local type = types.of_digits(text, true)
  if type then
    return constant(type, type.is_integer and number or text)
  end
  return constant(types.DOUBLE, (number or scope.binder:fail(node, "a number has too many digits")) * 1.0)
end

function kinds.string(_, node)
  return constant(utf8.len(node.value) and types.STRING or types.BINARY, node.value)
end

function kinds.blob(_, node)
  return constant(types.BINARY, node.value)
end

function kinds.null()
  return constant(types.NULL, nil)
end

---A value that the rewrite has put in, as it reads from Lua.
function kinds.stored(_, node)
  return conversion.marked(constant(types.named(node.type), node.value), node.type == "json")
end

---One that has been bound already.
function kinds.bound(_, node)
  return node.value
end

function kinds.parameter(scope, node)
  local binder = scope.binder
  local value = { kind = "parameter", type = binder:parameter_type(node), number = node.number }
  if not (value.type == types.STRING and binder:is_decimal(node)) then
    return value
  end
  local number = conversion.number(binder, node, "a parameter", value)
  -- As an integer, it would make a division cut its result off.
  return number.type == types.BIGINT and conversion.typed(value, types.decimal(19, 0)) or number
end

function kinds.name(scope, node)
  local word = not node.quote and not node.qualifier and words.lower(node.name)
  if CLOCKS[word] then
    return functions.call(scope.binder, node, word --[[@as string]], {})
  end
  return scope:find(node)
    or TRUTHS[word] ~= nil and constant(types.BOOLEAN, TRUTHS[word])
    or scope:refuse_name(node)
end

function kinds.default(scope, node)
  return scope.binder:fail(node, "DEFAULT can only stand for the value that a write gives to a column")
end

function kinds.interval(scope, node)
  return scope.binder:fail(node, "an INTERVAL on its own is not supported; add it to a date or a timestamp")
end

function kinds.row(scope, node)
  return scope.binder:fail(node, "a row of values can only be compared with another")
end

-- Subqueries

---@param kind string
---@param type lamina.sql.Type
---@param relation lamina.sql.Relation
---@param operands? lamina.sql.Expr[]
---@return lamina.sql.Expr
local function subquery(kind, type, relation, operands)
  local node = (operands or {}) --[[@as lamina.sql.Expr]]
  node.kind, node.type, node.relation, node.free = kind, type, relation, plans.free(relation)
  node.is_volatile = #node.free > 0
    and (exprs.is_volatile(relation.values) or plans.is_volatile(relation.plan))
  return node
end

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast
---@return lamina.sql.Expr[] row
local function subquery_row(scope, node)
  local query = node.query
  if query.order and not query.limit then
    query = exprs.copy(query)
    query.limit = { kind = "number", from = node.from, text = "1" }
  end
  local relation, row = scope.binder.query(scope, query), {}
  if query.order and query == node.query then
    local bounds = { constant(types.BIGINT, 1), constant(types.BIGINT, 0) }
    relation.plan = { relation.plan, kind = "limit", exprs = bounds, columns = plans.NONE }
  end
  for index = 1, #relation.values do
    local whole = #relation.values == 1 and relation or plans.share(relation)
    local value = whole.values[index]
    row[index] = subquery("scalar", value.type, { plan = whole.plan, values = { value }, names = plans.NONE })
    row[index].is_json = value.is_json
    row[index].label = "a subquery that stands for one value (give it an ORDER BY or an aggregate)"
  end
  return row
end

function kinds.subquery(scope, node)
  local row = subquery_row(scope, node)
  if #row > 1 then
    scope.binder:fail(node, "a subquery gives %d columns where one is expected", #row)
  end
  return row[1]
end

function kinds.exists(scope, node)
  local plan = scope.binder.query(scope, node.query).plan
  return subquery("exists", types.TEST, { plan = plan, values = plans.NONE, names = plans.NONE })
end

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast
---@return lamina.sql.Expr[]
local function row_of(scope, node)
  return node.kind == "row" and bind_all(scope, node) or node.kind == "subquery" and subquery_row(scope, node)
    or { bind(scope, node) }
end

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast
---@param sought lamina.sql.Expr[]
---@return lamina.sql.Expr
local function in_query(scope, node, sought)
  local relation, values = scope.binder.query(scope, node.query), {}
  if #relation.values ~= #sought then
    scope.binder:fail(node, "the subquery of IN gives %d columns for %d", #relation.values, #sought)
  end
  for index, value in ipairs(relation.values) do
    local pair = { sought[index], value }
    comparison.keys(scope.binder, node, "IN", pair)
    sought[index], values[index] = pair[1], pair[2]
  end
  relation = { plan = relation.plan, values = values, names = plans.NONE }
  return subquery("in_plan", types.TEST, relation, sought)
end

kinds["in"] = function(scope, node)
  local sought, candidates = row_of(scope, node[1]), node.candidates
  if not candidates then
    return in_query(scope, node, sought)
  elseif #candidates == 0 then
    return constant(types.TEST, false)
  elseif #sought == 1 and #candidates > 1 then
    return comparison.membership(scope.binder, node, sought[1], bind_all(scope, candidates))
  end
  local tests = {}
  for index, candidate in ipairs(candidates) do
    tests[index] = comparison.rows(scope.binder, node, "=", sought, row_of(scope, candidate))
  end
  return exprs.connect("or", tests)
end

-- Operators

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast
---@return lamina.sql.Expr
local function compared(scope, node)
  local left, right = row_of(scope, node[1]), row_of(scope, node[2])
  if node.operator == "is" and #left == 1 and node[2].kind == "name" and right[1].kind == "constant" then
    left[1] = conversion.truth(scope.binder, node, left[1]) -- IS TRUE holds for any number but 0.
  end
  return comparison.rows(scope.binder, node, node.operator, left, right)
end

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast
---@return lamina.sql.Expr
local function computed(scope, node)
  local binder, operator, left, right = scope.binder, node.operator, node[1], node[2]
  if not right then
    local value = bind(scope, left)
    if operator == "-" then
      return arithmetic.signed(binder, node, "negate", value)
    end
    return value.type.kind == "boolean" and conversion.to(value, types.BIGINT) or value
  elseif operator == "+" and left.kind == "interval" then
    left, right = right, left
  end
  if right.kind == "interval" and (operator == "+" or operator == "-") then
    return arithmetic.shift(binder, right, operator, bind(scope, left), bind(scope, right[1]))
  end
  return arithmetic.apply(binder, node, operator, bind(scope, left), bind(scope, right))
end

function kinds.operator(scope, node)
  local operator = node.operator
  if COMPARISONS[operator] then
    return compared(scope, node)
  elseif ARITHMETIC[operator] then
    return computed(scope, node)
  elseif operator == "not" then
    return exprs.test("not", test(scope, node[1]))
  end
  local operands = bind_all(scope, node)
  if not BITWISE[operator] then
    return functions.call(scope.binder, node, operator == "||" and "concat" or operator, operands)
  end
  for index, operand in ipairs(operands) do
    operand = conversion.number(scope.binder, node, operator, operand)
    operands[index] = conversion.to(operand, types.BIGINT, "assign")
  end
  return exprs.call(operator, types.BIGINT, operands)
end

kinds["and"] = function(scope, node)
  local tests = {}
  for index, operand in ipairs(node) do
    tests[index] = test(scope, operand)
  end
  return exprs.call(node.kind, types.TEST, tests)
end

kinds["or"] = kinds["and"]

function kinds.between(scope, node)
  local value = row_of(scope, node[1])
  local above = comparison.rows(scope.binder, node, ">=", value, row_of(scope, node[2]))
  return exprs.test("and", above, comparison.rows(scope.binder, node, "<=", value, row_of(scope, node[3])))
end

function kinds.case(scope, node)
  local subject, branches = node.subject and row_of(scope, node.subject), {}
  for index, operand in ipairs(node) do
    if index % 2 == 0 or index == #node then
      branches[index] = bind(scope, operand)
    else
      local candidate = subject and row_of(scope, operand)
      branches[index] = candidate and comparison.rows(scope.binder, operand, "=", subject, candidate)
        or test(scope, operand)
    end
  end
  return functions.case(scope.binder, node, "CASE", branches)
end

function kinds.collate(scope, node)
  local value, name = bind(scope, node[1]), words.lower(node.name)
  if not COLLATIONS[name] then
    scope.binder:fail(node, "no such collation sequence: %s", node.name)
  end
  local collation = { name = name, is_explicit = true }
  return { value, kind = "cast", type = value.type, mode = "cast", collation = collation }
end

-- SQLite takes any name for a type, and goes by the first of these that is part of it.
local AFFINITIES = {
  { "int", types.BIGINT },
  { "char", types.STRING },
  { "clob", types.STRING },
  { "text", types.STRING },
  { "real", types.DOUBLE },
  { "floa", types.DOUBLE },
  { "doub", types.DOUBLE },
}

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast a cast
---@return lamina.sql.Type
local function type_cast_to(scope, node)
  local known, name = pcall(core.type_name, node.type)
  if known then
    return types.named(name)
  end
  for _, affinity in ipairs(words.lower(node.type) ~= "interval" and AFFINITIES or plans.NONE) do
    if words.lower(node.type):find(affinity[1], 1, true) then
      return affinity[2]
    end
  end
  return scope.binder:fail(node, "%s", (name --[[@as lamina.Error]]).message)
end

function kinds.cast(scope, node)
  local value = bind(scope, node[1])
  if select(2, pcall(core.type_name, node.type)) == "json" then
    if node.lenient then
      scope.binder:fail(node, "TRY_CAST to json is not supported; test the text with json_valid")
    end
    return functions.call(scope.binder, node, "json", { value })
  elseif BARE_DECIMALS[words.lower(node.type)] and not node.lenient then
    return conversion.number(scope.binder, node, "CAST", value) -- Without digits it could only lose some.
  end
  value = conversion.typed(value, type_cast_to(scope, node), node.lenient and "try" or "cast")
  return conversion.marked(value, false)
end

-- Calls

---As in the standard, an aggregate belongs to the innermost query whose columns it reads.
---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast
---@return lamina.sql.Expr[] arguments
---@return lamina.sql.Expr? filter
---@return lamina.sql.Scope owner
local function aggregated_operands(scope, node)
  local scopes, hits, each = {}, {}, scope
  while each do
    scopes[#scopes + 1], hits[#hits + 1], each = each, each.hits, each.parent
  end
  local takes_windows = scope.takes_windows
  scope.takes_windows = false
  local arguments, filter = bind_all(scope, node), node.filter and test(scope, node.filter)
  scope.takes_windows = takes_windows
  for index, candidate in ipairs(scopes) do
    if candidate.hits > hits[index] then
      return arguments, filter, candidate
    end
  end
  return arguments, filter, scope
end

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast
---@param aggregate lamina.sql.Aggregate
---@return lamina.sql.Expr
local function aggregate_call(scope, node, aggregate)
  local binder, name = scope.binder, node.name
  if #node < aggregate.least or #node > aggregate.most or node.distinct and #node == 0 then
    binder:fail(node, "wrong number of arguments to function %s()", name)
  elseif node.over and not scope.takes_windows then
    binder:fail(node, "the window function %s() can only stand in a result, in ORDER BY or in QUALIFY", name)
  elseif node.over and node.distinct then
    binder:fail(node, "DISTINCT in a window function is not supported")
  elseif aggregate.needs_window and (not node.over or node.filter) then
    binder:fail(node, "%s() takes OVER, and no FILTER", name)
  end
  local arguments, filter, owner = aggregated_operands(scope, node)
  local call = arguments --[[@as lamina.sql.AggregateCall]]
  call.binder, call.at, call.name = binder, node, name
  if node.over then
    scope.takes_windows = false
    call.measure = windows.over(scope, node, filter, bind)
    scope.takes_windows = true
    return aggregate.bind(call)
  end
  local operands = { filter }
  table.move(arguments, 1, #arguments, #operands + 1, operands)
  if owner.clause or exprs.reads_any(operands, owner.measures.is_own) then
    binder:fail(node, "the aggregate %s() cannot stand in %s", name, owner.clause or "another")
  end
  function call.measure(measured, type, ...)
    local measure = { kind = "measure", name = measured, type = type, distinct = node.distinct, ... }
    measure[#measure + 1], measure.is_filtered = filter, filter and true
    return grouping.add(owner.measures, measure)
  end

  return aggregate.bind(call)
end

function kinds.call(scope, node)
  local aggregate, name = aggregates[node.name], node.name
  if aggregate and not ((name == "min" or name == "max") and #node > 1) then
    return aggregate_call(scope, node, aggregate)
  end
  local value = functions.call(scope.binder, node, name, bind_all(scope, node))
  if node.over or node.filter or node.distinct then
    scope.binder:fail(node, "%s() is not an aggregate, so it takes no DISTINCT, FILTER or OVER", name)
  end
  return value
end

return expressions
