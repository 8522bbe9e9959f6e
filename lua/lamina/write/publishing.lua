---Committing staged segments.
local check = require("lamina.base.check")
local commit_options = require("lamina.write.commit_options")
local errors = require("lamina.base.errors")
local writes = require("lamina.write.writes")

---@class lamina.PublishOptions: lamina.InsertOptions
---@field mode? "append"|"overwrite"

---@class lamina.Publication
---@field table integer
---@field receipts string[]
---@field mode? "append"|"overwrite"
---@field partition? lamina.Partition
---@field commit? lamina.core.TxnOptions

local publishing = {}

publishing.check_mode = check.one_of("append", "overwrite")

local FIELDS = check.union(commit_options.FIELDS, {
  mode = publishing.check_mode,
  partition = function(value, what)
    return writes.check_partition(value, what) and value
  end,
})

---@param id integer
---@param receipts string|string[]
---@param options? lamina.PublishOptions
---@param last? lamina.CommitOptions
---@return lamina.Publication
function publishing.check(id, receipts, options, last)
  local checked = check.options(options, FIELDS, "publish")
  return {
    table = id,
    receipts = check.strings(receipts, "receipts"),
    mode = checked.mode,
    partition = checked.partition,
    commit = commit_options.check(last, "publish", checked),
  }
end

---@param txn lamina.core.Txn
---@param publication lamina.Publication
local function take_segments(txn, publication)
  local id, partition = publication.table, publication.partition
  local write <close> = txn:write(id, {
    mode = publication.mode == "overwrite" and "overwrite" or writes.insert_mode(txn, id),
    partition = partition and writes.check_partition(partition, "partition"),
  })
  write:publish(publication.receipts)
  write:finish()
end

---@param session lamina.Session
---@param publication lamina.Publication
---@return lamina.Commit?
function publishing.publish(session, publication)
  -- Under a job that is done, only the engine can tell a repeat from other receipts.
  return session:write(publication.commit, function(txn, transaction)
    local ok, problem = pcall(take_segments, txn, publication)
    if not ok then
      transaction.lost_race = errors.is(problem, "conflict") and problem or nil
      error(problem, 0)
    end
  end, publication.table, true)
end

return publishing
