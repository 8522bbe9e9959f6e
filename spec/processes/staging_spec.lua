local fixture = require("spec.processes.fixture")
local lamina = require("lamina")
local lfs = require("lfs")
local new_child = require("spec.processes.child")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local stage, staged_files, raises = fixture.stage, fixture.staged_files, support.raises

describe("a stage", function()
  it("hides its rows until they are published, in the order of the receipts", function()
    local scratch <close> = new_scratch()
    local t = scratch:create("t", { "id bigint", "n int" })
    local writer <close> = lamina.stage(scratch.path, "T")
    writer:insert { id = 5 }
    assert.are.equal(2, writer:load(fixture.csv(scratch, 6, 7)))
    local receipts = { writer:finish(), stage(scratch, "t", 1, 0), stage(scratch, "t", 1, 2) }
    assert.are.equal(0, t:count())

    local commit = t:publish(receipts, { message = "all three" })
    assert.are.same({ 2, 5, false }, { commit.version, commit.inserted, commit.replayed })
    local rows = support.rows(t, nil, { columns = { "id", "ROW__ID", "VERSION__ID" } })
    assert.are.same({ 5, 6, 7, 1, 2 }, support.pluck(rows, "id"))
    assert.are.same({ 1, 2, 3, 4, 5 }, support.pluck(rows, "ROW__ID"))
    assert.are.same({ 2, 2, 2, 2, 2 }, support.pluck(rows, "VERSION__ID"))
    assert.are.equal("all three", t:history()[2].message)
    assert.are.same({}, staged_files(scratch))
  end)

  it("leaves nothing if it is closed or aborted, even after it has finished", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    for _, ending in ipairs { "close", "abort" } do
      local writer = lamina.stage(scratch.path, "t")
      writer:insert(fixture.rows(2, 9))
      writer[ending](writer)
      raises("closed", function() writer:finish() end)
    end
    local writer = lamina.stage(scratch.path, "t")
    writer:insert { id = 2 }
    local receipt = writer:finish()
    raises("closed", function() writer:insert { id = 3 } end, "finished")
    writer:abort()
    writer:abort()
    raises("rolled_back", function() t:publish(receipt) end)
    assert.are.equal(1, scratch.db:discard { receipt, stage(scratch, "t", 2, 3) })
    assert.are.same({}, staged_files(scratch))
    assert.are.equal(0, scratch.db:stats().readers)
  end)

  it("gives no receipt for a part of its input", function()
    local scratch <close> = new_scratch()
    scratch:counters("t", 1)
    local writer <close> = lamina.stage(scratch.path, "t")
    raises("invalid", function() writer:insert { { id = 2 }, { id = 3, n = "x" } } end, "row 2")
    raises("rolled_back", function() writer:finish() end)
    raises("constraint", function()
      local twice <close> = lamina.stage(scratch.path, "t")
      twice:insert { { id = 2 }, { id = 2 } }
      twice:finish()
    end)
    assert.are.same({}, staged_files(scratch))
  end)

  it("creates and changes nothing", function()
    local scratch <close> = new_scratch()
    scratch:counters("t", 1)
    raises("not_found", function() lamina.stage(scratch.dir:file("other"), "t") end)
    assert.is_false(support.exists(scratch.dir:file("other")))
    raises("not_found", function() lamina.stage(scratch.path, "u") end)
    local writer <close> = lamina.stage(scratch.path, "t")
    local file = fixture.csv(scratch, 2, 3)
    raises("invalid", function() writer:load(file, { evolve = true }) end, "evolve")
    raises("invalid", function() writer:load(file, { mode = "overwrite" }) end, "publish")
  end)
end)

