---The host's side of what a policy reads during one call. It answers the questions of
---`lamina.policy.handles`, and counts the items by which the policy's budget grows.
local check = require("lamina.base.check")
local errors = require("lamina.base.errors")
local plain = require("lamina.policy.plain")
local reads = require("lamina.read.reads")
local where = require("lamina.read.where")

local MAX_OPEN_CURSORS = 64

---The engine passes over this many rows in the time that a policy is allowed for one.
local ROWS_PER_PASSED_ITEM = 100

local SCAN_FIELDS = { where = where.check, columns = check.strings, limit = check.count }

---"before", "after", "named " and a table's name, or a version's number.
---@alias lamina.policy.SourceKey string|integer

---An array that is too long to hand to a policy whole.
---@class lamina.policy.List
---@field get fun(self: lamina.policy.List, index: integer): table?
---@field count fun(self: lamina.policy.List): integer
---@field known integer how many elements it has read so far
---@field counted? integer how many it has, if it was asked before it had read them all

---What a call lets its policy read.
---@class lamina.policy.Subject
---@field open fun(key: lamina.policy.SourceKey): lamina.core.Table?, lamina.core.Txn? and its own txn
---@field changes? fun(): (fun(): table?), lamina.core.Feed?
---@field changed_rows? integer
---@field versions? lamina.policy.List

---@class lamina.policy.Cursor
---@field step fun(): table?
---@field handle? lamina.core.Handle
---@field source lamina.policy.SourceKey
---@field left integer
---@field used_at integer

---@class lamina.policy.Reading
---@field package subject lamina.policy.Subject
---@field package cursors table<integer, lamina.policy.Cursor>
---@field package open_cursors integer
---@field package clock integer counts the questions, and so numbers the cursors
---@field package last_feed? integer a cursor
---@field package held? lamina.core.Handle
---@field package credited integer
---@field package unread table<lamina.policy.SourceKey, integer> rows that can still add to the budget
local Reading = {}
Reading.__index = Reading

---@param subject lamina.policy.Subject
---@return lamina.policy.Reading
function Reading.new(subject)
  local unread = { changes = subject.changed_rows }
  return setmetatable(
    { subject = subject, cursors = {}, open_cursors = 0, clock = 0, credited = 0, unread = unread }, Reading)
end

---@package
---@param id integer
function Reading:stop(id)
  local cursor = self.cursors[id]
  if not cursor then return end
  self.cursors[id], self.open_cursors = nil, self.open_cursors - 1
  if cursor.handle then cursor.handle:close() end
end

function Reading:__close()
  if self.held then self.held:close() end
  for id in pairs(self.cursors) do
    self:stop(id)
  end
end

---A policy may take one row from each of many scans and never end them, so the longest idle one gives way.
---@package
---@param source lamina.policy.SourceKey
---@param step fun(): table?
---@param handle lamina.core.Handle?
---@param limit integer?
---@return integer id
function Reading:add_cursor(source, step, handle, limit)
  if self.open_cursors == MAX_OPEN_CURSORS then
    local idlest = next(self.cursors)
    for id, cursor in pairs(self.cursors) do
      if cursor.used_at < self.cursors[idlest].used_at then idlest = id end
    end
    self:stop(idlest --[[@as integer]])
  end
  self.open_cursors = self.open_cursors + 1
  local id, left = self.clock, limit or math.maxinteger
  self.cursors[id] = { step = step, handle = handle, source = source, left = left, used_at = id }
  return id
end

---Each table adds to the budget for one pass only, or a policy could loop over it for ever.
---@package
---@param key lamina.policy.SourceKey
---@return lamina.core.Table source
---@return lamina.core.Txn? owned
function Reading:open(key)
  local source, owned = self.subject.open(key)
  if not source then error(errors.new("invalid", "the table does not exist")) end
  if not self.unread[key] then
    self.unread[key] = source:rows()
    self.credited = self.credited + self.unread[key] // ROWS_PER_PASSED_ITEM
  end
  return source, owned
end

