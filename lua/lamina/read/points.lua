---Points in history: a version number, or one of `{ version }`, `{ time }` and `{ tag }`.
local check = require("lamina.base.check")
local core = require("lamina.core")
local errors = require("lamina.base.errors")

---@alias lamina.Point integer|{ version: integer?, time: string|number?, tag: string? }

local points = {}

---Reads a time as a timestamp column does, into microseconds.
---@type lamina.Checker
function points.time(value, what)
  if type(value) ~= "string" and type(value) ~= "number" then
    check.refuse(value, what, "a timestamp or a number of Unix seconds")
  end
  return core.parse_time(value)
end

points.FIELDS = { version = check.count, time = points.time, tag = check.string }

---@param checked table<string, any> options that were checked with `points.FIELDS`
---@param what string
---@return lamina.core.Point? point nil if they name none
function points.take(checked, what)
  local version, time, tag = checked.version, checked.time, checked.tag
  if (version and time) or (tag and (version or time)) then
    errors.raise("invalid", "%s takes only one of version, time and tag", what)
  end
  return (version or time or tag) and { version = version, time = time, tag = tag } or nil
end

---@param value any
---@param what string
---@return lamina.core.Point? point nil for the latest version
function points.check(value, what)
  if type(value) == "number" then
    return { version = check.count(value, "a version") }
  elseif value ~= nil and type(value) ~= "table" then
    check.refuse(value, what, "a version number, or a table with version, time or tag")
  end
  return points.take(check.options(value, points.FIELDS, what), what)
end

---@param db lamina.core.Db
---@param point? lamina.core.Point
---@return integer
function points.version(db, point)
  local txn <close> = db:begin_read(point)
  return txn:version()
end

return points
