---The `rows` of an insert, an upsert or an overwrite: one row, an array or an iterator. They can be written
---once for each attempt of a statement.
local check = require("lamina.base.check")
local core = require("lamina.core")
local iterate = require("lamina.base.iterate")

---@alias lamina.Rows lamina.Row|lamina.Row[]|fun(): lamina.Row?

---@class lamina.RowSource
---@field private rows any
---@field private is_iterator? boolean
---@field private session lamina.Session
---@field private spool? lamina.core.Spool what the iterator has given
local RowSource = {}
RowSource.__index = RowSource

---@param value any
---@return boolean
local function is_callable(value)
  local metatable = getmetatable(value)
  return type(value) == "function" or (type(metatable) == "table" and metatable.__call ~= nil)
end

---A row can have a json column that is called `columns`, too.
---@param rows table
---@return boolean
local function is_query_result(rows)
  if type(rawget(rows, "columns")) ~= "table" then
    return false
  end
  for key in next, rows do
    if type(key) == "string" and key ~= "columns" then
      return false
    end
  end
  return true
end

---@param rows any
---@param session lamina.Session
---@return lamina.RowSource
function RowSource.new(rows, session)
  if is_callable(rows) then
    return setmetatable({ rows = rows, session = session, is_iterator = true }, RowSource)
  elseif type(rows) ~= "table" then
    check.refuse(rows, "rows", "a row, an array of rows or an iterator")
  end
  if is_query_result(rows) then
    return setmetatable({ rows = rows, session = session }, RowSource)
  end
  local is_row = type(next(rows)) == "string" and rawget(rows, 1) == nil
  rows = is_row and { rows } or check.array(rows, "rows")
  return setmetatable({ rows = rows, session = session }, RowSource)
end

---@param write lamina.core.Write
---@param iterator any
---@param state any
---@param spool? lamina.core.Spool
---@return integer count
local function write_each(write, iterator, state, spool)
  local number = 0
  for row in iterator, state do
    number = number + 1
    write:row(row, number)
    if spool then
      spool:put(row)
    end
  end
  return number
end

---In a transaction it is the caller's function that runs again, so the rows are not kept, only counted.
---@param session lamina.Session
---@param write lamina.core.Write
---@param iterator any
local function write_once(session, write, iterator)
  local endings = iterate.endings
  local count = write_each(write, iterator)
  if session.attempts then
    session.attempts:note_rows(count, iterate.endings == endings)
  end
end

---Only a commit conflicts, so an attempt that is followed by another has read the iterator to its end.
---@param write lamina.core.Write
function RowSource:write_to(write)
  local rows = self.rows
  if self.spool then
    self.spool:rewind()
    write_each(write, self.spool.next, self.spool)
  elseif self.is_iterator and self.session.txn then
    write_once(self.session, write, rows)
  elseif self.is_iterator then
    self.spool = core.spool(self.session.connection.path .. "/staging")
    write_each(write, rows, nil, self.spool)
  else
    write:rows(rows)
    if self.session.attempts then
      self.session.attempts:note_rows(#rows, false)
    end
  end
end

function RowSource:__close()
  if self.spool then
    self.spool:close()
  end
end

return RowSource
