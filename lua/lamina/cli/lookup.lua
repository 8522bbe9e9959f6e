---Finds the tables and columns that the arguments name, and suggests the right name for a mistyped one.
local failure = require("lamina.cli.failure")

local lookup = {}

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
---@param name string
---@param problem any
---@return any problem with a suggestion, if it may be about a mistyped table
local function with_suggestion(db, name, problem)
  local suggestion = failure.code(problem) == "not_found" and nearest(name, db:tables())
  return suggestion and ("%s; did you mean '%s'?"):format(failure.message(problem), suggestion) or problem
end

---Runs a call that takes the table's name.
---@generic T
---@param db lamina.Database
---@param name string? nil for all tables
---@param call fun(): T
---@return T
function lookup.suggesting(db, name, call)
  local succeeded, result = pcall(call)
  if not succeeded then
    error(with_suggestion(db, name or "", result), 0)
  end
  return result
end

---@param db lamina.Database
---@param name string
---@return lamina.Table
function lookup.table(db, name)
  return lookup.suggesting(db, name, function()
    return db:table(name)
  end)
end

---The table that has the name now or else the one, since dropped or renamed, that had it then.
---@param db lamina.Database
---@param name string
---@param point? lamina.Point
---@return lamina.Table pinned to be closed
function lookup.table_at(db, name, point)
  local is_current, result = pcall(function()
    return db:table(name):at(point)
  end)
  if is_current then
    return result
  elseif point and failure.code(result) == "not_found" then
    local past <close> = db:at(point)
    local existed, former = pcall(past.table, past, name)
    if existed then
      return former:at(point)
    end
  end
  error(with_suggestion(db, name, result), 0)
end

---Leaves a name that is near to no column for the library to refuse.
---@param source lamina.Table
---@param names string[]
function lookup.check_columns(source, names)
  local known = { "ROW__ID", "VERSION__ID" }
  for _, column in ipairs(source:schema()) do
    known[#known + 1] = column.name
  end
  for _, name in ipairs(names) do
    local suggestion = nearest(name, known)
    if suggestion then
      failure.raise("invalid", "there is no column '%s'; did you mean '%s'?", name, suggestion)
    end
  end
end

return lookup
