---How a value becomes one of another type, and which type several values meet in.
local core = require("lamina.core")
local exprs = require("lamina.sql.tree.exprs")
local types = require("lamina.sql.tree.types")

local ANY, BIGINT, BOOLEAN, DOUBLE, NULL, STRING =
  types.ANY, types.BIGINT, types.BOOLEAN, types.DOUBLE, types.NULL, types.STRING

local conversion = {}

local NARROW_DIGITS = 18
local DIGITS_OF_DOUBLE = 15
local DIGITS_OF_FLOAT = 7

---@param value lamina.sql.Expr a constant that is not NULL
---@param type lamina.sql.Type
---@return lamina.sql.Expr? constant if it plainly converts
local function converted_constant(value, type)
  local from = value.type
  if not (from.soft and from.is_number and type.is_number) then
    return nil
  elseif type == DOUBLE then
    return exprs.constant(type, tonumber(value.value) * 1.0)
  elseif type.is_integer and from.is_integer and from.precision < type.precision then
    return exprs.constant(type, value.value)
  end
  local fits = type.kind == "decimal" and from.scale <= type.scale
    and from.precision - from.scale <= type.precision - type.scale
  return fits and exprs.constant(type, value.value) or nil
end

---The result is held as `type`, but may keep a type of its own that reads otherwise.
---@param value lamina.sql.Expr
---@param type lamina.sql.Type
---@param mode? lamina.sql.CastMode
---@param label? string by default the column that it is
---@return lamina.sql.Expr
local function convert(value, type, mode, label)
  local from = value.type
  if from == NULL then
    return exprs.constant(type, nil)
  elseif from.code == type.code then
    return value
  elseif value.kind == "constant" then
    local constant = value.value == nil and exprs.constant(type, nil) or converted_constant(value, type)
    if constant then
      return constant
    end
  end
  if type.kind == "decimal" then
    value = value.exactly and from == DOUBLE and value.kind ~= "parameter" and value.exactly() or value
  elseif from.soft and not type.is_number and type ~= BOOLEAN and not type.is_time then
    value = convert(value, from.reads_as)
  end
  label = label or value.kind == "column" and value.name and ("column '%s'"):format(value.name) or nil
  return { value, kind = "cast", type = type, mode = mode or "cast", label = label }
end

conversion.to = convert

---As `to`, but the result has exactly that type.
---@param value lamina.sql.Expr
---@param type lamina.sql.Type
---@param mode? lamina.sql.CastMode
---@return lamina.sql.Expr
function conversion.typed(value, type, mode)
  value = convert(value, type, mode)
  if value.type == type then
    return value
  end
  return value.kind == "constant" and exprs.constant(type, value.value)
    or { value, kind = "cast", type = type, mode = "cast", collation = value.collation }
end

---Being json is a mark on a value of text. Others may share that value, so a change of it makes a new one.
---@param value lamina.sql.Expr
---@param is_json boolean
---@return lamina.sql.Expr
function conversion.marked(value, is_json)
  if (value.is_json or false) == is_json then
    return value
  end
  return { value, kind = "cast", type = value.type, mode = "cast", is_json = is_json or nil }
end

---@param value lamina.sql.Expr
---@return lamina.sql.Expr # in the type that it reads as
function conversion.settled(value)
  return conversion.typed(value, value.type.reads_as)
end

---@param value lamina.sql.Expr
---@return lamina.sql.Expr
function conversion.text(value)
  return convert(value, STRING)
end

---@param real number
---@return lamina.sql.Type|false
local function shortest_digits(real)
  local mantissa, exponent = core.sql.spell(real):match("^([^e]*)e?(.*)")
  local type = types.of_digits(mantissa, true)
  if not type or exponent == "" then
    return type or false
  end
  local shift = math.tointeger(tonumber(exponent))
  local scale = math.max(type.scale - shift, 0)
  local precision = math.max(type.precision - type.scale + shift, 0) + scale
  return precision <= types.MOST_DIGITS and types.decimal(precision, scale, true)
