---The aggregate and window functions, and their types.
local comparison = require("lamina.sql.bind.comparison")
local conversion = require("lamina.sql.bind.conversion")
local exprs = require("lamina.sql.tree.exprs")
local functions = require("lamina.sql.bind.functions")
local types = require("lamina.sql.tree.types")
local words = require("lamina.sql.tree.words")

local BIGINT, DOUBLE, STRING = types.BIGINT, types.DOUBLE, types.STRING
local constant, convert = exprs.constant, conversion.to

---One call that is being bound.
---@class lamina.sql.AggregateCall
---@field binder lamina.sql.Binder
---@field at lamina.sql.Ast
---@field name string
---@field [integer] lamina.sql.Expr arguments
---@field measure fun(name: string, type: lamina.sql.Type, ...: lamina.sql.Expr?): lamina.sql.Expr a column

---@class lamina.sql.Aggregate
---@field least integer arguments
---@field most integer
---@field needs_window? boolean
---@field bind fun(call: lamina.sql.AggregateCall): lamina.sql.Expr

---@type table<string, lamina.sql.Aggregate>
local aggregates = {}

---@param names string
---@param least integer
---@param most integer
---@param bind fun(call: lamina.sql.AggregateCall): lamina.sql.Expr
---@param needs_window? boolean
local function define(names, least, most, bind, needs_window)
  for name in pairs(words.set(names)) do
    aggregates[name] = { least = least, most = most, bind = bind, needs_window = needs_window }
  end
end

---@param call lamina.sql.AggregateCall
---@param index integer
---@return lamina.sql.Expr
local function number(call, index)
  local value = conversion.number(call.binder, call.at, call.name, call[index])
  return value.type == types.FLOAT and convert(value, DOUBLE) or value
end

---@param type lamina.sql.Type
---@return lamina.sql.Type
local function type_of_sum(type)
  if type.kind == "decimal" then
    return types.decimal(math.min(type.precision + 10, types.MOST_DIGITS), type.scale, type.soft)
  end
  return type.is_integer and BIGINT or type
end

---@param call lamina.sql.AggregateCall
---@return lamina.sql.Expr value
---@return lamina.sql.Type type of a mean of such values
local function averaged(call)
  local value = number(call, 1)
  local type = value.type
  if type.kind == "decimal" and not type.soft then
    return value, types.decimal(type.precision + 4, type.scale + 4)
  end
  return conversion.settled(value), DOUBLE
end

define("count", 0, 1, function(call)
  return call.measure("count", BIGINT, call[1] and comparison.key(call[1]))
end)

define("sum", 1, 1, function(call)
  local value = number(call, 1)
  return call.measure("sum", type_of_sum(value.type), value)
end)

define("total", 1, 1, function(call)
  local value = number(call, 1)
  value = value.type.kind == "decimal" and value or convert(value, DOUBLE)
  local sum = convert(call.measure("sum", type_of_sum(value.type), value), DOUBLE)
  return exprs.call("coalesce", DOUBLE, { sum, constant(DOUBLE, 0.0) })
end)

define("avg", 1, 1, function(call)
  local value, type = averaged(call)
  return call.measure("avg", type, value)
end)

define("min max", 1, 1, function(call)
  return call.measure(call.name, call[1].type, call[1])
end)

local SPREADS = { stddev = "stddev_samp", std = "stddev_samp", variance = "var_samp" }

define("stddev std stddev_samp stddev_pop variance var_samp var_pop", 1, 1, function(call)
  return call.measure(SPREADS[call.name] or call.name, DOUBLE, convert(number(call, 1), DOUBLE))
end)

---@param call lamina.sql.AggregateCall
---@return lamina.sql.Expr
local function percentile(call)
  local value, type = averaged(call)
  local share = call[2] and convert(number(call, 2), DOUBLE) or constant(DOUBLE, 0.5)
  if not exprs.is_invariant(share) then
    call.binder:fail(call.at, "the share of a percentile has to be the same for all rows")
  end
  return call.measure("percentile", type, type == DOUBLE and convert(value, DOUBLE) or value, share)
end

define("median", 1, 1, percentile)
define("percentile", 2, 2, percentile)

define("group_concat string_agg", 1, 2, function(call)
  local separator = call[2] and conversion.text(call[2]) or constant(STRING, ",")
  return call.measure("group_concat", STRING, conversion.text(call[1]), separator)
end)

---@param call lamina.sql.AggregateCall
---@param member lamina.sql.Expr
---@param brackets string
---@return lamina.sql.Expr
local function json_group(call, member, brackets)
  local members = call.measure("group_concat", STRING, member, constant(STRING, ","))
  members = exprs.call("coalesce", STRING, { members, constant(STRING, "") })
  local opening, closing = constant(STRING, brackets:sub(1, 1)), constant(STRING, brackets:sub(2))
  return exprs.call("concat", types.JSON, { opening, members, closing })
end

---@param call lamina.sql.AggregateCall
---@param value lamina.sql.Expr
---@return lamina.sql.Expr
local function json(call, value)
  return functions.call(call.binder, call.at, "json_quote", { value })
end

define("json_group_array", 1, 1, function(call)
  return json_group(call, json(call, call[1]), "[]")
end)

define("json_group_object", 2, 2, function(call)
  local name = exprs.call("coalesce", STRING, { conversion.text(call[1]), constant(STRING, "") })
  local parts = { json(call, name), constant(STRING, ":"), json(call, call[2]) }
  local member = exprs.call("concat", STRING, parts)
  return json_group(call, member, "{}")
end)

define("row_number rank dense_rank", 0, 0, function(call)
  return call.measure(call.name, BIGINT)
end, true)

define("percent_rank cume_dist", 0, 0, function(call)
  return call.measure(call.name, DOUBLE)
end, true)

---@param call lamina.sql.AggregateCall
---@param index integer
---@return lamina.sql.Expr
local function integer(call, index)
  return functions.integer(call.binder, call.at, call.name, call[index])
end

define("ntile", 1, 1, function(call)
  return call.measure(call.name, BIGINT, integer(call, 1))
end, true)

define("first_value last_value", 1, 1, function(call)
  return call.measure(call.name, call[1].type, call[1])
end, true)

define("nth_value", 2, 2, function(call)
  return call.measure(call.name, call[1].type, call[1], integer(call, 2))
end, true)

define("lag lead", 1, 3, function(call)
  local values = { call[1], call[3] }
  local type = conversion.unify(call.binder, call.at, call.name, values, "result")
  return call.measure(call.name, type, values[1], call[2] and integer(call, 2), values[2])
end, true)

return aggregates
