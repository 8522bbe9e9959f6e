---What the background thread does each time it wakes. Every table and kind of policy stands alone: a
---failure is reported, and stops nothing else.
---
---A round takes the tables that have changed or failed. Any other may come due by the clock, or because a
---reader has left, so those take turns, and an idle round costs the same however many tables there are.
local Versions = require("lamina.policy.versions")
local compaction = require("lamina.policy.compaction")
local core = require("lamina.core")
local expiry = require("lamina.policy.expiry")
local failed_writes = require("lamina.policy.failed_writes")
local host = require("lamina.policy.host")
local retention = require("lamina.policy.retention")

local TURNS_PER_LINE = 64

---Tables that wait for their turn, as a queue of ids.
---@class lamina.policy.Line: { [integer]: integer }
---@field first integer
---@field last integer

---@class lamina.policy.Rounds
---@field db lamina.core.Db
---@field policy_path string
---@field version integer of the database when the last round began
---@field unsettled integer[] the tables that the last round left with a failure, or with merges
---@field lines table<boolean, lamina.policy.Line> by whether a table names a policy, so that those wait less
---@field waits_in table<boolean, table<integer, true>> the same, as sets
local Rounds = {}
Rounds.__index = Rounds

---@param txn lamina.core.Txn
---@param entry lamina.core.TableEntry
function Rounds:roll_back_failed_writes(txn, entry)
  for _, id in ipairs(failed_writes.decide(self.policy_path, txn, entry, "clean") or {}) do
    self.db:roll_back(id)
  end
end

---@param txn lamina.core.Txn
---@param entry lamina.core.TableEntry
function Rounds:expire_rows(txn, entry)
  txn:close()
  if expiry.applies(entry) then expiry.apply(self.policy_path, self.db, entry.id, core.now()) end
end

---@param txn lamina.core.Txn
---@param entry lamina.core.TableEntry
function Rounds:drop_versions(txn, entry)
  local versions <close> = Versions.new(txn, entry.id)
  local drop = retention.decide(self.policy_path, txn, versions, host.context(entry, core.now()))
  txn:close()
  if #drop > 0 then self.db:expire(entry.id, drop) end
end

---@param txn lamina.core.Txn
---@param entry lamina.core.TableEntry
---@return boolean again
function Rounds:merge_parts(txn, entry)
  local merges = compaction.decide(self.policy_path, txn, entry, core.now())
  txn:close()
  compaction.apply(self.db, entry.id, merges)
  return #merges > 0
end

---@param txn lamina.core.Txn
---@param entry lamina.core.TableEntry
function Rounds:reclaim(txn, entry)
  txn:close()
  self.db:reclaim(entry.id, "cheap")
end

local STEPS = {
  Rounds.roll_back_failed_writes,
  Rounds.expire_rows,
  Rounds.drop_versions,
  Rounds.merge_parts,
  Rounds.reclaim,
}

---@param entry lamina.core.TableEntry
---@return boolean
local function names_a_policy(entry)
  local properties = entry.properties
  return (properties["retention.policy"] or properties["expiry.policy"] or properties["compaction.policy"]
    or properties["failed_writes.policy"] or properties["failed_writes.timeout"]
    or properties["failed_writes.staged_timeout"]) ~= nil
end

---@param entry lamina.core.TableEntry
function Rounds:line_up(entry)
  local kind = names_a_policy(entry)
  local line, waiting = self.lines[kind], self.waits_in[kind]
  if waiting[entry.id] then return end
  line.last, waiting[entry.id] = line.last + 1, true
  line[line.last] = entry.id
end

---Adds the tables whose turn has come. A line moves faster than the changed tables join it.
---@param ids integer[]
---@param changed integer
function Rounds:take_turns(ids, changed)
  for kind, line in pairs(self.lines) do
    for place = line.first, math.min(line.last, line.first + TURNS_PER_LINE + changed - 1) do
      local id = line[place]
      ids[#ids + 1], line.first, line[place], self.waits_in[kind][id] = id, place + 1, nil, nil
    end
  end
end

---@return integer[] ids in order, some of them twice
function Rounds:choose_tables()
  local txn <close> = self.db:begin_read()
  local ids = self.unsettled
  for _, entry in ipairs(txn:list_tables { changed_after = self.version }) do
    ids[#ids + 1] = entry.id
  end
  self.version, self.unsettled = txn:version(), {}
  self:take_turns(ids, #ids)
  table.sort(ids)
  return ids
end

---A transaction lasts for one step only, because it counts as a reader in every table.
---@param step fun(self: lamina.policy.Rounds, txn: lamina.core.Txn, entry: lamina.core.TableEntry): boolean?
---@param id integer
---@return boolean? again
function Rounds:take_step(step, id)
  local txn <close> = self.db:begin_read()
  local entry = txn:list_tables { id = id }[1]
  if not entry then return end -- Nothing of it is left to look after.
  self:line_up(entry)
  return step(self, txn, entry)
end

---@return string errors each ended by a zero byte
function Rounds:run()
  local report = {}
  local function attempt(action, ...)
    local ok, result = pcall(action, ...)
    if not ok then report[#report + 1] = tostring(result):gsub("\0", "") .. "\0" end
    return result
  end
  local ids = self:choose_tables()
  for index, id in ipairs(ids) do
    local is_unsettled = false
    for _, step in ipairs(id ~= ids[index - 1] and STEPS or {}) do
      is_unsettled = attempt(self.take_step, self, step, id) or is_unsettled
    end
    if is_unsettled then table.insert(self.unsettled, id) end
  end
  attempt(self.db.shrink, self.db, "cheap")
  return table.concat(report)
end

---@param db lamina.core.Db
---@param policy_path string
---@return fun(): string round
return function(db, policy_path)
  local rounds = setmetatable({
    db = db,
    policy_path = policy_path,
    version = 0,
    unsettled = {},
    lines = { [true] = { first = 1, last = 0 }, [false] = { first = 1, last = 0 } },
    waits_in = { [true] = {}, [false] = {} },
  }, Rounds)
  return function() return rounds:run() end
end
