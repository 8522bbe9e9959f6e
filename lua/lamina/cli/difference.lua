---Changes, as `lamina diff` and `lamina log --key` show them.
local cells = require("lamina.cli.cells")
local terminal = require("lamina.cli.terminal")

local difference = {}

local CHANGED = "~"

-- Column names as they are shown, worked out once and not for every row.
---@type table<string, string>
local shown_names = setmetatable({}, {
  __index = function(known, name)
    known[name] = terminal.escape(name)
    return known[name]
  end,
})

---Text is quoted, so that NULL, "NULL", "" and " " all look different.
---@param column lamina.Column
---@param value any
---@return string
local function literal(column, value)
  if value ~= nil and column.type == "string" then
    return '"' .. terminal.escape((value:gsub('["\\]', "\\%0"))) .. '"'
  elseif value ~= nil and column.type == "binary" then
    return cells.hex(value)
  end
  return cells.display(value)
end

---@param label string
---@param old string
---@param new string
---@return string
local function transition(label, old, new)
  return ("%s: %s -> %s"):format(label, terminal.paint("red", old), terminal.paint("green", new))
end

---@param columns lamina.Column[]
---@param row table<string, any>
---@return string
local function assignments(columns, row)
  local texts = {}
  for index, column in ipairs(columns) do
    texts[index] = shown_names[column.name] .. "=" .. literal(column, row[column.name])
  end
  return table.concat(texts, " ")
end

---@param columns lamina.Column[]
---@param change lamina.Change an update
---@return lamina.Column[]
function difference.changed_columns(columns, change)
  local changed = {}
  for _, column in ipairs(columns) do
    local old, new = change.before[column.name], change.after[column.name]
    -- Only as text does NaN equal NaN, zero differ from minus zero, and a document equal its copy.
    if math.type(old) == "float" and math.type(new) == "float" or column.type == "json" then
      old, new = cells.display(old), cells.display(new)
    end
    if old ~= new then
      changed[#changed + 1] = column
    end
  end
  return changed
end

---@param columns lamina.Column[]
---@return string[]
local function names_of(columns)
  local names = {}
  for index, column in ipairs(columns) do
    names[index] = column.name
  end
  return names
end

---@param columns lamina.Column[]
---@param row table<string, any>?
---@return lamina.cli.Object?
local function row_object(columns, row)
  if not row then
    return nil
  end
  for _, column in ipairs(columns) do
    if column.type == "binary" and row[column.name] then
      row[column.name] = cells.hex(row[column.name])
    end
  end
  return cells.object(names_of(columns), row)
end

---Makes a change, in place, a record for JSON.
---@param columns lamina.Column[]
---@param change lamina.Change
---@return table<string, any>
function difference.record(columns, change)
  local record = change --[[@as table]]
  record.changed = change.before and change.after and names_of(difference.changed_columns(columns, change))
  record.before, record.after = row_object(columns, change.before), row_object(columns, change.after)
  return record
end

---@param source lamina.Table
---@return lamina.Column[]
function difference.key_columns(source)
  local key = source:definition().key or {} ---@cast key string[]
  local by_name, key_columns = {}, {}
  for _, column in ipairs(source:schema()) do
    by_name[column.name] = column
  end
  for index, name in ipairs(key) do
    key_columns[index] = by_name[name]
  end
  return key_columns
end

---An update is labelled by its row's key or, in a table without one, by its row id.
---@param columns lamina.Column[]
---@param key_columns lamina.Column[]
---@param change lamina.Change
---@return string
function difference.row_line(columns, key_columns, change)
  if change.op == "insert" then
    return terminal.paint("green", "+ " .. assignments(columns, change.after))
  elseif change.op == "delete" then
    return terminal.paint("red", "- " .. assignments(columns, change.before))
  elseif not change.before then
    return terminal.paint("yellow", CHANGED .. " " .. assignments(columns, change.after))
  end
  local label = #key_columns > 0 and assignments(key_columns, change.before) or "ROW__ID=" .. change.row_id
  local parts = { terminal.paint("yellow", CHANGED .. " " .. label) }
  for _, column in ipairs(difference.changed_columns(columns, change)) do
    local old, new = literal(column, change.before[column.name]), literal(column, change.after[column.name])
    parts[#parts + 1] = transition(shown_names[column.name], old, new)
  end
  if #parts == 1 then
    parts[2] = "written again with the same values"
  end
  return table.concat(parts, "  ")
end

---@param columns lamina.Column[]
---@return table<integer, lamina.Column>
local function by_id(columns)
  local map = {}
  for _, column in ipairs(columns) do
    map[column.id] = column
  end
  return map
end

---@param column lamina.Column
---@return string
local function declaration(column)
  return shown_names[column.name] .. " " .. column.type
end

---One line for each column that was dropped, added, renamed or retyped.
---@param old_columns lamina.Column[]
---@param new_columns lamina.Column[]
---@return string[]
function difference.schema_lines(old_columns, new_columns)
  local lines, old_by_id, new_by_id = {}, by_id(old_columns), by_id(new_columns)
  for _, old in ipairs(old_columns) do
    if not new_by_id[old.id] then
      lines[#lines + 1] = terminal.paint("red", "- column " .. declaration(old))
    end
  end
  for _, new in ipairs(new_columns) do
    local old = old_by_id[new.id]
    if not old then
      lines[#lines + 1] = terminal.paint("green", "+ column " .. declaration(new))
    elseif declaration(old) ~= declaration(new) then
      local label = terminal.paint("yellow", CHANGED .. " column")
      lines[#lines + 1] = transition(label, declaration(old), declaration(new))
    end
  end
  return lines
end

return difference
