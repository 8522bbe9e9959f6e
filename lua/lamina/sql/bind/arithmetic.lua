---The types of `+`, `-`, `*`, `/` and `%`, over numbers and over times.
local conversion = require("lamina.sql.bind.conversion")
local exprs = require("lamina.sql.tree.exprs")
local types = require("lamina.sql.tree.types")

local ANY, BIGINT, DATE, DOUBLE, FLOAT, NULL, TIMESTAMP =
  types.ANY, types.BIGINT, types.DATE, types.DOUBLE, types.FLOAT, types.NULL, types.TIMESTAMP
local call, convert, is_decimal = exprs.call, conversion.to, types.is_decimal

local arithmetic = {}

-- A quotient of literals mostly becomes a double, so it needs more digits than one has.
local EXTRA_PLACES_OF_LITERALS = 18

local MONTHS = { year = 12, quarter = 3, month = 1 }
local DAYS = { week = 7, day = 1 }
local MICROSECONDS = {
  week = 604800000000,
  day = 86400000000,
  hour = 3600000000,
  minute = 60000000,
  second = 1000000,
  millisecond = 1000,
  microsecond = 1,
}

---Hive's and Spark's rules.
---@param operator string
---@param left lamina.sql.Type
---@param right lamina.sql.Type
---@return integer precision
---@return integer scale
local function result_digits(operator, left, right)
  local left_whole, right_whole = left.precision - left.scale, right.precision - right.scale
  local scale = math.max(left.scale, right.scale)
  if operator == "*" then
    return left.precision + right.precision + 1, left.scale + right.scale
  elseif operator == "/" then
    scale = math.max(6, left.scale + right.precision + 1)
    return left_whole + right.scale + scale, scale
  elseif operator == "%" then
    return math.min(left_whole, right_whole) + scale, scale
  end
  return scale + math.max(left_whole, right_whole) + 1, scale
end

---@param operator string
---@param left lamina.sql.Expr
---@param right lamina.sql.Expr
---@return lamina.sql.Expr
local function in_doubles(operator, left, right)
  return call(operator, DOUBLE, { convert(left, DOUBLE), convert(right, DOUBLE) })
end

---@param operator string
---@param left lamina.sql.Expr
---@param right lamina.sql.Expr
---@return lamina.sql.Expr
local function in_decimals(operator, left, right)
  return call(operator, types.decimal(result_digits(operator, left.type, right.type)), { left, right })
end

---@param operator string
---@param left lamina.sql.Expr
---@param right lamina.sql.Expr
---@return lamina.sql.Expr
local function of_literals(operator, left, right)
  local precision, scale = result_digits(operator, left.type, right.type)
  if left.type.is_integer and right.type.is_integer then
    local digits = operator == "/" and left.type.precision or operator == "*" and precision - 1 or precision
    return call(operator, types.integer_literal(digits), { left, right })
  elseif operator == "/" then
    precision, scale = precision + EXTRA_PLACES_OF_LITERALS, scale + EXTRA_PLACES_OF_LITERALS
  end
  if precision > types.MOST_DIGITS then
    local result = in_doubles(operator, left, right)
    function result.exactly()
      return in_decimals(operator, left, right)
    end

    return result
  end
  return call(operator, types.decimal(precision, scale, true), { left, right })
end

---A quotient of literals has been rounded, so the division goes last: `1.0 / 3 * 3` is `1.0 * 3 / 3`.
---@param operator string
---@param left lamina.sql.Expr
---@param right lamina.sql.Expr
---@return lamina.sql.Expr? nil if neither is a quotient, or the digits do not suffice
local function of_fractions(operator, left, right)
  local function parts(value)
    if value.kind == "call" and value.name == "/" and not value.type.is_integer then
      local divisor = value[2] -- As a decimal, its products cannot overflow 64 bits.
      return value[1], convert(divisor, types.decimal(divisor.type.precision, divisor.type.scale, true))
    end
    return value, nil
  end
  local function product(one, other)
    return one and other and of_literals("*", one, other) or one or other
  end
  local first, first_divisor = parts(left)
  local second, second_divisor = parts(right)
  local divisor = product(first_divisor, second_divisor)
  if not divisor or operator == "/" or operator == "%" then
    return nil
  elseif operator ~= "*" then
    first, second = product(first, second_divisor), product(second, first_divisor)
  end
  local dividend = first.type.soft and second.type.soft and of_literals(operator, first, second)
  local result = dividend and dividend.type.soft and divisor.type.soft and of_literals("/", dividend, divisor)
  return result and result.type.soft and result or nil
