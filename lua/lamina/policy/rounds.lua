---What the background thread does each time it wakes. Every table and kind of policy stands alone: a
---failure is reported, and stops nothing else.
local Versions = require("lamina.policy.versions")
local compaction = require("lamina.policy.compaction")
local core = require("lamina.core")
local expiry = require("lamina.policy.expiry")
local failed_writes = require("lamina.policy.failed_writes")
local host = require("lamina.policy.host")
local retention = require("lamina.policy.retention")

---@class lamina.policy.Rounds
---@field db lamina.core.Db
---@field policy_path string
---@field version? integer of the database when `entries` were listed
---@field entries lamina.core.TableEntry[]
---@field compacted_at table<integer, integer> by table: the version at which its policy last had no merge
local Rounds = {}
Rounds.__index = Rounds

---Begins a transaction that agrees with `entries`. Each lasts for one question only, because it counts
---as a reader in every table.
---@return lamina.core.Txn
function Rounds:begin()
  local txn = self.db:begin_read()
  if txn:version() ~= self.version then
    self.entries, self.version = txn:list_tables(), txn:version()
  end
  return txn
end

---@param index integer
function Rounds:roll_back_failed_writes(index)
  local txn <close> = self:begin()
  for _, id in ipairs(failed_writes.decide(self.policy_path, txn, self.entries[index], "clean") or {}) do
    self.db:roll_back(id)
  end
end

---@param index integer
function Rounds:expire_rows(index)
  local entry = self.entries[index]
  if expiry.applies(entry) then expiry.apply(self.policy_path, self.db, entry.id, core.now()) end
end

---@param index integer
function Rounds:drop_versions(index)
  local txn <close> = self:begin()
  local entry = self.entries[index]
  local versions = Versions.new(txn, entry.id)
  local drop = retention.decide(self.policy_path, txn, versions, host.context(entry, core.now()))
  txn:close()
  if #drop > 0 then self.db:expire(entry.id, drop) end
end

---@param index integer
function Rounds:merge_parts(index)
  local txn <close> = self:begin()
  local entry = self.entries[index]
  -- The default policy has nothing new to say until something commits; another may go by the clock.
  if self.compacted_at[entry.id] == self.version and not entry.properties["compaction.policy"] then
    return
  end
  local merges = compaction.decide(self.policy_path, txn, entry, core.now())
  txn:close()
  if #merges == 0 then self.compacted_at[entry.id] = self.version end
  compaction.apply(self.db, entry.id, merges)
end

---@param index integer
function Rounds:reclaim(index)
  self.db:reclaim(self.entries[index].id, "cheap")
end

local STEPS = {
  Rounds.roll_back_failed_writes,
  Rounds.expire_rows,
  Rounds.drop_versions,
  Rounds.merge_parts,
  Rounds.reclaim,
}

---@return string errors each ended by a zero byte
function Rounds:run()
  self:begin():close()
  local report = {}
  local function attempt(step, ...)
    local ok, problem = pcall(step, ...)
    if not ok then report[#report + 1] = tostring(problem):gsub("\0", "") .. "\0" end
  end
  for index = 1, #self.entries do -- A table keeps its place in the list, even when it is dropped.
    for _, step in ipairs(STEPS) do
      attempt(step, self, index)
    end
  end
  attempt(self.db.shrink, self.db, "cheap")
  return table.concat(report)
end

---@param db lamina.core.Db
---@param policy_path string
---@return fun(): string round
return function(db, policy_path)
  local rounds = setmetatable({ db = db, policy_path = policy_path, entries = {}, compacted_at = {} }, Rounds)
  return function() return rounds:run() end
end
