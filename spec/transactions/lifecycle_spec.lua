local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

local NUMBERS = { columns = { { name = "n", type = "int" } } }

local function rows(first, count)
  return support.generate(first, first + count - 1, function(id) return { id = id, n = 0 } end)
end

local function increment(t, id)
  t:update { set = { n = t:get(id).n + 1 }, where = { id = id } }
end

describe("a transaction", function()
  it("makes one version of writes and DDL on several tables", function()
    local t = scratch:counters("t", 2)
    scratch:counters("old", 1)
    local before = db:version()
    local commit = db:transaction(function(tx)
      tx:table("t"):delete { where = { id = 1 } }
      tx:table("t"):add_column { name = "stock", type = "int", default = 3 }
      tx:create_table("fresh", NUMBERS):insert { n = 1 }
      tx:drop_table("old")
      assert.are.same({ "old", "t" }, db:tables())
    end, { message = "reorganise" })

    assert.are.equal(before + 1, commit.version)
    assert.are.same({ "fresh", "t" }, db:tables())
    assert.are.same({ { id = 2, n = 0, stock = 3 } }, support.rows(t))
    assert.are.same({ commit.version }, support.versions(db:table("fresh")))
    assert.are.equal("reorganise", db:table("fresh"):history()[1].message)
  end)

  for _, size in ipairs { 4, support.LARGE } do
    it(("reads its own writes of %d rows, and commits what is left of them"):format(size), function()
      local t = scratch:counters("t", size)
      local tx <close> = db:begin()
      local mine = tx:table("t")
      mine:insert(rows(size + 1, size))
      mine:update { set = { n = 1 }, where = { id = { gt = 1 } } }
      mine:change_type("n", "string")
      mine:upsert { { id = size, n = "again" }, { id = size + 1, n = "again" } }
      mine:delete { where = { id = { any_of = { 2, 2 * size } } } }
      support.raises("constraint", function() mine:insert { id = size + 2 } end)

      local function verify(source)
        assert.are.same({ "0", "again" }, { source:get(1).n, source:get(size + 1).n })
        assert.is_nil(source:get(2 * size))
        assert.are.same(
          { { n = "0", rows = 1 }, { n = "1", rows = 2 * size - 5 }, { n = "again", rows = 2 } },
          source:aggregate { group_by = { "n" }, select = { rows = "count(*)" } }
        )
      end
      verify(mine)
      local commit = tx:commit()
      assert.are.same({ size - 1, size - 2, 1 }, { commit.inserted, commit.updated, commit.deleted })
      verify(t)
    end)

    it(("goes on after a statement of %d rows has failed, without any of it"):format(size), function()
      local t = scratch:counters("t", 1)
      db:transaction(function(tx)
        local mine, batch = tx:table("t"), rows(10, size)
        mine:insert { id = 2, n = 0 }
        table.insert(batch, { id = 2 })
        support.raises("constraint", function() mine:insert(batch) end)
        table.insert(batch, { id = 2 })
        support.raises("constraint", function() mine:overwrite(batch) end)
        mine:insert { id = 3, n = 0 }
      end)
      assert.are.same(rows(1, 3), support.rows(t, "id"))
    end)

    it(("leaves nothing of %d rows when it is rolled back, closed or raises"):format(size), function()
      local t = scratch:counters("t", 1)
      local function work(tx)
        tx:table("t"):insert(rows(2, size))
        tx:table("t"):drop_column("n")
        tx:create_table("fresh", NUMBERS)
        return tx
      end
      work(db:begin()):rollback()
      do
        local _ <close> = work(db:begin())
      end
      support.raises("mine", function()
        db:transaction(function(tx) error { code = "mine", tx = work(tx) } end)
      end)

      assert.are.same({ 2, { "t" }, rows(1, 1) }, { db:version(), db:tables(), support.rows(t) })
    end)

    it(("makes no version when it undoes its own %d rows"):format(size), function()
      scratch:counters("t", 1)
      local commit = db:transaction(function(tx)
        tx:table("t"):insert(rows(2, size))
        tx:table("t"):delete { where = { id = { gt = 1 } } }
      end)
      assert.are.same({ false, 2 }, { commit.changed, commit.version })
    end)
  end

  it("holds thousands of small statements", function()
    local t = scratch:counters("t", 1)
    db:transaction(function(tx)
      local mine = tx:table("t")
      for id = 2, 5000 do
        mine:insert { id = id, n = 0 }
        increment(mine, id // 2)
      end
    end)
    assert.are.equal(5000, t:count())
    assert.are.same({ { n = 4999 } }, t:aggregate { select = { n = "sum(n)" } })
  end)

  it("commits after it has updated a row of its own and gone on to write thousands more", function()
    local t = scratch:counters("t", 0)
    db:transaction(function(tx)
      local mine = tx:table("t")
      mine:insert(rows(1, 2))
      increment(mine, 1)
      for first = 3, 6000, 500 do
        mine:insert(rows(first, 500))
      end
    end)
    assert.are.same({ 6002, 1, 0 }, { t:count(), t:get(1).n, t:get(2).n })
  end)

  for _, statement_size in ipairs { 500, 20000 } do
    it(("spills to disk as it grows by %d rows at a time, until it ends"):format(statement_size), function()
      local t = scratch:create("t", { "id int", "body binary" }, { key = { "id" } })
      local random_bytes <close> = assert(io.open("/dev/urandom", "rb"))
      local function write_20_megabytes()
        local tx = db:begin()
        for first = 1, 20000, statement_size do
          tx:table("t"):insert(support.generate(first, first + statement_size - 1, function(id)
            return { id = id, body = random_bytes:read(1000) }
          end))
        end
        assert.is_true(support.size(scratch.path) > 10e6)
        return tx
      end

      write_20_megabytes():rollback()
      db:clean()
      assert.is_true(support.size(scratch.path) < 1e6)

      local tx <close> = write_20_megabytes()
      local sample = tx:table("t"):get(777)
      tx:commit()
      assert.are.same({ 20000, sample }, { t:count(), t:get(777) })
      assert.are.same({}, support.list(scratch.path .. "/staging"))
    end)
  end

  it("fails in all its tables when one conflicts", function()
    local first, second = scratch:counters("first", 1), scratch:counters("second", 1)
    local tx <close> = db:begin()
    increment(tx:table("first"), 1)
    increment(tx:table("second"), 1)
    increment(second, 1)
    support.raises("conflict", function() tx:commit() end, "second", "version " .. db:version())
    assert.are.same({ 0, 1 }, { first:get(1).n, second:get(1).n })
  end)

  it("can replace a table by another of the same name", function()
    scratch:counters("t", 1)
    db:transaction(function(tx)
      tx:drop_table("t")
      tx:create_table("t", NUMBERS):insert { n = 7 }
    end)
    assert.are.same({ { n = 7 } }, support.rows(db:table("t")))
    local before <close> = db:at { version = 2 }
    assert.are.same(rows(1, 1), support.rows(before:table("t")))
  end)

  it("is closed once it has ended", function()
    scratch:counters("t", 1)
    for _, ending in ipairs { "commit", "rollback" } do
      local tx = db:begin()
      local mine = tx:table("t")
      tx[ending](tx)
      support.raises("closed", function() mine:insert { id = 2 } end)
      support.raises("closed", function() tx:commit() end)
    end
  end)

  it("refuses an unknown isolation", function()
    support.raises("invalid", function() db:begin { isolation = "read committed" } end, "serializable")
  end)
end)

describe("db:transaction", function()
  it("runs again after a conflict, so that no update is lost", function()
    local t, runs = scratch:counters("t", 1), 0
    db:transaction(function(tx)
      runs = runs + 1
      increment(tx:table("t"), 1)
      if runs < 3 then
        increment(t, 1)
      end
    end)
    assert.are.same({ 3, 3 }, { runs, t:get(1).n })
  end)

  it("gives up with the conflict after busy_timeout", function()
    db = scratch:reopen { busy_timeout = 0.05 }
    local t, runs = scratch:counters("t", 1), 0
    support.raises("conflict", function()
      db:transaction(function(tx)
        runs = runs + 1
        increment(tx:table("t"), 1)
        increment(t, 1)
      end)
    end)
    assert.is_true(runs > 1)
    assert.are.equal(runs, t:get(1).n)
  end)

  it("hands a schema conflict to the caller", function()
    local t, runs = scratch:counters("t", 1), 0
    support.raises("schema_conflict", function()
      db:transaction(function(tx)
        runs = runs + 1
        tx:table("t"):insert { id = 2 }
        t:drop_column("n")
      end)
    end)
    assert.are.equal(1, runs)
  end)
end)

describe("a single statement", function()
  it("runs again after a conflict", function()
    local t, runs = scratch:counters("t", 1), 0
    local function add_ten(row)
      runs = runs + 1
      if runs == 1 then
        increment(t, 1)
      end
      return { n = row.n + 10 }
    end
    t:update { set = add_ten, all = true }
    assert.are.equal(11, t:get(1).n)
  end)

  it("loses no row of an iterator to a conflict", function()
    local t, given = scratch:counters("t", 3), 0
    local succeeded, failure = pcall(t.upsert, t, function()
      given = given + 1
      if given == 2 then
        increment(t, 1)
      end
      return given <= 3 and { id = given, n = 7 } or nil
    end)
    assert.are.same(succeeded and { 7, 7, 7 } or { 1, 0, 0 }, support.pluck(support.rows(t, "id"), "n"))
    assert.is_true(succeeded or failure.code == "conflict")
  end)
end)

describe("coroutines", function()
  it("take turns inside their transactions and scans, and lose no update", function()
    local t, workers = scratch:counters("t", 2), {}
    for index = 1, 4 do
      workers[index] = coroutine.wrap(function()
        for _ = 1, 5 do
          db:transaction(function(tx)
            for row in tx:table("t"):scan() do
              coroutine.yield(true)
              tx:table("t"):upsert { id = row.id, n = row.n + 1 }
            end
          end)
        end
      end)
    end
    while #workers > 0 do
      local worker = table.remove(workers, 1)
      workers[#workers + 1] = worker() and worker or nil
    end
    assert.are.same({ 20, 20 }, support.pluck(support.rows(t), "n"))
  end)

  it("roll back when they are closed halfway", function()
    local t = scratch:counters("t", 1)
    local worker = coroutine.create(function()
      db:transaction(function(tx)
        increment(tx:table("t"), 1)
        coroutine.yield()
      end)
    end)
    assert(coroutine.resume(worker))
    assert.are.equal(1, t:history()[2].readers)
    assert(coroutine.close(worker))
    assert.are.same({ 0, 0 }, { t:history()[2].readers, t:get(1).n })
  end)
end)

describe("a job", function()
  local function as_replayed(commit)
    commit.replayed = true
    return commit
  end

  it("happens once, also after cleaning and reopening", function()
    local t = scratch:create("t", { "n int" }, { properties = { ["retention.policy"] = "unreferenced" } })
    local first = t:insert({ n = 1 }, { job = "nightly-1" })
    assert.is_false(first.replayed)
    assert.are.same(as_replayed(first), t:insert({ n = 1 }, { job = "nightly-1" }))

    t:insert({ n = 2 }, { job = "nightly-2" })
    db:clean()
    t = scratch:reopen():table("t")
    assert.are.same(first, t:insert({ n = 1 }, { job = "nightly-1" }))
    assert.are.same({ 1, 2 }, support.pluck(support.rows(t), "n"))
  end)

  it("is replayed without meeting its own keys or tables", function()
    local function work(tx)
      tx:create_table("t", { columns = NUMBERS.columns, key = { "n" } }):insert { n = 1 }
      return tx
    end
    local first = as_replayed(db:transaction(work, { job = "setup" }))
    assert.are.same(first, db:transaction(work, { job = "setup" }))
    assert.are.same(first, work(db:begin { job = "setup" }):commit())
    assert.are.equal(1, db:version())
  end)

  it("happens once when two transactions run it at the same time", function()
    local t = scratch:counters("t", 1)
    local first <close> = db:begin { job = "bonus" }
    local second <close> = db:begin { job = "bonus" }
    increment(first:table("t"), 1)
    increment(second:table("t"), 1)
    assert.are.same(as_replayed(first:commit()), second:commit())
    assert.are.equal(1, t:get(1).n)
  end)

  it("is not used up by a commit that failed", function()
    local t = scratch:counters("t", 1)
    support.raises("constraint", function() t:insert({ id = 1 }, { job = "import" }) end)
    assert.is_false(t:insert({ id = 2 }, { job = "import" }).replayed)
  end)

  it("that changed nothing is still done", function()
    local t = scratch:counters("t", 1)
    assert.is_false(t:delete({ where = { id = 2 } }, { job = "purge" }).changed)
    t:insert { id = 2 }
    assert.is_true(t:delete({ where = { id = 2 } }, { job = "purge" }).replayed)
    assert.are.equal(2, t:count())
  end)
end)
