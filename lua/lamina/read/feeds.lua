---Feeds of changes, diffs, and the history of one key.
local Guard = require("lamina.base.guard")
local check = require("lamina.base.check")
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local iterate = require("lamina.base.iterate")
local naming = require("lamina.read.naming")
local points = require("lamina.read.points")
local where = require("lamina.read.where")

---@class lamina.FeedOptions
---@field from? lamina.Point
---@field to? lamina.Point
---@field where? lamina.Where a change is listed if its row passes before or after it
---@field nulls? boolean

---@class lamina.Change
---@field op "insert"|"update"|"delete"
---@field version integer nil, like the time, for a transaction's own write
---@field time string
---@field row_id integer
---@field before? lamina.Row nil also for an erased row, and for one that went with dropped versions
---@field after? lamina.Row
---@field message? string in the history of a key

local feeds = {}

local FIELDS = { from = points.check, to = points.check, where = where.check, nulls = check.boolean }

---@param options? lamina.FeedOptions
---@param call "changes"|"diff"
---@return table<string, any> checked
function feeds.check(options, call)
  return check.options(options, FIELDS, call)
end

---@param feed lamina.core.Feed
---@param nulls boolean?
---@return lamina.Change?
local function next_change(feed, nulls)
  local change = feed:next(nulls) --[[@as any]]
  if change and change.version == 0 then
    change.version, change.time = nil, nil
  elseif change then
    change.time = core.format_time(change.time --[[@as integer]])
  end
  return change
end

---@param change lamina.Change
---@param predicate lamina.Predicate
---@return any
local function passes(change, predicate)
  return change.before and predicate(change.before) or change.after and predicate(change.after)
end

---Opens a feed of committed changes, in a transaction of its own.
---@param subject lamina.Table
---@param call "changes"|"diff"
---@param checked table<string, any>
---@param open fun(source: lamina.core.Table, ...: any) given the table at the end, and the feed's arguments
---@return lamina.core.Txn txn of that table, for the caller to close
function feeds.open(subject, call, checked, open)
  local session = subject.session
  local db = session.connection.db
  session:check_open()
  -- The start stays pinned until the feed is open, so that it cannot be dropped in between.
  local start <close> = db:begin_read(checked.from or { version = 0 })
  local txn = db:begin_read(checked.to or session.txn and { version = session.txn:version() })
  local guard <close> = Guard.new(txn)
  local present, _ <close> = session:read()
  local id = naming.of_table(subject, present, txn, start)
  if session.txn and not checked.to then
    -- A serializable caller's transaction must be told that it reads the table.
    local read <close> = session.txn:table(subject.id)
    read:count()
  end
  local source <close> = txn:table(id)
  local kind = call == "diff" and "net" or "every"
  open(source, start:version(), kind, { filter = (where.split(checked.where)) })
  guard:give_away()
  return txn
end

---@param subject lamina.Table of a transaction
---@param checked table<string, any>
---@param open fun(source: lamina.core.Table, ...: any) opens a diff that ends with the transaction's writes
local function open_own_diff(subject, checked, open)
  local txn = subject.session:read()
  local start <close> = subject.session.connection.db:begin_read(checked.from or { version = 0 })
  local source <close> = txn:table(subject.id)
  source:count() -- For a serializable transaction, this reads every row.
  local filter = where.split(checked.where)
  open(source, start:version(), "net", { filter = filter, has_own_writes = true })
end

---As `feeds.open`, but a diff in a transaction includes its own writes.
---@param subject lamina.Table
---@param call "changes"|"diff"
---@param checked table<string, any>
---@param open fun(source: lamina.core.Table, ...: any)
---@return lamina.core.Txn? txn for the caller to close, unless the feed is in the subject's own
function feeds.start(subject, call, checked, open)
  local session = subject.session
  if call == "diff" and session.txn and not session.pinned and not checked.to then
    open_own_diff(subject, checked, open)
    return nil
  end
  return feeds.open(subject, call, checked, open)
end

---@param subject lamina.Table
---@param call "changes"|"diff"
---@param options? lamina.FeedOptions
---@return fun(): lamina.Change? iterator
---@return nil
---@return nil
---@return lamina.Guard
function feeds.iterate(subject, call, options)
  local checked = feeds.check(options, call)
  local _, predicate = where.split(checked.where)
  local feed
  local owner = feeds.start(subject, call, checked, function(source, ...)
    feed = source:feed(...)
  end)
  return iterate.over(owner or feed, function()
    local change = next_change(feed, checked.nulls)
    while predicate and change and not passes(change, predicate) do
      change = next_change(feed, checked.nulls)
    end
    return change
  end)
end

---@param source lamina.core.Table
---@param key table packed values
---@return lamina.core.FeedOptions
function feeds.of_key(source, key)
  local definition, filter = source:definition(), {}
  local name, width = definition.name, #definition.key
  if width == 0 then
    errors.raise("invalid", "table '%s' has no primary key", name)
  elseif key.n ~= width then
    local plural = width == 1 and "" or "s"
    errors.raise("invalid", "the key of table '%s' has %d column%s, not %d", name, width, plural, key.n)
  end
  for index, column in ipairs(definition.key) do
    if key[index] == nil or key[index] == core.null then
      errors.raise("invalid", "the key column '%s' cannot be NULL", column)
    end
    filter[index] = { column = column, test = "eq", values = { key[index] } }
  end
  return { filter = filter, allows_gaps = true }
end

---@param source lamina.core.Table
---@param key table packed values
---@param nulls boolean?
---@return lamina.Change[]
function feeds.row_history(source, key, nulls)
  local options = feeds.of_key(source, key)
  source:count(options.filter) -- Tells a serializable transaction that it reads the key.
  local feed <close> = source:feed(0, "every", options)
  local changes = {}
  for change in function() return next_change(feed, nulls) end do
    change.message = feed:message()
    changes[#changes + 1] = change
  end
  return changes
end

return feeds
