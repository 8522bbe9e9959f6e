---Which table a name means at a point in history: the one that had the name then, if one did, and otherwise
---the one that has it now.
local lookup = require("lamina.read.lookup")

local naming = {}

---@param present lamina.core.Txn
---@param name string
---@param ... lamina.core.Txn the point; for a feed its end, and then its start
---@return integer id
function naming.find(present, name, ...)
  for _, past in ipairs { ... } do
    local id = past:find_table(name)
    if id then
      return id
    end
  end
  return lookup.find(present, name)
end

---The same for a table object. It stands for the name by which it was found for as long as it has that name,
---but it never turns into a later table.
---@param subject lamina.Table
---@param present lamina.core.Txn
---@param past lamina.core.Txn
---@param start? lamina.core.Txn of a feed
---@return integer id
function naming.of_table(subject, present, past, start)
  local name = subject.found_as
  if name and past:version() <= present:version() and present:find_table(name) == subject.id then
    return naming.find(present, name, past, start)
  end
  return subject.id
end

return naming
