---A table of a database, a transaction or a pinned view. It holds the table's id, so it follows the table
---through renames, and costs nothing while it is not used.
local Guard = require("lamina.base.guard")
local check = require("lamina.base.check")
local commit_options = require("lamina.write.commit_options")
local definitions = require("lamina.write.definitions")
local erasing = require("lamina.write.erasing")
local exporting = require("lamina.exporting")
local feeds = require("lamina.read.feeds")
local history = require("lamina.read.history")
local naming = require("lamina.read.naming")
local points = require("lamina.read.points")
local publishing = require("lamina.write.publishing")
local reads = require("lamina.read.reads")
local restoring = require("lamina.write.restoring")
local reverting = require("lamina.write.reverting")
local writes = require("lamina.write.writes")

---@class lamina.Table
---@field session lamina.Session
---@field id integer
---@field found_as? string the name by which it was asked for
---@field package owns_session? boolean it was made by `at`
local Table = { __name = "lamina.Table" }
Table.__index = Table

local ROW_FIELDS = { nulls = check.boolean }

local check_versions = check.array_of(check.count)

---@param session lamina.Session
---@param id integer
---@param found_as? string
---@return lamina.Table
function Table.new(session, id, found_as)
  return setmetatable({ session = session, id = id, found_as = found_as }, Table)
end

---Calls `read` with the table as its session sees it now, and with the other arguments.
---@generic T
---@param self lamina.Table
---@param read fun(source: lamina.core.Table, ...: any): T
---@param ... any
---@return T
local function with_source(self, read, ...)
  local txn, _ <close> = self.session:read()
  local source <close> = txn:table(self.id)
  return read(source, ...)
end

---- Reading -------------------------------------------------------------------------------------------------

---@param ... any the key's values, and then perhaps `{ nulls = true }`
---@return lamina.Row?
function Table:get(...)
  local session, count = self.session, select("#", ...)
  local reader = session.txn and session:read() or session.connection.db
  local last = count > 1 and select(count, ...)
  if type(last) ~= "table" then
    return reader:get(self.id, false, ...)
  end
  local nulls = check.options(last, ROW_FIELDS, "get").nulls
  return reader:get(self.id, nulls, table.unpack({ ... }, 1, count - 1))
end

---@param options? lamina.ScanOptions
---@return fun(): lamina.Row? iterator
---@return nil
---@return nil
---@return lamina.Guard
function Table:scan(options)
  return reads.scan(self.session, self.id, options)
end

---@param options? lamina.ReadOptions
---@return integer
function Table:count(options)
  return with_source(self, reads.count, options)
end

---@param options lamina.AggregateOptions
---@return lamina.Row[]
function Table:aggregate(options)
  return with_source(self, reads.aggregate, options)
end

---@param file lamina.File
---@param options? lamina.ExportOptions
---@return integer rows
function Table:export(file, options)
  return with_source(self, exporting.export, file, options)
end

---- Writing: each returns the commit, or in a transaction its counts ---------------------------------------

---@param rows lamina.Rows
---@param options? lamina.InsertOptions
---@return lamina.Commit?
function Table:insert(rows, options)
  return writes.put(self.session, self.id, "insert", rows, options)
end

---@param rows lamina.Rows
---@param options? lamina.InsertOptions
---@return lamina.Commit?
function Table:upsert(rows, options)
  return writes.put(self.session, self.id, "upsert", rows, options)
end

---@param rows lamina.Rows
---@param options? lamina.InsertOptions
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function Table:overwrite(rows, options, last)
  return writes.put(self.session, self.id, "overwrite", rows, options, last)
end

---@param options lamina.UpdateOptions
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function Table:update(options, last)
  return writes.update(self.session, self.id, options, last)
end

---@param options lamina.DeleteOptions
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function Table:delete(options, last)
  return writes.delete(self.session, self.id, options, last)
end

---@param receipts string|string[]
---@param options? lamina.PublishOptions
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function Table:publish(receipts, options, last)
  return publishing.publish(self.session, publishing.check(self.id, receipts, options, last))
end

---- The definition ------------------------------------------------------------------------------------------

---@return string
function Table:name()
  return with_source(self, function(source)
    return source:definition().name
  end)
end

---@return lamina.Definition
function Table:definition()
  return with_source(self, function(source)
    local definition, checks = definitions.describe(source), source:definition().checks or {}
    definition.checks = checks[1] and require("lamina.sql.checks").describe(checks)
    return definition
  end)
end

---@return lamina.Column[]
function Table:schema()
  return self:definition().columns
end

---@return table<string, string>
function Table:properties()
  return self:definition().properties --[[@as table<string, string>]]
end

---@return lamina.Index[]
function Table:indexes()
  return self:definition().indexes or {}
end

---@param self lamina.Table
---@param call string
---@param alteration lamina.core.Alteration
---@param options? lamina.CommitOptions
---@return lamina.Commit?
local function alter(self, call, alteration, options)
  return self.session:write(commit_options.check(options, call), function(txn)
    txn:alter_table(self.id, { alteration })
  end, self.id)
end

---@param name any
---@return string
local function column_name(name)
  return check.string(name, "a column's name")
end

---@param column lamina.Column
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:add_column(column, options)
  return alter(self, "add_column", { kind = "add", column = definitions.check_column(column) }, options)
end

---@param old string
---@param new string
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:rename_column(old, new, options)
  local alteration = { kind = "rename", name = column_name(old), text = column_name(new) }
  return alter(self, "rename_column", alteration, options)
end

---@param name string
---@param type string
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:change_type(name, type, options)
  return alter(self, "change_type", { kind = "change_type", name = column_name(name), type = type }, options)
end

