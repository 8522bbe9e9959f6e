---Lists of commits.
local check = require("lamina.base.check")
local core = require("lamina.core")
local points = require("lamina.read.points")

---@class lamina.HistoryOptions
---@field from? lamina.Point
---@field to? lamina.Point
---@field limit? integer
---@field newest_first? boolean

---@class lamina.HistoryEntry: lamina.Commit
---@field operations string[]
---@field message? string
---@field tags string[]
---@field readers integer
---@field rows integer in the table afterwards
---@field name? string the table's, in the history of a database

---@class lamina.DatabaseCommit: lamina.Commit
---@field operations string[]
---@field message? string
---@field tags string[]
---@field tables lamina.HistoryEntry[]

local history = {}

local HISTORY_FIELDS =
{ from = points.check, to = points.check, limit = check.count, newest_first = check.boolean }

---The commits that a call asks for.
---@class lamina.Span
---@field first integer
---@field last integer
---@field limit integer
---@field newest_first? boolean

---@param session lamina.Session
---@param options? lamina.HistoryOptions
---@return lamina.Span
local function span_of(session, options)
  local checked = check.options(options, HISTORY_FIELDS, "history")
  local txn, _ <close> = session:read()
  local db, from = session.connection.db, checked.from
  local span = { first = 0, last = txn:version(), limit = checked.limit or math.maxinteger }
  span.newest_first = checked.newest_first
  if from and from.time then
    span.first = points.version(db, { time = from.time - 1 }) + 1
  elseif from then
    span.first = points.version(db, from)
  end
  if checked.to then
    span.last = math.min(span.last, points.version(db, checked.to))
  end
  return span
end

---@param db lamina.core.Db
---@param first integer
---@param beyond? integer
---@return string[] names of the tags on the versions in this range
function history.tags_on(db, first, beyond)
  local names = db:tags_on(first, beyond)
  table.sort(names)
  return names
end

---@param list string[]
---@param item string
local function add_once(list, item)
  for _, present in ipairs(list) do
    if present == item then
      return
    end
  end
  list[#list + 1] = item
end

---@param txn lamina.core.Txn
---@param id integer
---@param span lamina.Span
---@return lamina.HistoryEntry[]
local function list_commits(txn, id, span)
  local commits <close> = txn:history(id, span.first)
  local db, entries = txn:db(), {}
  for commit in commits.next, commits do
    if commit.version > span.last or #entries == span.limit then
      break
    end
    local operations = {}
    for _, operation in ipairs(commit.operations) do
      add_once(operations, operation.kind)
    end
    local entry = commit --[[@as table]]
    entry.time = core.format_time(commit.time)
    entry.operations = operations
    entry.tags = history.tags_on(db, commit.version, commit.superseded_by)
    entry.superseded_by, entry.superseded_at = nil, nil
    entries[#entries + 1] = entry
  end
  return entries
end

---Commits are stored oldest first, so the newest are sought in stretches that double as they go back.
---@param txn lamina.core.Txn
---@param id integer
---@param span lamina.Span
---@return lamina.HistoryEntry[]
local function list_in_order(txn, id, span)
  if not span.newest_first then
    return list_commits(txn, id, span)
  end
  local entries, last, length = {}, span.last, math.min(span.limit, span.last + 1)
  while last >= span.first and #entries < span.limit do
    local stretch = { first = math.max(last - length + 1, span.first), last = last, limit = math.maxinteger }
    local found = list_commits(txn, id, stretch)
    for index = #found, math.max(#found - (span.limit - #entries) + 1, 1), -1 do
      entries[#entries + 1] = found[index]
    end
    last, length = stretch.first - 1, length * 2
  end
  return entries
end

---@param session lamina.Session
---@param id integer
---@param options? lamina.HistoryOptions
---@return lamina.HistoryEntry[]
function history.of_table(session, id, options)
  local span, db = span_of(session, options), session.connection.db
  -- Only the latest version shows where each of the table's versions ends, and so which tags are on it.
  local latest <close> = (session.pinned or not session.txn) and db:begin_read() or nil
  return list_in_order(latest or assert(session.txn), id, span)
end

---@param commit lamina.DatabaseCommit
---@param entry lamina.HistoryEntry
local function add_table(commit, entry)
  commit.inserted = commit.inserted + entry.inserted
  commit.updated = commit.updated + entry.updated
  commit.deleted = commit.deleted + entry.deleted
  if entry.erased then
    commit.erased = (commit.erased or 0) + entry.erased
  end
  for _, kind in ipairs(entry.operations) do
    add_once(commit.operations, kind)
  end
  table.insert(commit.tables, entry)
end

---@param txn lamina.core.Txn
---@param tables lamina.core.TableEntry[]
---@param span lamina.Span
---@return lamina.DatabaseCommit[]
local function list_commits_to(txn, tables, span)
  local commits, by_version = {}, {}
  for _, listed in ipairs(tables) do
    for _, entry in ipairs(list_in_order(txn, listed.id, span)) do
      local version = entry.version
      if not by_version[version] then
        by_version[version] = {
          version = version,
          time = entry.time,
          message = entry.message,
          changed = true,
          replayed = false,
          inserted = 0,
          updated = 0,
          deleted = 0,
          tags = history.tags_on(txn:db(), version, version + 1),
          operations = {},
          tables = {},
        }
        commits[#commits + 1] = by_version[version]
      end
      entry.name = listed.name
      add_table(by_version[version], entry)
    end
  end
  table.sort(commits, function(a, b)
    if span.newest_first then
      return a.version > b.version
    end
    return a.version < b.version
  end)
  return table.move(commits, 1, math.min(#commits, span.limit), 1, {})
end

---@param session lamina.Session
---@param options? lamina.HistoryOptions
---@return lamina.DatabaseCommit[]
function history.of_database(session, options)
  local span = span_of(session, options)
  local txn, _ <close> = session:read()
  -- The newest are sought in stretches that double, since a short one leaves out most tables.
  local first, length = span.first, span.newest_first and math.min(span.limit, span.last) or span.last
  -- A buried table has only the commit that dropped it, so the first commits need only the first drops.
  local most_drops = not span.newest_first and span.limit or nil
  while true do
    span.first = math.max(span.last - length, first)
    local since = math.max(span.first, 1)
    local choice = { changed_after = since - 1, dropped_since = since, most_drops = most_drops }
    local commits = list_commits_to(txn, txn:list_tables(choice), span)
    if span.first == first or #commits == span.limit then
      return commits
    end
    length = length * 2 + 1
  end
end

---@param entry lamina.HistoryEntry
---@return string operations for people, which tell how many rows an erasure took
function history.describe_operations(entry)
  local count = entry.erased
  local erasure = count and ("erase (%d %s)"):format(count, count == 1 and "row" or "rows")
  return (table.concat(entry.operations, ", "):gsub("erase", erasure or "%0"))
end

return history
