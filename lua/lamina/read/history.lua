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
---@return fun(first: integer, beyond: integer?): string[] names of the tags on the versions in this range
local function tag_finder(db)
  local tags = db:list_tags()
  table.sort(tags, function(a, b)
    return a.version < b.version
  end)
  return function(first, beyond)
    local low, high = 1, #tags + 1
    while low < high do
      local middle = (low + high) // 2
      if tags[middle].version < first then
        low = middle + 1
      else
        high = middle
      end
    end
    local names = {}
    while tags[low] and tags[low].version < (beyond or math.maxinteger) do
      names[#names + 1], low = tags[low].name, low + 1
    end
    table.sort(names)
    return names
  end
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
---@param tags_on fun(first: integer, beyond: integer?): string[]
---@return lamina.HistoryEntry[]
local function list_commits(txn, id, span, tags_on)
  local commits <close> = txn:history(id, span.first)
  local entries = {}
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
    entry.tags = tags_on(commit.version, commit.superseded_by)
    entry.superseded_by, entry.superseded_at = nil, nil
    entries[#entries + 1] = entry
  end
  return entries
end

---Commits are stored oldest first, so the newest are sought in stretches that double as they go back.
---@param txn lamina.core.Txn
---@param id integer
---@param span lamina.Span
---@param tags_on fun(first: integer, beyond: integer?): string[]
---@return lamina.HistoryEntry[]
local function list_in_order(txn, id, span, tags_on)
  if not span.newest_first then
    return list_commits(txn, id, span, tags_on)
  end
  local entries, last, length = {}, span.last, math.min(span.limit, span.last + 1)
  while last >= span.first and #entries < span.limit do
    local stretch = { first = math.max(last - length + 1, span.first), last = last, limit = math.maxinteger }
    local found = list_commits(txn, id, stretch, tags_on)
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
  return list_in_order(latest or assert(session.txn), id, span, tag_finder(db))
end

---@param commit lamina.DatabaseCommit
---@param entry lamina.HistoryEntry
local function add_table(commit, entry)
  commit.inserted = commit.inserted + entry.inserted
  commit.updated = commit.updated + entry.updated
  commit.deleted = commit.deleted + entry.deleted
  for _, kind in ipairs(entry.operations) do
    add_once(commit.operations, kind)
  end
  table.insert(commit.tables, entry)
end

---@param session lamina.Session
---@param options? lamina.HistoryOptions
---@return lamina.DatabaseCommit[]
function history.of_database(session, options)
  local span, tags_on = span_of(session, options), tag_finder(session.connection.db)
  local txn, _ <close> = session:read()
  local commits, by_version = {}, {}
  for _, listed in ipairs(txn:list_tables()) do
    for _, entry in ipairs(list_in_order(txn, listed.id, span, tags_on)) do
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
          tags = tags_on(version, version + 1),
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

return history
