-- Every process writes, and goes on whatever becomes of the holder.
local fixture = require("spec.processes.fixture")
local new_child = require("spec.processes.child")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local raises, LARGE = support.raises, support.LARGE

local OPEN = "db = lamina.open(path, { sync = false, maintenance_interval = false }) t = db:table('t')"

local scratch, holder, db, t

-- The spec's own process follows `holder`. The table `t` has three rows, in version 2.
local function start(options, environment)
  scratch = new_scratch()
  scratch:counters("t", 3)
  scratch.db:close()
  holder = new_child(scratch.path, environment)
  holder:run(OPEN)
  db = scratch:reopen(options)
  t = db:table("t")
  assert.is_true(db:is_attached())
end

after_each(function()
  local _ <close> = scratch
  holder:kill()
end)

-- Rows that do not compress, so that these many make a part that is a file.
local function noise(first, last)
  return support.generate(first, last, function(id)
    return { id = id * 1000003 % 2147483647 << 20, n = id }
  end)
end

describe("a process that does not hold the database #threads", function()
  before_each(function() start() end)

  it("commits across tables, with DDL, and each side sees the other's commits at once", function()
    local commit = db:transaction(function(tx)
      tx:create_table("u", { columns = { { name = "note", type = "string" } } }):insert { note = "new" }
      tx:table("t"):add_column { name = "m", type = "int", default = 7 }
      tx:table("t"):upsert { { id = 3, n = 1 }, { id = 4, n = 1 } }
    end, { message = "both" })
    assert.are.same({ 3, 2, 1 }, { commit.version, commit.inserted, commit.updated })
    assert.are.same({ id = 4, n = 1, m = 7 }, holder:run("return t:get(4)"))
    assert.are.equal("both", holder:run("return db:table('u'):history()[1].message"))
    holder:run("t:restore { version = 2 }")
    assert.are.same({ 1, 2, 3 }, fixture.ids(t))
    assert.are.equal(4, t:restore { version = 3 }.version - 1)
    assert.is_true(db:is_attached())
  end)

  it("gives a new table an id that no other process has given out", function()
    local tx <close> = db:begin()
    local mine = tx:create_table("mine", { columns = { { name = "n", type = "int" } } })
    holder:run("db:exec('CREATE TABLE theirs (n int); INSERT INTO theirs VALUES (1)')")
    mine:insert { { n = 2 }, { n = 3 } }
    tx:commit()
    assert.are.same({ 2, 1 }, { db:table("mine"):count(), db:table("theirs"):count() })
  end)

  it("finishes a job once, whichever process repeats it", function()
    local first = t:insert({ id = 4 }, { job = "once" })
    assert.is_true(holder:run("return t:insert({ id = 5 }, { job = 'once' }).replayed"))
    local late <close> = db:begin { job = "twice" }
    late:table("t"):insert { id = 6 }
    holder:run("t:insert({ id = 7 }, { job = 'twice' })")
    assert.is_true(late:commit().replayed)
    assert.are.equal(first.version, t:insert({ id = 8 }, { job = "once" }).version)
    assert.are.same({ 1, 2, 3, 4, 7 }, fixture.ids(t))
  end)

  it("keeps its cache across commits and merges", function()
    holder:run("t:insert(rows(4, 20000))")
    assert.are.equal(0, t:get(15000).n)
    for round = 1, 20 do
      holder:run("t:update { set = { n = ... }, where = { id = 1 } }", round)
      if round % 5 == 0 then
        holder:run("db:exec(('CREATE TABLE t%d (n int)'):format(...)) db:clean()", round)
      end
      local misses = db:stats().cache_misses
      assert.are.same({ round, 0 }, { t:get(1).n, t:get(15000).n })
      assert.is_true(round % 5 == 0 or db:stats().cache_misses <= misses + 1)
    end
    local misses = db:stats().cache_misses
    holder:run("db:exec('CREATE TABLE last (n int); DELETE FROM t WHERE id = 2')")
    assert.are.equal(0, t:get(15000).n)
    assert.are.equal(misses, db:stats().cache_misses)
  end)

  it("is judged by its own policies, as the holder would be", function()
    scratch:policy("commit", "small", "return function(commit) return commit.inserted < 2, 'too many' end")
    t:set { ["commit.policy"] = "small", ["merge.policy"] = "counters", ["merge.counters"] = "n" }
    raises("constraint", function() t:insert { { id = 4 }, { id = 5 } } end, "too many")
    t:reset { "commit.policy" }
    local tx <close> = db:begin()
    tx:table("t"):update { set = { n = 5 }, where = { id = 1 } }
    holder:run("t:update { set = { n = 2 }, where = { id = 1 } }")
    tx:commit()
    assert.are.equal(7, holder:run("return t:get(1).n"))
  end)

  it("rolls back the holder's open transaction under `eager`, and the other way round", function()
    t:set { ["failed_writes.policy"] = "eager" }
    holder:run("tx = db:begin() tx:table('t'):insert { id = 4 }")
    t:insert { id = 5 }
    raises("rolled_back", function() holder:run("tx:commit()") end)
    local tx <close> = db:begin()
    tx:table("t"):insert { id = 6 }
    holder:run("t:insert { id = 7 }")
    raises("rolled_back", function() tx:table("t"):insert { id = 8 } end)
    tx:rollback()
    assert.are.same({ 1, 2, 3, 5, 7 }, fixture.ids(t))
    assert.are.same({}, fixture.staged_files(scratch))
  end)

  it("waits for a commit, or for the time to pass", function()
    assert.is_nil(db:wait(2, 0.01))
    assert.are.equal(2, db:wait(1, 0))
    holder:start("db:wait(2) t:insert { id = 5 }")
    t:insert { id = 4 }
    assert.are.equal(4, db:wait(3, 120))
    holder:result()
    raises("invalid", function() db:wait(1, -1) end)
  end)

  it("has a notifier for an event loop, which outlives the holder", function()
    local uv = require("luv")
    local notifier <close> = db:notifier()
    local poll, woken = uv.new_poll(notifier:fd()), false
    poll:start("r", function() woken = true end)
    local function await_commit(commit)
      uv.run("nowait")
      assert.is_false(woken)
      commit()
      while not woken do uv.run("once") end
      notifier:clear()
      woken = false
    end
    await_commit(function() holder:run("t:insert { id = 4 }") end)
    await_commit(function() t:insert { id = 5 } end)
    holder:kill()
    await_commit(function() t:insert { id = 6 } end)
    poll:close()
    uv.run("nowait")
  end)
end)

