---The types of expressions. Each exists once, so they compare with `==`.
---
---A *soft* type is held as its kind says, but reads as another unless something asks for it: a literal with a
---point is an exact decimal that reads as a double, and a comparison is a boolean that reads as 1 or 0. A
---soft integer is a literal, which has only the digits that it shows. Soft text is JSON.
local types = {}

---@class lamina.sql.Type
---@field kind string
---@field name string as a table's column has it
---@field code integer the kind, precision and scale of a `lamina_type`, a byte each
---@field precision integer digits; only an exact number has these two
---@field scale integer
---@field soft? true
---@field reads_as lamina.sql.Type
---@field is_number? true
---@field is_integer? true
---@field is_real? true
---@field is_time? true
---@field is_text? true it converts to whatever it meets

local MOST_DIGITS = 38
local LEAST_KEPT_SCALE = 6
local DECIMAL_CODE = 6

types.MOST_DIGITS = MOST_DIGITS

local by_name = {} ---@type table<string, lamina.sql.Type>

---@param kind string
---@param code integer
---@param traits table
---@return lamina.sql.Type
local function define(kind, code, traits)
  traits.kind, traits.code, traits.name = kind, code, traits.name or kind
  traits.reads_as = traits.reads_as or traits
  if not traits.soft then
    by_name[traits.name] = traits
  end
  return traits
end

types.BOOLEAN = define("boolean", 1, {})
types.INT = define("int", 2, { is_number = true, is_integer = true, precision = 10, scale = 0 })
types.BIGINT = define("bigint", 3, { is_number = true, is_integer = true, precision = 20, scale = 0 })
types.FLOAT = define("float", 4, { is_number = true, is_real = true })
types.DOUBLE = define("double", 5, { is_number = true, is_real = true })
types.STRING = define("string", 7, { is_text = true })
types.BINARY = define("binary", 8, {})
types.DATE = define("date", 9, { is_time = true })
types.TIMESTAMP = define("timestamp", 10, { is_time = true })
types.ANY = define("any", 254, { is_text = true })
types.NULL = define("null", 7, { soft = true, reads_as = types.STRING })
types.TEST = define("boolean", 1, { soft = true, reads_as = types.BIGINT })
types.JSON = define("string", 7, { soft = true, is_text = true, reads_as = types.STRING })

by_name.json = types.STRING -- A column of this type is marked `is_json`.

local decimals, integer_literals = {}, {} ---@type table<integer, lamina.sql.Type>, lamina.sql.Type[]

for digits = 1, types.BIGINT.precision do
  integer_literals[digits] = define("bigint", types.BIGINT.code, {
    soft = true,
    is_number = true,
    is_integer = true,
    precision = digits,
    scale = 0,
    reads_as = types.BIGINT,
  })
end

---@param digits integer
---@return lamina.sql.Type
function types.integer_literal(digits)
  return integer_literals[math.min(digits, #integer_literals)]
end

---Past 38 digits it gives up places, but keeps six.
---@param precision integer
---@param scale integer
---@param soft? boolean
---@return lamina.sql.Type
function types.decimal(precision, scale, soft)
  if precision > MOST_DIGITS then
    scale = math.max(MOST_DIGITS - (precision - scale), math.min(scale, LEAST_KEPT_SCALE))
    precision = MOST_DIGITS
  end
  local code = DECIMAL_CODE | math.max(precision, 1) << 8 | scale << 16
  local key = soft and -code or code
  decimals[key] = decimals[key] or define("decimal", code, {
    name = ("decimal(%d,%d)"):format(math.max(precision, 1), scale),
    is_number = true,
    precision = math.max(precision, 1),
    scale = scale,
    soft = soft or nil,
    reads_as = soft and types.DOUBLE or nil,
  })
  return decimals[key]
end

---@param type lamina.sql.Type
---@return boolean # it is a decimal, and no literal
function types.is_decimal(type)
  return type.kind == "decimal" and not type.soft
end

---@param name string in Lamina's own spelling
---@return lamina.sql.Type
function types.named(name)
  local type = by_name[name]
  if type then
    return type
  end
  local precision, scale = name:match("^decimal%((%d+),(%d+)%)$")
  return types.decimal(math.tointeger(precision) or 0, math.tointeger(scale) or 0)
end

---@param text string
---@param soft? boolean
---@return lamina.sql.Type? type that holds exactly these digits, if they are a plain number and one does
function types.of_digits(text, soft)
  local whole, point, fraction = text:match("^ *[+-]?0*([0-9]*)(%.?)([0-9]*) *$")
  if not whole or #whole + #fraction > MOST_DIGITS or not text:find("[0-9]") then
    return nil
  elseif point == "" and math.type(tonumber(text)) == "integer" then
    return soft and types.integer_literal(math.max(#whole, 1)) or types.BIGINT
  end
  return types.decimal(#whole + #fraction, #fraction, soft)
end

---@param type lamina.sql.Type
---@return string # for a message
function types.describe(type)
  if type == types.ANY then
    return "a value of no fixed type"
  end
  return type.is_number and type.reads_as.name or type.name
end

return types
