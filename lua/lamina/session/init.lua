---Where statements run, and the one path by which they commit. A database, a transaction and a pinned view
---each have a session; tables and SQL work the same on all three.
local Attempts = require("lamina.session.attempts")
local Turn = require("lamina.session.turns")
local commit_as_judged = require("lamina.policy.committing")
local core = require("lamina.core")
local lookup = require("lamina.read.lookup")
local errors = require("lamina.base.errors")
local failed_writes = require("lamina.policy.failed_writes")

-- For a rival that is still at work, against which an immediate retry would only fail again.
local PAUSE_MICROSECONDS = 2000

---Within a transaction, a write gives only the counts and `returned`.
---@class lamina.Commit
---@field version integer
---@field time string
---@field inserted integer
---@field updated integer
---@field deleted integer
---@field changed boolean
---@field replayed boolean
---@field reverted? integer for a replayed commit, the version that has undone it since
---@field erased? integer rows that left every version
---@field skipped? integer rows that a revert was allowed to leave alone
---@field returned? lamina.Row[]

---@class lamina.Session
---@field connection lamina.Connection
---@field txn? lamina.core.Txn nil on a database, where each statement has a transaction of its own
---@field joined? boolean it is a database's, and has `txn` from SQL's BEGIN until its end
---@field pinned? boolean `txn` only reads
---@field committed? lamina.Commit
---@field returned? lamina.Row[] set by a statement, for its outcome
---@field attempts? lamina.Attempts in `db:transaction`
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
  if self.joined then
    errors.raise("invalid", "BEGIN has opened a transaction on this database: end it before another begins")
  end
  return Session.new(self.connection, self.connection.db:begin(options))
end

---Makes every later call on a database's session part of one transaction, until `leave`.
function Session:join()
  self:check_unbound("BEGIN")
  self.txn, self.joined = self:begin().txn, true
end

---@return lamina.Session? transaction that `join` began, for the caller to commit or close
function Session:leave()
  if not self.joined then
    return nil
  end
  local transaction = Session.new(self.connection, self.txn)
  self.txn, self.joined = nil, nil
  return transaction
end

---Gives a handle that lasts through all the attempts of a transaction, and is closed after the last.
---@generic T
---@param key any
---@param open fun(): T called in the first attempt that asks for the key
---@return T? handle nil if the transaction has only one attempt
function Session:keep(key, open)
  return self.attempts and self.attempts:keep(key, open)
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
    if self.attempts then
      self.attempts:note_read()
    end
    return self.txn, nil
  end
  local txn = self.connection.db:begin_read()
  return txn, txn
end

---@param name string
---@return integer id
function Session:find_table(name)
  self:check_open()
  -- To find a table that is there tells a transaction nothing, so that is not a `read`.
  local id = self.txn and self.txn:find_table(name)
  if id then
    return id
  end
  local txn, _ <close> = self:read()
  return lookup.find(txn, name)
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
  local commit = commit_as_judged(txn, policy_path)
  if given_up and not commit.replayed then
    failed_writes.after_commit(connection.db, given_up)
  end
  if connection.background and commit.changed then
    connection.background:keep_up_with(commit.version)
  end
  ---@cast commit any
  if commit.replayed and commit.changed then
    commit.reverted = connection.db:find_revert(commit.version)
  end
  commit.time = core.format_time(commit.time --[[@as integer]])
  return commit
end

---Commits the session's transaction as the policies allow, and ends it either way.
---@return lamina.Commit
function Session:commit()
  self:check_open()
  local txn <close> = assert(self.txn)
  if self.attempts and not txn:replays() then
    self.attempts:refuse_lost_input()
  end
  local ok, result = pcall(judge_and_commit, self.connection, txn)
  if not ok then
    self.failure = result
    error(result, 0)
  end
  self.committed = result
  return result
end

