---Going back: restoring a table, also a dropped one.
local Guard = require("lamina.base.guard")
local check = require("lamina.base.check")
local commit_options = require("lamina.write.commit_options")
local lookup = require("lamina.read.lookup")
local errors = require("lamina.base.errors")
local naming = require("lamina.read.naming")
local points = require("lamina.read.points")

local restoring = {}

-- `time` is the point here, so a backfill's time has to come in the last argument.
local RESTORE_FIELDS = check.union(points.FIELDS, { message = check.string, job = check.string })

---@param txn lamina.core.Txn
---@param past lamina.core.Txn
---@param id integer
---@return integer copy the id of a new table with the name, columns and rows that the other had
local function copy_from_past(txn, past, id)
  local source <close> = past:table(id)
  local copy = txn:create_table(source:definition())
  local scan <close> = source:scan()
  local write <close> = txn:write(copy, { mode = "append" })
  for row in function() return scan:next(true, true) end do
    write:row(row)
  end
  write:finish()
  return copy
end

---@param txn lamina.core.Txn
---@param id integer
---@param name string
---@return boolean dropped by an earlier commit, and under that name
local function was_dropped_as(txn, id, name)
  local entry = txn:list_tables { id = id }[1]
  return entry ~= nil and entry.dropped and not entry.written and lookup.same_name(entry.name, name)
end

---Gives a name back to the table that had it. The table that has taken the name is dropped, and so keeps its
---history. If the former one has gone on under another name it is left alone, and its past is copied.
---@param txn lamina.core.Txn
---@param name string
---@param past lamina.core.Txn
---@param id integer
---@return integer id of the table that has the name afterwards
local function restore_name(txn, name, past, id)
  local holder = txn:find_table(name)
  if holder == id then
    txn:restore(id, past:version())
    return id
  end
  past:table(id):close()
  local comes_back = was_dropped_as(txn, id, name)
  if holder then
    txn:alter_table(holder, { { kind = "drop_table" } })
  end
  -- A drop cannot be taken back, so a failure from here on has to end the whole transaction.
  local until_whole <close> = Guard.new(txn)
  if comes_back then
    txn:restore(id, past:version())
  else
    id = copy_from_past(txn, past, id)
  end
  until_whole:give_away()
  return id
end

---@param subject lamina.Table which afterwards is the table that has its name
---@param at any
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function restoring.restore(subject, at, last)
  local checked = type(at) == "table" and check.options(at, RESTORE_FIELDS, "restore")
    or points.check(at, "restore")
  local point = points.take(checked or {}, "restore")
  if not checked or not point then
    errors.raise("invalid", "restore needs a version, a time or a tag")
    return
  end
  local options = commit_options.check(last, "restore", { message = checked.message, job = checked.job })
  local session, restored = subject.session, subject.id
  local commit = session:write(options, function(txn)
    local past <close> = session.connection.db:begin_read(point)
    restored = naming.of_table(subject, txn, past)
    if restored == subject.id then
      txn:restore(restored, past:version())
    else
      restored = restore_name(txn, subject.found_as, past, restored)
    end
  end, subject.id)
  subject.id = restored
  return commit
end

---@param txn lamina.core.Txn
---@param name string
---@return lamina.core.TableEntry[] entries that have the name, or had it when dropped; the newest last
local function tables_named(txn, name)
  local entries = txn:list_tables { name = name }
  if #entries == 0 then
    errors.raise("not_found", "there is no table '%s', and none was dropped under that name", name)
  end
  return entries
end

---If no table had the name at the point, it means the table that has it now, or else a dropped one.
---@param txn lamina.core.Txn
---@param name string
---@param past lamina.core.Txn
local function restore_to(txn, name, past)
  local named_then = past:find_table(name)
  if named_then then
    restore_name(txn, name, past, named_then)
    return
  end
  local existed, chosen = {}, txn:find_table(name)
  for _, entry in ipairs(chosen and {} or past:list_tables { existing = true }) do
    existed[entry.id] = true
  end
  for _, entry in ipairs(chosen and {} or tables_named(txn, name)) do
    if existed[entry.id] then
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
  end, name)
end

return restoring
