---Comparisons of values and of rows, with their collations.
local conversion = require("lamina.sql.bind.conversion")
local exprs = require("lamina.sql.tree.exprs")
local types = require("lamina.sql.tree.types")

local convert, test = conversion.to, exprs.test

local comparison = {}

local STRICT = { ["<="] = "<", [">="] = ">", ["<"] = "<", [">"] = ">" }

---As in SQLite, a COLLATE comes before a column's, and then the left operand's before the right's.
---@param values lamina.sql.Expr[]
---@return { name: string, is_explicit: boolean }?
function comparison.collation(values)
  local found
  for _, value in ipairs(values) do
    local collation = value.collation
    if collation and collation.is_explicit then
      return collation
    end
    found = found or collation
  end
  return found
end

---@param value lamina.sql.Expr
---@param collation? { name: string } by default its own
---@return lamina.sql.Expr # whose bytes compare as the value does
function comparison.key(value, collation)
  collation = collation or value.collation
  if not collation or collation.name == "binary" or value.type.kind ~= "string" then
    return value
  end
  return exprs.call(collation.name == "nocase" and "lower" or "rtrim", types.STRING, { value })
end

---Converts values, in place, to keys of one type.
---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param what string
---@param values lamina.sql.Expr[]
function comparison.keys(binder, at, what, values)
  local collation = comparison.collation(values)
  conversion.unify(binder, at, what, values, "equality")
  for index = 1, collation and #values or 0 do
    values[index] = comparison.key(values[index], collation)
  end
end

---@param value lamina.sql.Expr
---@param other lamina.sql.Type
---@return lamina.sql.Expr # a constant 0 or 1 beside a boolean is one, so that a scan can test it
local function as_boolean(value, other)
  if other == types.BOOLEAN and value.kind == "constant" and (value.value == 0 or value.value == 1) then
    return exprs.constant(other, value.value == 1)
  end
  return value
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param operator string
---@param left lamina.sql.Expr
---@param right lamina.sql.Expr
---@return lamina.sql.Expr
function comparison.values(binder, at, operator, left, right)
  local first, second = left.type, right.type
  if operator == "is" and (first == types.NULL or second == types.NULL) then
    return test("is_null", first == types.NULL and right or left)
  elseif first.is_text and second.is_number then
    left = conversion.beside(binder, left, second, true)
  elseif second.is_text and first.is_number then
    right = conversion.beside(binder, right, first, true)
  elseif types.is_decimal(first) or types.is_decimal(second) then
    left, right = conversion.exactly(binder, left), conversion.exactly(binder, right)
  elseif first.kind == "decimal" or second.kind == "decimal" then
    left, right = conversion.as_literal(binder, left), conversion.as_literal(binder, right)
  elseif first == types.FLOAT and conversion.is_literal(right) and not second.is_integer then
    right = convert(right, first)
  elseif second == types.FLOAT and conversion.is_literal(left) and not first.is_integer then
    left = convert(left, second)
  end
  first, second = left.type, right.type
  local are_exact = first.precision and second.precision
  local is_mixed = first.is_integer and not first.soft and second.is_real
    or second.is_integer and not second.soft and first.is_real
  if are_exact or is_mixed then
    return test(operator, left, right)
  end
  local pair = { as_boolean(left, second), as_boolean(right, first) }
  comparison.keys(binder, at, operator == "is" and "IS" or operator, pair)
  return test(operator, pair[1], pair[2])
end

---@param sought lamina.sql.Type
---@param candidate lamina.sql.Expr
---@return any # the same for those that can meet `sought` in one type, and each compare as `=` would
local function class_beside(sought, candidate)
  local type = candidate.type
  if sought == types.DOUBLE or sought.is_time then
    return true
  elseif sought.precision then
    local whole = math.max(sought.precision - sought.scale, (type.precision or 0) - (type.scale or 0))
    local is_too_wide = whole + math.max(type.scale or 0, sought.scale) > types.MOST_DIGITS
    return is_too_wide and candidate or type.is_real and not conversion.is_literal(candidate) or false
  end
  return type.is_integer and "integer" or conversion.is_literal(candidate) and "literal" or type.kind
end

---`a IN (b, c)` is `a = b OR a = c`, so no candidate may change how another is compared.
---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param sought lamina.sql.Expr
---@param candidates lamina.sql.Expr[]
---@return lamina.sql.Expr
function comparison.membership(binder, at, sought, candidates)
  local lists, list_of, class = {}, {}, false
  for index, candidate in ipairs(candidates) do
    if candidate.type ~= types.NULL or index == 1 then
      class = class_beside(sought.type, candidate)
    end
    if not list_of[class] then
      list_of[class] = { sought }
      table.insert(lists, list_of[class])
    end
    table.insert(list_of[class], candidate)
  end
  for index, list in ipairs(lists) do
    if #list == 2 then
      lists[index] = comparison.values(binder, at, "=", sought, list[2])
    else
      comparison.keys(binder, at, "IN", list)
      exprs.call("in", types.TEST, list)
    end
  end
  return exprs.connect("or", lists)
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param operator string
---@param left lamina.sql.Expr[]
---@param right lamina.sql.Expr[]
---@return lamina.sql.Expr
function comparison.rows(binder, at, operator, left, right)
  if #left ~= #right then
    binder:fail(at, "a row of %d values cannot be compared with one of %d", #left, #right)
  end
  local function compare(name, index)
    return comparison.values(binder, at, name, left[index], right[index])
  end
  if not STRICT[operator] then
    local tests = {}
    for index = 1, #left do
      tests[index] = compare(operator, index)
    end
    return exprs.connect(operator == "<>" and "or" or "and", tests)
  end
  -- The first pair that is not equal decides.
  local branches = {}
  for index = 1, #left - 1 do
    table.insert(branches, test("not", test("is", compare("=", index), exprs.constant(types.BOOLEAN, true))))
    table.insert(branches, compare(STRICT[operator], index))
  end
  table.insert(branches, compare(operator, #left))
  return #branches == 1 and branches[1] or exprs.call("case", types.TEST, branches)
end

return comparison
