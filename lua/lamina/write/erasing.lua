---Removing rows from every version of a table, and from the disk.
local check = require("lamina.base.check")
local commit_options = require("lamina.write.commit_options")
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local lookup = require("lamina.read.lookup")
local where = require("lamina.read.where")

---@class lamina.EraseOptions: lamina.CommitOptions
---@field where lamina.Where
---@field dry_run? boolean

---@class lamina.Erasure: lamina.Commit
---@field erased integer
---@field rolled_back integer staged segments
---@field same_key integer other rows, which stay, that have had the key of an erased one
---@field unreached string[] the places that may still have the rows
---@field pending? true earlier readers keep some files for now

---Gives the ids of the rows to erase from a table's stored rows, in any order and any number of times. If it
---knows the names of all columns that it has read, it gives those too.
---@alias lamina.RowChooser
---| fun(stored: lamina.core.Table, txn: lamina.core.Txn, id: integer): integer[], string[]?

local erasing = {}

erasing.FIELDS = check.union(commit_options.FIELDS, { dry_run = check.boolean })

local WHERE_FIELDS = check.union(erasing.FIELDS, { where = where.check })

---@param txn lamina.core.Txn
---@param id integer
---@return lamina.core.TableEntry
local function entry_of(txn, id)
  return txn:list_tables { id = id }[1]
end

---@param txn lamina.core.Txn
---@param name string
---@return integer id of the table with the name, or else of the last dropped one that had it
function erasing.find(txn, name)
  if not txn:find_table(name) and not txn:find_view(name) then
    for _, id in ipairs(txn:namesakes(name)) do
      local entry = entry_of(txn, id)
      if entry.dropped and not entry.is_view then
        return id
      end
    end
  end
  return lookup.find(txn, name)
end

---@param txn lamina.core.Txn
---@param id integer
---@param choose lamina.RowChooser
---@return integer[] row_ids
---@return string[]? read
local function choose_in(txn, id, choose)
  local stored <close> = txn:stored_table(id)
  return choose(stored, txn, id)
end

