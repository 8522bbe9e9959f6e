---Deletes the rows that a table's expiry policy names, in an ordinary commit.
local commit = require("lamina.policy.committing")
local errors = require("lamina.base.errors")
local host = require("lamina.policy.host")
local where = require("lamina.read.where")

local expiry = {}

local MAX_ATTEMPTS = 10

---@param entry lamina.core.TableEntry
---@return boolean
function expiry.applies(entry)
  return not entry.dropped and entry.properties["expiry.policy"] ~= nil
end

---@param conditions table?
---@param try? fun(filter: lamina.core.Condition[]) raises `invalid` if the table cannot be filtered so
---@return string? fault
function expiry.verify(conditions, try)
  if not conditions then return nil end
  local ok, problem = pcall(function()
    local filter = where.check(conditions, "where")
    if try then try(filter --[[@as table]]) end
  end)
  if ok then return nil end
  if errors.is(problem, "invalid") then return "answered with a wrong where: " .. tostring(problem) end
  error(problem, 0)
end

---@param policy_path string?
---@param txn lamina.core.Txn
---@param id integer
---@param now integer
---@return integer count of the rows that have expired
---@return lamina.core.Condition[]? filter
function expiry.decide(policy_path, txn, id, now)
  local source <close> = txn:table(id)
  local context = host.context(source:definition(), now)
  context.columns = source:definition().columns
  local count, filter = 0, nil
  local function try(given) count, filter = source:count(given), given end
  host.ask {
    kind = "expiry",
    policy_path = policy_path,
    context = context,
    facts = {},
    subject = { open = function() return txn:table(id) end },
    verify = function(conditions) return expiry.verify(conditions, try) end,
  }
  return count, filter
end

---The policy is asked in the transaction that deletes, so a row that is renewed meanwhile is a conflict.
---@param policy_path string?
---@param db lamina.core.Db
---@param id integer
---@param now integer
---@return integer deleted
local function attempt(policy_path, db, id, now)
  local txn <close> = db:begin { message = "expiry" }
  local count, filter = expiry.decide(policy_path, txn, id, now)
  if count == 0 then return 0 end
  local write <close> = txn:write(id, { mode = "edit" })
  write:delete_all(write:table():scan({}, filter))
  write:finish()
  return commit(txn, policy_path).deleted
end

---It rolls back no unfinished write: under `eager` that would be the work of the table's only writer.
---@param policy_path string?
---@param db lamina.core.Db
---@param id integer
---@param now integer
---@return integer deleted
function expiry.apply(policy_path, db, id, now)
  for _ = 2, MAX_ATTEMPTS do
    local ok, result = pcall(attempt, policy_path, db, id, now)
    if ok then return result end
    if errors.is(result, "not_found") then return 0 end -- The table has been dropped meanwhile.
    local lost = errors.is(result, "conflict") or errors.is(result, "schema_conflict")
    if not (lost or errors.is(result, "rolled_back")) then error(result, 0) end
  end
  return attempt(policy_path, db, id, now)
end

return expiry
