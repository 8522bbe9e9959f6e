---Windows: their partitions, orders and frames.
local arithmetic = require("lamina.sql.bind.arithmetic")
local comparison = require("lamina.sql.bind.comparison")
local conversion = require("lamina.sql.bind.conversion")
local exprs = require("lamina.sql.tree.exprs")
local plans = require("lamina.sql.tree.plans")
local types = require("lamina.sql.tree.types")
local words = require("lamina.sql.tree.words")

local windows = {}

local NARROW_DIGITS = 18
local SIDES = { PRECEDING = 1, ["CURRENT ROW"] = 2, FOLLOWING = 3 }

---One function over one window. Its lists have places among the `exprs` of the query's windows.
---@class lamina.sql.WindowCall
---@field name string
---@field type lamina.sql.Type
---@field arguments integer[]
---@field first? lamina.sql.Expr its first two arguments, for what can be seen of them before they run
---@field second? lamina.sql.Expr
---@field collation? { name: string }
---@field partition integer[]
---@field order { place: integer, descending: boolean, nulls_first: boolean }[]
---@field frame? { unit: string, first: lamina.sql.Bound, last: lamina.sql.Bound, exclude: string? }

---@alias lamina.sql.Bound { side: string, offset: lamina.sql.Expr? }

---@class lamina.sql.Windows
---@field calls lamina.sql.WindowCall[]
---@field columns lamina.sql.Expr[] one for each call
---@field exprs lamina.sql.Expr[]

---@alias lamina.sql.BindValue fun(scope: lamina.sql.Scope, node: lamina.sql.Ast): lamina.sql.Expr

---@param scope lamina.sql.Scope
---@param window lamina.sql.Ast
---@param last integer it can name the windows up to this one
---@return lamina.sql.Ast window with what it takes from the one that it names
local function completed(scope, window, last)
  if not window.base then
    return window
  end
  for index = last, 1, -1 do
    if words.lower(scope.named_windows[index].name) == words.lower(window.base) then
      local base = completed(scope, scope.named_windows[index], index - 1)
      if window.partition or window.order and base.order or base.frame and (window.order or window.frame) then
        scope.binder:fail(window, "a window cannot override what the window %s has", window.base)
      end
      local order, frame = window.order or base.order, window.frame or base.frame
      return { kind = "window", from = window.from, partition = base.partition, order = order, frame = frame }
    end
  end
  return scope.binder:fail(window, "no such window: %s", window.base)
end

---SQLite adds an offset to the key as it holds them, so both have to count in one unit.
---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param key lamina.sql.Expr
---@param bounds lamina.sql.Bound[] converted in place
---@param intervals table<lamina.sql.Bound, lamina.sql.Ast>
---@return lamina.sql.Expr key
local function measured_key(binder, at, key, bounds, intervals)
  if key.type.is_time then
    for _, bound in ipairs(bounds) do
      local interval = intervals[bound]
      if interval and not arithmetic.length(binder, interval, bound.offset, key.type) then
        key = conversion.to(key, types.TIMESTAMP)
      end
    end
    for _, bound in ipairs(bounds) do
      local interval = intervals[bound]
      local is_days = not interval and key.type == types.DATE
      bound.offset = is_days and conversion.to(bound.offset, types.BIGINT, "assign")
        or interval and arithmetic.length(binder, interval, bound.offset, key.type)
        or binder:fail(at, "a RANGE over a %s takes an INTERVAL of weeks or less", key.type.name)
    end
    return key
  end
  local values = { conversion.number(binder, at, "RANGE", key) }
  for index, bound in ipairs(bounds) do
    values[index + 1] = not intervals[bound] and conversion.number(binder, at, "RANGE", bound.offset)
      or binder:fail(at, "a RANGE over %s cannot take an INTERVAL", types.describe(key.type))
  end
  local type = conversion.unify(binder, at, "RANGE", values, key.type.precision and "equality" or "order")
  type = type.kind == "decimal" and types.decimal(math.max(NARROW_DIGITS, type.scale), type.scale) or type
  if type.kind == "decimal" and type.precision > NARROW_DIGITS then
    binder:fail(at, "a RANGE over more than %d places is not supported", NARROW_DIGITS)
  end
  for index, bound in ipairs(bounds) do
    bound.offset = conversion.to(values[index + 1], type)
  end
  return conversion.to(values[1], type)
