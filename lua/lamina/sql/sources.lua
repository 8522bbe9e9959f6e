---Finds the table, and the version of it, that a name in FROM stands for.
local core = require("lamina.core")
local lookup = require("lamina.read.lookup")
local errors = require("lamina.base.errors")
local naming = require("lamina.read.naming")
local points = require("lamina.read.points")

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

---@alias lamina.sql.Evaluate
---| fun(call: lamina.sql.Call, txn: lamina.core.Txn, node: lamina.sql.Ast): lamina.Value?

---Reads a version's number, a tag or a time. No tag can look like one of the other two.
---@param value lamina.Value?
---@param is_time? boolean nil if the statement does not say
---@return lamina.core.Point
function sources.point(value, is_time)
  if value == nil then
    errors.raise("invalid", "a version, tag or time cannot be NULL")
  end
  local text = type(value) == "string" and value or nil
  if is_time == nil and text then
    is_time = text:find("^%d%d%d%d%-%d%d%-%d%d") ~= nil and pcall(core.parse_time, text)
  end
  local point
  if is_time then
    point = { time = value }
  elseif text and not text:find("^%d+$") then
    point = { tag = text }
  else
    point = { version = text and tonumber(text) or value }
  end
  return points.check(point, "AS OF") --[[@as lamina.core.Point]]
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param holdings lamina.sql.Holdings
---@param point? { value: lamina.sql.Ast, is_time: boolean, present: table? } worked out at its `present`
---@param evaluate lamina.sql.Evaluate
---@return lamina.core.Txn
local function txn_at(call, txn, holdings, point, evaluate)
  if not point then
    return txn
  end
  local value = evaluate(call, txn_at(call, txn, holdings, point.present, evaluate), point.value)
  return pin(call, holdings, sources.point(value, point.is_time))
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param holdings lamina.sql.Holdings
---@param arguments lamina.sql.Ast[]
---@param evaluate lamina.sql.Evaluate
---@return lamina.core.Txn txn
---@return integer id
---@return integer from
local function locate_changes(call, txn, holdings, arguments, evaluate)
  local name = (#arguments == 2 or #arguments == 3) and evaluate(call, txn, arguments[1])
  if type(name) ~= "string" then
    errors.raise("invalid", "table_changes takes a table's name as a string, a start and perhaps an end")
  end
  ---@cast name string
  local first = pin(call, holdings, sources.point(evaluate(call, txn, arguments[2])))
  local to = arguments[3] and sources.point(evaluate(call, txn, arguments[3])) or { version = txn:version() }
  local last = pin(call, holdings, to)
  return last, naming.find(txn, name, last, first), first:version()
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn the statement's own
---@param holdings lamina.sql.Holdings takes any other
---@param node lamina.sql.Ast a table in FROM
---@param evaluate lamina.sql.Evaluate
---@return lamina.core.Txn txn in which to read it
---@return integer id
---@return integer? changes_from
---@return true? is_stored every stored version of its rows is to be read
function sources.locate(call, txn, holdings, node, evaluate)
  if node.stored_id then
    return txn, node.stored_id, nil, true
  elseif node.arguments then
    local present = txn_at(call, txn, holdings, node.present, evaluate)
    return locate_changes(call, present, holdings, node.arguments, evaluate)
  elseif node.point then
    local past = txn_at(call, txn, holdings, node.point, evaluate)
    -- A view that is newer than the point is read as it is now, over the tables of that time.
    for _, holder in ipairs(past:find_table(node.name) and {} or { past, txn }) do
      local view = holder:find_view(node.name)
      if view then
        return holder, view
      end
    end
    return past, naming.find(txn, node.name, past)
  end
  return txn, txn:find_table(node.name) or txn:find_view(node.name) or lookup.find(txn, node.name)
end

return sources
