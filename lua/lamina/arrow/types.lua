---The column types for Arrow's types, which are named by the formats of its C interface.
local errors = require("lamina.base.errors")

local types = {}

local MOST_DIGITS = 38

local TYPE_OF_FORMAT = {}
for name, formats in pairs {
  boolean = { "b" },
  int = { "c", "s", "i", "C", "S" },
  bigint = { "l", "I", "L" },
  float = { "e", "f" },
  double = { "g" },
  binary = { "z", "Z", "vz", "w:" },
  date = { "tdD", "tdm" },
  timestamp = { "tss:", "tsm:", "tsu:", "tsn:" },
} do
  for _, format in ipairs(formats) do
    TYPE_OF_FORMAT[format] = name
  end
end

local WIDER = {
  int = { bigint = true, double = true },
  float = { double = true },
  date = { timestamp = true },
}
local INTEGER_DIGITS = { int = 10, bigint = 19 }

---@param whole integer digits before the point
---@param scale integer
---@return string? type nil if no decimal has that many digits
local function decimal(whole, scale)
  return whole + scale <= MOST_DIGITS and ("decimal(%d,%d)"):format(whole + scale, scale) or nil
end

---@param field lamina.core.ArrowField
---@return string? type nil for a decimal that is too wide
local function type_of(field)
  local precision, scale = field.format:match("^d:(%d+),(%-?%d+)")
  if field.json then
    return "json"
  elseif precision then
    return decimal(math.max(tonumber(precision) - tonumber(scale), 0), math.max(tonumber(scale) or 0, 0))
  end
  -- What is left is text, or a type that the write will refuse by its name.
  return TYPE_OF_FORMAT[field.format:match("^[^:]*:?")] or "string"
end

---@param field lamina.core.ArrowField
---@return string type of a new column
function types.of_field(field)
  return type_of(field) or error(errors.new("invalid", "column '%s': no column can hold its Arrow decimal; "
    .. "cast it to one of at most %d digits", field.name, MOST_DIGITS))
end

---@param name string
---@return integer? whole
---@return integer? scale
local function digits_of(name)
  local precision, scale = name:match("^decimal%((%d+),(%d+)%)$")
  if precision then
    return math.tointeger(tonumber(precision) - tonumber(scale)), math.tointeger(tonumber(scale))
  end
  return INTEGER_DIGITS[name], 0
end

---@param present string a column's type
---@param field lamina.core.ArrowField
---@return string type that keeps the column's values and holds the field's; `present` if there is none
function types.widened(present, field)
  local given = type_of(field) or present
  if WIDER[present] and WIDER[present][given] then
    return given
  elseif present == "int" and given == "float" then
    return "double"
  end
  local present_whole, present_scale = digits_of(present)
  local whole, scale = digits_of(given)
  if not (present_whole and whole) or INTEGER_DIGITS[given] then
    return present
  end
  return decimal(math.max(present_whole, whole), math.max(present_scale or 0, scale or 0)) or present
end

return types
