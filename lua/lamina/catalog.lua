---The calls on tables by name, which databases, transactions and pinned views share.
local Table = require("lamina.table")
local check = require("lamina.base.check")
local commit_options = require("lamina.write.commit_options")
local definitions = require("lamina.write.definitions")
local lookup = require("lamina.read.lookup")
local loading = require("lamina.loading")
local restoring = require("lamina.write.restoring")

---@class lamina.Catalog
---@field session lamina.Session
local Catalog = {}

---@return integer version the latest for a database, and otherwise the one that is read
function Catalog:version()
  return self.session:version()
end

---@return string[] names sorted
function Catalog:tables()
  local txn, _ <close> = self.session:read()
  return lookup.names(txn)
end

---@param name string
---@return lamina.Table
function Catalog:table(name)
  return Table.new(self.session, self.session:find_table(name), name)
end

---@param name string
---@param definition lamina.Definition
---@param options? lamina.CommitOptions
---@return lamina.Table
function Catalog:create_table(name, definition, options)
  local id
  local commit = self.session:write(commit_options.check(options, "create_table"), function(txn)
    local stored, checks = definitions.prepare(self.session, name, definition)
    stored.checks = checks[1] and require("lamina.sql.checks").compile(stored, checks)
    id = txn:create_table(stored)
  end, check.string(name, "the table's name"))
  if not id or (commit and commit.replayed) then
    return self:table(name)
  end
  return Table.new(self.session, id)
end

---@param name string
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Catalog:drop_table(name, options)
  return self.session:write(commit_options.check(options, "drop_table"), function(txn)
    txn:alter_table(lookup.find(txn, name), { { kind = "drop_table" } })
  end, check.string(name, "the table's name"))
end

---@param old string
---@param new string
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Catalog:rename_table(old, new, options)
  local alteration = { kind = "rename_table", text = check.string(new, "the table's new name") }
  return self.session:write(commit_options.check(options, "rename_table"), function(txn)
    txn:alter_table(lookup.find(txn, old), { alteration })
  end, check.string(old, "the table's name"))
end

---@param name string
---@param at? lamina.Point by default, the moment before the table was dropped
---@param options? lamina.CommitOptions
---@return lamina.Commit?
function Catalog:restore_table(name, at, options)
  return restoring.restore_table(self.session, name, at, options)
end

---@param name string
---@param file lamina.File
---@param options? lamina.LoadOptions
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function Catalog:load(name, file, options, last)
  return loading.load(self.session, name, file, options, last)
end

---- SQL, which is only loaded when a program uses it --------------------------------------------------------

---@param text string statements, with `?` for each of the other arguments
---@param ... lamina.Value|table?
---@return lamina.Commit? commit the last that was made
function Catalog:exec(text, ...)
  return require("lamina.sql").exec(self.session, text, ...)
end

---@param text string
---@param ... lamina.Value|table?
---@return lamina.QueryRows
function Catalog:query(text, ...)
  return require("lamina.sql").query(self.session, text, ...)
end

---@param text string
---@param ... lamina.Value|table?
---@return fun(): lamina.Row? iterator
---@return nil
---@return nil
---@return lamina.Guard
function Catalog:rows(text, ...)
  return require("lamina.sql").rows(self.session, text, ...)
end

---@param text string
---@return lamina.Statement
function Catalog:prepare(text)
  return require("lamina.sql").prepare(self.session, text)
end

---Makes a class that starts with these methods.
---@param name string
---@return any
return function(name)
  local class = { __name = name }
  class.__index = class
  for method, implementation in pairs(Catalog) do
    class[method] = implementation
  end
  return class
end
