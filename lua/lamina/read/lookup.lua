---Finding tables by name, and listing them.
local errors = require("lamina.base.errors")

local lookup = {}

---@param name string
---@return string
local function fold_case(name)
  return (name:gsub("[A-Z]", string.lower))
end

---Compares as the engine does, which ignores only ASCII case.
---@param left string
---@param right string
---@return boolean
function lookup.same_name(left, right)
  return fold_case(left) == fold_case(right)
end

---@param txn lamina.core.Txn
---@param name string
---@return integer id
function lookup.find(txn, name)
  local id, problem = txn:find_table(name)
  return id or error(errors.new("not_found", problem --[[@as string]]))
end

---@param txn lamina.core.Txn
---@param of_views? true
---@return string[] names of the tables, or else the views, that exist, sorted
function lookup.names(txn, of_views)
  local names = {}
  for _, entry in ipairs(txn:list_tables { existing = true }) do
    if entry.is_view == of_views then
      names[#names + 1] = entry.name
    end
  end
  table.sort(names)
  return names
end

---The transaction that finds these ends at once, so that it holds back no space.
---@param db lamina.core.Db
---@param name string?
---@param with_dropped boolean those that have more left than their drop
---@return integer[] ids of the named table, or of all
function lookup.ids(db, name, with_dropped)
  local txn <close> = db:begin_read()
  if name then
    return { lookup.find(txn, name) }
  end
  local ids = {}
  for _, entry in ipairs(txn:list_tables { existing = not with_dropped }) do
    ids[#ids + 1] = entry.id
  end
  return ids
end

return lookup