end

---Where only the places matter, most values then share a program.
---@param type lamina.sql.Type|false|nil
---@return lamina.sql.Type|false
local function roomy(type)
  if not type or type.kind ~= "decimal" then
    return type or false
  end
  return types.decimal(math.max(type.precision, NARROW_DIGITS), type.scale, type.soft)
end

---@param real number
---@return lamina.sql.Type|false
local function shortest_places(real)
  return roomy(shortest_digits(real))
end

---A bound Lua float counts as a literal of its shortest digits.
---@param binder lamina.sql.Binder
---@param value lamina.sql.Expr
---@param digits_matter? boolean
---@return lamina.sql.Expr
function conversion.as_literal(binder, value, digits_matter)
  local type = value.kind == "parameter" and value.type == DOUBLE
    and binder:observe(value, digits_matter and shortest_digits or shortest_places)
  return type and { value, kind = "cast", type = type, mode = "cast" } or value
end

---@param value lamina.sql.Expr
---@return boolean
function conversion.is_literal(value)
  return value.type.soft or value.kind == "parameter" and value.type == DOUBLE
end

---@param integer integer
---@return lamina.sql.Type
local function integer_digits(integer)
  return types.integer_literal(#tostring(integer):match("[0-9]+"))
end

---Beside a literal with a point a bound integer is a literal too, so `? / ?` is as exact as `0.7 / 10`.
---@param binder lamina.sql.Binder
---@param value lamina.sql.Expr
---@param other lamina.sql.Expr
---@return lamina.sql.Expr
function conversion.integer_beside(binder, value, other)
  local is_literal = value.kind == "parameter" and value.type == BIGINT and not other.type.is_integer
    and conversion.is_literal(other)
  local exact = is_literal and binder:observe(value, integer_digits)
  return exact and conversion.typed(value, exact) or value
end

---Makes a double exact again if it only came from literals and integers.
---@param binder lamina.sql.Binder
---@param value lamina.sql.Expr
---@param digits_matter? boolean
---@return lamina.sql.Expr
function conversion.exactly(binder, value, digits_matter)
  return value.exactly and value.exactly() or conversion.as_literal(binder, value, digits_matter)
end

---@param text string
---@return lamina.sql.Type|false
local function spelt_digits(text)
  return types.of_digits(text) or tonumber(text) ~= nil and DOUBLE
end

---@param text string
---@return lamina.sql.Type|false
local function spelt_places(text)
  return roomy(spelt_digits(text))
end

---@param text string
---@return lamina.sql.Type
local function spelt_time(text)
  return #text <= #"2000-01-01" and types.DATE or types.TIMESTAMP
end

---@param binder lamina.sql.Binder
---@param value lamina.sql.Expr text
---@param digits_matter? boolean
---@return lamina.sql.Expr? number that a literal or a parameter spells
function conversion.spelt_number(binder, value, digits_matter)
  local classify = digits_matter and spelt_digits or spelt_places
  local type = value.type.kind == "string" and binder:observe(value, classify)
  return type and convert(value, type) or nil
end

---@param value lamina.sql.Expr text
---@return lamina.sql.Expr # a bigint or a double, whichever it spells
function conversion.any_number(value)
  local label = value.kind == "column" and value.name and ("column '%s'"):format(value.name) or nil
  return { value, kind = "call", name = "number", type = ANY, label = label }
end

---@param binder lamina.sql.Binder
---@param value lamina.sql.Expr
---@return lamina.sql.Expr # a date or a timestamp, if it is text or NULL
function conversion.time(binder, value)
  if not (value.type.is_text or value.type == NULL) then
    return value
  end
  return convert(value, value.type.kind == "string" and binder:observe(value, spelt_time) or types.TIMESTAMP)
end

---Text converts to the type beside it, but never so that a digit or a time of day is lost.
---@param binder lamina.sql.Binder
---@param value lamina.sql.Expr text
---@param other lamina.sql.Type
---@param is_compared boolean
---@return lamina.sql.Expr
function conversion.beside(binder, value, other, is_compared)
  if other == types.DATE then
    return conversion.time(binder, value)
  elseif other == types.TEST then
    other = BIGINT
  elseif not other.precision then
    return convert(value, other)
  end
  local number = conversion.spelt_number(binder, value, not is_compared)
  if number then
    return number
  elseif other.kind ~= "decimal" or other.soft then
    return conversion.any_number(value)
  elseif not is_compared then
    local precision = math.min(other.precision + 10, types.MOST_DIGITS)
    return convert(value, types.decimal(precision, other.scale), "exact")
  end
  local room = types.MOST_DIGITS - (other.precision - other.scale)
  local scale = math.max(other.scale, math.min(NARROW_DIGITS, room))
  return convert(value, types.decimal(types.MOST_DIGITS, scale))
end

---Why values have to share a type: to be one result, to be ordered among themselves, or to be told apart.
---@alias lamina.sql.Purpose "result"|"order"|"equality"

---@param left lamina.sql.Type
---@param right lamina.sql.Type
---@param purpose lamina.sql.Purpose
---@return lamina.sql.Type
local function common_real(left, right, purpose)
  local real, other = left, right
  if not real.is_real then
    real, other = right, left
  end
  if purpose == "equality" and other.is_integer and other.precision > DIGITS_OF_DOUBLE then
    return ANY -- Where a bigint and a double compare without rounding.
  end
  return other.soft and (not other.is_integer or other.precision <= DIGITS_OF_FLOAT) and real or DOUBLE
end

---@param left lamina.sql.Type
---@param right lamina.sql.Type
---@param purpose lamina.sql.Purpose
---@return lamina.sql.Type
local function common_number(left, right, purpose)
  if left.is_real or right.is_real then
    return common_real(left, right, purpose)
  end
  local soft, scale = left.soft and right.soft, math.max(left.scale, right.scale)
  local precision = scale + math.max(left.precision - left.scale, right.precision - right.scale)
  if left.is_integer and right.is_integer then
    local fits_int = (left == types.INT or right == types.INT)
      and math.min(left.precision, right.precision) < types.INT.precision
    return soft and types.integer_literal(precision) or fits_int and types.INT or BIGINT
  elseif purpose == "equality" then
    return types.decimal(math.min(precision, types.MOST_DIGITS), scale, soft)
  end
  local has_decimal = left.kind == "decimal" and not left.soft or right.kind == "decimal" and not right.soft
  if not has_decimal and not (soft and precision <= types.MOST_DIGITS) then
    return DOUBLE
  end
  return types.decimal(precision, scale, soft)
end

---@param left lamina.sql.Type
---@param right lamina.sql.Type
---@param purpose lamina.sql.Purpose
---@return lamina.sql.Type? nil if they do not go together
local function common_type(left, right, purpose)
  if left == right or right == NULL then
    return left
  elseif left == NULL then
    return right
  elseif left.kind == right.kind and not left.is_number then
    return left.soft and right or left
  elseif left.is_time or right.is_time then
    return left.is_time and right.is_time and types.TIMESTAMP or nil
  end
  left, right = left.kind == "boolean" and types.INT or left, right.kind == "boolean" and types.INT or right
  if left.is_number and right.is_number then
    return left == right and left or common_number(left, right, purpose)
  end
  local has_binary = left == types.BINARY or right == types.BINARY
  return (purpose == "result" or not has_binary) and ANY or nil
end

conversion.common_type = common_type

---A decimal that no double spells stays text, so that no digit is lost.
---@param value lamina.sql.Expr
---@return lamina.sql.Expr
local function to_any(value)
  local type = value.type
  if type.kind ~= "decimal" or type.soft or type.precision <= DIGITS_OF_DOUBLE then
    return convert(value, ANY)
  end
  local is_spelt = exprs.test("=", convert(convert(value, DOUBLE), type, "try"), value)
  return exprs.call("case", ANY, { is_spelt, convert(value, ANY), convert(convert(value, STRING), ANY) })
end

---@param binder lamina.sql.Binder
---@param value lamina.sql.Expr text
---@param other lamina.sql.Type
---@param purpose lamina.sql.Purpose
---@return lamina.sql.Expr
local function text_among(binder, value, other, purpose)
  if purpose ~= "result" then
    return conversion.beside(binder, value, other, purpose == "equality")
  elseif other.kind == "decimal" and not other.soft then
    return value.type == ANY and conversion.beside(binder, value, other, false)
      or conversion.spelt_number(binder, value, true) or value
  end
  return (other.is_number or other == types.TEST) and value or conversion.beside(binder, value, other, false)
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param what string the operator
---@param left lamina.sql.Type
---@param right lamina.sql.Type
---@param advice? string
---@return any never
function conversion.refuse(binder, at, what, left, right, advice)
  if not advice and (left.is_time or right.is_time) then
    advice = "write a date as DATE '2024-01-31', or Unix seconds as CAST(n AS timestamp)"
  end
  return binder:fail(at, "%s cannot take %s and %s; %s", what, types.describe(left), types.describe(right),
    advice or "write a CAST of one of them")
end

---Converts values, in place, to the type that they meet in.
---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param what string the operator, for a message
---@param values lamina.sql.Expr[]
---@param purpose lamina.sql.Purpose
---@return lamina.sql.Type
function conversion.unify(binder, at, what, values, purpose)
  local has_decimal, has_float, all_literals, has_text = false, false, true, false
  for _, value in ipairs(values) do
    has_decimal = has_decimal or types.is_decimal(value.type)
    has_float = has_float or value.type == types.FLOAT
    all_literals = all_literals and conversion.is_literal(value)
    has_text = has_text or value.type.is_text or false
  end
  local type = NULL
  local function include(value)
    type = common_type(type, value.type, purpose) or conversion.refuse(binder, at, what, type, value.type)
  end
  for index, value in ipairs(values) do
    values[index] = has_decimal and conversion.exactly(binder, value)
      or (all_literals or has_float) and conversion.as_literal(binder, value) or value
    if not value.type.is_text then
      include(values[index])
    end
  end
  local other = type
  for index, value in ipairs(has_text and values or {}) do
    if value.type.is_text then
      values[index] = other == NULL and value or text_among(binder, value, other, purpose)
      include(values[index])
    end
  end
  if other == NULL and type == ANY and purpose ~= "result" then
    for _, value in ipairs(values) do
      type = value.type.kind == "string" and STRING or type
    end
  end
  for index, value in ipairs(values) do
    values[index] = type == ANY and purpose == "result" and to_any(value) or convert(value, type)
  end
  return type
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param value lamina.sql.Expr
---@return lamina.sql.Expr # a boolean
function conversion.truth(binder, at, value)
  if value.type.is_time or value.type == types.BINARY then
    binder:fail(at, "a condition cannot be a %s; write a comparison", value.type.name)
  end
  return convert(value, BOOLEAN)
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param what string
---@param value lamina.sql.Expr
---@return lamina.sql.Expr # a number, or one of no fixed type
function conversion.number(binder, at, what, value)
  local type = value.type
  if type.is_text then
    return conversion.spelt_number(binder, value, true) or conversion.any_number(value)
  elseif type == NULL or type.kind == "boolean" then
    return conversion.typed(value, BIGINT)
  elseif not type.is_number then
    binder:fail(at, "%s takes a number, not a %s; write %s", what, type.name,
      type.is_time and "datediff(), extract() or unixepoch()" or "a CAST")
  end
  return value
end

return conversion
