---The retained versions of one table, read only as far as they are asked for. Each is read once, so the
---list does not shift under a policy when someone else drops a version.
local Guard = require("lamina.base.guard")
local errors = require("lamina.base.errors")
local host = require("lamina.policy.host")

---An array for each field takes a fraction of the memory of a table for each version.
---@class lamina.policy.Versions: lamina.policy.List
---@field private txn lamina.core.Txn
---@field private table_id integer
---@field private history? lamina.core.History
---@field private ended boolean
---@field private pending_tags { name: string, version: integer }[] newest first
---@field private numbers integer[]
---@field private times integer[]
---@field private superseded_at integer[]
---@field private readers integer[]
---@field private messages table<integer, string>
---@field private tags table<integer, string[]>
local Versions = {}
Versions.__index = Versions

---@param txn lamina.core.Txn
---@param table_id integer
---@return lamina.policy.Versions
function Versions.new(txn, table_id)
  return setmetatable({
    txn = txn,
    table_id = table_id,
    known = 0,
    ended = false,
    pending_tags = {},
    numbers = {},
    times = {},
    superseded_at = {},
    readers = {},
    messages = {},
    tags = {},
  }, Versions)
end

function Versions:__close()
  if self.history then self.history:close() end
end

---A tag belongs to the table's version whose span it lies in.
---@private
---@param entry lamina.core.HistoryEntry
---@return string[]? names
function Versions:take_tags(entry)
  local pending, names = self.pending_tags, nil
  while #pending > 0 and pending[#pending].version < (entry.superseded_by or math.huge) do
    local tag = table.remove(pending)
    if tag.version >= entry.version then
      names = names or {}
      names[#names + 1] = tag.name
    end
  end
  if names then table.sort(names) end
  return names
end

---@private
---@param wanted number
function Versions:read_up_to(wanted)
  if not self.history then
    self.history = self.txn:history(self.table_id)
    self.pending_tags = self.txn:db():list_tags()
    table.sort(self.pending_tags, function(a, b) return a.version > b.version end)
  end
  while self.known < wanted and not self.ended do
    local entry = self.history:next()
    self.ended = not entry
    if entry then
      local index = self.known + 1
      self.numbers[index], self.times[index] = entry.version, entry.time
      self.superseded_at[index] = entry.superseded_at
      self.readers[index] = entry.readers
      self.messages[index], self.tags[index] = entry.message, self:take_tags(entry)
      self.known = index
    end
  end
end

---@return integer
function Versions:count()
  self:read_up_to(math.huge)
  return self.known
end

---@param index integer
---@return lamina.policy.Version?
function Versions:get(index)
  self:read_up_to(index)
  if index > self.known then return nil end
  local superseded_at = self.superseded_at[index]
  return {
    version = self.numbers[index],
    time = host.seconds(self.times[index]),
    superseded_at = superseded_at and host.seconds(superseded_at),
    readers = self.readers[index],
    tags = self.tags[index] or {},
    message = self.messages[index],
    latest = superseded_at == nil,
  }
end

---@param version integer
---@return lamina.core.Table? table as it was then, unless that commit dropped it or the version is gone
---@return lamina.core.Txn? owned
function Versions:open(version)
  local txn = self.txn:db():begin_read { version = version }
  local guard <close> = Guard.new(txn)
  local ok, source = pcall(txn.table, txn, self.table_id)
  if ok then return source, guard:give_away() --[[@as lamina.core.Txn]] end
  if not (errors.is(source, "not_found") or errors.is(source, "expired")) then error(source, 0) end
end

return Versions
