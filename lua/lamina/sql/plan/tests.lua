---What the planner has to know about a test before it moves it.
local conversion = require("lamina.sql.bind.conversion")
local exprs = require("lamina.sql.tree.exprs")
local types = require("lamina.sql.tree.types")
local words = require("lamina.sql.tree.words")

local tests = {}

local PASS_NULL_ON = words.set("= <> < <= > >= + - * / % negate abs like regexp not concat lower upper")
local IS_LESS = { ["<"] = true, ["<="] = true, [">"] = false, [">="] = false }

---@param from lamina.sql.Type
---@param to lamina.sql.Type
---@return boolean # every value converts
local function always_converts(from, to)
  if from.code == to.code or to.is_text and from ~= types.BINARY or to == types.BINARY then
    return true
  elseif from.precision and to.precision then
    return from.precision - from.scale <= to.precision - to.scale
  end
  return from.is_time and to.is_time or from.kind == "boolean" and to.is_number
    or from.is_number and (to == types.DOUBLE or to.kind == "boolean") or false
end

---@param node lamina.sql.Expr
---@return boolean?
local function converts(node)
  return node.kind == "cast" and node.mode ~= "try" and not always_converts(node[1].type, node.type)
    or node.kind == "call" and node.name == "number"
    or node.kind == "host" and node.can_fail
end

---@param values lamina.sql.Expr[]
---@return boolean # one has a conversion that can fail, even if only for a constant or a parameter
function tests.converts(values)
  return exprs.any(values, converts)
end

---@param node lamina.sql.Expr
---@return boolean?
local function fails_itself(node)
  local may_fail = converts(node) or node.kind == "measure" and node.name == "only" or node.kind == "scalar"
  return may_fail and not exprs.is_invariant(node)
end

---Such a test must not see rows that the statement rules out before it, as with `kind = 'number' AND
---CAST(cell AS int) > 5`.
---@param node lamina.sql.Expr|lamina.sql.Expr[]
---@return boolean # some values make it fail, and not just by their size
function tests.can_fail(node)
  return exprs.any(node, fails_itself)
end

---@param list lamina.sql.Expr[]
---@param goes_first fun(test: lamina.sql.Expr): any
---@return lamina.sql.Expr[] chosen
---@return lamina.sql.Expr[] others
function tests.split(list, goes_first)
  local chosen, others = {}, {}
  for _, test in ipairs(list) do
    table.insert(goes_first(test) and chosen or others, test)
  end
  return chosen, others
end