end

---@param value lamina.sql.Expr
---@return boolean
local function could_be_exact(value)
  return value.type.precision ~= nil or value.exactly ~= nil or conversion.is_literal(value)
end

---@param binder lamina.sql.Binder
---@param operator string
---@param left lamina.sql.Expr
---@param right lamina.sql.Expr
---@return lamina.sql.Expr
local function of_numbers(binder, operator, left, right)
  left, right = conversion.integer_beside(binder, left, right), conversion.integer_beside(binder, right, left)
  if is_decimal(left.type) or is_decimal(right.type) then
    left, right = conversion.exactly(binder, left, true), conversion.exactly(binder, right, true)
  elseif conversion.is_literal(left) and conversion.is_literal(right) then
    left, right = conversion.as_literal(binder, left, true), conversion.as_literal(binder, right, true)
  end
  local first, second = left.type, right.type
  if first.soft and second.soft then
    return of_fractions(operator, left, right) or of_literals(operator, left, right)
  elseif first.is_integer and second.is_integer then
    return call(operator, BIGINT, { left, right })
  elseif (is_decimal(first) or is_decimal(second)) and first.precision and second.precision then
    return in_decimals(operator, left, right)
  elseif (first == ANY or first.is_integer) and (second == ANY or second.is_integer) then
    return call(operator, ANY, { convert(left, ANY), convert(right, ANY) })
  end
  local function is_float(value)
    return value.type == FLOAT or not value.type.is_integer and conversion.is_literal(value)
  end
  if (first == FLOAT or second == FLOAT) and is_float(left) and is_float(right) then
    return convert(in_doubles(operator, convert(left, FLOAT), convert(right, FLOAT)), FLOAT)
  end
  local result = in_doubles(operator, left, right)
  -- So `n * 0.1 * price` is what `price * n * 0.1` is.
  if operator ~= "/" and could_be_exact(left) and could_be_exact(right) then
    local exact
    function result.exactly()
      if exact == nil then
        local one, other = conversion.exactly(binder, left, true), conversion.exactly(binder, right, true)
        exact = one.type.precision and other.type.precision and in_decimals(operator, one, other) or false
      end
      return exact or nil
    end
  end
  return result
end

---@param count lamina.sql.Expr a bigint
---@param factor integer
---@return lamina.sql.Expr
local function times(count, factor)
  return factor == 1 and count or call("*", BIGINT, { count, exprs.constant(BIGINT, factor) })
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param amount lamina.sql.Expr
---@param factor integer
---@return lamina.sql.Expr # a bigint; one that would have a fraction is an error
local function whole(binder, at, amount, factor)
  amount = conversion.number(binder, at, "INTERVAL", amount)
  if amount.type.is_integer then
    return times(convert(amount, BIGINT), factor)
  end
  local product = of_numbers(binder, "*", amount, exprs.constant(types.integer_literal(12), factor))
  return convert(product, BIGINT, "assign", "INTERVAL")
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast the interval
---@param amount lamina.sql.Expr
---@param type lamina.sql.Type
---@return lamina.sql.Expr? # in days for a date, or else microseconds; nil if it has no fixed length
function arithmetic.length(binder, at, amount, type)
  local factor = (type == DATE and DAYS or MICROSECONDS)[at.unit]
  return factor and whole(binder, at, amount, factor)
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast the interval
---@param operator string
---@param time lamina.sql.Expr
---@param amount lamina.sql.Expr
---@return lamina.sql.Expr
function arithmetic.shift(binder, at, operator, time, amount)
  time = conversion.time(binder, time)
  local unit, sign = at.unit, operator == "-" and -1 or 1
  if not time.type.is_time then
    binder:fail(at, "%s cannot take %s and INTERVAL; write a date or a timestamp beside an INTERVAL",
      operator, types.describe(time.type))
  elseif MONTHS[unit] then
    return call("add_months", time.type, { time, whole(binder, at, amount, sign * MONTHS[unit]) })
  elseif DAYS[unit] and time.type == DATE then
    return call("add_days", DATE, { time, whole(binder, at, amount, sign * DAYS[unit]) })
  end
  local microseconds = whole(binder, at, amount, sign * MICROSECONDS[unit])
  return call("add_microseconds", TIMESTAMP, { convert(time, TIMESTAMP), microseconds })
