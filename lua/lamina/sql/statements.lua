---What each kind of statement does.
local Program = require("lamina.sql.program")
local Result = require("lamina.sql.result")
local check = require("lamina.base.check")
local clean = require("lamina.policy.clean")
local compaction = require("lamina.policy.compaction")
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local indexes = require("lamina.sql.indexes")
local reports = require("lamina.sql.reports")
local restoring = require("lamina.write.restoring")
local reverting = require("lamina.write.reverting")
local selects = require("lamina.sql.selects")
local sources = require("lamina.sql.sources")
local tables = require("lamina.sql.tables")
local views = require("lamina.sql.views")
local words = require("lamina.sql.tree.words")
local writes = require("lamina.sql.writes")

---What SQL remembers about a database, a transaction or a view from one call to the next.
---@class lamina.sql.State
---@field pushdown boolean
---@field abandoned? boolean a failure has rolled back what BEGIN began, so a ROLLBACK may follow
---@field keeps_json_text? boolean while a host's call runs, RETURNING does not decode

---One run of one statement.
---@class lamina.sql.Call
---@field session lamina.Session
---@field state lamina.sql.State
---@field script string
---@field arguments table<integer, lamina.Value>
---@field parameter_count integer
---@field now integer when the statement started

---@alias lamina.sql.Handler
---| fun(call: lamina.sql.Call, statement: lamina.sql.Statement): lamina.Commit?, lamina.sql.Result?

---@type table<string, lamina.sql.Handler>
local statements = {
  select = selects.run,
  insert = writes.change,
  update = writes.change,
  delete = writes.change,
  merge = writes.change,
  truncate = writes.truncate,
  erase = require("lamina.sql.erasing"),
  load = writes.load,
  create = tables.create,
  create_index = indexes.create,
  drop_index = indexes.drop,
  create_view = views.create,
  drop_view = views.drop,
  show_indexes = reports.indexes,
  alter = tables.alter,
  drop = tables.drop,
  show_tables = reports.tables,
  show_versions = reports.versions,
  show_properties = reports.properties,
  show_create = reports.create_table,
  describe = reports.describe,
  explain = require("lamina.sql.explaining"),
}

-- The settings of Hive and what it runs on, which scripts written for it begin with.
local IGNORED_SETTINGS = words.set("hive mapred mapreduce tez")
local SWITCHES = { ["true"] = true, on = true, ["false"] = false, off = false }

function statements.restore(call, statement)
  local point
  do
    local txn, _ <close> = call.session:read()
    point = sources.point(Program.evaluate(call, txn, statement.point.value), statement.point.is_time)
  end
  local at = { version = point.version, tag = point.tag, time = point.time and core.format_time(point.time) }
  return restoring.restore_table(call.session, statement.table, at)
end

function statements.revert(call, statement)
  local point
  do
    local txn, _ <close> = call.session:read()
    point = sources.point(Program.evaluate(call, txn, statement.version), false)
  end
  return (reverting.revert_all(call.session, point, { changed = statement.skips and "skip" or nil }))
end

function statements.vacuum(call, statement)
  call.session:check_unbound("VACUUM")
  local options = { table = statement.table, dry_run = statement.dry_run }
  local connection = call.session.connection
  local dropped, rows = clean.run(connection.db, connection.policy_path, options).dropped, {}
  for _, name in ipairs(check.keys(dropped, "tables")) do
    for _, version in ipairs(dropped[name]) do
      rows[#rows + 1] = { table = name, version = version }
    end
  end
  return nil, Result.of_rows({ "table", "version" }, rows)
end

function statements.optimize(call, statement)
  call.session:check_unbound("OPTIMIZE")
  compaction.compact(call.session.connection.db, statement.table)
end

function statements.begin(call)
  call.session:join()
  call.state.abandoned = nil
end

---@param call lamina.sql.Call
---@param word string
---@return lamina.Session
local function take_transaction(call, word)
  local transaction = call.session:leave()
  if not transaction and call.session.txn and not call.session.pinned then
    errors.raise("invalid", "this transaction is ended by tx:%s(), not by %s", word:lower(), word)
  end
  return transaction or error(errors.new("invalid", "%s has no BEGIN before it", word))
end

function statements.commit(call)
  local transaction = take_transaction(call, "COMMIT")
  call.state.abandoned = true -- If it fails.
  local commit = transaction:commit()
  call.state.abandoned = nil
  return commit
end

function statements.rollback(call)
  if call.state.abandoned then
    call.state.abandoned = nil
  else
    take_transaction(call, "ROLLBACK"):close()
  end
end

function statements.set(call, statement)
  local name = words.lower(statement.name)
  if name == "lamina.pushdown" then
    local switch = SWITCHES[statement.value:lower():match("^'?(%a*)'?%s*$")]
    if switch == nil then
      errors.raise("invalid", "lamina.pushdown is true or false")
    end
    call.state.pushdown = switch == true
  elseif not IGNORED_SETTINGS[name:match("^(%a+)%.")] then
    errors.raise("invalid", "there is no setting '%s'; properties are set by ALTER TABLE", statement.name)
  end
end

return statements
