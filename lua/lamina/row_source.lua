---The `rows` of an insert, an upsert or an overwrite: one row, an array or an iterator. They can be written
---once for each attempt of a statement.
local check = require("lamina.check")
local core = require("lamina.core")
local errors = require("lamina.errors")

---@alias lamina.Rows lamina.Row|lamina.Row[]|fun(): lamina.Row?

local WEAK_KEYS = { __mode = "k" }

---@class lamina.RowSource
---@field private rows any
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

---@param rows any
---@param session lamina.Session
---@return lamina.RowSource
function RowSource.new(rows, session)
  if is_callable(rows) then
    return setmetatable({ rows = rows, session = session }, RowSource)
  elseif type(rows) ~= "table" then
    check.refuse(rows, "rows", "a row, an array of rows or an iterator")
  end
  if type(rawget(rows, "columns")) == "table" then
    -- The result of a query: no row has a table for a value.
    return setmetatable({ rows = rows }, RowSource)
  end
  local is_row = type(next(rows)) == "string" and rawget(rows, 1) == nil
  return setmetatable({ rows = is_row and { rows } or check.array(rows, "rows") }, RowSource)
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

---In a transaction it is the caller's function that runs again, and its rows may rightly differ each time.
---But an iterator that was made outside it is used up by then, and a commit would lack those rows.
---@param session lamina.Session
---@param iterator any
---@param count integer the rows that it has just given
local function refuse_used_up(session, iterator, count)
  local drained = session.drained or setmetatable({}, WEAK_KEYS)
  session.drained = drained
  if count > 0 then
    drained[iterator] = session
  elseif (drained[iterator] or session) ~= session then
    errors.raise("conflict", "the transaction lost a race, and cannot run again: its iterator is used up; "
      .. "make the iterator inside the transaction's function")
  end
end

---Only a commit conflicts, so an attempt that is followed by another has read the iterator to its end.
---@param write lamina.core.Write
function RowSource:write_to(write)
  local rows = self.rows
  if self.spool then
    self.spool:rewind()
    write_each(write, self.spool.next, self.spool)
  elseif is_callable(rows) and self.session.txn then
    refuse_used_up(self.session, rows, write_each(write, rows))
  elseif is_callable(rows) then
    self.spool = core.spool(self.session.connection.path .. "/staging")
    write_each(write, rows, nil, self.spool)
  else
    local numbered = rows[2] ~= nil
    for number, row in ipairs(rows) do
      write:row(row, numbered and number or nil)
    end
  end
end

function RowSource:__close()
  if self.spool then
    self.spool:close()
  end
end

return RowSource