describe("a publish", function()
  it("appends, overwrites, or follows insert.mode", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 2)
    local early = stage(scratch, "t", 7, 7)
    assert.are.equal(2, t:publish(stage(scratch, "t", 2, 3), { mode = "overwrite" }).deleted)
    t:publish(early)
    assert.are.same({ 2, 3, 7 }, fixture.ids(t))
    t:set { ["insert.mode"] = "replace" }
    t:publish { stage(scratch, "t", 3, 4), stage(scratch, "t", 5, 5) }
    assert.are.same({ 3, 4, 5 }, fixture.ids(t))
  end)

  it("overwrites only the partitions that it names, or brings", function()
    local scratch <close> = new_scratch()
    local t = scratch:create("t", { "id bigint", "n int" }, { partition_by = { "n" } })
    t:insert { { id = 1, n = 0 }, { id = 2, n = 1 } }
    t:publish(stage(scratch, "t", 3, 3), { mode = "overwrite", partition = { "n" } })
    assert.are.same({ 2, 3 }, fixture.ids(t))
    local receipt = stage(scratch, "t", 4, 4)
    raises("invalid", function() t:publish(receipt, { mode = "overwrite", partition = { n = 1 } }) end)
    t:publish(receipt, { mode = "overwrite", partition = { n = 0 } })
    assert.are.same({ 2, 4 }, fixture.ids(t))
  end)

  it("is part of a transaction, which reads it and may roll it back", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    local receipt = stage(scratch, "t", 2, 4)
    local function work(tx)
      tx:table("t"):publish(receipt)
      tx:table("t"):update { set = { n = 9 }, where = { id = 3 } }
      tx:table("t"):delete { where = { id = 4 } }
      assert.are.equal(3, tx:table("t"):count())
    end
    scratch.db:transaction(function(tx)
      work(tx)
      tx:rollback()
    end)
    assert.are.equal(1, t:count())
    assert.are.equal(2, scratch.db:transaction(work).inserted)
    assert.are.same({ 0, 0, 9 }, support.pluck(support.rows(t, "id"), "n"))
  end)

  it("happens once, also after cleaning and reopening", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1, { ["retention.policy"] = "unreferenced" })
    local receipts = { stage(scratch, "t", 2, 2, "monday"), stage(scratch, "t", 3, 3, "monday") }
    local straggler = stage(scratch, "t", 4, 4, "monday")
    local first = t:publish(receipts, { job = "week" })
    t:delete { all = true }
    scratch.db:clean()
    t = scratch:reopen():table("t")

    first.replayed = true
    assert.are.same(first, t:publish(receipts))
    assert.are.same(first, t:publish(receipts, { job = "week" }))
    assert.are.same(first, t:insert({ id = 8 }, { job = "monday" }))
    local other = stage(scratch, "t", 5, 5)
    raises("exists", function() t:publish(straggler) end, "monday")
    raises("exists", function() t:publish(other, { job = "week" }) end, "week")
    raises("exists", function() t:publish { receipts[1], other } end)
    assert.are.equal(0, t:count())
  end)

  it("waits for a rival that holds its receipt, and then gives up", function()
    local scratch <close> = new_scratch { busy_timeout = 0.02 }
    local t = scratch:counters("t", 1)
    local receipt, attempts = stage(scratch, "t", 2, 2), 0
    local rival <close> = scratch.db:begin()
    rival:table("t"):publish(receipt)
    raises("conflict", function() t:publish(receipt) end)
    assert.are.equal(0, scratch.db:discard(receipt))
    local commit = scratch.db:transaction(function(tx)
      attempts = attempts + 1
      if attempts == 2 then rival:commit() end
      tx:table("t"):publish(receipt)
    end)
    assert.is_true(commit.replayed)
    assert.are.equal(2, t:count())
  end)

  it("fails whole on a taken key, and can be tried again", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    local receipts = { stage(scratch, "t", 2, 3), stage(scratch, "t", 4, support.LARGE) }
    raises("constraint", function() t:publish { receipts[1], stage(scratch, "t", 3, 3) } end)
    t:insert { id = 1000 }
    raises("constraint", function() t:publish(receipts) end, "1000")
    assert.are.same({ 1, 1000 }, fixture.ids(t))
    t:delete { where = { id = 1000 } }
    assert.are.equal(support.LARGE - 1, t:publish(receipts).inserted)
  end)

  it("obeys the conflict policy about changes of schema since the staging", function()
    local scratch <close> = new_scratch()
    local strict = scratch:counters("t", 1)
    local relaxed = scratch:counters("u", 1, { ["conflict.policy"] = "relaxed" })
    local refused, admitted = stage(scratch, "t", 2, 2), stage(scratch, "u", 2, 2)
    for _, t in ipairs { strict, relaxed } do
      t:add_column { name = "added", type = "int", default = 7 }
    end
    strict:publish(stage(scratch, "t", 3, 3))
    for _, t in ipairs { strict, relaxed } do
      t:change_type("n", "string")
      t:rename_column("n", "m")
    end
    local fresh <close> = lamina.stage(scratch.path, "t")
    fresh:insert { id = 4 }
    local receipts = { fresh:finish(), refused }
    raises("schema_conflict", function() strict:publish(receipts) end, "cannot evolution schema implicitly")
    assert.are.same({ 1, 3 }, fixture.ids(strict))
    relaxed:publish(admitted)
    assert.are.same({ id = 2, m = "0", added = 7 }, relaxed:get(2))
  end)

  it("follows its table through a rename, and not into another of the same name", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    local first, second = stage(scratch, "t", 2, 2), stage(scratch, "t", 3, 3)
    scratch.db:rename_table("t", "u")
    assert.are.equal(1, t:publish(first).inserted)
    scratch.db:drop_table("u")
    raises("not_found", function() t:publish(second) end)
    raises("invalid", function() scratch:counters("t", 1):publish(second) end, "another table")
  end)

  it("refuses a bad receipt, and shows nothing of the good ones beside it", function()
    local scratch <close> = new_scratch()
    local elsewhere <close> = new_scratch()
    local t = scratch:counters("t", 1)
    elsewhere:counters("t", 1)
    local good, other = stage(scratch, "t", 2, 2), stage(scratch, "t", 3, 3)
    local function refuses(receipt, ...)
      raises("invalid", function() t:publish { good, receipt } end, ...)
    end
    for at = 1, #other do
      local wrong = other:sub(at, at) == "1" and "2" or "1"
      refuses(other:sub(1, at - 1) .. wrong .. other:sub(at + 1), "damaged")
      refuses(other:sub(1, at - 1))
    end
    for _, receipt in ipairs { "../FORMAT", other .. "/../x", other .. "\0", staged_files(scratch)[1], 7 } do
      refuses(receipt)
    end
    refuses(good, "twice")
    refuses(stage(elsewhere, "t", 3, 3), "another database")
    raises("invalid", function() t:publish {} end)
    assert.are.equal(2, scratch.db:version())
    assert.are.equal(2, t:publish { good, other }.inserted)
  end)

  it("gives the database format 2 once a segment has pages", function()
    local scratch <close> = new_scratch()
    local t = scratch:create("t", { "text string" })
    local function stage_texts(first, last)
      local writer <close> = lamina.stage(scratch.path, "t")
      writer:insert(support.generate(first, last, function(n) return { text = ("%040d"):format(n) } end))
      return writer:finish(), support.read_file(scratch.path .. "/FORMAT")
    end
    local small, format = stage_texts(1, 10)
    assert.are.equal("lamina 1\n", format)
    local large
    large, format = stage_texts(11, 1000)
    assert.are.equal("lamina 2\n", format)
    assert.are.equal(1000, t:publish { small, large }.inserted)
    assert.are.equal(1000, scratch:reopen():table("t"):count { where = { text = { gt = "0" } } })
  end)

  local DAMAGES = {
    ["a flipped byte"] = function(file, bytes)
      local middle = #bytes // 2
      local flipped = string.char(bytes:byte(middle) ~ 1)
      support.write_file(file, bytes:sub(1, middle - 1) .. flipped .. bytes:sub(middle + 1))
    end,
    ["a lost end"] = function(file, bytes) support.write_file(file, bytes:sub(1, -2)) end,
    ["no content"] = function(file) support.write_file(file, "") end,
  }
  for name, damage in pairs(DAMAGES) do
    it("finds a staged file with " .. name, function()
      local scratch <close> = new_scratch()
      local t = scratch:counters("t", 1)
      local receipt = stage(scratch, "t", 2, support.LARGE)
      for _, file in ipairs(staged_files(scratch)) do
        local path = scratch.path .. "/staging/" .. file
        local bytes = support.read_file(path)
        damage(path, bytes)
        raises("corrupt", function() t:publish(receipt) end, file)
        support.write_file(path, bytes)
      end
      assert.are.equal(1, t:count())
    end)
  end

  it("finds that a staged file is missing", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    local receipt = stage(scratch, "t", 2, 3)
    assert(os.remove(scratch.path .. "/staging/" .. staged_files(scratch)[2]))
    raises("corrupt", function() t:publish(receipt) end, "missing")
  end)