end

---@param binder lamina.sql.Binder
---@param value lamina.sql.Expr beside a date
---@param may_be_date boolean
---@return lamina.sql.Expr
local function days_or_date(binder, value, may_be_date)
  if value.type == NULL then
    return exprs.constant(BIGINT, nil)
  elseif value.type.is_text then
    return conversion.spelt_number(binder, value) or convert(value, may_be_date and DATE or BIGINT, "assign")
  end
  -- Lua's arithmetic readily makes a float of a whole number.
  return value.kind == "parameter" and value.type == DOUBLE and convert(value, BIGINT, "assign") or value
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param operator string
---@param left lamina.sql.Expr
---@param right lamina.sql.Expr
---@return lamina.sql.Expr
local function of_times(binder, at, operator, left, right)
  local first, second = left.type, right.type
  if operator == "+" and second == DATE then
    left, right = right, left
  elseif operator == "-" and second == DATE and (first.is_text or first == NULL) then
    left = convert(left, DATE, "assign")
  end
  if left.type == DATE and (operator == "+" or operator == "-") then
    right = days_or_date(binder, right, operator == "-")
    if right.type.is_integer then
      return call("add_days", DATE, { left, times(convert(right, BIGINT), operator == "-" and -1 or 1) })
    elseif right.type == DATE and operator == "-" then
      return call("days_between", BIGINT, { left, right })
    end
  end
  local advice = first.is_time and second.is_time and "write datediff(a, b), or unixepoch(a) - unixepoch(b)"
    or "write + INTERVAL '1' DAY or the like, or take a number from it with extract()"
  return conversion.refuse(binder, at, operator, first, second, advice)
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param operator string
---@param value lamina.sql.Expr
---@param other lamina.sql.Type
---@return lamina.sql.Expr
local function operand(binder, at, operator, value, other)
  if value.type.is_text and other.is_number then
    return conversion.beside(binder, value, other, false)
  elseif value.type == NULL and other.is_number then
    return exprs.constant(other, nil)
  end
  return conversion.number(binder, at, operator, value)
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param operator string
---@param left lamina.sql.Expr
---@param right lamina.sql.Expr
---@return lamina.sql.Expr
function arithmetic.apply(binder, at, operator, left, right)
  if left.type.is_time or right.type.is_time then
    return of_times(binder, at, operator, left, right)
  elseif left.type == types.BINARY or right.type == types.BINARY then
    conversion.refuse(binder, at, operator, left.type, right.type)
  end
  if left.type.is_text then
    left = conversion.spelt_number(binder, left, true) or left
  end
  if right.type.is_text then
    right = conversion.spelt_number(binder, right, true) or right
  end
  local first, second = left.type, right.type
  left, right = operand(binder, at, operator, left, second), operand(binder, at, operator, right, first)
  return of_numbers(binder, operator, left, right)
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param name "negate"|"abs"
---@param value lamina.sql.Expr
---@return lamina.sql.Expr
function arithmetic.signed(binder, at, name, value)
  value = conversion.number(binder, at, name == "negate" and "-" or name, value)
  value = value.type == types.INT and convert(value, BIGINT) or conversion.as_literal(binder, value, true)
  local result = call(name, value.type, { value })
  function result.exactly()
    local exact = value.exactly and value.exactly()
    return exact and call(name, exact.type, { exact })
  end

  result.exactly = value.exactly and result.exactly
  return result
end

return arithmetic
