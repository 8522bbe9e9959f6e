---Requests and replies as bytes. They hold plain data only: nil, booleans, numbers, strings, `lamina.null`
---and tables of those. Each value is a letter for its kind, and then its content.
local core = require("lamina.core")
local errors = require("lamina.base.errors")

local wire = {}

local MAX_DEPTH = 8

local CONSTANTS = { T = true, F = false, N = core.null }
local LETTERS = { [true] = "T", [false] = "F", [core.null] = "N" }
local LAYOUTS = { i = "<i8", d = "<d", s = "<s4" }

---A table is its array, counted, and then its other pairs up to "}".
---@param value any
---@param depth integer
---@param pieces string[]
local function put(value, depth, pieces)
  local letter = type(value) == "string" and "s" or ({ integer = "i", float = "d" })[math.type(value)]
  if letter then
    pieces[#pieces + 1] = letter .. LAYOUTS[letter]:pack(value)
  elseif LETTERS[value] then
    pieces[#pieces + 1] = LETTERS[value]
  elseif type(value) == "table" and depth < MAX_DEPTH then
    local count = 0
    while value[count + 1] ~= nil do
      count = count + 1
    end
    pieces[#pieces + 1] = "{" .. string.pack("<I4", count)
    for index = 1, count do
      put(value[index], depth + 1, pieces)
    end
    for key, item in pairs(value) do
      if math.type(key) ~= "integer" or key < 1 or key > count then
        put(key, depth + 1, pieces)
        put(item, depth + 1, pieces)
      end
    end
    pieces[#pieces + 1] = "}"
  else
    local what = type(value) == "table" and "table that is nested so deeply" or type(value)
    errors.raise("invalid", "a %s cannot be sent to another process", what)
  end
end

---@param message table
---@return string
function wire.encode(message)
  local pieces = {}
  put(message, 0, pieces)
  return table.concat(pieces)
end

---@param bytes string
---@param at integer
---@param depth integer
---@return any value
---@return integer next
local function take(bytes, at, depth)
  local letter = bytes:sub(at, at)
  if LAYOUTS[letter] then
    return LAYOUTS[letter]:unpack(bytes, at + 1)
  elseif CONSTANTS[letter] ~= nil then
    return CONSTANTS[letter], at + 1
  end
  assert(letter == "{" and depth < MAX_DEPTH)
  local value = {}
  local count
  count, at = string.unpack("<I4", bytes, at + 1)
  for index = 1, count do
    value[index], at = take(bytes, at, depth + 1)
  end
  while bytes:sub(at, at) ~= "}" do
    local key
    key, at = take(bytes, at, depth + 1)
    value[key], at = take(bytes, at, depth + 1)
  end
  return value, at + 1
end

---@param bytes string
---@return table? message nil unless the bytes are exactly one table
function wire.decode(bytes)
  local ok, message, after = pcall(take, bytes, 1, 0)
  return ok and type(message) == "table" and after == #bytes + 1 and message or nil
end

return wire