---@param name string
---@param text? string nil removes the comment
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:change_comment(name, text, options)
  local comment = text ~= nil and check.string(text, "a comment") or nil
  local alteration = { kind = "change_comment", name = column_name(name), text = comment }
  return alter(self, "change_comment", alteration, options)
end

---@param name string
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:drop_column(name, options)
  return alter(self, "drop_column", { kind = "drop", name = column_name(name) }, options)
end

---@param name string
---@param value? lamina.Value nil removes the default
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:change_default(name, value, options)
  column_name(name)
  return self.session:write(commit_options.check(options, "change_default"), function(txn)
    local model <close> = txn:table(self.id)
    local default = definitions.stored_default(model:definition().columns[model:column(name)], value)
    txn:alter_table(self.id, { { kind = "change_default", name = name, default = default } })
  end, self.id)
end

---@param name string
---@param flag boolean
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:change_not_null(name, flag, options)
  local alteration = { kind = "change_not_null", name = column_name(name) }
  alteration.not_null = check.boolean(flag, "the flag of change_not_null")
  return alter(self, "change_not_null", alteration, options)
end

---@param declared lamina.Check
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:add_check(declared, options)
  local checks = { definitions.check_check(declared) }
  return self.session:write(commit_options.check(options, "add_check"), function(txn)
    local model <close> = txn:table(self.id)
    local compiled = require("lamina.sql.checks").compile(model:definition(), checks)
    txn:alter_table(self.id, { { kind = "add_check", check = compiled[1] } })
  end, self.id)
end

---@param name string
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:drop_check(name, options)
  local alteration = { kind = "drop_check", name = check.string(name, "a check's name") }
  return alter(self, "drop_check", alteration, options)
end

---@param index lamina.Index
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:create_index(index, options)
  local alteration = { kind = "create_index", index = definitions.check_index(index) }
  return alter(self, "create_index", alteration, options)
end

---@param name string
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:drop_index(name, options)
  local alteration = { kind = "drop_index", name = check.string(name, "an index's name") }
  return alter(self, "drop_index", alteration, options)
end

---@param properties table<string, string|number|boolean>
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:set(properties, options)
  local set = definitions.check_properties(properties, "properties")
  return self.session:write(commit_options.check(options, "set"), function(txn)
    txn:alter_table(self.id, definitions.property_changes(self.session, txn, self.id, set, nil))
  end, self.id)
end

---@param names string|string[]
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:reset(names, options)
  local reset = check.strings(names, "names")
  return self.session:write(commit_options.check(options, "reset"), function(txn)
    txn:alter_table(self.id, definitions.property_changes(self.session, txn, self.id, nil, reset))
  end, self.id)
end

---- History -------------------------------------------------------------------------------------------------

---@param point? lamina.Point
---@return lamina.Table pinned
function Table:at(point)
  local session = self.session:pin(points.check(point, "at"))
  local until_readable <close> = Guard.new(session.txn)
  local present, _ <close> = self.session:read()
  local id = naming.of_table(self, present, session.txn)
  session.txn:table(id):close()
  until_readable:give_away()
  local pinned = Table.new(session, id, self.found_as)
  pinned.owns_session = true
  return pinned
end

---Releases a table that `at` has pinned. Other tables hold nothing.
function Table:close()
  if self.owns_session then
    self.session:close()
  end
end

Table.__close = Table.close

---@return integer version of the database, as this table reads it
function Table:version()
  return self.session:version()
end

---@param options? lamina.HistoryOptions
---@return lamina.HistoryEntry[]
function Table:history(options)
  return history.of_table(self.session, self.id, options)
end

---@param options? lamina.FeedOptions
---@return fun(): lamina.Change? iterator
---@return nil
---@return nil
---@return lamina.Guard
function Table:changes(options)
  return feeds.iterate(self, "changes", options)
end

---@param options? lamina.FeedOptions
---@return fun(): lamina.Change? iterator
---@return nil
---@return nil
---@return lamina.Guard
function Table:diff(options)
  return feeds.iterate(self, "diff", options)
end

---@param ... any the key's values, and then perhaps `{ nulls = true }`
---@return lamina.Change[]
function Table:row_history(...)
  local key, nulls = table.pack(...), nil
  if key.n > 1 and type(key[key.n]) == "table" then
    nulls, key.n = check.options(key[key.n], ROW_FIELDS, "row_history").nulls, key.n - 1
  end
  return with_source(self, feeds.row_history, key, nulls)
end

---@param point lamina.Point
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Table:restore(point, options)
  return restoring.restore(self, point, options)
end

---@param version lamina.Point
---@param options? lamina.RevertOptions
---@return lamina.Commit
function Table:revert(version, options)
  return reverting.revert(self.session, self.id, version, options)
end

---@param options lamina.EraseOptions
---@param last? lamina.CommitOptions
---@return lamina.Erasure
function Table:erase(options, last)
  return erasing.erase_where(self.session, self.id, options, last)
end

---- Primitives ----------------------------------------------------------------------------------------------

---@param version integer
---@param row_id integer
---@param options? { nulls: boolean? }
---@return lamina.Row?
function Table:fetch(version, row_id, options)
  return with_source(self, function(source)
    return source:fetch(version, row_id, check.options(options, ROW_FIELDS, "fetch").nulls)
  end)
end

---@param versions integer[]
---@return integer[] dropped
function Table:expire(versions)
  self.session:check_unbound("expire")
  return self.session.connection.db:expire(self.id, check_versions(versions, "versions"))
end

---@return table<string, any>[]
function Table:parts()
  local txn, _ <close> = self.session:read()
  txn:await_merges(self.id)
  local source <close> = txn:table(self.id)
  return source:list_parts()
end

check.methods(Table, "t")

return Table
