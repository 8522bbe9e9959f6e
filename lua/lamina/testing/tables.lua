---The tables that a test lets a policy read: real ones, or arrays of rows. Those are put into a scratch
---database when the policy first reads them, so that it meets the same filters and errors as in earnest.
local Scratch = require("lamina.testing.scratch")
local Table = require("lamina.table")
local check = require("lamina.base.check")
local definitions = require("lamina.write.definitions")

local TYPES = { boolean = "boolean", integer = "bigint", float = "double", string = "string" }

local FIELDS = { key = check.strings, columns = check.array_of(definitions.check_column) }

local check_rows = check.array_of(check.table)

---@class lamina.testing.Rows
---@field rows lamina.Row[]
---@field key? string[]
---@field columns? lamina.Column[]

---@class lamina.testing.Tables
---@field private given table<lamina.policy.SourceKey, lamina.Table|lamina.testing.Rows>
---@field private stored table<lamina.policy.SourceKey, lamina.Table>
---@field private scratch? lamina.testing.Scratch
local Tables = {}
Tables.__index = Tables

---Takes a table, or an array of rows that may also have the fields `key` and `columns`.
---@type lamina.Checker
function Tables.check(value, what)
  if getmetatable(value) == Table then return value end
  local rows, fields = {}, {}
  for name, item in pairs(check.table(value, what)) do
    (type(name) == "string" and fields or rows)[name] = item
  end
  local checked = check.options(fields, FIELDS, what)
  checked.rows = check_rows(rows, what)
  return checked
end

---@return lamina.testing.Tables
function Tables.new()
  return setmetatable({ given = {}, stored = {} }, Tables)
end

function Tables:__close()
  if self.scratch then self.scratch:close() end
end

---@param key lamina.policy.SourceKey
---@param given lamina.Table|lamina.testing.Rows|nil
function Tables:add(key, given)
  self.given[key] = given
end

---@param key lamina.policy.SourceKey
---@return boolean
local function is_another_table(key)
  return tostring(key):find("^named ") ~= nil
end

---All the states of the policy's own table share their columns, so that an empty one has them too.
---@private
---@param key lamina.policy.SourceKey
---@return lamina.Definition
function Tables:infer(key)
  local types, definition = {}, { key = self.given[key].key, columns = self.given[key].columns }
  for other, given in pairs(self.given) do
    if given.rows and (other == key or not (is_another_table(key) or is_another_table(other))) then
      definition.key, definition.columns = definition.key or given.key, definition.columns or given.columns
      for _, row in ipairs(given.rows) do
        for name, value in pairs(row) do
          types[name] = types[name] ~= "double" and TYPES[math.type(value) or type(value)] or types[name]
        end
      end
    end
  end
  if definition.columns then return definition end
  if next(types) == nil then types.id = "bigint" end
  definition.columns, definition.key = {}, definition.key or types.id and "id"
  for index, name in ipairs(check.keys(types, "a row")) do
    definition.columns[index] = { name = name, type = types[name] }
  end
  return definition
end

---@param key lamina.policy.SourceKey
---@return lamina.core.Table?
---@return lamina.core.Txn? owned
function Tables:open(key)
  local given = self.given[key]
  if not given then return nil end
  if given.rows and not self.stored[key] then
    self.scratch = self.scratch or Scratch.open()
    local db = self.scratch.db
    self.stored[key] = db:create_table("t" .. #db:tables(), self:infer(key))
    self.stored[key]:insert(given.rows)
  end
  local stored = self.stored[key] or given
  local txn, owned = stored.session:read()
  return txn:table(stored.id), owned
end

return Tables
