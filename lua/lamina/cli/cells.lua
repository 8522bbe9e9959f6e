---One value as text, in each of the output formats. NULL is nil or `lamina.null`.
local core = require("lamina.core")
local dkjson = require("dkjson")
local lamina = require("lamina")
local terminal = require("lamina.cli.terminal")

local cells = {}

---@param value any
---@return boolean
function cells.is_null(value)
  return value == nil or value == lamina.null
end

---The shortest text that reads back as the same number.
---@param number number
---@return string
local function number_text(number)
  return math.type(number) == "integer" and ("%d"):format(number) or core.sql.spell(number)
end

---@param bytes string
---@return string
function cells.hex(bytes)
  return "\\x" .. bytes:gsub(".", function(byte)
    return ("%02x"):format(byte:byte())
  end)
end

---@param value any
---@return boolean # it has been read from a json column
local function is_document(value)
  return type(value) == "table" and (getmetatable(value) or {}).__jsontype ~= nil
end

---@param value any not NULL; an array is a list of words
---@return string
local function text_of(value)
  if type(value) == "string" then
    return utf8.len(value) and value or cells.hex(value)
  elseif type(value) == "number" then
    return number_text(value)
  elseif is_document(value) then
    return core.encode_json(value)
  elseif type(value) == "table" then
    return table.concat(value, ", ")
  end
  return tostring(value)
end

---For a person to read: one line, without control characters.
---@param value any
---@return string
function cells.display(value)
  if type(value) == "number" then
    return number_text(value)
  end
  return cells.is_null(value) and "NULL" or terminal.escape(text_of(value))
end

---NULL is an empty cell and empty text is `""`, which is how `load` tells them apart.
---@param value any
---@return string
function cells.csv(value)
  if cells.is_null(value) then
    return ""
  end
  local text = text_of(value)
  if text == "" or text:find('[",\r\n]') then
    return '"' .. text:gsub('"', '""') .. '"'
  end
  return text
end

---@class lamina.cli.Object
---@field names string[]
---@field values table<string, any>
local Object = {}

---Marks a table as a JSON object with these members, in this order. Any other table is an array.
---@param names string[]
---@param values table<string, any>
---@return lamina.cli.Object
function cells.object(names, values)
  return setmetatable({ names = names, values = values }, Object)
end

---Numbers keep every digit, which dkjson's own encoder would not do. JSON has no NaN or infinity, so
---those are strings.
---@param value any
---@return string
function cells.json(value)
  if cells.is_null(value) then
    return "null"
  elseif is_document(value) then
    return core.encode_json(value)
  elseif getmetatable(value) == Object then
    local members = {}
    for index, name in ipairs(value.names) do
      members[index] = dkjson.quotestring(name) .. ":" .. cells.json(value.values[name])
    end
    return "{" .. table.concat(members, ",") .. "}"
  elseif type(value) == "table" then
    local items = {}
    for index, item in ipairs(value) do
      items[index] = cells.json(item)
    end
    return "[" .. table.concat(items, ",") .. "]"
  end
  local is_literal = type(value) == "boolean" or (type(value) == "number" and math.abs(value) < math.huge)
  return is_literal and text_of(value) or dkjson.quotestring(text_of(value))
end

return cells
