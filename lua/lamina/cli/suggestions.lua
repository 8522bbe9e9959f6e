---Adds "did you mean" to the message of an error about a mistyped table, column or tag.
local spelling = require("lamina.base.spelling")

local suggestions = {}

---@param db lamina.Database
---@return string[]
local function table_names(db)
  return db:tables()
end

---Those of the table that the message names. SQLite's messages name none.
---@param db lamina.Database
---@param message string
---@return string[]
local function column_names(db, message)
  local names, subject = { "ROW__ID", "VERSION__ID" }, message:match("table '(.-)'")
  for _, table_name in ipairs(subject and { subject } or db:tables()) do
    for _, column in ipairs(db:table(table_name):schema()) do
      names[#names + 1] = column.name
    end
  end
  return names
end

---@param message string
---@return string[]
local function file_column_names(_, message)
  local names = {}
  for name in message:match("; it has (.*)"):gmatch("'(.-)'") do
    names[#names + 1] = name
  end
  return names
end

---@param db lamina.Database
---@return string[]
local function tag_names(db)
  local names = {}
  for name in pairs(db:tags()) do
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

---How the engine and SQLite say that a name is unknown, and the names that it could have been.
---@type { pattern: string, known: fun(db: lamina.Database, message: string): string[] }[]
local UNKNOWN = {
  { pattern = "there is no table '(.-)'", known = table_names },
  { pattern = "no such table: ([^(]*[^( ])", known = table_names },
  { pattern = "the file has no column '(.-)'", known = file_column_names },
  { pattern = "no column '(.-)'", known = column_names },
  { pattern = "no such column: [^(]-([^(.]*[^(. ]) %(", known = column_names },
  { pattern = "no such column: .-([^.]+)$", known = column_names },
  { pattern = "there is no tag '(.-)'", known = tag_names },
}

---A failure to find the names only costs the suggestion.
---@param message string
---@param source lamina.Database|fun(): lamina.Database or a way to open one, which is only used if needed
---@return string message
function suggestions.add(message, source)
  for _, unknown in ipairs(UNKNOWN) do
    local name = message:match(unknown.pattern)
    if name then
      local found, known = pcall(function()
        local opened <close> = type(source) == "function" and source() or nil
        return unknown.known(opened or source --[[@as lamina.Database]], message)
      end)
      local suggestion = found and spelling.nearest(name, known)
      local helps = suggestion and suggestion:lower() ~= name:lower()
      return helps and ("%s; did you mean '%s'?"):format(message, suggestion) or message
    end
  end
  return message
end

return suggestions
