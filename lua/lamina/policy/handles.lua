---A policy's side of what it reads during one call: tables, a commit, a list of versions. They hold nothing
---but put questions to `lamina.policy.reading`, and end with the call.
local lazy_list = require("lamina.policy.lazy_list")
local plain = require("lamina.policy.plain")

---@class lamina.policy.Handles
---@field private channel? fun(...): any, string?
---@field private next_change? fun(cursor: integer): table|false|nil
local Handles = {}
Handles.__index = Handles

---@param channel fun(...): any, string? returns the answer, or nil and what is wrong with the question
---@param next_change? fun(cursor: integer): table|false|nil a quicker way than "next", unless it gives false
---@return lamina.policy.Handles
function Handles.new(channel, next_change)
  return setmetatable({ channel = channel, next_change = next_change }, Handles)
end

function Handles:__close()
  self.channel, self.next_change = nil, nil
end

---@private
---@param ... any
---@return any
function Handles:ask(...)
  if not self.channel then error("a policy has kept a table or list from an earlier call", 0) end
  local answer, problem = self.channel(...)
  if problem then error(problem, 0) end
  return answer
end

---Makes the values of a generic `for`.
---@private
---@param cursor integer?
function Handles:iterate(cursor)
  local function step()
    if not cursor then return nil end
    local item = self.next_change ~= nil and self.next_change(cursor)
    if item == false then item = self:ask("next", cursor) end
    if not item then cursor = nil end
    return item
  end
  local function close()
    if cursor then self:ask("stop", cursor) end
    cursor = nil
  end
  return step, nil, nil, setmetatable({}, { __close = close })
end

---A function cannot leave the policy, so it becomes the list of the row ids that pass it.
---@param source lamina.policy.SourceKey
---@param where any
---@return any conditions
function Handles:conditions(source, where)
  if type(where) ~= "function" then return plain(where, "where") end
  local ids = {}
  for row in self:iterate(self:ask("scan_with_ids", source)) do
    local id = row.ROW__ID
    row.ROW__ID = nil
    if where(row) then ids[#ids + 1] = id end
  end
  return { ROW__ID = { any_of = ids } }
end

---@private
---@param source lamina.policy.SourceKey
---@param options any
---@return any
function Handles:options(source, options)
  if type(options) ~= "table" then return plain(options, "the options") end
  local copy = {}
  for name, value in pairs(options) do
    copy[plain(name, "an option")] = name == "where" and self:conditions(source, value) or plain(value, name)
  end
  return copy
end

---@param source lamina.policy.SourceKey
---@return lamina.policy.Table
function Handles:table(source)
  return {
    schema = function() return self:ask("schema", source) end,
    get = function(_, ...) return self:ask("get", source, plain(table.pack(...), "the key")) end,
    scan = function(_, options)
      return self:iterate(self:ask("scan", source, self:options(source, options)))
    end,
    count = function(_, options) return self:ask("count", source, self:options(source, options)) end,
    aggregate = function(_, options) return self:ask("aggregate", source, self:options(source, options)) end,
  }
end

---@private
---@param source lamina.policy.SourceKey
---@return lamina.policy.Table?
function Handles:find(source)
  return self:ask("exists", source) and self:table(source) or nil
end

---@param facts table with `before` and `after` true where the table exists
---@return lamina.policy.Commit
function Handles:commit(facts)
  facts.before = facts.before and self:table("before") or nil
  facts.after = facts.after and self:table("after") or nil
  function facts.changes()
    return self:iterate(self:ask("changes"))
  end

  function facts.table(_, name)
    if type(name) ~= "string" then error("call commit:table with a table's name", 0) end
    return self:find("named " .. string.lower(name))
  end

  return facts
end

---@return lamina.policy.Version[]
function Handles:versions()
  local function read(index)
    local version = self:ask("version", index)
    if not version then return nil end
    local number = version.version
    return setmetatable(version, { __index = { table = function() return self:find(number) end } })
  end
  return lazy_list(read, function() return self:ask("versions") end)
end

return Handles
