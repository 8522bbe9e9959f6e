---Keeps retries fair. A transaction that has lost twice joins a line for its tables, in the order of first
---attempts, and younger transactions on those tables give way to it until it ends.
---
---A thread gives way by waiting, and sees the lines of other threads and processes in the engine's queue.
---A coroutine cannot wait for another of its own thread, nor yield to a scheduler that it does not know. It
---gives way by running its function again, which yields as it did before.
---
---Giving way is a courtesy with a time limit, and never decides what may commit.
local core = require("lamina.core")

-- One loss is common and mostly mended by the next attempt, so it holds nobody up.
local LOSSES_BEFORE_A_PLACE = 2

-- How long a transaction that may be stuck holds up the others.
local PATIENCE_MICROSECONDS = 1000000
local POLL_MICROSECONDS = 50
local LONGEST_POLL_MICROSECONDS = 2000

-- In place of a table's id: a serializable transaction can lose to a write to any table.
local EVERY_TABLE = 0

---@class lamina.Place
---@field ticket integer when the first attempt began
---@field path string of the database
---@field tables table<integer, true>
---@field queue lamina.core.Queue
---@field coroutine string its address, which does not keep an abandoned one from being collected
---@field expires integer
---@field taken? boolean it is in the line

---The places of this Lua state, oldest first.
---@type lamina.Place[]
local line = {}

---@class lamina.Turn
---@field private connection lamina.Connection
---@field private serializable? boolean
---@field private ticket integer
---@field private attempt_began integer
---@field private losses integer
---@field private deadline? number
---@field private tables? table<integer, true> that an attempt has written to, once that matters
---@field private place? lamina.Place
local Turn = {}
Turn.__index = Turn

---@param connection lamina.Connection
---@param serializable? boolean
---@return lamina.Turn
function Turn.new(connection, serializable)
  local now = core.monotonic()
  local turn = { connection = connection, ticket = now, attempt_began = now, losses = 0 }
  turn.serializable = serializable
  return setmetatable(turn, Turn)
end

---@param place lamina.Place
local function vacate(place)
  for index, other in ipairs(line) do
    if other == place then
      table.remove(line, index).taken = nil
      for id in pairs(other.queue:is_open() and other.tables or {}) do
        other.queue:leave(id, other.ticket)
      end
      return
    end
  end
end

---A coroutine that nobody resumes must not keep its place.
local function vacate_expired()
  local now = core.monotonic()
  while line[1] and line[1].expires < now do
    vacate(line[1])
  end
end

---@return string
local function running_coroutine()
  return ("%p"):format((coroutine.running()))
end

---Takes the place in line, or renews it for another attempt.
---@private
function Turn:take_place()
  local now = core.monotonic()
  local place = self.place or {
    ticket = self.ticket,
    path = self.connection.path,
    queue = self.connection:queue(),
    coroutine = running_coroutine(),
  }
  place.tables = self.serializable and { [EVERY_TABLE] = true } or self.tables or {}
  place.expires = now + PATIENCE_MICROSECONDS + 2 * (now - self.attempt_began)
  if not place.taken then
    local index = #line + 1
    while index > 1 and line[index - 1].ticket > place.ticket do
      index = index - 1
    end
    table.insert(line, index, place)
  end
  self.place, place.taken = place, true
  for id in pairs(place.tables) do
    place.queue:join(id, place.ticket)
  end
end

---@private
---@param txn lamina.core.Txn
function Turn:note_tables(txn)
  self.tables = self.tables or {}
  for _, entry in ipairs(txn:list_tables { written = true }) do
    self.tables[entry.id] = true
  end
end

---@private
---@return boolean
function Turn:is_behind_a_coroutine()
  local running, now = running_coroutine(), core.monotonic()
  for _, place in ipairs(line) do
    if place.ticket >= self.ticket then
      break
    elseif place.path == self.connection.path and place.coroutine ~= running and place.expires >= now then
      for id in pairs(place.tables) do
        if id == EVERY_TABLE or self.tables[id] then
          return true
        end
      end
    end
  end
  return false
end

---@private
---@return integer? ticket the oldest of another thread or process, if it is older than this one
function Turn:first_ahead()
  local queue, after = self.connection:queue(), self.connection.outwaited or 0
  local first = queue:first(EVERY_TABLE, after, self.ticket)
  for id in pairs(self.tables) do
    first = queue:first(id, after, first or self.ticket) or first
  end
  return first
end

---A thread with other places in line does not wait, since those could not move meanwhile.
---@private
function Turn:wait_for_other_threads()
  if line[2] or (line[1] and line[1] ~= self.place) then
    return
  end
  local patience = math.min(PATIENCE_MICROSECONDS, self.connection.busy_timeout * 1e6)
  local ahead, since = self:first_ahead(), core.monotonic()
  while ahead do
    local waited = core.monotonic() - since
    if waited >= patience then
      self.connection.outwaited = ahead
    else
      core.sleep(math.min(POLL_MICROSECONDS + waited // 16, LONGEST_POLL_MICROSECONDS))
    end
    local first = self:first_ahead()
    if first ~= ahead then
      ahead, since, self.deadline = first, core.monotonic(), nil
    end
  end
end

---@param connection lamina.Connection
---@return boolean clear no transaction is in any line, so a first attempt may commit without a turn
function Turn.is_clear(connection)
  return not line[1] and connection:queue():is_empty()
end

---Call it before each commit. It may wait for older transactions of other threads.
---@param txn lamina.core.Txn
---@param may_run_again boolean the attempt has yielded, and nothing is lost if it is given up
---@return boolean false if the attempt should be given up for an older coroutine's sake
function Turn:arrives(txn, may_run_again)
  if self.losses == 0 and Turn.is_clear(self.connection) then
    return true
  end
  vacate_expired()
  self:note_tables(txn)
  if may_run_again and self.connection.busy_timeout > 0 and self:is_behind_a_coroutine() then
    self.deadline = nil
    return false
  end
  self:wait_for_other_threads()
  return true
end

---Counts a lost race. Time that is spent behind older transactions does not count towards `busy_timeout`.
---@return boolean goes_on false once that time has passed
function Turn:lose()
  local now = core.monotonic()
  self.losses = self.losses + 1
  self.deadline = self.deadline or now + self.connection.busy_timeout * 1e6
  return now < self.deadline
end

---Call it before each attempt but the first.
function Turn:wait()
  if self.losses >= LOSSES_BEFORE_A_PLACE then
    self:take_place()
  end
  if self.tables then
    self:wait_for_other_threads()
  end
  self.attempt_began = core.monotonic()
end

function Turn:__close()
  if self.place then
    vacate(self.place)
  end
end

return Turn
