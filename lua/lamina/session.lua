---Where statements run, and the one path by which they commit. A database, a transaction and a pinned view
---each have a session; tables and SQL work the same on all three.
local conflict = require("lamina.policy.conflict")
local core = require("lamina.core")
local errors = require("lamina.errors")
local failed_writes = require("lamina.policy.failed_writes")

local FIRST_PAUSE_MICROSECONDS = 100
local LONGEST_PAUSE_MICROSECONDS = 50000

---@class lamina.Commit
---@field version integer
---@field time string
---@field inserted integer
---@field updated integer
---@field deleted integer
---@field changed boolean
---@field replayed boolean

---@class lamina.Session
---@field connection lamina.Connection
---@field txn? lamina.core.Txn nil on a database, where each statement has a transaction of its own
---@field pinned? boolean `txn` only reads
---@field committed? lamina.Commit
---@field drained? table<any, lamina.Session> in `transact`: the attempt that last took rows from an iterator
---@field lost_race? lamina.Error a conflict before the commit, after which `transact` may try again
---@field private failure? any what `commit` raised
local Session = {}
Session.__index = Session

---@param connection lamina.Connection
---@param txn? lamina.core.Txn
---@param pinned? boolean
---@return lamina.Session
function Session.new(connection, txn, pinned)
  return setmetatable({ connection = connection, txn = txn, pinned = pinned }, Session)
end

---@param options? lamina.core.TxnOptions
---@return lamina.Session transaction
function Session:begin(options)
  self.connection:hold("this write")
  return Session.new(self.connection, self.connection.db:begin(options))
end

---@param point? lamina.core.Point
---@return lamina.Session view
function Session:pin(point)
  self:check_open()
  return Session.new(self.connection, self.connection.db:begin_read(point), true)
end

---Ends the session's transaction, if it has one, without committing.
function Session:close()
  if self.txn then
    self.txn:close()
  end
end

Session.__close = Session.close

function Session:check_open()
  if not self.connection.db:is_open() then
    errors.raise("closed", "the database is closed")
  elseif self.txn and not self.txn:is_open() then
    errors.raise("closed", self.pinned and "the pinned version is closed" or "the transaction has ended")
  end
end

function Session:check_writable()
  self:check_open()
  if self.pinned then
    errors.raise("read_only", "a pinned version cannot be written to")
  end
end

---For work on the database that no transaction can include.
---@param call string
function Session:check_unbound(call)
  self:check_writable()
  if self.txn then
    errors.raise("invalid", "%s cannot be part of a transaction", call)
  end
end

---Gives a transaction to read from: `local txn, _ <close> = session:read()`.
---@return lamina.core.Txn txn
---@return lamina.core.Txn? owned the same, if it was begun for the caller, who must then close it
function Session:read()
  if self.txn then
    self:check_open()
    return self.txn, nil
  end
  local txn = self.connection.db:begin_read()
  return txn, txn
end

---@return integer
function Session:version()
  local txn, _ <close> = self:read()
  return txn:version()
end

---@param connection lamina.Connection
---@param txn lamina.core.Txn
---@return lamina.Commit
local function judge_and_commit(connection, txn)
  local policy_path = connection.policy_path
  local given_up = failed_writes.before_commit(policy_path, txn)
  local commit = txn:commit()
  while not commit do
    for question in txn.next_question, txn do
      conflict.judge(policy_path, question)
    end
    commit = txn:commit()
  end
  if given_up and not commit.replayed then
    failed_writes.after_commit(connection.db, given_up)
  end
  if connection.background and commit.changed then
    connection.background:keep_up_with(commit.version)
  end
  ---@cast commit any
  commit.time = core.format_time(commit.time --[[@as integer]])
  return commit
end

---Commits the session's transaction as the policies allow, and ends it either way.
---@return lamina.Commit
function Session:commit()
  self:check_open()
  local txn <close> = assert(self.txn)
  local ok, result = pcall(judge_and_commit, self.connection, txn)
  if not ok then
    self.failure = result
    error(result, 0)
  end
  self.committed = result
  return result
end

---@param transaction lamina.Session
---@param work fun(transaction: lamina.Session)
---@param always? boolean
local function work_and_commit(transaction, work, always)
  local txn = assert(transaction.txn)
  if always or not txn:replays() then
    work(transaction)
  end
  if txn:is_open() then
    transaction:commit()
  elseif not transaction.connection.db:is_open() and not transaction.committed then
    errors.raise("closed", "the database was closed before the transaction could commit")
  end
end

---Runs `work` in a new transaction and commits it, again after each conflict until `busy_timeout` has passed
---since the first. `work` does not run if the job is done already, and may end the transaction itself.
---@param options lamina.core.TxnOptions?
---@param work fun(transaction: lamina.Session)
---@param always? boolean `work` runs even if the job is done
---@return lamina.Commit? commit nil if `work` rolled back
function Session:transact(options, work, always)
  local pause, deadline = FIRST_PAUSE_MICROSECONDS, nil
  local drained = nil
  while true do
    local transaction <close> = self:begin(options)
    transaction.drained = drained
    local ok, problem = pcall(work_and_commit, transaction, work, always)
    if ok and not transaction.failure then
      return transaction.committed
    elseif ok then
      problem = transaction.failure
    end
    drained = transaction.drained
    -- Only a lost race is worth another try: the conflict of a revert, for one, would come again.
    local race = transaction.failure or transaction.lost_race
    if not (rawequal(problem, race) and errors.is(problem, "conflict")) then
      error(problem, 0)
    end
    local now = core.monotonic()
    deadline = deadline or now + self.connection.busy_timeout * 1e6
    if now >= deadline then
      error(problem, 0)
    end
    -- The clock's last digits keep rivals apart, and leave the program's `math.random` sequence alone.
    core.sleep(math.ceil(math.min(pause // 2 + now % pause, deadline - now)))
    pause = math.min(pause * 2, LONGEST_PAUSE_MICROSECONDS)
  end
end

---Runs a statement that writes. On a database it is one commit, and may run several times; in a transaction
---it runs once, and must leave nothing behind if it fails.
---@param options lamina.core.TxnOptions? nil if the caller gave none
---@param statement fun(txn: lamina.core.Txn, transaction: lamina.Session)
---@param always? boolean it runs even if the job is done
---@return lamina.Commit? commit nil in a transaction
function Session:write(options, statement, always)
  if not self.txn then
    return self:transact(options, function(transaction)
      statement(transaction.txn, transaction)
    end, always)
  end
  self:check_writable()
  if options then
    errors.raise("invalid", "in a transaction, message, job and time are options of the transaction")
  end
  if always or not self.txn:replays() then
    statement(self.txn, self)
  end
  return nil
end

return Session
