---The retained versions of one table, read only as far as they are asked for. Each is read once, so the
---list does not shift under a policy when someone else drops a version; only its count can go stale.
local Guard = require("lamina.base.guard")
local errors = require("lamina.base.errors")
local host = require("lamina.policy.host")
local tags_on = require("lamina.read.history").tags_on

---An array for each field takes a fraction of the memory of a table for each version.
---@class lamina.policy.Versions: lamina.policy.List
---@field private txn lamina.core.Txn
---@field private table_id integer
---@field private history? lamina.core.History
---@field private ended boolean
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

---@private
---@param wanted number
function Versions:read_up_to(wanted)
  self.history = self.history or self.txn:history(self.table_id)
  while self.known < wanted and not self.ended do
    local entry = self.history:next()
    self.ended = not entry
    if entry then
      local index = self.known + 1
      self.numbers[index], self.times[index] = entry.version, entry.time
      self.superseded_at[index] = entry.superseded_at
      self.readers[index] = entry.readers
      local tags = tags_on(self.txn:db(), entry.version, entry.superseded_by)
      self.messages[index], self.tags[index] = entry.message, tags[1] and tags
      self.known = index
    end
  end
end

function Versions:read_all()
  self:read_up_to(math.huge)
  self.counted = nil
end

---Reads no version, so what is read afterwards may disagree with it: see `has_shifted`.
---@return integer
function Versions:count()
  self.counted = self.counted or (not self.ended and self.txn:count_versions(self.table_id)) or nil
  return self.counted or self.known
end

---Tells whether someone has dropped a version since they were counted.
---@return boolean
function Versions:has_shifted()
  if not self.counted then return false end
  return self.counted ~= self.txn:count_versions(self.table_id) or (self.ended and self.counted ~= self.known)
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
