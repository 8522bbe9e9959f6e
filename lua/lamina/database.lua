---An open database.
local Session = require("lamina.session")
local Transaction = require("lamina.transaction")
local View = require("lamina.view")
local catalog_class = require("lamina.catalog")
local check = require("lamina.base.check")
local clean = require("lamina.policy.clean")
local commit_options = require("lamina.write.commit_options")
local compaction = require("lamina.policy.compaction")
local core = require("lamina.core")
local lookup = require("lamina.read.lookup")
local errors = require("lamina.base.errors")
local history = require("lamina.read.history")
local points = require("lamina.read.points")
local reverting = require("lamina.write.reverting")

local WAIT_STEP_MILLISECONDS = 100

---@class lamina.Database: lamina.Catalog
---@field private connection lamina.Connection
local Database = catalog_class("lamina.Database")

---@param connection lamina.Connection
---@return lamina.Database
function Database.new(connection)
  return setmetatable({ connection = connection, session = Session.new(connection) }, Database)
end

---Also ends every transaction, view and iterator that was made from this handle.
function Database:close()
  self.connection:close()
end

Database.__close = Database.close

---@return boolean attached it does not hold the database, and sends its changes to the process that does
function Database:is_attached()
  return not self.connection.db:holds()
end

---@param options? lamina.TransactionOptions
---@return lamina.Transaction
function Database:begin(options)
  return Transaction.new(self.session:begin(commit_options.of_transaction(options, "begin")))
end

---Runs `work` and commits, again after each conflict until `busy_timeout`.
---@param work fun(tx: lamina.Transaction): any ...
---@param options? lamina.TransactionOptions
---@return lamina.Commit? commit nil if `work` rolled back
---@return any ... what its last call returned
function Database:transaction(work, options)
  check.callback(work, "the first argument of transaction")
  local checked, results = commit_options.of_transaction(options, "transaction"), nil
  local commit = self.session:transact(checked, function(session)
    results = not session.txn:replays() and table.pack(work(Transaction.new(session))) or nil
  end)
  -- If another run of the job came first, the results describe writes that never happened.
  if not results or commit and commit.replayed then
    return commit
  end
  return commit, table.unpack(results, 1, results.n)
end

---@param point? lamina.Point
---@return lamina.View
function Database:at(point)
  return View.new(self.session, points.check(point, "at"))
end

---Waits for a commit by any process.
---@param version integer
---@param seconds? number for ever by default
---@return integer? latest nil if no version above `version` came in that time
function Database:wait(version, seconds)
  version = check.count(version, "the version")
  if seconds ~= nil and not (type(seconds) == "number" and seconds >= 0) then
    check.refuse(seconds, "the time to wait", "a number of seconds, 0 or more")
  end
  local deadline = core.monotonic() + (seconds or math.huge) * 1e6
  repeat
    -- In steps, so that Ctrl-C and debug hooks get their turn.
    local left = math.max(deadline - core.monotonic(), 0) / 1000
    local latest = self.connection.db:wait(version, math.ceil(math.min(left, WAIT_STEP_MILLISECONDS)))
    if latest > version then
      return latest
    end
  until left <= WAIT_STEP_MILLISECONDS
  return nil
end

---For event loops. Closing the database closes it too.
---@return lamina.Notifier
function Database:notifier()
  return self.connection.db:notifier()
end

---@param options? lamina.HistoryOptions
---@return lamina.DatabaseCommit[]
function Database:history(options)
  return history.of_database(self.session, options)
end

---Undoes a commit's row changes in all its tables.
---@param version lamina.Point
---@param options? lamina.RevertOptions
---@return lamina.Commit
function Database:revert(version, options)
  return reverting.revert_all(self.session, version, options)
end

---@param name string
---@param at? lamina.Point the latest version by default
---@return integer version
function Database:tag(name, at)
  self.session:check_unbound("tag")
  -- The pin keeps the version from being dropped before the tag holds it.
  local pin <close> = self.connection.db:begin_read(points.check(at, "tag"))
  self.connection.db:tag(check.string(name, "the tag"), pin:version())
  return pin:version()
end

---@param name string
function Database:untag(name)
  self.session:check_unbound("untag")
  self.connection.db:untag(check.string(name, "the tag"))
end

---@return table<string, integer> versions by tag
function Database:tags()
  local versions = {}
  for _, tag in ipairs(self.connection.db:list_tags()) do
    versions[tag.name] = tag.version
  end
  return versions
end

---@param options? lamina.CleanOptions
---@return lamina.Cleaning
function Database:clean(options)
  self.session:check_unbound("clean")
  return clean.run(self.connection.db, self.connection.policy_path, options)
end

---@param options? { table: string? }
function Database:compact(options)
  self.session:check_unbound("compact")
  compaction.compact(self.connection.db, check.options(options, { table = check.string }, "compact").table)
end

---Copies the database, as of one commit, to a directory that is missing or empty.
---@param path string
function Database:backup(path)
  if check.string(path, "the backup's path") == "" then
    check.refuse(path, "the backup's path", "the name of a directory")
  end
  self.connection.db:backup(path)
end

---Removes staged segments that will not be published.
---@param receipts string|string[]
---@return integer removed those that are gone already, or are being published, do not count
function Database:discard(receipts)
  if self.connection.read_only then
    errors.raise("read_only", "the database was opened read-only")
  end
  local removed = 0
  for _, receipt in ipairs(check.strings(receipts, "receipts")) do
    removed = removed + (self.connection.db:discard(receipt) and 1 or 0)
  end
  return removed
end

---@return string[] problems empty if the database is sound
function Database:check()
  local db, problems = self.connection.db, {}
  local ids = lookup.ids(db, nil, true)
  table.insert(ids, 1, 0) -- What belongs to no table.
  for _, id in ipairs(ids) do
    for line in db:check(id):gmatch("[^\n]+") do
      problems[#problems + 1] = line
    end
  end
  return problems
end

---@return table<string, any>
function Database:stats()
  local stats, background = self.connection.db:stats(), self.connection.background
  stats.background_errors = background and background:errors() or {}
  stats.background_errors[#stats.background_errors + 1] = select(2, self.connection.db:holds())
  return stats
end

check.methods(Database, "db")

return Database
