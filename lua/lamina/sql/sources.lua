---Finds the table, and the version of it, that a name in FROM stands for.
local constants = require("lamina.sql.constants")
local definitions = require("lamina.definitions")
local errors = require("lamina.errors")
local naming = require("lamina.naming")

local sources = {}

---What a statement holds while it reads: its transactions, then its run. Closing it releases them.
---@class lamina.sql.Holdings
---@field [integer] lamina.core.Handle
local Holdings = {}
Holdings.__index = Holdings

function Holdings:close()
  for index = #self, 1, -1 do
    self[index]:close()
    self[index] = nil
  end
end

Holdings.__close = Holdings.close

---@param first? lamina.core.Handle
---@return lamina.sql.Holdings
function sources.holdings(first)
  return setmetatable({ first, nil }, Holdings) -- With room for a run.
end

---@param call lamina.sql.Call
---@param holdings lamina.sql.Holdings
---@param point lamina.core.Point
---@return lamina.core.Txn
local function pin(call, holdings, point)
  local txn = call.session.connection.db:begin_read(point)
  holdings[#holdings + 1] = txn
  return txn
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param holdings lamina.sql.Holdings
---@param arguments lamina.sql.Fragment[]
---@return lamina.core.Txn txn
---@return integer id
---@return integer from
local function locate_changes(call, txn, holdings, arguments)
  local name = (#arguments == 2 or #arguments == 3) and constants.value(call, arguments[1])
  if type(name) ~= "string" then
    errors.raise("invalid", "table_changes takes a table's name as a string, a start and perhaps an end")
  end
  ---@cast name string
  local first = pin(call, holdings, constants.point(call, arguments[2]))
  local to = arguments[3] and constants.point(call, arguments[3]) or { version = txn:version() }
  local last = pin(call, holdings, to)
  return last, naming.find(txn, name, last, first), first:version()
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn the statement's own
---@param holdings lamina.sql.Holdings takes any other
---@param node { name: string?, point: table?, arguments: table? } a `table` node, or just a name
---@return lamina.core.Txn txn in which to read it
---@return integer id
---@return integer? changes_from
function sources.locate(call, txn, holdings, node)
  if node.arguments then
    return locate_changes(call, txn, holdings, node.arguments)
  elseif node.point then
    local past = pin(call, holdings, constants.point(call, node.point.value, node.point.is_time))
    return past, naming.find(txn, node.name, past)
  end
  return txn, definitions.find(txn, node.name)
end

return sources
