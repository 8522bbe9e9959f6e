---Adds "did you mean" to the message of an error about a mistyped table, column or tag.
local suggestions = {}

---How many bytes must be added, removed, replaced or swapped to turn one text into the other.
---@param a string
---@param b string
---@return integer
local function edit_distance(a, b)
  local distances = {}
  for i = 0, #a do
    distances[i] = {}
    for j = 0, #b do
      local best = math.max(i, j)
      if i > 0 and j > 0 then
        local replaced = distances[i - 1][j - 1] + (a:byte(i) == b:byte(j) and 0 or 1)
        best = math.min(replaced, distances[i - 1][j] + 1, distances[i][j - 1] + 1)
      end
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        best = math.min(best, distances[i - 2][j - 2] + 1)
      end
      distances[i][j] = best
    end
  end
  return distances[#a][#b]
end

---@param name string
---@param known string[]
---@return string? nearest nil if none is near, or if the name is itself among them
local function nearest(name, known)
  local best, allowed = nil, math.min(2, #name // 3)
  for _, candidate in ipairs(known) do
    local may_be_near = math.abs(#candidate - #name) <= allowed
    local distance = may_be_near and edit_distance(name:lower(), candidate:lower()) or math.maxinteger
    if distance == 0 then
      return nil
    elseif distance <= allowed then
      best, allowed = candidate, distance
    end
  end
  return best
end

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
      local suggestion = found and nearest(name, known)
      return suggestion and ("%s; did you mean '%s'?"):format(message, suggestion) or message
    end
  end
  return message
end

return suggestions
