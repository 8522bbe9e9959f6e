-- Erasing beside other processes, from the holder and from another.
local fixture = require("spec.processes.fixture")
local new_child = require("spec.processes.child")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")
local traces = require("spec.history.traces")

local MARKER = traces.MARKER
local WHERE = { name = MARKER }
local OPEN = "db = lamina.open(path, { sync = false, maintenance_interval = false }) t = db:table('t')"

-- Row 2 has the marker in a dropped table, in an overwritten part, in the present one, and in a tail.
-- With `is_heavy` the last of these parts is a file, and has an index.
local function plant(scratch, is_heavy)
  local function noise()
    return table.concat(support.generate(1, 160, function() return string.pack("j", math.random(0)) end))
  end
  local t
  for round = 1, 2 do
    if t then scratch.db:drop_table("t") end
    t = scratch:create("t", { "id bigint", "n int", "name string", "noise binary" },
      { key = { "id" }, indexes = is_heavy and { { name = "by_name", columns = { "name" } } } or nil })
    for load = 1, round do
      t:overwrite(support.generate(1, support.LARGE, function(id)
        local name = id == 2 and MARKER or nil
        return { id = id, n = 0, name = name, noise = is_heavy and load == 2 and noise() or nil }
      end))
    end
  end
  t:update { set = { n = 1 }, key = { 2 } }
  scratch.db:close()
end

