---An open database.
local Session = require("lamina.session")
local Transaction = require("lamina.transaction")
local View = require("lamina.view")
local catalog_class = require("lamina.catalog")
local check = require("lamina.check")
local clean = require("lamina.policy.clean")
local commit_options = require("lamina.commit_options")
local definitions = require("lamina.definitions")
local history = require("lamina.history")
local points = require("lamina.points")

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
  local background = self.connection.background
  self.connection.background = nil
  if background then
    background:stop()
  end
  self.connection.db:close()
end

Database.__close = Database.close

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
    work(Transaction.new(session))
  end)
end

---@param point? lamina.Point
---@return lamina.View
function Database:at(point)
  return View.new(self.session:pin(points.check(point, "at")))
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
  -- The pin keeps the version from being dropped before the tag holds it.
  local pin <close> = self.connection.db:begin_read(points.check(at, "tag"))
  self.connection.db:tag(name, pin:version())
  return pin:version()
end

---@param name string
function Database:untag(name)
  self.connection.db:untag(name)
end

---@return table<string, integer> versions by tag
function Database:tags()
  local versions = {}
  for _, tag in ipairs(self.connection.db:list_tags()) do
    versions[tag.name] = tag.version
  end
  return versions
end

---@param options? table
---@return table
function Database:clean(options)
  if options ~= nil then
    check.table(options, "the options of clean")
  end
  return clean.run(self.connection.db, self.connection.policy_path, options or {})
end

---The transaction that finds these ends at once, so that it holds back no space.
---@param db lamina.core.Db
---@param name string?
---@param with_dropped boolean
---@return integer[] ids of the named table, or of all
local function table_ids(db, name, with_dropped)
  local txn <close> = db:begin_read()
  if name then
    return { definitions.find(txn, name) }
  end
  local ids = {}
  for _, entry in ipairs(txn:list_tables()) do
    if with_dropped or not entry.dropped then
      ids[#ids + 1] = entry.id
    end
  end
  return ids
end

---@param options? { table: string? }
function Database:compact(options)
  local db, checked = self.connection.db, check.options(options, { table = check.string }, "compact")
  for _, id in ipairs(table_ids(db, checked.table, false)) do
    db:compact(id)
  end
end

---@return string[] problems empty if the database is sound
function Database:check()
  local db, problems = self.connection.db, {}
  local ids = table_ids(db, nil, true)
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
  return stats
end

check.methods(Database, "db")

return Database
