---The values that a statement needs before any query runs: defaults, partitions, files, points in history.
local Text = require("lamina.sql.text")
local core = require("lamina.core")
local errors = require("lamina.errors")
local nodes = require("lamina.sql.nodes")
local points = require("lamina.points")
local raise_if_refused = require("lamina.sql.refusal")
local syntax = require("lamina.sql.syntax")

local constants = {}

local NUMBER_TYPES = nodes.set("int bigint float double")
local BOOLEANS = { ["true"] = true, ["1"] = true, ["false"] = false, ["0"] = false }

---@param call lamina.sql.Call
---@param fragment lamina.sql.Fragment
---@return lamina.Value?
local function ask_sqlite(call, fragment)
  local text = Text.new(call.script, { "SELECT (", fragment, ")" })
  local query <close> = core.sql.query(false)
  local compiled, message, code, position = query:prepare(text:sql())
  if not compiled and message:find("^no such table") then
    syntax.raise_at("invalid", call.script, fragment[1].from, "this value cannot come from a table")
  end
  raise_if_refused(query, text, compiled, message, code, position)
  local txn <close> = call.session.connection.db:begin_read()
  local run <close> = query:start(txn, call.now)
  for _, number in ipairs(text.parameters) do
    run:bind(number, call.arguments[number])
  end
  return assert(run:next { "value" }).value
end

---@param call lamina.sql.Call
---@param fragment lamina.sql.Fragment
---@return lamina.Value? value nil for NULL
function constants.value(call, fragment)
  local node = #fragment == 1 and fragment[1] or {}
  if node.kind == "parameter" then
    local value = call.arguments[node.number]
    if value == core.null then
      return nil
    end
    return value
  elseif node.kind == "string" or node.kind == "name" and node.text:find('^"') then -- As Hive reads "text".
    return node.value
  end
  local digits = nodes.digits(fragment)
  return digits and math.tointeger(tonumber(digits)) and tonumber(digits) or ask_sqlite(call, fragment)
end

---Converts as an INSERT does, and leaves what does not convert for the engine to refuse.
---@param call lamina.sql.Call
---@param fragment lamina.sql.Fragment
---@param column_type string in Lamina's spelling
---@return lamina.Value value `lamina.null` for NULL
function constants.for_column(call, fragment, column_type)
  local value = column_type:find("^decimal") and nodes.digits(fragment) or constants.value(call, fragment)
  if value == nil then
    return core.null
  elseif column_type == "string" and type(value) == "number" then
    return tostring(value)
  elseif column_type == "boolean" and BOOLEANS[tostring(value):lower()] ~= nil then
    return BOOLEANS[tostring(value):lower()]
  elseif NUMBER_TYPES[column_type] and type(value) == "string" then
    return value == "NaN" and 0 / 0 or tonumber(value) or value
  end
  return value
end

---Reads a version's number, a tag or a time. No tag can look like one of the other two.
---@param call lamina.sql.Call
---@param fragment lamina.sql.Fragment
---@param is_time? boolean nil if the statement does not say
---@return lamina.core.Point
function constants.point(call, fragment, is_time)
  local value = constants.value(call, fragment)
  if value == nil then
    errors.raise("invalid", "a version, tag or time cannot be NULL")
  end
  local text = type(value) == "string" and value or nil
  if is_time == nil and text then
    is_time = text:find("^%d%d%d%d%-%d%d%-%d%d") ~= nil and pcall(core.parse_time, text)
  end
  local point
  if is_time then
    point = { time = value }
  elseif text and not text:find("^%d+$") then
    point = { tag = text }
  else
    point = { version = text and tonumber(text) or value }
  end
  return points.check(point, "AS OF") --[[@as lamina.core.Point]]
end

return constants
