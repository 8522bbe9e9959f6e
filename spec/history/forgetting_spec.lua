-- What nobody retains leaves memory and the records that opening reads, and no answer shows it.
local fixture = require("spec.processes.fixture")
local lamina = require("lamina")
local new_child = require("spec.processes.child")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local BRIEF = { ["retention.policy"] = "unreferenced" }

local LIVES = [[
  CREATE TABLE a (id int PRIMARY KEY, n int) $; INSERT INTO a VALUES (1, 1); ALTER TABLE a ADD COLUMN m int;
  ALTER TABLE a RENAME TO b; UPDATE b SET m = 2; DROP TABLE b;
  CREATE TABLE a (id int) $; INSERT INTO a VALUES (5); DELETE FROM a; DROP TABLE a;
  CREATE TABLE A (id int PRIMARY KEY) $; INSERT INTO a VALUES (6); DROP TABLE a;
  RESTORE TABLE a TO VERSION AS OF 12;
  CREATE TABLE stays (id int PRIMARY KEY, n int) $; INSERT INTO stays VALUES (1, 1);
  ALTER TABLE stays ADD COLUMN m int; ALTER TABLE stays DROP COLUMN n; ALTER TABLE stays ADD COLUMN n int;
  BEGIN; DROP TABLE a; ALTER TABLE stays RENAME TO a; COMMIT;
  ALTER TABLE a RENAME TO b; ALTER TABLE b RENAME TO a;
  ALTER TABLE a DROP COLUMN m; CREATE TABLE kept (id int); DROP TABLE kept]]

-- Asks about every name at every version. A refusal is an answer too.
local QUESTIONS = [[
  local db = db or ...
  local answers = {}
  local function ask(question, action, ...)
    local ok, answer = pcall(action, ...)
    local order = { keyorder = { "version", "time", "name", "operations", "tables", "id", "n", "m" } }
    answers[question] = ok and require("dkjson").encode(answer, order)
      or answer.code .. ": " .. answer.message
  end
  -- Where every table has dropped the version, the message may name any of them.
  local function code_of(action, ...)
    local ok, result = pcall(action, ...)
    return ok and result or error { code = result.code, message = "" }
  end
  local function at(version, action)
    local view <close> = code_of(db.at, db, version)
    return action(view)
  end
  local function undone(action)
    local tx <close> = db:begin()
    return action(tx) and true
  end
  local function outline(commits)
    for index, commit in ipairs(commits) do
      commits[index] = { commit.version, commit.operations, commit.tables and commit.tables[1].name }
    end
    return commits
  end
  for version = 0, db:version() do
    ask("tables " .. version, at, version, function(view) return view:tables() end)
    ask("history to " .. version, function() return outline(db:history { to = version }) end)
    ask("history from " .. version, function() return outline(db:history { from = version, limit = 2 }) end)
    ask("newest " .. version, function()
      return outline(db:history { to = version, limit = 2, newest_first = true })
    end)
    ask("revert " .. version, function() return db:revert(version).changed end)
    ask("tag " .. version, function() return code_of(db.tag, db, "x", version), db:untag("x") end)
    for _, name in ipairs { "a", "B", "stays", "kept", "never" } do
      local subject = (" %s at %d"):format(name, version)
      ask("view" .. subject, at, version, function(view) return view:table(name):count() end)
      ask("query" .. subject, function()
        return #db:query(("SELECT * FROM %s VERSION AS OF %d"):format(name, version))
      end)
      ask("diff" .. subject, function()
        for _ in db:table(name):diff { from = version } do end
      end)
      ask("restore" .. subject, undone, function(tx) return tx:restore_table(name, version) end)
      ask("undo " .. name, undone, function(tx) return tx:restore_table(name) end)
      ask("clean " .. name, function() return db:clean { table = name, dry_run = true }.dropped end)
    end
  end
  return answers
]]

local function answers(db)
  return assert(load(QUESTIONS))(db)
end

local function format_of(scratch)
  return support.read_file(scratch.path .. "/FORMAT")
end

