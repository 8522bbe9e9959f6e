---Names and values as SQL text.
local core = require("lamina.core")

local quoting = {}

-- Words that SQLite has no keyword for, but that it or the dialect would not read as a name everywhere.
local SPECIAL_WORDS = { TRUE = true, FALSE = true, MERGE = true }

---@param name string
---@return string
function quoting.quoted_name(name)
  return '"' .. name:gsub('"', '""') .. '"'
end

---@param name string
---@return string # in quotes only if it needs them
function quoting.name(name)
  local is_plain = name:find("^[A-Za-z_][A-Za-z0-9_]*$") and not SPECIAL_WORDS[core.sql.upper(name)]
  return is_plain and not core.sql.is_keyword(name) and name or quoting.quoted_name(name)
end

---@param names string[]
---@return string
function quoting.names(names)
  local quoted = {}
  for index, name in ipairs(names) do
    quoted[index] = quoting.name(name)
  end
  return table.concat(quoted, ", ")
end

---@param text string
---@return string
function quoting.string(text)
  return "'" .. text:gsub("'", "''") .. "'"
end

---@param bytes string
---@return string
local function blob(bytes)
  return "X'" .. bytes:gsub(".", function(byte)
    return ("%02X"):format(byte:byte())
  end) .. "'"
end

---@param value lamina.Value not NULL, as a column of `type` reads
---@param type string
---@return string literal that a DEFAULT reads back as the same value
function quoting.value(value, type)
  if type == "boolean" then
    return value and "TRUE" or "FALSE"
  elseif type == "float" or type == "double" then
    if value ~= value then
      return "'NaN'"
    end
    return math.abs(value --[[@as number]]) == math.huge and (value > 0 and "9e999" or "-9e999")
      or core.sql.spell(value --[[@as number]])
  end
  local text = tostring(value)
  if type == "binary" or text:find("\0", 1, true) then
    return blob(text)
  end
  return (math.type(value) or type:find("^decimal")) and text or quoting.string(text)
end

return quoting
