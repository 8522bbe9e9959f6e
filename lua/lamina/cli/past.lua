---Finds a table by its present name or else, if it has been dropped or renamed, by the one that it had.
local lookup = require("lamina.read.lookup")
local failure = require("lamina.cli.failure")

local past = {}

---@param db lamina.Database
---@param name string
---@param point? lamina.Point
---@return lamina.Table pinned to be closed
function past.table_at(db, name, point)
  local is_current, result = pcall(function()
    return db:table(name):at(point)
  end)
  if is_current then
    return result
  elseif point and failure.code(result) == "not_found" then
    local view <close> = db:at(point)
    local existed, former = pcall(view.table, view, name)
    if existed then
      return former:at(point)
    elseif failure.code(former) ~= "not_found" then
      result = former
    end
  end
  error(result, 0)
end

---@param db lamina.Database
---@param name string of a table, or of dropped ones
---@param options lamina.HistoryOptions
---@return lamina.HistoryEntry[]
function past.history(db, name, options)
  local exists, result = pcall(db.table, db, name)
  if exists then
    return result:history(options)
  end
  local entries = {}
  for _, commit in ipairs(db:history(options)) do
    for _, entry in ipairs(commit.tables) do
      if lookup.same_name(entry.name, name) then
        entries[#entries + 1] = entry
      end
    end
  end
  return entries[1] and entries or error(result, 0)
end

return past