---@package
---@param key lamina.policy.SourceKey
---@param open_scan fun(source: lamina.core.Table): lamina.core.Scan
---@param limit integer?
---@return integer cursor
function Reading:scan(key, open_scan, limit)
  local opened, owned = self:open(key)
  local source <close> = opened
  local ok, scan = pcall(open_scan, source)
  local function step() return scan:next(false, true) end -- No document has to fit through the sandbox.
  if ok then return self:add_cursor(key, step, owned or scan, limit) end
  if owned then owned:close() end
  error(scan, 0)
end

---@type table<string, fun(self: lamina.policy.Reading, ...: any): any, lamina.core.Feed?>
local QUESTIONS = { stop = Reading.stop }

---@param read fun(source: lamina.core.Table, argument: any): any
---@return fun(self: lamina.policy.Reading, key: lamina.policy.SourceKey, argument: any): any
local function of_table(read)
  return function(self, key, argument)
    if type(argument) == "table" and argument.nulls ~= nil then
      errors.raise("invalid", "a policy has no option nulls: a NULL is nil")
    end
    local source, owned = self:open(key)
    local _ <close> = owned or source
    return read(source, argument)
  end
end

QUESTIONS.count = of_table(reads.count)
QUESTIONS.aggregate = of_table(reads.aggregate)
QUESTIONS.schema = of_table(function(source) return plain(source:definition().columns, "the schema") end)
QUESTIONS.get = of_table(function(source, key) return source:get(table.unpack(key, 1, key.n)) end)

---The version that was found last is held, so that another cleaning cannot drop it while it is being read.
---@param self lamina.policy.Reading
function QUESTIONS.exists(self, key)
  local source, owned = self.subject.open(key)
  if self.held then self.held:close() end
  self.held = owned or source
  return source ~= nil
end

function QUESTIONS.scan(self, key, options)
  local checked = check.options(options, SCAN_FIELDS, "scan")
  local function open_scan(source) return source:scan(checked.columns, checked.where) end
  return self:scan(key, open_scan, checked.limit)
end

function QUESTIONS.scan_with_ids(self, key)
  return self:scan(key, function(source) return where.scan_whole_rows(source, { "ROW__ID" }) end)
end

---@param self lamina.policy.Reading
function QUESTIONS.changes(self)
  -- The sandbox reads the newest feed by itself, so that one never counts as idle.
  if self.cursors[self.last_feed] then self.cursors[self.last_feed].used_at = self.clock end
  local step, feed = self.subject.changes()
  self.last_feed = self:add_cursor("changes", step, feed)
  self.cursors[self.last_feed].used_at = math.maxinteger
  return self.last_feed, feed
end

function QUESTIONS.fail(_, code, message)
  errors.raise(code, message)
end

function QUESTIONS.next(self, id)
  local cursor = self.cursors[id]
  if not cursor then errors.raise("invalid", "a policy can have %d scans open", MAX_OPEN_CURSORS) end
  local item = cursor.left > 0 and cursor.step()
  if not item then return self:stop(id) end
  cursor.left, cursor.used_at = cursor.left - 1, self.clock
  if self.unread[cursor.source] > 0 then
    self.unread[cursor.source], self.credited = self.unread[cursor.source] - 1, self.credited + 1
  end
  return item
end

---@param self lamina.policy.Reading
function QUESTIONS.version(self, index)
  return self.subject.versions:get(index)
end

---@param self lamina.policy.Reading
function QUESTIONS.versions(self)
  return self.subject.versions:count()
end

---A wrong question is the policy's fault, and is returned. Any other failure is raised.
---@param question string
---@param ... any
---@return any answer
---@return string? problem
---@return lamina.core.Feed? feed behind a new cursor, which the sandbox may read by itself
---@return integer? changed_rows the most that it has
function Reading:answer(question, ...)
  self.clock = self.clock + 1
  local ok, answer, feed = pcall(QUESTIONS[question], self, ...)
  if ok then return answer, nil, feed, self.subject.changed_rows end
  if errors.is(answer, "invalid") then return nil, answer.message end
  error(answer, 0)
end

---@return integer
function Reading:items()
  local versions = self.subject.versions
  return self.credited + (versions and math.max(versions.known, versions.counted or 0) or 0)
end

return Reading