describe("forgetting", function()
  -- An open writer keeps all that came after it, but for the versions themselves.
  local function live_beside_a_writer(scratch)
    local writer = scratch.db:begin()
    scratch.db:exec((LIVES:gsub("%$", "TBLPROPERTIES ('retention.policy' = 'unreferenced')")))
    return writer
  end

  it("changes no answer, also after reopening, a backup and a repair", function()
    local scratch <close> = new_scratch()
    local writer <close> = live_beside_a_writer(scratch)
    scratch.db:clean()
    local before, explained = answers(scratch.db), scratch.db:clean { explain = true }
    assert.are.equal("expired: ", before["view B at 4"])
    support.contains(before["query B at 4"], "version 4 of table 'b' has been dropped; these remain: 6")
    support.contains(before["diff a at 2"], "invalid: 'a' was another table")
    assert.are.equal("lamina 1\n", format_of(scratch))

    writer:rollback()
    scratch.db:clean()
    assert.are.equal("lamina 2\n", format_of(scratch))
    assert.are.same(before, answers(scratch.db))
    assert.are.same(before, answers(scratch:reopen()))
    assert.are.same(explained, scratch.db:clean { explain = true })
    scratch.db:backup(scratch.dir:file("copy"))
    scratch.db:close()
    assert.are.same({}, lamina.repair(scratch.path))
    assert.are.same({}, scratch:reopen():check())
    local copy <close> = lamina.open(scratch.dir:file("copy"), { maintenance_interval = false })
    assert.are.same(before, answers(copy))
  end)

  it("changes none in other processes, whether they saw it happen or not #threads", function()
    local scratch <close> = new_scratch()
    local OPEN = "db = lamina.open(path, { sync = false, maintenance_interval = false })"
    local watcher <close> = new_child(scratch.path)
    local sleeper <close> = new_child(scratch.path)
    watcher:run(OPEN)
    sleeper:run(OPEN)
    local writer <close> = live_beside_a_writer(scratch)
    watcher:run("db:history()")
    scratch.db:clean()
    local before = watcher:run(QUESTIONS)
    writer:rollback()
    scratch.db:clean()
    assert.are.same(before, watcher:run(QUESTIONS))
    scratch.db:close()
    assert.are.same(before, sleeper:run(QUESTIONS))
    scratch:reopen()
  end)

  it("leaves the object of a table what it was, and gives its id to no other", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1, BRIEF)
    local first = scratch.db:drop_table("t", { job = "end" })
    scratch.db:clean()
    scratch:counters("t", 2, BRIEF)
    support.raises("not_found", function() t:count() end, "'t' has been dropped")
    support.raises("expired", function() t:restore(2) end, "version 2 of table 't'")
    assert.are.same({ first.version }, support.versions(t))

    local id = scratch.db:table("t").id
    scratch.db:drop_table("t")
    scratch.db:clean()
    scratch:reopen()
    assert.is_true(scratch:counters("t", 3).id > id)
    assert.are.equal(first.version, scratch.db:drop_table("t", { job = "end" }).version)
    assert.are.equal(3, scratch.db:table("t"):count())
  end)

  it("gives the database's history page by page", function()
    local scratch <close> = new_scratch()
    local db, kept = scratch.db, scratch:counters("kept", 1)
    for round = 1, 6 do
      scratch:counters("a", 1, BRIEF)
      scratch:counters("b", 1, BRIEF)
      db:exec(round % 2 == 0 and "BEGIN; DROP TABLE b; DROP TABLE a; COMMIT" or "DROP TABLE b; DROP TABLE a")
      if round % 3 == 0 then kept:insert { id = -round } end
    end
    db:clean()
    local whole = db:history()
    assert.are.equal(13, #whole)
    for first = 1, #whole do
      for limit = 0, 4 do
        local page = db:history { from = whole[first].version, limit = limit }
        assert.are.same(table.move(whole, first, first + limit - 1, 1, {}), page)
      end
    end
  end)

  it("refuses a restore whose version goes before it commits", function()
    local scratch <close> = new_scratch()
    scratch:counters("t", 1, BRIEF)
    scratch.db:drop_table("t")
    local tx <close> = scratch.db:begin()
    tx:restore_table("t")
    scratch.db:clean()
    support.raises("conflict", function() tx:commit() end, "dropped meanwhile")
  end)

  it("leaves the counts that erasures have amended right, whichever versions go", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 8)
    support.seed()
    for step = 1, 40 do
      local id = math.random(8)
      if step % 5 == 0 then t:erase { where = { id = id } } else t:upsert { id = id, n = step } end
      local expected, dropped = t:history(), math.random(scratch.db:version() - 1)
      for index, commit in ipairs(expected) do
        if commit.version == dropped then table.remove(expected, index) end
      end
      t:expire { dropped }
      scratch.db:clean()
      assert.are.same(expected, t:history())
      assert.are.same({}, scratch.db:check())
    end
    local history = t:history()
    assert.are.same(history, scratch:reopen():table("t"):history())
  end)

  it("keeps the schemas by which a waiting segment is judged", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1, BRIEF)
    t:set { ["conflict.policy"] = "strict" }
    t:add_column { name = "first", type = "int" }
    local receipt = fixture.stage(scratch, "t", 2, 3)
    local culprit = t:add_column { name = "brief", type = "int" }.version
    t:drop_column("brief")
    t:insert { id = 9 }
    scratch.db:clean()
    support.raises("schema_conflict", function() t:publish { receipt } end, "version " .. culprit)
  end)
end)

describe("a retention policy that has counted the versions", function()
  it("is asked again if some are dropped before it reads them", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    for n = 1, 6 do t:upsert { id = 1, n = n } end
    local function keep_three(versions)
      local count, dropped = #versions, {}
      t:expire { 1, 2 }
      for index = 1, count - 3 do dropped[index] = versions[index].version end
      return dropped
    end
    scratch.db:clean { policy = keep_three }
    assert.are.same({ 6, 7, 8 }, support.versions(t))
  end)

  it("has the right count as versions come and go", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    local other = scratch:counters("other", 1)
    support.seed()
    for n = 1, 60 do
      (math.random(3) == 1 and other or t):upsert { id = 1, n = n }
      if math.random(3) == 1 then t:expire { math.random(scratch.db:version()) } end
      local counts = {}
      scratch.db:clean { table = "t", dry_run = true, policy = function(versions)
        counts[#counts + 1] = #versions
        return {}
      end }
      assert.are.same({ #t:history() }, counts)
    end
  end)
end)