---@param first lamina.sql.Expr[]
---@param second lamina.sql.Expr[]
---@return lamina.sql.Expr[]
function tests.joined(first, second)
  if #first == 0 or #second == 0 then
    return #first == 0 and second or first
  end
  return table.move(second, 1, #second, #first + 1, table.move(first, 1, #first, 1, {}))
end

---@param value lamina.sql.Expr
---@param columns lamina.sql.Columns
---@param seen table<lamina.sql.Expr, true> those that are not
---@return boolean # it is NULL if all those columns are
local function is_null_with(value, columns, seen)
  if columns[value] or seen[value] then
    return columns[value] or false
  end
  seen[value] = true
  local operands = (value.kind == "cast" or value.kind == "call" and value.name == "in") and 1
    or value.kind == "call" and PASS_NULL_ON[value.name] and #value
  for index = 1, operands or 0 do
    if is_null_with(value[index], columns, seen) then
      return true
    end
  end
  return false
end

---@param list lamina.sql.Expr[]
---@param columns lamina.sql.Columns
---@return boolean # a row in which those columns are all NULL fails one of the tests
function tests.reject_nulls(list, columns)
  for _, test in ipairs(list) do
    local is_presence = test.name == "not" and test.kind == "call" and test[1].name == "is_null"
    if is_null_with(is_presence and test[1][1] or test, columns, {}) then
      return true
    end
  end
  return false
end

---@class lamina.sql.JoinKey
---@field left lamina.sql.Expr
---@field right lamina.sql.Expr
---@field null_matches? boolean

---@param test lamina.sql.Expr a comparison
---@param left? lamina.sql.Columns nil for whatever is not on the right
---@param right lamina.sql.Columns
---@return lamina.sql.Expr? operand of the left side, if it compares something of each
---@return lamina.sql.Expr operand of the right side
local function sides_of(test, left, right)
  local first, second = test[1], test[2]
  if exprs.reads_any(first, right) then
    first, second = second, first
  end
  local reads_left = left and exprs.reads_any(first, left) or not left and not exprs.is_invariant(first)
  if not reads_left or exprs.reads_any(first, right) or not exprs.reads_any(second, right) then
    return nil, second
  end
  for column in pairs(exprs.reads(second)) do
    if not right[column] and (not left or left[column]) then
      return nil, second
    end
  end
  return not exprs.is_volatile(test) and first or nil, second
end

---@param test lamina.sql.Expr
---@param left? lamina.sql.Columns nil for whatever is not on the right
---@param right lamina.sql.Columns
---@return lamina.sql.JoinKey? key if the test equates something of each side
function tests.as_key(test, left, right)
  if test.kind ~= "call" or test.name ~= "=" and test.name ~= "is" then
    return nil
  end
  local first, second = sides_of(test, left, right)
  if not first then
    return nil
  end
  local type = assert(conversion.common_type(first.type, second.type, "equality"))
  -- A number that does not fit the common type equals none of the other side.
  local mode = test.name == "=" and type.precision == types.MOST_DIGITS and "try" or "cast"
  return {
    left = conversion.to(first, type, mode),
    right = conversion.to(second, type, mode),
    null_matches = test.name == "is",
  }
end

---@param list lamina.sql.Expr[] of a join
---@param left? lamina.sql.Columns as for a key
---@param right lamina.sql.Columns
---@return lamina.sql.JoinKey[]? band a pair whose right value is at most its left one, then one where it is
---at least that
function tests.as_band(list, left, right)
  local band = {}
  for _, test in ipairs(list) do
    local is_less = IS_LESS[test.kind == "call" and test.name]
    if is_less ~= nil and not exprs.has_subquery(test) then
      local first, second = sides_of(test, left, right)
      local type = first and conversion.common_type(first.type, second.type, "equality")
      if first and type and type ~= types.ANY then
        local pair = { left = conversion.to(first, type), right = conversion.to(second, type) }
        local place = (second == test[1]) == is_less and 1 or 2
        band[place] = band[place] or not tests.can_fail { pair.left, pair.right } and pair or nil
      end
    end
  end
  return band[1] and band[2] and band
end

---@param value lamina.sql.Expr
---@param failures lamina.sql.Expr[] takes a test for each conversion, which holds where that would fail
---@return lamina.sql.Expr? value that is NULL there instead; nil if it can fail in another way
function tests.lenient(value, failures)
  local rewrite
  rewrite = exprs.rewriter(function(node)
    if not fails_itself(node) or node.mode ~= "cast" and not node.never_null then
      return nil
    end
    local lenient, signs = exprs.copy(node), {}
    for index, operand in ipairs(node) do
      lenient[index] = rewrite(operand)
      signs[index] = exprs.test("not", exprs.test("is_null", lenient[index]))
    end
    lenient.mode, lenient.never_null, lenient.can_fail = node.mode and "try", nil, nil
    signs[#signs + 1] = exprs.test("is_null", lenient)
    failures[#failures + 1] = exprs.connect("and", signs)
    return lenient
  end)
  -- Text that is read as any number has no lenient form, but equal numbers are equal doubles.
  local text = value
  while text.kind == "call" and text.name == "number" do
    text = text[1]
  end
  value = rewrite(text ~= value and conversion.to(text, types.DOUBLE) or value)
  return not tests.can_fail(value) and value or nil
end

---`(a AND b) OR (a AND c)` is `a AND (b OR c)`, and `a` may then be the key of a join or go into a scan.
---@param test lamina.sql.Expr
---@param into lamina.sql.Expr[]
local function add_factored(test, into)
  local is_choice = test.kind == "call" and test.name == "or" and not tests.can_fail(test)
  local branches = is_choice and exprs.terms(test, "or")
  if not branches or branches[1].name ~= "and" then
    into[#into + 1] = test
    return
  end
  local fingerprint, counts, terms = exprs.fingerprinter(), {}, {}
  for index, branch in ipairs(branches) do
    terms[index] = exprs.terms(branch, "and")
    for _, term in ipairs(terms[index]) do
      if (counts[fingerprint(term)] or 0) == index - 1 then
        counts[fingerprint(term)] = index
      end
    end
  end
  local rests, always_holds = {}, false
  for index = 1, #branches do
    local shared, rest = tests.split(terms[index], function(term)
      return counts[fingerprint(term)] == #branches
    end)
    table.move(shared, 1, index == 1 and #shared or 0, #into + 1, into)
    always_holds = always_holds or #rest == 0
    rests[#rests + 1] = #rest > 0 and exprs.connect("and", rest) or nil
  end
  into[#into + 1] = not always_holds and exprs.connect("or", rests) or nil
end

---@param list lamina.sql.Expr[]
---@return lamina.sql.Expr[]
function tests.factored(list)
  local factored = {}
  for _, test in ipairs(list) do
    add_factored(test, factored)
  end
  return factored
end

---@param test lamina.sql.Expr over several tables
---@param is_local fun(term: lamina.sql.Expr): boolean
---@return lamina.sql.Expr? test that follows from it, and has only such terms
function tests.implied(test, is_local)
  if test.kind ~= "call" or test.name ~= "or" then
    return nil
  end
  local branches = {}
  for index, branch in ipairs(exprs.terms(test, "or")) do
    local terms = tests.split(exprs.terms(branch, "and"), is_local)
    if #terms == 0 then
      return nil
    end
    branches[index] = exprs.connect("and", terms)
  end
  return exprs.connect("or", branches)
end

return tests
