---The grammar of a statement, and of those that need no file of their own.
local definitions = require("lamina.sql.parse.definitions")
local expressions = require("lamina.sql.parse.expressions")
local lexicon = require("lamina.sql.parse.lexicon")
local queries = require("lamina.sql.parse.queries")
local words = require("lamina.sql.tree.words")
local writes = require("lamina.sql.parse.writes")

local CHANGES =
{ INSERT = writes.insert, UPDATE = writes.update, DELETE = writes.delete, MERGE = writes.merge }
local LACKING = words.set([[ATTACH DETACH PRAGMA SAVEPOINT RELEASE REINDEX ANALYZE REPLACE GRANT REVOKE USE
  COPY]])
local LOCKING = words.set("DEFERRED IMMEDIATE EXCLUSIVE")
local DETAILS = words.set("TABLE FORMATTED EXTENDED")

---Each takes over after the statement's first word.
---@type table<string, fun(cursor: lamina.sql.Cursor): table>
local commands = {
  CREATE = definitions.create,
  ALTER = definitions.alter,
  DROP = definitions.drop,
  ERASE = writes.erase,
  LOAD = writes.load,
  TRUNCATE = writes.truncate,
}

function commands.RESTORE(cursor)
  local name = writes.table_name(cursor)
  cursor:accept("TO")
  return { kind = "restore", table = name, point = queries.point(cursor) }
end

function commands.REVERT(cursor)
  cursor:expect("VERSION")
  local version = expressions.single(cursor)
  return { kind = "revert", version = version, skips = cursor:accept_phrase("SKIP", "CHANGED") }
end

function commands.VACUUM(cursor)
  local statement = { kind = "vacuum", dry_run = cursor:tolerate_phrase("DRY", "RUN") }
  if not statement.dry_run and (cursor.kind == "word" or cursor.kind == "name") then
    statement.table, statement.dry_run = cursor:table_name(), cursor:accept_phrase("DRY", "RUN")
  end
  return statement
end

function commands.OPTIMIZE(cursor)
  return { kind = "optimize", table = cursor:table_name() }
end

function commands.SHOW(cursor)
  if cursor:accept("TABLES") then
    return { kind = "show_tables" }
  elseif cursor:accept("VIEWS") then
    return { kind = "show_tables", of_views = true }
  end
  local kind = cursor:accept("VERSIONS") and "show_versions"
    or cursor:accept("TBLPROPERTIES") and "show_properties"
    or cursor:accept("INDEXES") and "show_indexes"
    or cursor:accept("CREATE") and (cursor:accept("TABLE") or cursor:accept("VIEW")) and "show_create"
    or cursor:fail()
  return { kind = kind, table = cursor:table_name() }
end

function commands.DESCRIBE(cursor)
  local _, kind = cursor:peek()
  if DETAILS[cursor.key] and (kind == "word" or kind == "name") then
    cursor:advance()
  end
  return { kind = "describe", table = cursor:table_name() }
end

function commands.BEGIN(cursor)
  if LOCKING[cursor.key] then
    cursor:advance()
  end
  cursor:accept("TRANSACTION")
  return { kind = "begin" }
end

function commands.START(cursor)
  cursor:expect("TRANSACTION")
  return { kind = "begin" }
end

function commands.COMMIT(cursor)
  cursor:accept("TRANSACTION")
  return { kind = "commit" }
end

function commands.ROLLBACK(cursor)
  cursor:accept("TRANSACTION")
  if cursor.key == "TO" then
    cursor:unsupported("a savepoint")
  end
  return { kind = "rollback" }
end

function commands.SET(cursor)
  local name = definitions.setting(cursor)
  cursor:expect("=")
  local value = lexicon.rest_of_line:match(cursor.script, cursor.from)
  cursor:jump(cursor.from + #value)
  return { kind = "set", name = name, value = value }
end

commands.DESC, commands.END = commands.DESCRIBE, commands.COMMIT

---@param cursor lamina.sql.Cursor
---@return table
local function plain_statement(cursor)
  local command = commands[cursor.key]
  if command then
    cursor:advance()
    return command(cursor)
  elseif LACKING[cursor.key] then
    cursor:unsupported(cursor.key)
  end
  local with = queries.with(cursor)
  local change = CHANGES[cursor.key]
  if change then
    local statement = { kind = words.lower(cursor:advance()), with = with }
    change(cursor, statement)
    return statement
  elseif cursor.key ~= "SELECT" and cursor.key ~= "VALUES" and cursor.key ~= "(" then
    cursor:note("SELECT, INSERT, UPDATE, DELETE")
    cursor:fail(with and "MERGE" or "another statement")
  end
  local query = queries.query(cursor)
  query.with = with
  return { kind = "select", query = query }
end

---@param cursor lamina.sql.Cursor
---@return table statement
return function(cursor)
  local statement
  if cursor:tolerate("EXPLAIN") then
    local analyze = cursor:tolerate("ANALYZE")
    if not cursor:tolerate_phrase("QUERY", "PLAN") then
      cursor:tolerate("EXTENDED")
    end
    statement = { kind = "explain", analyze = analyze, statement = plain_statement(cursor) }
  else
    statement = plain_statement(cursor)
  end
  if cursor.kind ~= "end" and cursor.key ~= ";" then
    cursor:fail("the end of the statement")
  end
  return statement
end
