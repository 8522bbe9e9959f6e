local core = require("lamina.core")
local workers = require("spec.threads.workers")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

describe("threads #threads", function()
  it("transfer money beside a reader, DDL and cleaning, and the total never moves", function()
    local accounts = scratch:counters("accounts", 10, { ["retention.policy"] = "unreferenced" })
    scratch:create("transfers", { "source int", "target int", "amount int" })
    scratch:create("seed", { "seed bigint" }):insert { seed = support.seed() }

    local function transfer(mine, number)
      math.randomseed(mine:table("seed"):aggregate { select = { seed = "max(seed)" } }[1].seed, number)
      for _ = 1, 150 do
        local source, amount = math.random(10), math.random(100)
        local target = (source + math.random(0, 8)) % 10 + 1
        local function move(tx)
          local t = tx:table("accounts")
          t:update { set = { n = t:get(source).n - amount }, where = { id = source } }
          t:upsert { id = target, n = t:get(target).n + amount }
          tx:table("transfers"):insert { source = source, target = target, amount = amount }
        end
        repeat
          local committed, failure = pcall(mine.transaction, mine, move)
          assert(committed or failure.code == "schema_conflict", failure)
        until committed
      end
    end

    local function audit(mine)
      local deadline = os.time() + 60
      repeat
        local view <close> = mine:at {}
        local total, count = 0, 0
        for row in view:table("accounts"):scan() do
          total, count = total + row.n, count + 1
        end
        assert(total == 0 and count == 10, "a scan saw half a transfer")
        assert(view:table("accounts"):aggregate { select = { n = "sum(n)" } }[1].n == 0)
      until view:table("transfers"):count() == 450 or os.time() > deadline
    end

    local function evolve(mine)
      local t = mine:table("accounts")
      local function try(method, ...)
        local committed, failure = pcall(t[method], t, ...)
        assert(committed or failure.code == "schema_conflict", failure)
      end
      for round = 1, 12 do
        t:add_column { name = "extra" .. round, type = "int", default = round }
        t:change_comment("n", "round " .. round)
        try("change_type", "extra" .. round, "string")
        try("drop_column", "extra" .. round)
        mine:compact()
        mine:clean()
      end
    end

    local group <close> = workers.on(scratch.dir)
    for _, work in ipairs { transfer, transfer, transfer, audit, evolve } do
      group:start(work)
    end
    group:results()

    local balances = support.generate(1, 10, function() return 0 end)
    for row in db:table("transfers"):scan() do
      balances[row.source] = balances[row.source] - row.amount
      balances[row.target] = balances[row.target] + row.amount
    end
    assert.are.equal(450, db:table("transfers"):count())
    assert.are.same(balances, support.pluck(support.rows(accounts, "id"), "n"))
  end)

  it("lose no single-statement update of one row, and create each key once", function()
    local t = scratch:counters("t", 1)
    local group <close> = workers.on(scratch.dir)
    for _ = 1, 4 do
      group:start(function(mine)
        local counters, created = mine:table("t"), 0
        for id = 2, 101 do
          counters:update { set = function(row) return { n = row.n + 1 } end, where = { id = 1 } }
          local inserted, failure = pcall(counters.insert, counters, { id = id })
          assert(inserted or failure.code == "constraint", failure)
          created = created + (inserted and 1 or 0)
        end
        return created
      end)
    end
    local created = group:results()
    assert.are.equal(100, created[1] + created[2] + created[3] + created[4])
    assert.are.same({ 400, 101 }, { t:get(1).n, t:count() })
  end)

  it("commit each plain update of one row once, whichever attempt succeeds", function()
    local t = scratch:counters("t", 1)
    local group <close> = workers.on(scratch.dir)
    for _ = 1, 4 do
      group:start(function(mine, number)
        local counters, updated = mine:table("t"), 0
        for round = 1, 100 do
          local options = round % 2 == 0 and { message = "even" } or nil
          updated = updated + counters:update({ set = { n = number }, key = 1 }, options).updated
        end
        return updated
      end)
    end
    assert.are.same({ 100, 100, 100, 100 }, group:results())
    assert.are.equal(401, #t:row_history(1))
    local messages = 0
    for _, entry in ipairs(t:history()) do
      messages = messages + (entry.message and 1 or 0)
    end
    assert.are.equal(200, messages)
  end)

  it("keep an invariant across rows under serializable", function()
    local t = scratch:counters("on_call", 4)
    t:update { set = { n = 1 }, all = true }
    local group <close> = workers.on(scratch.dir)
    for _ = 1, 4 do
      group:start(function(mine, number)
        for _ = 1, 100 do
          mine:transaction(function(tx)
            local doctors = tx:table("on_call")
            local present = doctors:count { where = { n = 1 } }
            assert(present >= 1, "nobody is on call")
            doctors:upsert { id = number, n = (present > 1 and doctors:get(number).n == 1) and 0 or 1 }
          end, { isolation = "serializable" })
        end
      end)
    end
    group:results()
    assert.is_true(t:count { where = { n = 1 } } >= 1)
  end)

  it("share syncs among simultaneous commits, none of which fails", function()
    db = scratch:reopen { sync = true }
    local t = scratch:counters("t", 8)
    local function syncs_of_800_commits()
      t:update { set = { n = 0 }, all = true }
      local before = db:stats()
      local group <close> = workers.on(scratch.dir)
      for _ = 1, 8 do
        group:start(function(mine, number)
          for n = 1, 100 do
            local tx <close> = mine:begin()
            tx:table("t"):upsert { id = number, n = n }
            assert(tx:commit().version <= mine:version(), "a commit returned before it was visible")
          end
        end)
      end
      group:results()

      local after = db:stats()
      assert.are.same({ 8, 800 }, { t:count { where = { n = 100 } }, after.commits - before.commits })
      assert.is_true(after.syncs > before.syncs)
      return after.syncs - before.syncs
    end

    -- Where a sync takes no time, as on a tmpfs, 800 commits may pass without two of them meeting.
    local deadline = os.time() + 60
    while syncs_of_800_commits() >= 800 do
      assert(os.time() < deadline, "no sync was shared")
    end
  end)

  it("query and commit in the middle of a load, which then appears all at once", function()
    local t = scratch:counters("t", 1)
    local id = 1
    t:insert(function()
      id = id + 1
      if id == 20000 then
        -- The load cannot go on until this thread is done, so waiting for it would never end.
        local group <close> = workers.on(scratch.dir)
        group:start(function(mine)
          mine:table("t"):update { set = { n = 1 }, where = { id = 1 } }
          return mine:table("t"):count()
        end)
        assert.are.same({ 1 }, group:results())
      end
      return id <= 30000 and { id = id, n = 0 } or nil
    end)
    assert.are.same({ 30000, 1 }, { t:count(), t:get(1).n })
  end)

  it("see only whole loads while others load, merge and clean", function()
    local t = scratch:create("t", { "batch int", "n int" })
    t:set { ["retention.policy"] = "unreferenced" }
    local function loader(mine, number)
      for round = 1, 10 do
        local n = 0
        mine:table("t"):insert(function()
          n = n + 1
          return n <= 2000 and { batch = 100 * number + round, n = n } or nil
        end)
        mine[round % 2 == 0 and "compact" or "clean"](mine)
      end
    end
    local function reader(mine)
      local deadline = os.time() + 60
      repeat
        local batches = mine:table("t"):aggregate { group_by = { "batch" }, select = { n = "sum(n)" } }
        for _, batch in ipairs(batches) do
          assert(batch.n == 2001000, "a query saw part of a load")
        end
      until #batches == 20 or os.time() > deadline
    end
    local group <close> = workers.on(scratch.dir)
    for _, work in ipairs { loader, loader, reader } do
      group:start(work)
    end
    group:results()
    assert.are.equal(40000, t:count())
  end)

  it("commit few rows and then many while a cleaning chooses what to merge, and no row doubles", function()
    local t = scratch:counters("t", 30000, { ["compaction.policy"] = "none" })
    local function rows(first, count)
      return support.generate(first, first + count - 1, function(id) return { id = id, n = 1 } end)
    end
    for round = 1, 3 do
      t:update { set = { n = 1 }, all = true }
      t:update { set = { n = 1 }, where = { id = 1 } }
      local doomed = t:update { set = { n = 1 }, where = { id = 1 } }.version - 1
      local few <close>, first = db:begin(), round * 100000
      local many <close> = db:begin()
      few:table("t"):insert(rows(first, 500))
      many:table("t"):insert(rows(first + 500, 1500))

      local group <close> = workers.on(scratch.dir)
      group:start(function(mine) mine:clean { policy = "unreferenced" } end)
      local deadline = os.time() + 60
      repeat
        core.sleep(500)
      until #t:history { from = doomed, to = doomed } == 0 or os.time() > deadline
      few:commit()
      many:commit()
      group:results()
      assert.are.equal(30000 + round * 2000, t:aggregate { select = { n = "sum(n)" } }[1].n)
    end
  end)

  it("either commit or are rolled back under `eager`, never both", function()
    local t = scratch:create("t", { "worker int" }, { properties = { ["failed_writes.policy"] = "eager" } })
    local group <close> = workers.on(scratch.dir)
    for _ = 1, 3 do
      group:start(function(mine, number)
        local log, committed = mine:table("t"), 0
        for _ = 1, 200 do
          local inserted, failure = pcall(log.insert, log, { worker = number })
          assert(inserted or failure.code == "rolled_back", failure)
          committed = committed + (inserted and 1 or 0)
        end
        return committed
      end)
    end
    local committed = group:results()
    assert.are.same(committed, support.generate(1, 3, function(number)
      return t:count { where = { worker = number } }
    end))
  end)
end)
