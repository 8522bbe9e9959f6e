---Parsed statements, which can be run on any session of a connection, any number of times.
local Program = require("lamina.sql.program")
local Result = require("lamina.sql.result")
local core = require("lamina.core")
local lookup = require("lamina.read.lookup")
local errors = require("lamina.base.errors")
local handlers = require("lamina.sql.statements")
local parse = require("lamina.sql.parse")
local programs = require("lamina.sql.programs")
local returning = require("lamina.sql.returning")
local selects = require("lamina.sql.selects")
local writes = require("lamina.sql.writes")

---@class lamina.sql.Script
---@field statements lamina.sql.Statement[]
---@field parameter_count integer
---@field parameter_names table<integer, string> by their numbers in the script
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

---@param statements lamina.sql.Statement[]
---@return lamina.sql.Script
function Script.of(statements)
  local count, names = 0, {}
  for _, statement in ipairs(statements) do
    for name, number in pairs(statement.parameter_numbers) do
      names[count + number] = name
    end
    count = count + statement.parameter_count
  end
  return setmetatable({ statements = statements, parameter_count = count, parameter_names = names }, Script)
end

---@param text string
---@return lamina.sql.Script
function Script.parse(text)
  return Script.of(parse.statements(text))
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
    parameter_count = statement.parameter_count,
    now = core.now(),
  }
end

---Frees the plans now. Runs that have started go on, and later ones compile anew.
function Script:release()
  for _, statement in ipairs(self.statements) do
    programs.release(statement)
  end
end

Script.__close = Script.release

---Compiles a script of one query or write, which shows a wrong name now and not at the first run. In a longer
---script the tables may be yet to come, and so may the version that a parameter names.
---@param session lamina.Session
function Script:check(session)
  local statement = self.statements[1]
  if #self.statements ~= 1 or not COMPILED[statement.kind] or statement.has_parameter_as_point then
    return
  end
  local call = new_call(session, Script.state(session), statement, {})
  local txn, _ <close> = session:read()
  local model <close> = statement.table and txn:table(lookup.find(txn, statement.table))
  local roots = model and writes.rewrite(statement, model) or { { query = statement.query } }
  Program.compile(call, txn, roots, statement.with):close()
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
---@return lamina.Commit? outcome the last commit, or while a transaction is open its last write's counts
---@return lamina.sql.Result? result of the last statement, unless there is an observer
local function run_statements(self, session, state, arguments, observe)
  local last_commit, counts, first, count = nil, nil, 1, #self.statements
  for index, kept in ipairs(self.statements) do
    local statement = parse.whole(kept)
    local last = first + statement.parameter_count - 1
    local own_arguments = first == 1 and arguments or table.move(arguments, first, last, 1, {})
    table.move(arguments, -last, -first, -statement.parameter_count, own_arguments)
    local call = new_call(session, state, statement, own_arguments)
    local commit, result = handlers[statement.kind](call, statement)
    counts, first = commit and not commit.version and commit or counts, last + 1
    commit = commit and commit.version and commit
    last_commit = commit or last_commit
    if index == count and not observe then
      self.statements[index] = statement -- So that closing the script frees its plan.
      return session.txn and counts or last_commit, result
    end
    local _ <close> = result
    if observe then
      observe(commit, result)
    end
    drain(result)
    if count > MOST_KEPT_PLANS or kept.is_outline then
      programs.release(statement)
    end
  end
  return session.txn and counts or last_commit, nil
end

---@param self lamina.sql.Script
---@param named table<string, lamina.Value>
---@return { n: integer } arguments
local function in_order(self, named)
  local arguments = { n = self.parameter_count }
  for number = 1, arguments.n do
    local name = self.parameter_names[number]
    if not name then
      errors.raise("invalid", "the parameters are given by name, and number %d has none", number)
    elseif named[name] == nil then
      errors.raise("invalid", "the parameter :%s is given no value; write lamina.null for NULL", name)
    end
    arguments[number] = named[name]
  end
  return arguments
end

---Marks a host's argument `{ digits }`. The binder gets the digits, and true under its negated number.
Script.DECIMAL = { __name = "decimal" }

---@param arguments { n: integer } a value for each parameter, or one table of them by name
---@return { n: integer } arguments a value for each parameter
function Script:check_arguments(arguments)
  local first = arguments[1]
  if arguments.n == 1 and type(first) == "table" and next(self.parameter_names) then
    local mark = getmetatable(first)
    arguments = mark ~= Script.DECIMAL and mark ~= writes.JSON and in_order(self, first) or arguments
  end
  for number = 1, arguments.n do
    if type(arguments[number]) == "table" and getmetatable(arguments[number]) == Script.DECIMAL then
      arguments[number], arguments[-number] = arguments[number][1], true
    end
  end
  local only_explains = #self.statements == 1 and self.statements[1].kind == "explain" and arguments.n == 0
  if arguments.n ~= self.parameter_count and not only_explains then
    errors.raise("invalid", "the SQL has %d parameters, but %d were given", self.parameter_count, arguments.n)
  end
  return arguments
end

---@param session lamina.Session
---@param arguments { n: integer }
---@return lamina.QueryRows? rows if the script is one query that has run before, which needs no `run`
function Script:repeat_query(session, arguments)
  local statement, state = self.statements[1], states[session]
  if self.statements[2] or not (state and statement and statement.kind == "select") then
    return nil
  end
  return selects.repeat_run(session, state, statement, self:check_arguments(arguments))
end

---As `run`, for a host. Decoding JSON would change its digits, so the rows in `returned` keep the text.
---@param session lamina.Session
---@param arguments { n: integer }
---@return lamina.Commit?
function Script:run_keeping_json(session, arguments)
  local state = Script.state(session)
  state.keeps_json_text = true
  local succeeded, outcome = pcall(self.run, self, session, arguments, function() end)
  state.keeps_json_text = nil
  if not succeeded then
    error(outcome, 0)
  end
  return outcome
end

---Gives the rows that a write has returned as Arrow data with their types.
---@param session lamina.Session
---@param rows lamina.Row[]
---@param address lightuserdata of an ArrowArrayStream
function Script.stream_returned(session, rows, address)
  local statement = parse.statements("SELECT 1")[1] -- The nodes of a query need a place in some text.
  local call = new_call(session, Script.state(session), statement, { n = 0 })
  selects.stream(call, returning.as_query(statement, rows), address)
end

---@param session lamina.Session
---@param arguments { n: integer }
---@param address lightuserdata of an ArrowArrayStream
---@return boolean streamed false, with nothing run, unless the script is one statement with typed rows
function Script:stream(session, arguments, address)
  local statement = self.statements[1]
  if #self.statements ~= 1 or statement.kind ~= "select" and not statement.returning then
    return false
  end
  session:check_open()
  if statement.returning then
    local rows = (self:run_keeping_json(session, arguments) or {}).returned
      or error(errors.new("invalid", "the job has been done before, so RETURNING has no rows to give"))
    Script.stream_returned(session, rows, address)
  else
    local call = new_call(session, Script.state(session), statement, self:check_arguments(arguments))
    selects.stream(call, statement.query, address)
  end
  return true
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
  arguments = self:check_arguments(arguments)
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
