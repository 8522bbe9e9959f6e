---Going back: restoring a table, also a dropped one, and reverting a commit.
local check = require("lamina.check")
local commit_options = require("lamina.commit_options")
local definitions = require("lamina.definitions")
local errors = require("lamina.errors")
local points = require("lamina.points")

local restoring = {}

-- `time` is the point here, so a backfill's time has to come in the last argument.
local RESTORE_FIELDS = check.union(points.FIELDS, { message = check.string, job = check.string })

---@param session lamina.Session
---@param id integer
---@param at any
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function restoring.restore(session, id, at, last)
  local checked = type(at) == "table" and check.options(at, RESTORE_FIELDS, "restore")
    or points.check(at, "restore")
  local point = points.take(checked or {}, "restore")
  if not checked or not point then
    errors.raise("invalid", "restore needs a version, a time or a tag")
    return
  end
  local options = commit_options.check(last, "restore", { message = checked.message, job = checked.job })
  return session:write(options, function(txn)
    local past <close> = session.connection.db:begin_read(point)
    txn:restore(id, past:version())
  end)
end

---@param session lamina.Session
---@param id integer
---@param version any
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function restoring.revert(session, id, version, last)
  local point = points.check(version, "revert")
  if not point then
    errors.raise("invalid", "revert needs the version of a commit")
  end
  return session:write(commit_options.check(last, "revert"), function(txn)
    txn:revert(id, points.version(session.connection.db, point))
  end)
end

---@param txn lamina.core.Txn
---@param name string
---@return lamina.core.TableEntry[] entries that have the name, or had it when dropped; the newest last
local function tables_named(txn, name)
  local entries = {}
  for _, entry in ipairs(txn:list_tables()) do
    if definitions.same_name(entry.name, name) then
      entries[#entries + 1] = entry
    end
  end
  if #entries == 0 then
    errors.raise("not_found", "there is no table '%s', and none was dropped under that name", name)
  end
  return entries
end

---Of several tables that have had one name, this restores the one that existed at the point.
---@param txn lamina.core.Txn
---@param name string
---@param past lamina.core.Txn
local function restore_to(txn, name, past)
  local existed = {}
  for _, entry in ipairs(past:list_tables()) do
    existed[entry.id] = not entry.dropped
  end
  local named_then, chosen = past:find_table(name), nil
  for _, entry in ipairs(tables_named(txn, name)) do
    if existed[entry.id] and (chosen == nil or chosen ~= named_then) then
      chosen = entry.id
    end
  end
  if not chosen then
    errors.raise("not_found", "the table '%s' did not exist at version %d", name, past:version())
  end
  txn:restore(chosen --[[@as integer]], past:version())
end

---@param txn lamina.core.Txn
---@param name string
local function undo_last_drop(txn, name)
  local chosen, dropped_in = 0, 0
  for _, entry in ipairs(tables_named(txn, name)) do
    if not entry.dropped then
      errors.raise("exists", "the table '%s' exists; give a version, a time or a tag to restore", name)
    end
    local commits <close> = txn:history(entry.id)
    for commit in commits.next, commits do
      if commit.version > dropped_in then
        chosen, dropped_in = entry.id, commit.version
      end
    end
  end
  txn:restore(chosen, dropped_in - 1)
end

---@param session lamina.Session
---@param name string
---@param at? lamina.Point
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function restoring.restore_table(session, name, at, last)
  check.string(name, "the table's name")
  local point = points.check(at, "restore_table")
  return session:write(commit_options.check(last, "restore_table"), function(txn)
    if point then
      local past <close> = session.connection.db:begin_read(point)
      restore_to(txn, name, past)
    else
      undo_last_drop(txn, name)
    end
  end)
end

return restoring