for _, ending in ipairs { "closes", "exits", "is killed" } do
  for _, successor in ipairs { "this process", "another" } do
    it(("transactions and views go on if the holder %s and %s holds"):format(ending, successor), function()
      start()
      holder:run("t:insert(rows(4, ...))", LARGE)
      local view <close> = db:at {}
      local step, scan, _, closing = t:scan()
      local _ <close> = closing
      step(scan)
      local large <close> = db:begin()
      large:table("t"):insert(noise(1, successor == "another" and 2 * LARGE or 150000))
      local publishing <close> = db:begin()
      publishing:table("t"):publish(fixture.stage(scratch, "t", -9, -1))
      local losing <close> = db:begin()
      losing:table("t"):update { set = { n = 1 }, where = { id = 1 } }
      holder:run("t:delete { where = { id = 1 } }")
      holder:run("t:set { ['retention.policy'] = 'unreferenced' } db:compact()")
      if ending == "is killed" then
        holder:kill()
      else
        pcall(holder.run, holder, ending == "closes" and "db:close() os.exit(0)" or "os.exit(0)")
        assert.are.equal(0, holder:finish())
      end
      if successor == "another" then
        holder = new_child(scratch.path)
        holder:run(OPEN)
      end

      db:clean()
      assert.are.equal(successor == "another", db:is_attached())
      local inserted = large:commit().inserted + publishing:commit().inserted
      raises("conflict", function() losing:commit() end)
      assert.are.equal(LARGE, view:table("t"):count { where = { n = 0 } })
      assert.are.equal(LARGE - 1, #support.collect(step, scan))
      assert.are.equal(LARGE - 1 + inserted, t:count { where = { n = { ge = 0 } } })
      assert.are.same({}, fixture.staged_files(scratch))
    end)
  end
end

describe("while the holder is stopped", function()
  local function stop()
    holder:signal("sigstop")
    fixture.await(function() return support.read_file(("/proc/%d/stat"):format(holder.pid)):find("%) T") end)
  end

  it("reads go on, and writes fail with `locked` and do not happen later", function()
    start { busy_timeout = 0 }
    t:insert { id = 4 }
    stop()
    raises("locked", function() t:insert { id = 5 } end, "process " .. holder.pid)
    raises("locked", function() db:tag("late") end, "process " .. holder.pid)
    local newcomer <close> = new_child(scratch.path)
    assert.are.equal(4, newcomer:run(OPEN .. " return #db:at(3):table('t'):history() + 1"))
    assert.are.same({ 1, 2, 3, 4 }, fixture.ids(t))
    holder:signal("sigcont")
    t:insert { id = 6 }
    holder:finish()
    assert.are.same({ { 1, 2, 3, 4, 6 }, {} }, { fixture.ids(t), db:tags() })
  end)
end)

it("without a journal, as on another machine, a process still sees each commit", function()
  scratch = new_scratch()
  scratch:counters("t", 3)
  scratch.db:close()
  assert(os.remove(scratch.path .. "/JOURNAL") and require("lfs").mkdir(scratch.path .. "/JOURNAL"))
  holder = new_child(scratch.path)
  holder:run(OPEN)
  t = scratch:reopen():table("t")
  local before <close> = t:at {}
  for id = 4, 6 do
    holder:run("t:insert { id = ... } db:compact() db:clean { policy = 'unreferenced' }", id)
    t:insert { id = -id }
    assert.are.equal(2 * id - 3, t:count())
  end
  assert.are.same({ 1, 2, 3 }, fixture.ids(before))
end)

it("a stopped follower holds up nobody", function()
  start()
  local follower <close> = new_child(scratch.path)
  follower:run(OPEN .. " tx = db:begin() tx:table('t'):insert { id = 4 }")
  follower:signal("sigstop")
  t:insert(noise(1, 2 * LARGE))
  db:clean { policy = "unreferenced" }
  db:compact()
  follower:signal("sigcont")
  assert.are.equal(4, follower:run("return tx:commit().version"))
end)

describe("a commit happens once if the holder dies #fault_points", function()
  for _, point in ipairs { "commit.checked", "commit.written", "commit.synced", "call.served" } do
    it("at " .. point, function()
      start(nil, { LAMINA_FAULT = point .. ":2" })
      for round = 1, 3 do
        local commit = t:update { set = function(row) return { n = row.n + 1 } end, where = { id = 1 } }
        assert.are.same({ 2 + round, 1, false }, { commit.version, commit.updated, commit.replayed })
      end
      assert.are.same({ 3, false }, { t:get(1).n, db:is_attached() })
    end)
  end

  for _, point in ipairs { "part.ingested", "commit.written", "publish.committed" } do
    it("publishing, at " .. point, function()
      start(nil, { LAMINA_FAULT = point })
      local commit = t:publish(fixture.stage(scratch, "t", 4, 9))
      assert.are.same({ 3, 6, false, 9 }, { commit.version, commit.inserted, commit.replayed, t:count() })
      assert.are.same({}, fixture.staged_files(scratch))
    end)
  end

  it("after a tag", function()
    start(nil, { LAMINA_FAULT = "call.served" })
    db:tag("kept")
    assert.are.same({ kept = 2 }, db:tags())
  end)
end)

describe("a follower that dies #fault_points", function()
  local function kill_at(point)
    local follower <close> = new_child(scratch.path, { LAMINA_FAULT = point })
    follower:run(OPEN)
    if point == "takeover.opened" then holder:kill() end
    raises("died", function() follower:run("t:insert { { id = 4 }, { id = 5 } }") end)
    follower:finish()
  end

  it("after sending its commit has made all of it or none", function()
    start()
    kill_at("call.sent")
    t:insert { id = 6 }
    local count = t:count()
    assert.is_true(count == 4 or count == 6)
  end)

  it("as it takes over leaves that to the next", function()
    start()
    kill_at("takeover.opened")
    assert.are.equal(3, t:insert { id = 6 }.version)
    assert.are.same({ 1, 2, 3, 6 }, fixture.ids(t))
  end)
end)
