---An open database.
local Session = require("lamina.session")
local Transaction = require("lamina.transaction")
local View = require("lamina.view")
local catalog_class = require("lamina.catalog")
local check = require("lamina.base.check")
local cleaning = require("lamina.cleaning")
local commit_options = require("lamina.write.commit_options")
local core = require("lamina.core")
local lookup = require("lamina.read.lookup")
local errors = require("lamina.base.errors")
local history = require("lamina.read.history")
local points = require("lamina.read.points")
local requests = require("lamina.requests")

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
  return self.connection.attached == true
end

---@param options? lamina.TransactionOptions
---@return lamina.Transaction
function Database:begin(options)
  return Transaction.new(self.session:begin(commit_options.of_transaction(options, "begin")))
end

---Runs `work` and commits, again after each conflict until `busy_timeout`.
---@param work fun(tx: lamina.Transaction)
---@param options? lamina.TransactionOptions
---@return lamina.Commit? commit nil if `work` rolled back
function Database:transaction(work, options)
  check.callback(work, "the first argument of transaction")
  return self.session:transact(commit_options.of_transaction(options, "transaction"), function(session)
    if not session.txn:replays() then
      work(Transaction.new(session))
    end
  end)
end

---@param point? lamina.Point
---@return lamina.View
function Database:at(point)
  return View.new(self.session, points.check(point, "at"))
end

---@param options? lamina.HistoryOptions
---@return lamina.DatabaseCommit[]
function Database:history(options)
  return history.of_database(self.session, options)
end

---@param name string
---@param at? lamina.Point the latest version by default
---@return integer version
function Database:tag(name, at)
  self.session:check_unbound("tag")
  -- The pin keeps the version from being dropped before the tag holds it.
  local pin <close> = self.connection.db:begin_read(points.check(at, "tag"))
  requests.call(self.connection, "tag", { name = check.string(name, "the tag"), version = pin:version() })
  return pin:version()
end

---@param name string
function Database:untag(name)
  self.session:check_unbound("untag")
  requests.call(self.connection, "untag", { name = check.string(name, "the tag") })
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
  return cleaning.run(self.connection, options)
end

---@param options? { table: string? }
function Database:compact(options)
  self.session:check_unbound("compact")
  requests.call(self.connection, "compact", check.options(options, { table = check.string }, "compact"))
end

---Copies the database, as of one commit, to a directory that is missing or empty.
---@param path string
function Database:backup(path)
  if check.string(path, "the backup's path") == "" then
    check.refuse(path, "the backup's path", "the name of a directory")
  elseif path:sub(1, 1) ~= "/" then
    path = core.absolute_path(".") .. "/" .. path
  end
  -- A backup changes nothing, so `read_only` may ask the holder for one too.
  local connection = self.connection
  local attached <close> = connection.settings.engine.read_only and connection:attach_again() or nil
  requests.call(attached or connection, "backup", { path = path })
end

---Removes staged segments that will not be published.
---@param receipts string|string[]
---@return integer removed those that are gone already, or are being published, do not count
function Database:discard(receipts)
  if self.connection.settings.engine.read_only then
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
  stats.background_errors[#stats.background_errors + 1] = self.connection.serving_problem
  return stats
end

check.methods(Database, "db")

return Database