---@param counts lamina.core.Erasure
---@param read? string[] as a chooser gives them
---@return string[] columns that were read, and could not show all the values that their names have had
local function unshown(counts, read)
  local is_read, columns = {}, {}
  for _, column in ipairs(read or counts.unshown) do
    is_read[column:lower()] = true
  end
  for _, column in ipairs(counts.unshown) do
    columns[#columns + 1] = is_read[column:lower()] and column or nil
  end
  return columns
end

---@param result lamina.Erasure
---@param name string
---@param counts lamina.core.Erasure
---@param read? string[]
local function add_counts(result, name, counts, read)
  result.erased = result.erased + counts.rows
  result.deleted = result.deleted + counts.live_rows
  result.same_key = result.same_key + counts.same_key
  result.rolled_back = result.rolled_back + counts.segments
  if counts.open_stages > 0 then
    table.insert(result.unreached, ("%d %s of table '%s' still being written"):format(
      counts.open_stages, counts.open_stages == 1 and "stage" or "stages", name))
  end
  for _, column in ipairs(unshown(counts, read)) do
    local place = "the values of an earlier column '%s' of table '%s' that do not fit its present type"
    table.insert(result.unreached, place:format(column, name))
  end
end

---A past version of the name shows the table that had it then, so the dropped ones are erased from too.
---@param txn lamina.core.Txn
---@param id integer
---@param choose lamina.RowChooser
---@param dry_run? boolean
---@return lamina.Erasure result without the fields of its commit
local function erase_by_name(txn, id, choose, dry_run)
  local result = { erased = 0, deleted = 0, same_key = 0, rolled_back = 0, unreached = {} }
  local row_ids, read = choose_in(txn, id, choose)
  local name, seen = entry_of(txn, id).name, { [id] = true }
  add_counts(result, name, txn:erase(id, row_ids, dry_run), read)
  for _, other in ipairs(txn:namesakes(name)) do
    local entry = not seen[other] and entry_of(txn, other)
    seen[other] = true
    if entry and not entry.is_view then
      local kind = entry.dropped and "dropped table" or "table"
      local former = ("a %s that had the name '%s'"):format(kind, name)
      local searched, found = pcall(choose_in, txn, other, choose)
      if not searched and not errors.is(found, "invalid") then
        error(found, 0)
      elseif not searched then
        local problem = found --[[@as lamina.Error]]
        table.insert(result.unreached, ("%s, which cannot be searched: %s"):format(former, problem.message))
      elseif entry.dropped then
        add_counts(result, name, txn:erase(other, found, dry_run), read)
      elseif found[1] or unshown(txn:erase(other, found, true), read)[1] then
        table.insert(result.unreached, ("%s, and is now '%s'"):format(former, entry.name))
      end
    end
  end
  return result
end

---@param session lamina.Session
---@param id integer
---@param choose lamina.RowChooser
---@return lamina.Erasure
local function count(session, id, choose)
  local txn <close> = session.connection.db:begin_read()
  local result = erase_by_name(txn, id, choose, true)
  local latest = assert(txn:commit())
  result.version, result.time = latest.version, core.format_time(latest.time)
  result.inserted, result.updated, result.changed, result.replayed = 0, 0, false, false
  return result
end

---@param session lamina.Session
---@param id integer
---@param options? lamina.core.TxnOptions
---@param choose lamina.RowChooser
---@return lamina.Erasure
local function commit(session, id, options, choose)
  local result = { erased = 0, same_key = 0, rolled_back = 0, unreached = {} }
  local committed = session:write(options, function(txn, transaction)
    local ok, outcome = pcall(erase_by_name, txn, id, choose)
    if not ok then
      transaction.lost_race = errors.is(outcome, "conflict") and outcome --[[@as lamina.Error]] or nil
      error(outcome, 0)
    end
    result = outcome
  end, id)
  for name, value in pairs(committed --[[@as table]]) do
    result[name] = value
  end
  return result
end

---@param session lamina.Session
---@param id integer
---@param checked table<string, any> by `erasing.FIELDS`
---@param choose lamina.RowChooser called for each table that has had the name, and again in each retry
---@param last? lamina.CommitOptions
---@return lamina.Erasure
function erasing.erase(session, id, checked, choose, last)
  session:check_unbound("an erasure")
  local options = commit_options.check(last, "erase", checked)
  local result = checked.dry_run and count(session, id, choose) or commit(session, id, options, choose)
  local db = session.connection.db
  local purged, pending, folders = pcall(db.purge, db, checked.dry_run)
  if not purged then
    local problem = pending --[[@as any]]
    if result.changed and problem.code then
      errors.raise(problem.code, "version %d has erased the rows, but some files still have them: %s",
        result.version, problem.message)
    end
    error(problem, 0)
  end
  result.pending = pending or nil
  for folder in folders:gmatch("[^\n]+") do
    table.insert(result.unreached, ("the files that a repair has left in %s"):format(folder))
  end
  return result
end

---@param session lamina.Session
---@param id integer
---@param options lamina.EraseOptions
---@param last? lamina.CommitOptions
---@return lamina.Erasure
function erasing.erase_where(session, id, options, last)
  local checked = check.options(options, WHERE_FIELDS, "erase")
  local filter, predicate = where.split(checked.where)
  if not predicate and not (filter and filter[1]) then
    errors.raise("invalid", "erase needs a where that says which rows go")
  end
  return erasing.erase(session, id, checked, function(stored)
    if predicate then
      return assert(where.as_filter(stored, predicate))[1].values
    end
    local scan <close> = stored:scan({ "ROW__ID" }, filter)
    local row_ids, read = {}, {}
    for row in where.matches(scan) do
      row_ids[#row_ids + 1] = row.ROW__ID
    end
    for index, condition in ipairs(assert(filter)) do
      read[index] = condition.column
    end
    return row_ids, read
  end, last)
end

return erasing
