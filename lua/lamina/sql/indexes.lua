---Runs CREATE INDEX and DROP INDEX. An index's name has only to be unique within its table.
local errors = require("lamina.base.errors")
local lookup = require("lamina.read.lookup")

local indexes = {}

---@param txn lamina.core.Txn
---@param table_name string
---@param name string
---@return boolean
local function has_index(txn, table_name, name)
  local model <close> = txn:table(lookup.find(txn, table_name))
  for _, index in ipairs(model:definition().indexes) do
    if lookup.same_name(index.name, name) then
      return true
    end
  end
  return false
end

---@type lamina.sql.Handler
function indexes.create(call, statement)
  return call.session:write(nil, function(txn)
    if not (statement.if_not_exists and has_index(txn, statement.table, statement.index.name)) then
      local alteration = { kind = "create_index", index = statement.index }
      txn:alter_table(lookup.find(txn, statement.table), { alteration })
    end
  end, statement.table)
end

---@type lamina.sql.Handler
function indexes.drop(call, statement)
  return call.session:write(nil, function(txn)
    local name, holders = statement.name, {}
    for _, table_name in ipairs(statement.table and { statement.table } or lookup.names(txn)) do
      holders[#holders + 1] = has_index(txn, table_name, name) and table_name or nil
    end
    if holders[2] then
      local message = "the tables '%s' and '%s' both have an index '%s': say which, with ON after its name"
      errors.raise("invalid", message, holders[1], holders[2], name)
    elseif holders[1] then
      txn:alter_table(lookup.find(txn, holders[1]), { { kind = "drop_index", name = name } })
    elseif not statement.if_exists then
      errors.raise("not_found", "there is no index '%s'", name)
    end
  end, statement.table)
end

return indexes
