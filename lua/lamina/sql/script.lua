---Parsed statements, which can be run on any session of a connection, any number of times.
local Result = require("lamina.sql.result")
local Select = require("lamina.sql.select")
local core = require("lamina.core")
local definitions = require("lamina.definitions")
local errors = require("lamina.errors")
local handlers = require("lamina.sql.statements")
local parser = require("lamina.sql.parser")
local writes = require("lamina.sql.writes")

---@class lamina.sql.Script
---@field statements lamina.sql.Statement[]
---@field parameter_count integer
local Script = {}
Script.__index = Script

---@type table<lamina.Session, lamina.sql.State>
local states = setmetatable({}, { __mode = "k" })

-- A script of more statements frees each plan as soon as it has run.
local MOST_KEPT_PLANS = 8
local COMPILED = { select = true, insert = true, update = true, delete = true, merge = true }

---@param session lamina.Session
---@return lamina.sql.State
function Script.state(session)
  local state = states[session] or { pushdown = true }
  states[session] = state
  return state
end

---@param text string
---@return lamina.sql.Script
function Script.parse(text)
  local statements, count = parser.statements(text), 0
  for _, statement in ipairs(statements) do
    count = count + statement.parameter_count
  end
  return setmetatable({ statements = statements, parameter_count = count }, Script)
end

---@param session lamina.Session
---@param state lamina.sql.State
---@param statement lamina.sql.Statement
---@param arguments table
---@return lamina.sql.Call
local function new_call(session, state, statement, arguments)
  return {
    session = session,
    state = state,
    script = statement.script,
    arguments = arguments,
    now = core.now(),
  }
end

---@param statement lamina.sql.Statement
local function release(statement)
  for _, select in ipairs(statement.selects or {}) do
    select:release()
  end
end

---Frees the plans now. Runs that have started go on, and later ones compile anew.
function Script:release()
  for _, statement in ipairs(self.statements) do
    release(statement)
  end
end

Script.__close = Script.release

---Compiles a script of one query or write, which shows a wrong name now and not at the first run. In a longer
---script, the tables may be yet to come.
---@param session lamina.Session
function Script:compile(session)
  local statement, state = self.statements[1], Script.state(session)
  if #self.statements ~= 1 or not COMPILED[statement.kind] then
    return
  end
  local call = new_call(session, state, statement, {})
  local txn, _ <close> = call.session:read()
  if statement.kind == "select" then
    statement.selects[1] = Select.of_query(statement.query)
  else
    local model <close> = txn:table(definitions.find(txn, statement.table))
    writes.rewrite(statement, model)
  end
  for _, select in ipairs(statement.selects) do
    select:compile_ahead(call, txn)
  end
end

---Called after each statement. Rows that it leaves unread are read and dropped.
---@alias lamina.sql.Observer fun(commit: lamina.Commit?, result: lamina.sql.Result?)

---@param result lamina.sql.Result?
local function drain(result)
  local row = result and result:next()
  while result and row do
    row = result:next()
  end
end

---@param self lamina.sql.Script
---@param session lamina.Session
---@param state lamina.sql.State
---@param arguments table
---@param observe? lamina.sql.Observer
---@return lamina.Commit? last_commit
---@return lamina.sql.Result? result of the last statement, unless there is an observer
local function run_statements(self, session, state, arguments, observe)
  local last_commit, first, count = nil, 1, #self.statements
  for index, kept in ipairs(self.statements) do
    local statement = parser.whole(kept)
    local last = first + statement.parameter_count - 1
    local own_arguments = first == 1 and arguments or table.move(arguments, first, last, 1, {})
    local call = new_call(session, state, statement, own_arguments)
    local commit, result = handlers[statement.kind](call, statement)
    last_commit, first = commit or last_commit, last + 1
    if index == count and not observe then
      self.statements[index] = statement -- So that closing the script frees its plan.
      return last_commit, result
    end
    local _ <close> = result
    if observe then
      observe(commit, result)
    end
    drain(result)
    if count > MOST_KEPT_PLANS or kept.is_outline then
      release(statement)
    end
  end
  return last_commit, nil
end

---A transaction that the script began is rolled back if the script fails before ending it, so that later
---calls do not write into a transaction that nobody will commit.
---@param session lamina.Session
---@param arguments { n: integer } the parameters of all statements, in order
---@param observe? lamina.sql.Observer
---@return lamina.Commit? last_commit
---@return lamina.sql.Result result of the last statement, unless there is an observer; the caller closes it
function Script:run(session, arguments, observe)
  session:check_open()
  local statements = self.statements
  local only_explains = #statements == 1 and statements[1].kind == "explain" and arguments.n == 0
  if arguments.n ~= self.parameter_count and not only_explains then
    errors.raise("invalid", "the SQL has %d parameters, but %d were given", self.parameter_count, arguments.n)
  end
  local state = Script.state(session)
  local inherited = session.txn
  local succeeded, commit, result = pcall(run_statements, self, session, state, arguments, observe)
  if succeeded then
    return commit, result or Result.of_rows({}, {})
  elseif session.joined and session.txn ~= inherited then
    session:leave():close()
    state.abandoned = true
  end
  error(commit, 0)
end

return Script