end

---@param scope lamina.sql.Scope
---@param window lamina.sql.Ast
---@param keys lamina.sql.Expr[] of its order; the only one may be converted
---@param bind lamina.sql.BindValue
---@return table frame
local function frame_of(scope, window, keys, bind)
  local binder, written, bounds, intervals = scope.binder, window.frame, {}, {}
  local frame = { unit = written.unit, exclude = written.exclude }
  local first, last = written.first, written.last
  if SIDES[first.side] > SIDES[last.side] or first.side == "FOLLOWING" and not first.offset
    or last.side == "PRECEDING" and not last.offset then
    binder:fail(window, "a frame cannot end before it starts")
  end
  for _, name in ipairs { "first", "last" } do
    local offset = written[name].offset
    local interval = offset and offset.kind == "interval" and frame.unit == "RANGE" and offset or nil
    local amount = offset and bind(scope, interval and interval[1] or offset)
    local bound = { side = written[name].side, offset = amount }
    if bound.offset and not exprs.is_invariant(bound.offset) then
      binder:fail(offset, "the offset of a frame has to be the same for all rows")
    elseif bound.offset and frame.unit ~= "RANGE" then
      bound.offset = conversion.to(bound.offset, types.BIGINT, "assign")
    elseif bound.offset then
      bounds[#bounds + 1], intervals[bound] = bound, interval
    end
    frame[name] = bound
  end
  if #bounds > 0 then
    keys[1] = #keys == 1 and measured_key(binder, window, keys[1], bounds, intervals)
      or binder:fail(window, "a RANGE with an offset takes one ORDER BY term")
  end
  return frame
end

---@param scope lamina.sql.Scope
---@param node lamina.sql.Ast a call with OVER
---@param filter lamina.sql.Expr?
---@param bind lamina.sql.BindValue
---@return fun(name: string, type: lamina.sql.Type, ...: lamina.sql.Expr): lamina.sql.Expr # adds a call
function windows.over(scope, node, filter, bind)
  local window, all = completed(scope, node.over, #(scope.named_windows or plans.NONE)), scope.windows
  local function place(value)
    all.exprs[#all.exprs + 1] = value
    return #all.exprs
  end
  local partition, keys, order = {}, {}, {}
  for index, term in ipairs(window.partition or plans.NONE) do
    partition[index] = place(comparison.key(bind(scope, term)))
  end
  for index, term in ipairs(window.order or plans.NONE) do
    keys[index] = comparison.key(bind(scope, term.value))
  end
  local frame = window.frame and frame_of(scope, window, keys, bind)
  for index, term in ipairs(window.order or plans.NONE) do
    local at = place(keys[index])
    order[index] = { place = at, descending = term.descending, nulls_first = term.nulls_first }
  end
  return function(name, type, ...)
    local call = { name = name, type = type, arguments = {} }
    call.partition, call.order, call.frame = partition, order, frame
    call.first, call.second = ...
    local arguments = { ... }
    call.collation = comparison.collation(arguments)
    -- Every aggregate passes over NULLs. SQLite 3.40's own FILTER gives a wrong `min` over a moving frame.
    if filter then
      local value = arguments[1] or exprs.constant(types.BIGINT, 1)
      arguments[1] = exprs.call("case", value.type, { filter, value, exprs.constant(value.type) })
    end
    for index, argument in ipairs(arguments) do
      call.arguments[index] = place(argument)
    end
    table.insert(all.calls, call)
    table.insert(all.columns, { kind = "column", type = type, windows = all, shown = name .. "()" })
    return all.columns[#all.columns]
  end
end

---@param input lamina.sql.Plan
---@param all lamina.sql.Windows
---@return lamina.sql.Plan
function windows.apply(input, all)
  local fingerprint, first = exprs.fingerprinter(), {}
  for index, value in ipairs(all.exprs) do
    first[fingerprint(value)] = first[fingerprint(value)] or value
    all.exprs[index] = first[fingerprint(value)]
  end
  local plan, operands = plans.with_columns(input, all.exprs)
  return { plan, kind = "window", calls = all.calls, exprs = operands, columns = all.columns }
end

return windows
