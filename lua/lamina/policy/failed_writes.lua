---Rolls back the unfinished writes that a table's failed-writes policy gives up on.
local core = require("lamina.core")
local host = require("lamina.policy.host")

local failed_writes = {}

---Any other id could be that of a write to another table, or of the committing transaction.
---@param writes lamina.policy.Write[]
---@param ids integer[]
---@return string? fault
function failed_writes.verify(writes, ids)
  local listed = {}
  for _, write in ipairs(writes) do
    listed[write.id] = true
  end
  for _, id in ipairs(ids) do
    if not listed[id] then
      return ("answered with %d, which is not the id of one of the writes"):format(id)
    end
  end
end

---@param policy_path string?
---@param txn lamina.core.Txn
---@param entry lamina.core.TableEntry
---@param event "commit"|"clean"
---@param now? integer the time that the policy sees, if not the real one
---@return integer[]? ids of the writes to roll back; nil if no other write is open
function failed_writes.decide(policy_path, txn, entry, event, now)
  local listed_at = core.now()
  local writes = txn:list_unfinished(entry.id) --[[@as table[] ]]
  if #writes == 0 then return nil end

  now = now or core.now()
  for _, write in ipairs(writes) do
    -- A live writer has been silent for as long as it really has, whatever time the policy is told.
    if write.alive then write.heartbeat_at = now - math.max(listed_at - write.heartbeat_at, 0) end
    write.alive = nil
    write.started_at = host.seconds(write.started_at)
    write.heartbeat_at = host.seconds(write.heartbeat_at)
  end

  local context = host.context(entry, now)
  context.event = event
  return (host.ask {
    kind = "failed_writes",
    policy_path = policy_path,
    context = context,
    facts = { writes },
    verify = function(ids) return failed_writes.verify(writes, ids) end,
  })
end

---Asks about every table that the transaction has written to, while a broken policy can still fail it.
---@param policy_path string?
---@param txn lamina.core.Txn
---@return integer[]? ids of the writes to roll back once it has committed
function failed_writes.before_commit(policy_path, txn)
  if not txn:contended() then return nil end
  local failed = {}
  for _, entry in ipairs(txn:list_tables { written = true }) do
    local ids = failed_writes.decide(policy_path, txn, entry, "commit")
    if ids then table.move(ids, 1, #ids, #failed + 1, failed) end
  end
  return failed
end

---The commit stands by now and must not seem to have failed, so a write that cannot be removed is left to
---the next commit or cleaning.
---@param db lamina.core.Db
---@param ids integer[]
function failed_writes.after_commit(db, ids)
  for _, id in ipairs(ids) do
    pcall(db.roll_back, db, id)
  end
end

return failed_writes