---@param transaction lamina.Session
---@param turn lamina.Turn
---@param work fun(transaction: lamina.Session)
---@return boolean gave_way the attempt is to be given up for another
local function work_and_commit(transaction, turn, work)
  local txn, attempts = transaction.txn --[[@as lamina.core.Txn]], transaction.attempts
  local yielded = core.call_noting_yield(work, transaction)
  if txn:is_open() then
    if not turn:arrives(txn, yielded and not (attempts and attempts.takes_outside_rows)) then
      return true
    end
    transaction:commit()
  elseif not transaction.connection.db:is_open() and not transaction.committed then
    errors.raise("closed", "the database was closed before the transaction could commit")
  end
  return false
end

---Runs `work` in a new transaction and commits it, again after each conflict until `busy_timeout` has passed.
---`work` may end the transaction itself, and is also called if the job is done already.
---@param options lamina.core.TxnOptions?
---@param work fun(transaction: lamina.Session)
---@param keeps_input? boolean `work` is one statement, which reads the same input in each attempt
---@return lamina.Commit? commit nil if `work` rolled back
function Session:transact(options, work, keeps_input)
  local attempts <close> = not keeps_input and Attempts.new() or nil
  local turn <close> = Turn.new(self.connection, options and options.serializable)
  while true do
    local transaction <close> = self:begin(options)
    transaction.attempts = attempts
    local ok, outcome = pcall(work_and_commit, transaction, turn, work)
    local gave_way = ok and outcome
    if ok and not gave_way and not transaction.failure then
      return transaction.committed
    elseif not gave_way then
      local problem = ok and transaction.failure or outcome
      -- Only a lost race is worth another try: the conflict of a revert, for one, would come again.
      local race = transaction.failure or transaction.lost_race
      if not (rawequal(problem, race) and errors.is(problem, "conflict") and turn:lose()) then
        error(problem, 0)
      end
    end
    transaction:close()
    if transaction.lost_race then
      core.sleep(PAUSE_MICROSECONDS)
    end
    turn:wait()
    if attempts then
      attempts:next()
    end
  end
end

---@param transaction lamina.Session
---@param statement fun(txn: lamina.core.Txn, transaction: lamina.Session)
---@param target? string|integer
---@param always? boolean
local function run_statement(transaction, statement, target, always)
  local txn = assert(transaction.txn)
  if target then
    txn:note_table(target)
  end
  if always or not txn:replays() then
    statement(txn, transaction)
  end
end

---Runs a statement that writes. On a database it is one commit, and may run several times; in a transaction
---it runs once, and must leave nothing behind if it fails. Under a job that is done it does not run.
---@param options lamina.core.TxnOptions? nil if the caller gave none
---@param statement fun(txn: lamina.core.Txn, transaction: lamina.Session)
---@param target? string|integer its table's name or id, which a job that is done must have had too
---@param always? boolean it runs even if the job is done
---@return lamina.Commit?
function Session:write(options, statement, target, always)
  if not self.txn then
    local returned
    local commit = self:transact(options, function(transaction)
      run_statement(transaction, statement, options and target, always)
      returned = transaction.returned
    end, true)
    if returned and commit and not commit.replayed then
      commit.returned = returned
    end
    return commit
  end
  self:check_writable()
  local txn = self.txn --[[@as lamina.core.Txn]]
  txn:take_counts() -- Those of a statement that failed.
  if options then
    errors.raise("invalid", "in a transaction, message, job and time are options of the transaction")
  elseif self.attempts then
    self.attempts:watch_write(run_statement, self, statement, target, always)
  else
    run_statement(self, statement, target, always)
  end
  local inserted, updated, deleted = txn:take_counts()
  local counts = { inserted = inserted, updated = updated, deleted = deleted, returned = self.returned }
  self.returned = nil
  return counts
end

---Tries a statement on a database in one call of the engine. Most small ones meet no rival and no policy, and
---need nothing that `write` has ready for those.
---@param id integer of its table
---@param call lamina.core.SmallCall
---@param argument any
---@return lamina.Commit? commit nil if nothing was done, and the statement has to go through `write`
function Session:write_small(id, call, argument)
  local connection = self.connection
  local db = connection.db
  if self.txn or not db:is_open() or not Turn.is_clear(connection) then
    return nil
  end
  local commit = core.small_write(db, id, call, argument)
  if commit and connection.background then
    connection.background:keep_up_with(commit.version)
  end
  return commit
end

return Session
