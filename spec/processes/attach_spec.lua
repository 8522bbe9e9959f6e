local fixture = require("spec.processes.fixture")
local lamina = require("lamina")
local new_child = require("spec.processes.child")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local raises = support.raises

local HOLD = "db = lamina.open(path, { sync = false, maintenance_interval = false }) t = db:table('t')"

-- Has a table `t` of three rows in version 2, and no holder. Closing it checks the database.
local function new_unheld()
  local scratch = new_scratch()
  scratch:counters("t", 3)
  scratch.db:close()
  scratch.db = lamina.attach(scratch.path, { sync = false, policy_path = scratch.dir:file("policies") })
  return scratch
end

for _, held in ipairs { true, false } do
  describe(held and "attached beside a holder, a process" or "attached with no holder, a process", function()
    local scratch, holder, db, t

    before_each(function()
      scratch = new_unheld()
      db, t = scratch.db, scratch.db:table("t")
      holder = held and new_child(scratch.path) or nil
      if holder then holder:run(HOLD) end
    end)

    after_each(function()
      assert.are.equal(0, holder and holder:finish() or 0)
      local _ <close> = scratch
      assert.are.same({}, fixture.staged_files(scratch))
    end)

    it("reads without holding the database, and holds it only to write while nobody does", function()
      assert.are.equal(6, db:query("SELECT sum(id) AS total FROM t")[1].total)
      assert.are.equal(3, #support.collect(t:changes()))
      assert.is_true(db:is_attached())
      t:insert { id = 4 }
      assert.are.equal(held, db:is_attached())
      assert.are.equal(1, db:exec("DELETE FROM t WHERE id = 1").deleted)
      assert.are.equal(1, db:load("t", fixture.csv(scratch, 2, 5), { mode = "upsert" }).inserted)
      db:drop_table("t")
      db:restore_table("t", { version = 4 })
      assert.are.same({ 2, 3, 4 }, fixture.ids(t))
    end)

    it("loads, as one that holds the database does", function()
      local first = db:load("t", fixture.csv(scratch, 4, 5), { job = "once", message = "two more" })
      assert.are.same({ 3, 2, false }, { first.version, first.inserted, first.replayed })
      assert.are.equal("two more", t:history()[3].message)
      assert.is_true(db:load("t", "not even read", { job = "once" }).replayed)
      raises("constraint", function() db:load("t", fixture.csv(scratch, 5, 6)) end)
      local bad = scratch.dir:write("bad.csv", "id\n7\nx\n")
      raises("invalid", function() db:load("t", bad) end, "bad.csv", "line 3")
      local empty = fixture.csv(scratch, 1, 0)
      raises("invalid", function() db:load("t", empty, { mode = "overwrite" }) end, "allow_empty")
      assert.are.equal(5, db:load("t", empty, { mode = "overwrite", allow_empty = true }).deleted)
      db:exec("LOAD DATA INPATH ? INTO TABLE t", fixture.csv(scratch, 8, 9))
      assert.are.same({ 8, 9 }, fixture.ids(t))
    end)

    it("creates and evolves tables by loading", function()
      local pipe <close> = assert(io.popen("printf 'id;note\\n4;new\\n'"))
      assert.is_false(db:load("t", pipe, { evolve = true }).replayed)
      assert.are.same({ id = 4, note = "new" }, t:get(4))
      local file = scratch.dir:write("new.tsv", "k\tday\n1\t2020-01-01\n")
      raises("invalid", function() db:load("u", file, { types = { day = "int" } }) end, "new.tsv")
      db:load("u", file, { key = "k" })
      assert.are.same({ "k bigint", "day date" }, support.columns(db:table("u")))
    end)

    it("tags, expires, compacts and backs up", function()
      for id = 4, 6 do
        t:publish(fixture.stage(scratch, "t", id, id))
      end
      assert.are.equal(3, db:tag("kept", 3))
      db:tag("gone")
      raises("exists", function() db:tag("kept", 3) end)
      db:untag("gone")
      raises("not_found", function() db:untag("gone") end)
      assert.are.same({ 4 }, t:expire { 3, 4, 5 })
      db:compact()
      assert.are.equal(1, #t:parts())

      db:backup(scratch.dir:file("copy"))
      raises("exists", function() db:backup(scratch.dir:file("copy")) end)
      local copy <close> = lamina.open(scratch.dir:file("copy"), { create = false })
      assert.are.same({ kept = 3 }, copy:tags())
      assert.are.same({ 1, 2, 3, 5 }, support.versions(copy:table("t")))
      assert.are.same({}, copy:check())
    end)

    it("cleans by a policy that only it has", function()
      for id = 4, 6 do
        t:publish(fixture.stage(scratch, "t", id, id))
      end
      local function first(versions) return { versions[1].version } end
      assert.are.same({ t = { 1 } }, db:clean { policy = first, dry_run = true }.dropped)
      assert.are.same({ t = { 1 } }, db:clean { policy = first }.dropped)
      scratch:policy("retention", "second", "return function(versions) return { versions[2].version } end")
      assert.are.same({ t = { 3 } }, db:clean { policy = "second" }.dropped)
      local file = scratch.dir:file("policies/retention/second.lua")
      assert.are.same({ t = { 4 } }, db:clean { policy_file = file, table = "t" }.dropped)
      raises("policy", function() db:clean { policy = function() error("broken") end } end, "broken")
      assert.are.same({}, db:query("VACUUM")[1] or {})
      assert.are.same({ 2, 5 }, support.versions(t))
    end)
  end)
end

describe("a reader in another process", function()
  it("sees each commit once it is made, and holds its version until it closes or dies", function()
    local scratch <close> = new_scratch()
    local t, db = scratch:counters("t", support.LARGE, { ["retention.policy"] = "unreferenced" }), scratch.db
    local reader <close> = new_child(scratch.path)
    reader:run("t = lamina.open(path, { read_only = true }):table('t') first = t:at {}")
    t:overwrite { id = 1 }
    assert.are.equal(1, reader:run("second = t:at {} return second:count()"))
    t:insert { id = 2 }
    assert.are.same({ 0, 1, 1, 0 }, support.pluck(t:history(), "readers"))
    assert.are.same({ t = { 1 } }, db:clean().dropped)
    db:compact()
    assert.are.equal(support.LARGE, reader:run("return first:count { where = { n = 0 } }"))

    reader:run("first:close()")
    assert.are.same({ t = { 2 } }, db:clean().dropped)
    raises("expired", function() reader:run("t:at(2)") end)
    reader:kill()
    assert.are.same({ t = { 3 } }, db:clean().dropped)
  end)

  it("follows its path to a database that has taken the place of the first", function()
    local scratch <close> = new_unheld()
    assert.are.same({ "t" }, scratch.db:tables())
    assert(os.rename(scratch.path, scratch.dir:file("former")))
    local successor <close> = new_scratch()
    successor:counters("u", 3)
    successor.db:close()
    assert(os.rename(successor.path, scratch.path))
    successor:reopen()
    assert.are.same({ "u" }, scratch.db:tables())
    raises("closed", function() scratch.db:table("u"):insert { id = 4 } end, "open it again")
  end)

  it("shows its policy the holder's own readers", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    local _ <close> = t:at(1)
    local cleaner <close> = new_child(scratch.path)
    assert.are.same({ 1, 0 }, cleaner:run([[
      local seen = {}
      lamina.attach(path):clean { policy = function(versions)
        for index, version in ipairs(versions) do seen[index] = version.readers end
        return {}
      end }
      return seen
    ]]))
  end)

  it("never sees an invariant broken beside a holder that does not pause", function()
    local scratch <close> = new_unheld()
    local holder <close> = new_child(scratch.path)
    -- The column `n` always sums to 0, `t` has as many rows as `count` says, and `count` knows the version.
    holder:run(HOLD .. [[
      t:set { ["retention.policy"] = "unreferenced" }
      count = db:create_table("count", { columns = {
        { name = "rows", type = "bigint" }, { name = "version", type = "bigint" } } })
      function commit(change)
        db:transaction(function(tx)
          change(tx:table("t"))
          local counted = { rows = tx:table("t"):count(), version = tx:version() + 1 }
          tx:table("count"):update { set = counted, all = true }
        end)
      end
      count:insert { rows = 3, version = db:version() + 1 }
    ]])
    holder:start([[
      local function add(amount) return function(row) return { n = row.n + amount } end end
      local round = 0
      repeat
        round = round + 1
        for step = 1, 5 do
          commit(function(t)
            t:update { set = add(step), where = { id = 1 } }
            t:update { set = add(-step), where = { id = 2 + step % 2 } }
          end)
        end
        local stage = lamina.stage(path, "t")
        stage:insert(rows(round * 2000, round * 2000 + 1499))
        local receipt = stage:finish()
        commit(function(t) t:publish(receipt) end)
        commit(function(t) t:delete { where = { id = { gt = 3, lt = (round - 2) * 2000 + 700 } } } end)
        if round % 2 == 0 then db:compact() else db:clean() end
      until db:tags().enough
      return round
    ]])

    local checks, versions, last = 0, 0, 3 -- Every later commit changes `count`.
    while checks < 1000 or versions < 30 do
      local view <close> = scratch.db:at {}
      local totals = view:table("t"):aggregate { select = { rows = "count(n)", sum = "sum(n)" } }[1]
      local counted = support.rows(view:table("count"))
      assert.are.same({ { rows = totals.rows, version = view:version() } }, counted)
      assert.are.equal(0, totals.sum)
      assert.is_true(view:version() >= last)
      if view:version() > last then
        -- The lease came in time, so the holder has not dropped the version either.
        local _ <close> = scratch.db:table("t"):at(view:version())
        assert.are.equal(view:version() - last, #view:table("count"):history { from = last + 1 })
        versions, last = versions + 1, view:version()
      end
      checks = checks + 1
    end
    scratch.db:tag("enough")
    assert.is_true(holder:result() >= 2)
    assert.are.equal(0, holder:finish())
  end)
end)

describe("a program that wants the database to itself", function()
  it("is told who holds it, and gets it once that process has gone", function()
    local scratch <close> = new_unheld()
    local holder <close> = new_child(scratch.path)
    holder:run(HOLD)
    local impatient = { if_held = "wait", busy_timeout = 0.02 }
    raises("locked", function() lamina.open(scratch.path, impatient) end, "process " .. holder.pid)
    holder:kill()
    local db <close> = lamina.open(scratch.path, impatient)
    assert.is_false(db:is_attached())
  end)
end)

describe("a backup", function()
  it("can be made through a handle that only reads, and is a database of its own", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", support.LARGE)
    local reader <close> = lamina.open(scratch.path, { read_only = true })
    reader:backup(scratch.dir:file("copy"))
    t:delete { all = true }
    local copy <close> = lamina.open(scratch.dir:file("copy"))
    copy:table("t"):insert { id = 0 }
    assert.are.same({ support.LARGE + 1, 0 }, { copy:table("t"):count(), t:count() })
  end)
end)
