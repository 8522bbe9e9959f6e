---Undoing the row changes of one commit, in one table or in all.
local check = require("lamina.base.check")
local commit_options = require("lamina.write.commit_options")
local errors = require("lamina.base.errors")
local points = require("lamina.read.points")

---@class lamina.RevertOptions: lamina.CommitOptions
---@field changed? "fail"|"skip" for the rows that have changed since

local reverting = {}

local FIELDS = check.union(commit_options.FIELDS, { changed = check.one_of("fail", "skip") })

---@param session lamina.Session
---@param version any
---@param options? lamina.RevertOptions
---@param target? integer the one table
---@param tables_of fun(txn: lamina.core.Txn, past: lamina.core.Txn): integer[]
---@return lamina.Commit
local function revert(session, version, options, target, tables_of)
  local point = points.check(version, "revert")
  if not point then
    errors.raise("invalid", "revert needs the version of a commit")
  end
  local checked, skipped = check.options(options, FIELDS, "revert"), 0
  local skips = checked.changed == "skip"
  local commit = session:write(commit_options.check(nil, "revert", checked), function(txn)
    local past <close> = session.connection.db:begin_read(point)
    skipped = 0
    for _, id in ipairs(tables_of(txn, past)) do
      skipped = skipped + txn:revert(id, past:version(), skips)
    end
  end, target) --[[@as lamina.Commit]]
  if skips and not commit.replayed then
    commit.skipped = skipped
  end
  return commit
end

---@param session lamina.Session
---@param id integer
---@param version any
---@param options? lamina.RevertOptions
---@return lamina.Commit
function reverting.revert(session, id, version, options)
  return revert(session, version, options, id, function()
    return { id }
  end)
end

---@param past lamina.core.Txn
---@param entry lamina.core.TableEntry
---@return boolean
local function was_written(past, entry)
  local commits <close> = past:history(entry.id, past:version())
  return commits:next() ~= nil
end

---A table that has dropped the version no longer knows whether it was part of the commit.
---@param past lamina.core.Txn
---@param entry lamina.core.TableEntry
local function check_retained(past, entry)
  local retained, result = pcall(past.table, past, entry.id)
  if retained then
    result:close()
  elseif errors.is(result, "expired") then
    errors.raise("expired", "%s. It may have been part of that commit, so revert each table by itself",
      (result --[[@as lamina.Error]]).message)
  else
    error(result, 0)
  end
end

---@param txn lamina.core.Txn
---@param past lamina.core.Txn
---@return integer[] ids of the tables that the commit wrote to
local function tables_of_commit(txn, past)
  local ids, exists = {}, {}
  for _, entry in ipairs(txn:list_tables { existing = true }) do
    exists[entry.id] = true
  end
  for _, entry in ipairs(past:list_tables { dropped_since = past:version() }) do
    if not was_written(past, entry) then
      if not entry.dropped and exists[entry.id] then
        check_retained(past, entry)
      end
    elseif entry.dropped or not exists[entry.id] then
      errors.raise("invalid", "cannot revert version %d: %s table '%s', which only a restore brings back",
        past:version(), entry.dropped and "it dropped" or "a later one dropped", entry.name)
    else
      ids[#ids + 1] = entry.id
    end
  end
  if #ids == 0 then
    errors.raise("not_found", "version %d is not a commit to any table", past:version())
  end
  return ids
end

---@param session lamina.Session
---@param version any
---@param options? lamina.RevertOptions
---@return lamina.Commit
function reverting.revert_all(session, version, options)
  session:check_unbound("the revert of a whole commit")
  return revert(session, version, options, nil, tables_of_commit)
end

return reverting