end)

describe("workers in other processes", function()
  it("all land under distinct versions, beside the holder's own commits #threads", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    local workers = support.generate(1, 4, function(number)
      return new_child(scratch.path):start([[
        local db <close> = lamina.attach(path, { busy_timeout = 120 })
        local versions = {}
        for round = 1, 3 do
          local stage, first = lamina.stage(path, "t"), ... * 10000 + round * 2000
          stage:insert(rows(first, first + 1499))
          versions[round] = db:table("t"):publish(stage:finish()).version
        end
        return versions
      ]], number)
    end)
    local updates = 0
    fixture.await(function()
      updates = updates + 1
      t:update { set = { n = updates }, where = { id = 1 } }
      return t:count() == 1 + 12 * 1500
    end)
    for _, worker in ipairs(workers) do
      for _, version in ipairs(worker:result()) do
        assert.are.equal(1500, t:history { from = version, limit = 1 }[1].inserted)
      end
      assert.are.equal(0, worker:finish())
    end
    assert.are.equal(2 + 12 + updates, scratch.db:version())
  end)

  it("that publish one receipt at once make one commit", function()
    local scratch <close> = new_scratch()
    local t = scratch:create("t", { "id bigint", "n int" })
    local receipt, firsts = stage(scratch, "t", 1, support.LARGE), 0
    local publishers = support.generate(1, 3, function() return new_child(scratch.path) end)
    for _, publisher in ipairs(publishers) do
      publisher:run("t = lamina.attach(path, { busy_timeout = 120 }):table('t')")
    end
    for _, publisher in ipairs(publishers) do
      publisher:start("return t:publish(...)", receipt)
    end
    for _, publisher in ipairs(publishers) do
      firsts = firsts + (publisher:result().replayed and 0 or 1)
      publisher:finish()
    end
    assert.are.same({ 1, support.LARGE }, { firsts, t:count() })
  end)

  it("are left alone by the lazy policy while they live, and rolled back some time after they die", function()
    local scratch <close> = new_scratch()
    local t, db = scratch:counters("t", 1), scratch.db
    local worker <close> = new_child(scratch.path)
    worker:run("stage = lamina.stage(path, 't') stage:insert(rows(2, 20000))")
    t:insert { id = 0 }
    assert.are.equal(0, db:clean { now = os.time() + 3600 }.rolled_back)
    worker:kill()
    assert.are.equal(0, db:clean().rolled_back)
    assert.are.equal(1, db:clean { now = os.time() + 130 }.rolled_back)
    assert.are.same({}, staged_files(scratch))
  end)

  it("beat by themselves, and are rolled back once they have been stopped for too long #threads", function()
    local scratch <close> = new_scratch()
    local t, db = scratch:counters("t", 1), scratch.db
    scratch:policy("failed_writes", "silent", [[
      return function(writes, context)
        return { context.now > writes[1].heartbeat_at and writes[1].id or nil }
      end]])
    t:set { ["failed_writes.policy"] = "silent" }
    local worker <close> = new_child(scratch.path)
    worker:run("stage = lamina.stage(path, 't') stage:insert(rows(2, 9))")
    local note = scratch.path .. "/staging/" .. staged_files(scratch)[1]
    assert(lfs.touch(note, 0, 0))
    fixture.await(function() return lfs.attributes(note, "modification") > 0 end)

    worker:signal("sigstop")
    fixture.await(function() return db:clean().rolled_back == 1 end)
    worker:signal("sigcont")
    raises("rolled_back", function() worker:run("stage:finish()") end)
    assert.are.same({}, staged_files(scratch))
  end)

  it("leave a finished stage that waits a day for its publisher", function()
    local scratch <close> = new_scratch()
    local t, db = scratch:counters("t", 1), scratch.db
    local worker <close> = new_child(scratch.path)
    worker:run("stage = lamina.stage(path, 't') stage:insert(rows(2, 9))")
    local receipt = worker:run("return stage:finish()")
    worker:kill()
    assert.are.equal(0, db:clean { now = os.time() + 23 * 3600 }.rolled_back)
    assert.are.equal(1, db:clean { now = os.time() + 25 * 3600 }.rolled_back)
    raises("rolled_back", function() t:publish(receipt) end)
    assert.are.same({}, staged_files(scratch))
  end)

  it("are rolled back by a commit under the eager policy, but for those that it publishes", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1, { ["failed_writes.policy"] = "eager" })
    local other = scratch:counters("u", 1)
    local worker <close> = new_child(scratch.path)
    worker:run("stage = lamina.stage(path, 't') stage:insert(rows(2, 9))")
    local loser, unrelated = stage(scratch, "t", 10, 10), stage(scratch, "u", 2, 2)
    t:publish { stage(scratch, "t", 11, 11), stage(scratch, "t", 12, 12) }
    raises("rolled_back", function() worker:run("stage:insert(rows(20, 29)) stage:finish()") end)
    raises("rolled_back", function() t:publish(loser) end)
    other:publish(unrelated)
    assert.are.same({ 1, 11, 12 }, fixture.ids(t))
    assert.are.same({}, staged_files(scratch))
  end)
end)
