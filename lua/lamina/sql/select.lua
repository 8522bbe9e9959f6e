---A query of a statement. It keeps its plan from run to run, for as long as the tables fit it.
local Plan = require("lamina.sql.plan")
local Result = require("lamina.sql.result")
local Text = require("lamina.sql.text")
local nodes = require("lamina.sql.nodes")
local shape_of = require("lamina.sql.shape")

---@class lamina.sql.SelectParts
---@field head lamina.sql.Parts up to the last result column
---@field tail lamina.sql.Parts
---@field items? lamina.sql.Fragment[] the result columns, if more can be added after them
---@field reads_subquery? boolean
---@field shape? lamina.sql.Shape if the query is the user's own, word for word
---@field checks? lamina.sql.Parts[] queries on the same tables, which have to compile too

---@class lamina.sql.Select
---@field private parts lamina.sql.SelectParts
---@field private plan? lamina.sql.Plan
local Select = {}
Select.__index = Select

local STARTS_TABLE = nodes.set("JOIN ,")

---@param parts lamina.sql.SelectParts
---@return lamina.sql.Select
function Select.new(parts)
  return setmetatable({ parts = parts }, Select)
end

---@param from lamina.sql.Fragment
---@return boolean
function Select.has_subquery(from)
  for index, node in ipairs(from) do
    if node.kind == "group" and (index == 1 or STARTS_TABLE[from[index - 1].key]) then
      return true
    end
  end
  return false
end

---@param query lamina.sql.Fragment
---@param with? lamina.sql.Fragment a WITH that stood before the statement
---@return lamina.sql.Select
function Select.of_query(query, with)
  local shape = shape_of(query)
  local prefix = with and { with, " " } or ""
  if not shape or #shape.tail == 0 then
    return Select.new { head = { prefix, query }, tail = "" }
  end
  return Select.new {
    head = { prefix, shape.head },
    tail = { " ", shape.tail },
    items = shape.items,
    reads_subquery = with ~= nil or shape.has_with or Select.has_subquery(shape.clauses.FROM),
    shape = not with and shape or nil,
  }
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param holdings lamina.sql.Holdings takes the run, and the versions that it reads
---@return lamina.core.Run
---@return lamina.sql.Plan
function Select:start(call, txn, holdings)
  while true do
    local plan = self.plan
    if not (plan and plan.pushdown == call.state.pushdown and plan:is_idle()) then
      self:release()
      plan = Plan.new(call, txn, self.parts)
      self.plan = plan
    end
    local run, running = plan:start(call, txn, holdings)
    if run and running then
      return run, running
    end
    self:release()
  end
end

---@param call lamina.sql.Call
---@return lamina.sql.Result? result if the plan of an earlier run shows that this is a `get`
function Select:get(call)
  local plan = self.plan
  if not (plan and plan.getter and call.state.pushdown) then
    return nil
  end
  local row = plan.getter:get(call.session.txn or call.session.connection.db, call.arguments)
  return row ~= false and Result.of_rows(plan.columns, { row }) or nil
end

---Compiles the query before its first run, unless it takes its parameters to find a table's version.
---@param call lamina.sql.Call
---@param txn lamina.core.Txn
function Select:compile_ahead(call, txn)
  for _, node in pairs(Text.new(call.script, { self.parts.head, self.parts.tail }).tables) do
    if call.script:sub(node.from, node.to - 1):find("?", 1, true) then
      return
    end
  end
  self.plan = Plan.new(call, txn, self.parts)
end

---Frees what SQLite holds for the plan, which the collector does not see. The next run compiles anew.
function Select:release()
  if self.plan then
    self.plan:close()
    self.plan = nil
  end
end

Select.__close = Select.release

return Select
