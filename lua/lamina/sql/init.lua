---`exec`, `query`, `rows` and `prepare`, on the session of a database, a transaction or a pinned view.
---
---A script is parsed (parse/), and each statement is handled (statements.lua). Those that change rows are
---rewritten into inserts of queries (rewrite/). A query gets its names and types (bind/), is planned (plan/),
---and runs in the engine (program.lua). tree/ has the structures that these passes share.
local Script = require("lamina.sql.script")
local check = require("lamina.base.check")
local errors = require("lamina.base.errors")
local iterators = require("lamina.base.iterate")

local sql = {}

-- Short scripts stay parsed and compiled, so a program need not prepare what it runs in a loop.
local MOST_KEPT_SCRIPTS = 64
local LONGEST_KEPT_SCRIPT = 8192

---@type table<lamina.Connection, { count: integer, scripts: table<string, lamina.sql.Script> }>
local caches = setmetatable({}, { __mode = "k" })

---@param session lamina.Session
---@param text any
---@return lamina.sql.Script script
---@return lamina.sql.Script? unkept the same, if the caller has to close it
local function script_of(session, text)
  local cache = caches[session.connection]
  local script = cache and cache.scripts[text]
  if script then
    return script, nil
  end
  script = Script.parse(check.string(text, "the SQL"))
  if #text > LONGEST_KEPT_SCRIPT then
    return script, script
  end
  if not cache or cache.count == MOST_KEPT_SCRIPTS then
    for _, kept in pairs(cache and cache.scripts or {}) do
      kept:release()
    end
    cache = { count = 0, scripts = {} }
    caches[session.connection] = cache
  end
  cache.count, cache.scripts[text] = cache.count + 1, script
  return script, nil
end

local function ignore() end

---@param session lamina.Session
---@param script lamina.sql.Script
---@param ... lamina.Value|table?
---@return lamina.Commit?
local function exec(session, script, ...)
  return (script:run(session, table.pack(...), ignore))
end

---@param session lamina.Session
---@param script lamina.sql.Script
---@param ... lamina.Value|table?
---@return lamina.QueryRows
local function query(session, script, ...)
  local arguments = table.pack(...)
  local found = script:repeat_query(session, arguments)
  if found then
    return found
  elseif #script.statements <= 1 then
    local _, result <close> = script:run(session, arguments)
    return result:all()
  end
  local rows = { columns = {} }
  script:run(session, arguments, function(_, result)
    rows = result and result:all() or rows
  end)
  return rows
end

---@param session lamina.Session
---@param script lamina.sql.Script
---@param ... lamina.Value|table?
---@return fun(): lamina.Row? iterator
---@return nil
---@return nil
---@return lamina.Guard
local function iterate(session, script, ...)
  local _, result = script:run(session, table.pack(...))
  return iterators.over(result, function()
    local stepped, row = pcall(result.next, result)
    if not stepped then
      result:close()
      session:check_open()
      error(row, 0)
    end
    return row
  end)
end

---@param session lamina.Session
---@param text string
---@param ... lamina.Value|table?
---@return lamina.Commit?
function sql.exec(session, text, ...)
  local script, _ <close> = script_of(session, text)
  return exec(session, script, ...)
end

---@param session lamina.Session
---@param text string
---@param ... lamina.Value|table?
---@return lamina.QueryRows
function sql.query(session, text, ...)
  local script, _ <close> = script_of(session, text)
  return query(session, script, ...)
end

---@param session lamina.Session
---@param text string
---@param ... lamina.Value|table?
---@return fun(): lamina.Row? iterator
---@return nil
---@return nil
---@return lamina.Guard
function sql.rows(session, text, ...)
  local script, _ <close> = script_of(session, text)
  return iterate(session, script, ...)
end

---For hosts: gives the rows of one statement, which for a query are an Arrow stream with its types.
---@param session lamina.Session
---@param text string
---@param address lightuserdata of an ArrowArrayStream
---@param ... lamina.Value|table?
---@return lamina.QueryRows? rows of any other statement
function sql.arrow(session, text, address, ...)
  local script, _ <close> = script_of(session, text)
  if #script.statements ~= 1 then
    errors.raise("invalid", "this call takes one statement, not %d", #script.statements)
  elseif not script:stream(session, table.pack(...), address) then
    return query(session, script, ...)
  end
end

---For hosts: as `exec`, with the rows in `returned` fit for `Script.stream_returned`.
---@param session lamina.Session
---@param text string
---@param ... lamina.Value|table?
---@return lamina.Commit?
function sql.exec_keeping_json(session, text, ...)
  local script, _ <close> = script_of(session, text)
  return script:run_keeping_json(session, table.pack(...))
end

---@param session lamina.Session
---@param text string
---@return boolean
function sql.names_parameters(session, text)
  local script, _ <close> = script_of(session, text)
  return next(script.parameter_names) ~= nil
end

---Statements that stay parsed and compiled. They pin no version, and follow changes of schema.
---@class lamina.Statement
---@field private session lamina.Session
---@field private script? lamina.sql.Script
local Statement = { __name = "lamina.Statement" }
Statement.__index = Statement

---@return any # it never returns
local function refuse_closed()
  errors.raise("closed", "the statement is closed")
end

---@param ... lamina.Value|table?
---@return lamina.Commit?
function Statement:exec(...)
  return exec(self.session, self.script or refuse_closed(), ...)
end

---@param ... lamina.Value|table?
---@return lamina.QueryRows
function Statement:query(...)
  return query(self.session, self.script or refuse_closed(), ...)
end

---@param ... lamina.Value|table?
---@return fun(): lamina.Row? iterator
---@return nil
---@return nil
---@return lamina.Guard
function Statement:rows(...)
  return iterate(self.session, self.script or refuse_closed(), ...)
end

function Statement:close()
  if self.script then
    self.script:release()
    self.script = nil
  end
end

Statement.__close = Statement.close

check.methods(Statement, "statement")

---@param session lamina.Session
---@param text string
---@return lamina.Statement
function sql.prepare(session, text)
  session:check_open()
  local script = Script.parse(check.string(text, "the SQL"))
  script:check(session)
  return setmetatable({ session = session, script = script }, Statement)
end

return sql