for _, role in ipairs { "the holder", "a follower" } do
  describe(("an erasure by %s #threads"):format(role), function()
    local scratch, other, t

    local function start(busy_timeout)
      if role == "a follower" then other:run(OPEN) end
      t = scratch:reopen { busy_timeout = busy_timeout }:table("t")
      if role == "the holder" then other:run(OPEN) end
    end

    before_each(function()
      scratch = new_scratch()
      plant(scratch)
      other = new_child(scratch.path)
    end)

    after_each(function()
      local _ <close> = scratch
      other:kill()
    end)

    it("takes the row from the other process's cache, and from the journal", function()
      start()
      assert.are.equal(MARKER, other:run("t:update { set = { n = 2 }, key = { 2 } } return t:get(2).name"))
      assert.are.equal(1, other:run("local old <close> = t:at(5) return old:count { where = { id = 2 } }"))
      local erasure = t:erase { where = WHERE }
      assert.are.same({ 3, 1 }, { erasure.erased, erasure.deleted, erasure.pending })
      assert.are.same({}, traces.find(scratch.path))
      assert.are.same({ support.LARGE - 1, 0, 0 }, other:run [[
        local old <close> = t:at(5)
        return { old:count(), old:count { where = { id = 2 } }, #t:row_history(2), t:get(2) }]])
    end)

    it("is pending for the other's reader, whose rows go when it ends", function()
      start(0.05)
      other:run("next_row, _, _, scan = t:scan() next_row()")
      assert.is_true(t:erase { where = WHERE }.pending)
      assert.are.equal(support.LARGE - 1, other:run [[
        local _ <close>, count = scan, 0
        for _ in next_row do count = count + 1 end
        return count]])
      assert.are.same({}, traces.find(scratch.path))
    end)

    it("takes the row at once from the other's pinned version and transaction", function()
      start(0.05)
      for id, begin in ipairs { "held = db:at()", "held = db:begin()" } do
        other:run(begin .. " held:table('t'):count()")
        assert.is_true(t:erase { where = { id = id } }.pending)
        assert.is_nil(other:run("return held:table('t'):get(...)", id))
        assert.are.equal(support.LARGE - id, other:run("return held:table('t'):count()"))
        other:run("held:close()")
      end
    end)

    it("waits for a reader that ends in time", function()
      start(60)
      other:run("next_row, _, _, scan = t:scan() next_row()")
      other:start("db:wait(...) scan:close()", t:version())
      assert.is_nil(t:erase { where = WHERE }.pending)
      assert.are.same({}, traces.find(scratch.path))
      other:result()
    end)

    it("makes the other's change of the row a conflict", function()
      start(0.05)
      other:run("tx = db:begin() tx:table('t'):update { set = { n = 5 }, all = true }")
      t:erase { where = WHERE }
      support.raises("conflict", function() other:run("local _ <close> = tx tx:commit()") end, "erased")
      assert.are.same({}, traces.find(scratch.path))
    end)

    it("gets past a writer that keeps changing the row", function()
      start(60)
      other:start [[
        repeat
          local last = math.random(2) == 1 and 3 or 1200
          t:update { set = { n = math.random(1000) }, where = { id = { le = last } } }
          assert(t:count() == t:count { where = { n = { ge = 0 } } } or not t:get(2))
        until not t:get(2)]]
      fixture.await(function() return t:version() > 12 end)
      assert.is_nil(t:erase { where = WHERE }.pending)
      other:result()
      assert.are.same({}, traces.find(scratch.path))
      assert.are.equal(support.LARGE - 1, t:count())
    end)
  end)
end

describe("an erasure whose holder is killed #fault_points", function()
  local HAS_HAPPENED = {
    ["erase.rewritten:3"] = false,
    ["part.recorded"] = false,
    ["part.written"] = false,
    ["part.pending"] = false,
    ["part.ingested"] = false,
    ["annex.recorded"] = false,
    ["commit.checked"] = false,
    ["format.announced"] = false,
    ["commit.written"] = true,
    ["commit.synced"] = true,
    ["part.deleting"] = true,
    ["erase.released"] = true,
    ["purge.begun"] = true,
    ["purge.rewritten"] = true,
  }

  local HEAVY = {
    ["part.written"] = true, ["part.pending"] = true, ["part.ingested"] = true, ["annex.recorded"] = true,
  }

  -- Every version, the feed and a diff have the row, or else none of them has, nor any file or a new backup.
  local function assert_whole(scratch, has_happened)
    local db, left = scratch.db, has_happened and 0 or 1
    for _, version in ipairs { 2, 5, 6, 7 } do
      local sql = "SELECT count(*) AS total, count(name) AS marked FROM t VERSION AS OF ?"
      assert.are.same({ total = support.LARGE - 1 + left, marked = left }, db:query(sql, version)[1])
    end
    local t, options = db:table("t"), { from = 4, where = WHERE }
    assert.are.equal(4 * left, #support.collect(t:changes(options)))
    assert.are.equal(left, #support.collect(t:diff(options)))
    db:backup(scratch.dir:file("copy"))
    for _, path in ipairs { scratch.path, scratch.dir:file("copy") } do
      assert.are.equal(has_happened, next(traces.find(path)) == nil)
    end
  end

  local function prepare(scratch, point)
    plant(scratch, HEAVY[point])
    local stage <close> = require("lamina").stage(scratch.path, "t")
    stage:insert { id = 0, name = MARKER }
    stage:finish()
    stage:close()
    local victim = new_child(scratch.path, { LAMINA_FAULT = point })
    victim:run(OPEN)
    return victim
  end

  for point, has_happened in pairs(HAS_HAPPENED) do
    it(("at %s is %s"):format(point, has_happened and "finished by the next" or "not made at all"), function()
      local scratch <close> = new_scratch()
      local victim <close> = prepare(scratch, point)
      support.raises("died", function() victim:run("t:erase { where = ... }", WHERE) end)
      victim:finish()
      local left = scratch:reopen():table("t"):erase { where = WHERE, dry_run = true }
      assert.are.same(has_happened and { 0, 0 } or { 3, 1 }, { left.erased, left.rolled_back, left.pending })
      assert_whole(scratch, has_happened)
    end)

    it(("at %s happens once for a caller in another process"):format(point), function()
      local scratch <close> = new_scratch()
      local _ <close> = prepare(scratch, point)
      local erasure = scratch:reopen():table("t"):erase { where = WHERE }
      assert.are.same({ 3, 1, 8 }, { erasure.erased, erasure.rolled_back, erasure.version, erasure.pending })
      assert_whole(scratch, true)
    end)
  end

  it("is in no backup before it is finished, which may take more than one try", function()
    local scratch <close> = new_scratch()
    local victim <close> = prepare(scratch, "commit.synced")
    support.raises("died", function() victim:run("t:erase { where = ... }", WHERE) end)
    victim:finish()
    local reader = scratch:reopen { read_only = true }
    assert.is_true(reader:table("t"):erase { where = WHERE, dry_run = true }.pending)
    reader:backup(scratch.dir:file("early"))
    reader:close()
    assert.are.same({}, traces.find(scratch.dir:file("early")))
    for _, point in ipairs { "part.deleting", "purge.begun", "purge.rewritten" } do
      local heir <close> = new_child(scratch.path, { LAMINA_FAULT = point })
      support.raises("died", function() heir:run(OPEN) end)
    end
    scratch:reopen()
    assert_whole(scratch, true)
  end)
end)
