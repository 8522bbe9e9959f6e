---The scalar functions that the engine computes, and their types.
local arithmetic = require("lamina.sql.bind.arithmetic")
local comparison = require("lamina.sql.bind.comparison")
local conversion = require("lamina.sql.bind.conversion")
local exprs = require("lamina.sql.tree.exprs")
local sqlite_functions = require("lamina.sql.bind.sqlite_functions")
local types = require("lamina.sql.tree.types")
local words = require("lamina.sql.tree.words")

local BIGINT, BINARY, DATE, STRING, TIMESTAMP =
  types.BIGINT, types.BINARY, types.DATE, types.STRING, types.TIMESTAMP
local call, constant, convert, text = exprs.call, exprs.constant, conversion.to, conversion.text

local functions = {}

---It may change `arguments`, and gives nothing if SQLite is to take the call.
---@alias lamina.sql.Function
---| fun(binder: lamina.sql.Binder, at: lamina.sql.Ast, arguments: table, name: string): lamina.sql.Expr?

---@type table<string, { least: integer, most: number, bind: lamina.sql.Function }>
local KNOWN = {}

---@param names string
---@param least integer
---@param most number
---@param bind lamina.sql.Function
local function define(names, least, most, bind)
  for name in pairs(words.set(names)) do
    KNOWN[name] = { least = least, most = most, bind = bind }
  end
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param name string
---@param arguments lamina.sql.Expr[]
---@return lamina.sql.Expr
function functions.call(binder, at, name, arguments)
  local known = KNOWN[name]
  if known and (#arguments < known.least or #arguments > known.most) then
    binder:fail(at, "wrong number of arguments to function %s()", name)
  end
  local collation = comparison.collation(arguments)
  local result = known and known.bind(binder, at, arguments, name)
    or sqlite_functions.call(binder, at, name, arguments)
  if collation and collation.is_explicit and result.type.kind == "string" and result.kind ~= "column" then
    result.collation = collation
  end
  return result
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param name string
---@param value lamina.sql.Expr
---@return lamina.sql.Expr
function functions.integer(binder, at, name, value)
  return convert(conversion.number(binder, at, name, value), BIGINT)
end

local integer = functions.integer

---Tests and values take turns, and the last value is for all other rows.
---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param name string
---@param branches lamina.sql.Expr[]
---@return lamina.sql.Expr
function functions.case(binder, at, name, branches)
  local values = {}
  for index = 2, #branches, 2 do
    values[#values + 1] = branches[index]
  end
  values[#values + 1] = branches[#branches]
  local collation, type = comparison.collation(values), conversion.unify(binder, at, name, values, "result")
  for index, value in ipairs(values) do
    branches[math.min(2 * index, #branches)] = value
  end
  local result = call("case", type, branches)
  result.collation = type.kind == "string" and collation and collation.is_explicit and collation or nil
  return result
end

-- Functions that pass values through

define("coalesce ifnull nvl", 2, math.huge, function(binder, at, arguments, name)
  return call("coalesce", conversion.unify(binder, at, name, arguments, "result"), arguments)
end)

define("iif if", 3, 3, function(binder, at, arguments, name)
  arguments[1] = conversion.truth(binder, at, arguments[1])
  return functions.case(binder, at, name, arguments)
end)

define("nullif", 2, 2, function(binder, at, arguments)
  local value, other = arguments[1], arguments[2]
  local is_equal = comparison.values(binder, at, "=", value, other)
  return call("case", value.type, { is_equal, constant(value.type, nil), value })
end)

define("likely unlikely likelihood", 1, 2, function(_, _, arguments)
  return arguments[1]
end)

define("greatest least", 1, math.huge, function(binder, at, arguments, name)
  return call(name, conversion.unify(binder, at, name, arguments, "order"), arguments)
end)

define("min max", 2, math.huge, function(binder, at, arguments, name)
  local collation = comparison.collation(arguments)
  local type, nulls = conversion.unify(binder, at, name, arguments, "order"), {}
  local best = arguments[1]
  for index, argument in ipairs(arguments) do
    nulls[index] = exprs.test("is_null", argument)
    if collation and index > 1 then
      local keys = { comparison.key(argument, collation), comparison.key(best, collation) }
      best = call("case", type, { call(name == "min" and "<" or ">", types.TEST, keys), argument, best })
    end
  end
  best = collation and best or call(name == "min" and "least" or "greatest", type, arguments)
  return call("case", type, { exprs.connect("or", nulls), constant(type, nil), best })
end)

-- Numbers

define("abs", 1, 1, function(binder, at, arguments)
  return arithmetic.signed(binder, at, "abs", arguments[1])
end)

define("sign", 1, 1, function(binder, at, arguments, name)
  return call(name, BIGINT, { conversion.number(binder, at, name, arguments[1]) })
end)

define("mod", 2, 2, function(binder, at, arguments)
  return arithmetic.apply(binder, at, "%", arguments[1], arguments[2])
end)

---@param type lamina.sql.Type
---@param places integer? nil if they differ from row to row
---@return lamina.sql.Type
local function rounded_type(type, places)
  if type.kind ~= "decimal" then
    return type
  end
  local scale = math.max(math.min(places or type.scale, type.scale), 0)
  return types.decimal(math.min(type.precision - type.scale + 1 + scale, types.MOST_DIGITS), scale, type.soft)
end

define("round", 1, 2, function(binder, at, arguments, name)
  local value, places = conversion.number(binder, at, name, arguments[1]), arguments[2] or constant(BIGINT, 0)
  local sets_scale = value.type.kind == "decimal" and places.type.is_integer
  local known = sets_scale and binder:observe(places, math.tointeger)
  return call(name, rounded_type(value.type, known or nil), { value, integer(binder, at, name, places) })
end)

define("floor ceil ceiling trunc", 1, 1, function(binder, at, arguments, name)
  local value = conversion.number(binder, at, name, arguments[1])
  return call(name == "ceiling" and "ceil" or name, rounded_type(value.type, 0), { value })
end)

-- Text

---@param arguments lamina.sql.Expr[]
---@return lamina.sql.Expr[] arguments
local function texts(arguments)
  for index, argument in ipairs(arguments) do
    arguments[index] = text(argument)
  end
  return arguments
end

---@param value lamina.sql.Expr
---@return lamina.sql.Expr
local function text_or_bytes(value)
  return value.type == BINARY and value or text(value)
end

---@type lamina.sql.Function
local function of_texts(_, _, arguments, name)
  return call(name, STRING, texts(arguments))
end

define("lower upper", 1, 1, of_texts)
define("trim ltrim rtrim", 1, 2, of_texts)
define("replace regexp_replace", 3, 3, of_texts)

define("concat", 1, math.huge, function(_, _, arguments, name)
  for _, argument in ipairs(arguments) do
    if argument.type ~= BINARY then
      return call(name, STRING, texts(arguments))
    end
  end
  return call(name, BINARY, arguments)
end)

define("length", 1, 1, function(_, _, arguments, name)
  return call(name, BIGINT, { text_or_bytes(arguments[1]) })
end)

define("substr substring", 2, 3, function(binder, at, arguments, name)
  arguments[1] = text_or_bytes(arguments[1])
  for index = 2, #arguments do
    arguments[index] = integer(binder, at, name, arguments[index])
  end
  return call("substr", arguments[1].type.reads_as, arguments)
end)

define("instr", 2, 2, function(_, _, arguments, name)
  return arguments[1].type ~= BINARY and call(name, BIGINT, texts(arguments)) or nil
end)

define("like", 2, 3, function(_, _, arguments, name)
  return call(name, types.TEST, texts { arguments[2], arguments[1], arguments[3] })
end)

define("regexp_like regexp rlike", 2, 2, function(_, _, arguments)
  return call("regexp", types.TEST, texts(arguments))
end)

define("regexp_extract", 2, 3, function(binder, at, arguments, name)
  local group = integer(binder, at, name, arguments[3] or constant(BIGINT, 1))
  return call(name, STRING, { text(arguments[1]), text(arguments[2]), group })
end)

define("md5", 1, 1, function(_, _, arguments, name)
  return call(name, STRING, { convert(text_or_bytes(arguments[1]), BINARY) })
end)

define("sha2", 2, 2, function(binder, at, arguments, name)
  local bits = integer(binder, at, name, arguments[2])
  return call(name, STRING, { convert(text_or_bytes(arguments[1]), BINARY), bits })
end)

-- SQLite formats a number by way of a double, which has this many digits for certain.
local DIGITS_OF_DOUBLE = 15

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param field string as in "%-8.2f"
---@param value lamina.sql.Expr
---@return string field
---@return lamina.sql.Expr value which SQLite can put there without a wrong digit
local function formatted(binder, at, field, value)
  if field:find("[diuxXo]$") then
    return field, integer(binder, at, "printf", value)
  elseif not field:find("[feEgG]$") then
    return field, value.type.reads_as.is_real and text(value) or value
  end
  value = conversion.number(binder, at, "printf", value)
  local places = math.tointeger(tonumber(field:match("%.([0-9]+)f$") or field:find("^[^.]*f$") and 6))
  if not (value.type.reads_as.precision and places and places <= DIGITS_OF_DOUBLE) then
    return field, convert(value, types.DOUBLE)
  end
  local width = field:match("^%%(%-?[0-9]*)%.?[0-9]*f$")
  if width and not width:find("^%-?0") then
    return "%" .. width .. "s", text(convert(value, types.decimal(types.MOST_DIGITS, places)))
  end
  return field, convert(convert(value, types.decimal(DIGITS_OF_DOUBLE, places)), types.DOUBLE)
end

define("printf format", 1, math.huge, function(binder, at, arguments)
  local format, index = arguments[1].type == STRING and binder:observe(arguments[1], tostring), 1
  format = format and format:gsub("%%[^A-Za-z%%]*l*.", function(field)
    index = index + select(2, field:gsub("%*", "")) + (field:find("[%%n]$") and 0 or 1)
    if arguments[index] and not field:find("[%%n]$") then
      field, arguments[index] = formatted(binder, at, field, arguments[index])
    end
    return field
  end)
  arguments[1] = format and constant(STRING, format) or arguments[1]
end)

-- SQLite's digits for a double differ between its versions.
define("quote", 1, 1, function(_, _, arguments)
  local value = arguments[1]
  local is_real = value.type.reads_as.is_real
  return is_real and call("coalesce", STRING, { text(value), constant(STRING, "NULL") }) or nil
end)

-- Dates and times

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param name string
---@param value lamina.sql.Expr
---@return lamina.sql.Expr
local function time(binder, at, name, value)
  value = conversion.time(binder, value)
  return value.type.is_time and value or binder:fail(at,
    "%s takes a date or a timestamp, not %s; write CAST(n AS timestamp) for Unix seconds", name,
    types.describe(value.type))
end

local FIELDS =
{ dayofmonth = "day", weekofyear = "week", dow = "dayofweek", dayofweek_iso = "isodow", dayofyear = "doy" }
for field in pairs(words.set("year quarter month week day dayofweek isodow doy hour minute second")) do
  FIELDS[field], FIELDS[field .. "s"] = field, field
end

define("extract date_part", 2, 2, function(binder, at, arguments, name)
  local given = arguments[1].type == STRING and binder:observe(arguments[1], words.lower)
  local field = FIELDS[given] or arguments[1].type == types.NULL and "year" or binder:fail(at,
    "%s of %s is not supported; write year, quarter, month, week, day, dow, doy, hour, minute or second",
    name, given or "a computed field")
  return call("extract", BIGINT, { constant(STRING, given and field), time(binder, at, name, arguments[2]) })
end)

define("year quarter month weekofyear day dayofmonth dayofweek dayofyear hour minute second", 1, 1,
  function(binder, at, arguments, name)
    return call("extract", BIGINT, { constant(STRING, FIELDS[name]), time(binder, at, name, arguments[1]) })
  end)

define("date_trunc", 2, 2, function(binder, at, arguments, name)
  local moment = convert(time(binder, at, name, arguments[2]), TIMESTAMP)
  return call(name, TIMESTAMP, { text(arguments[1]), moment })
end)

define("datediff", 2, 2, function(binder, at, arguments, name)
  local last, first = time(binder, at, name, arguments[1]), time(binder, at, name, arguments[2])
  return call("days_between", BIGINT, { convert(last, DATE), convert(first, DATE) })
end)

define("from_utc_timestamp to_utc_timestamp", 2, 2, function(binder, at, arguments, name)
  local moment = convert(time(binder, at, name, arguments[1]), TIMESTAMP)
  return call(name, TIMESTAMP, { moment, text(arguments[2]) })
end)

define("date", 0, math.huge, function(_, _, arguments)
  return #arguments == 1 and arguments[1].type.is_time and convert(arguments[1], DATE) or nil
end)

define("current_timestamp current_date current_time", 0, 0, function(_, _, _, name)
  local now = { kind = "parameter", type = TIMESTAMP, number = 0 }
  if name == "current_date" then
    return convert(now, DATE)
  end
  now = call("date_trunc", TIMESTAMP, { constant(STRING, "second"), now })
  return name == "current_timestamp" and now
    or call("substr", STRING, { text(now), constant(BIGINT, #"2000-01-01 " + 1) })
end)

define("changes total_changes last_insert_rowid", 0, 0, function(binder, at, _, name)
  return binder:fail(at, "%s() is not supported; the commit that a write returns has its counts", name)
end)

return functions
