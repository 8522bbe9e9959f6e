local uv = require("luv")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

local UNREFERENCED = { ["retention.policy"] = "unreferenced" }

-- A table whose one row has n = v at each version v from 3 to `last`.
local function counting(last, properties)
  local t = scratch:counters("t", 1, properties)
  for version = 3, last do
    t:update { set = { n = version }, all = true }
  end
  return t
end

-- A table with one commit at each of these times, the first of which creates it.
local function backfilled(times, properties)
  local definition = { columns = { { name = "n", type = "int" } }, properties = properties }
  local t = db:create_table("t", definition, { time = times[1] })
  for index = 2, #times do
    t:overwrite({ n = index }, { time = times[index] })
  end
  return t
end

local function readers(t) return support.pluck(t:history(), "readers") end

describe("expire", function()
  it("drops any version, also between two kept ones, and never shows a neighbour in its place", function()
    local t = counting(6)
    local time = t:history()[4].time
    assert.are.same({ 3, 4 }, t:expire { 4, 3, 4 })
    for _ = 1, 2 do
      assert.are.same({ 1, 2, 5, 6 }, support.versions(t))
      support.raises("expired", function() support.rows_at(t, 3) end)
      support.raises("expired", function() support.rows_at(t, { time = time }) end)
      support.raises("expired", function() t:fetch(4, 1) end)
      assert.are.same({ 0, 5 }, { support.rows_at(t, 2)[1].n, support.rows_at(t, 5)[1].n })
      db:clean()
      db = scratch:reopen()
      t = db:table("t")
    end
    assert.are.same({}, t:expire { 3, 4, 99 })
    assert.are.equal(6, db:version())
  end)

  it("leaves a message that says which versions remain", function()
    local t = counting(40)
    t:expire(support.generate(1, 36, function(version) return version end))
    support.raises("expired", function() support.rows_at(t, 20) end, "20", "37", "40")
  end)

  it("spares the latest, the tagged and the read", function()
    local t = counting(6)
    db:tag("kept", 3)
    local pinned <close> = t:at { version = 4 }
    assert.are.same({ 1, 2, 5 }, t:expire { 1, 2, 3, 4, 5, 6 })
    db:untag("kept")
    pinned:close()
    assert.are.same({ 3, 4 }, t:expire { 3, 4, 6 })
  end)

  it("spares, in every table, the span that a tag or a pin falls in", function()
    local t, other = scratch:counters("t", 1), scratch:counters("other", 1)
    db:tag("kept", 4)
    t:insert { id = 2 }
    other:insert { id = 2 }
    local _ <close> = other:at { version = 6 }
    t:insert { id = 3 }
    assert.are.same({ 1 }, t:expire { 1, 2, 5 })
  end)

  it("of one table leaves the others readable at that version", function()
    local t, other = scratch:counters("t", 1), scratch:counters("other", 1)
    t:insert { id = 2 }
    t:expire { 2 }
    local view <close> = db:at { version = 4 }
    assert.are.equal(1, view:table("other"):count())
    support.raises("expired", function() view:table("t") end)
    assert.are.same({ 3, 4 }, support.versions(other))
  end)

  it("of the only table leaves no view of the database at that version", function()
    local t = counting(3)
    t:expire { 2 }
    support.raises("expired", function() db:at { version = 2 } end, "1, 3")
    assert.are.equal(0, db:stats().readers)
  end)
end)

describe("readers", function()
  it("are counted on their version from their start to their end", function()
    local t = counting(3)
    assert.are.same({ 0, 0, 0 }, readers(t))
    local pinned, view, tx = t:at { version = 2 }, db:at { version = 2 }, db:begin()
    for _ in t:scan() do
      assert.are.same({ 0, 2, 2 }, readers(t))
    end
    pinned:close()
    tx:rollback()
    assert.are.same({ 0, 1, 0 }, readers(t))
    view:close()
    assert.are.same({ 0, 0, 0 }, readers(t))
  end)

  it("are released by a break, an error and the garbage collector", function()
    local t = scratch:counters("t", 5)
    for row in t:scan() do
      if row.id == 2 then
        break
      end
    end
    assert.has_error(function()
      for _ in t:changes { from = 0 } do
        error("stop")
      end
    end)
    assert.are.same({ 0, 0 }, readers(t))
    t:at {}
    collectgarbage()
    collectgarbage()
    assert.are.same({ 0, 0 }, readers(t))
  end)
end)

describe("clean", function()
  it("drops nothing by default", function()
    local t = counting(5)
    assert.are.same({}, db:clean().dropped.t or {})
    assert.are.same({ 1, 2, 3, 4, 5 }, support.versions(t))
  end)

  it("under `last_n` keeps the table's own newest versions, and a dry run only says so", function()
    local t = counting(5, { ["retention.policy"] = "last_n", ["retention.keep"] = "2" })
    scratch:counters("other", 1, UNREFERENCED)
    assert.are.same({ t = { 1, 2, 3 }, other = { 6 } }, db:clean { dry_run = true }.dropped)
    assert.are.equal(5, #t:history())
    assert.are.same({ t = { 1, 2, 3 } }, db:clean { table = "t" }.dropped)
    assert.are.same({ 4, 5 }, support.versions(t))
  end)

  it("under `age` keeps every moment within the span readable", function()
    local times = { "2020-01-01", "2020-01-02", "2020-01-03", "2020-01-20", "2020-01-21" }
    local t = backfilled(times, { ["retention.policy"] = "age", ["retention.keep"] = "7 days" })
    assert.are.same({ 1, 2 }, db:clean { now = "2020-01-22" }.dropped.t)
    assert.are.same({ { n = 3 } }, support.rows_at(t, { time = "2020-01-15" }))
    assert.are.same({ 3, 4 }, db:clean().dropped.t)
  end)

  it("under `tiered` keeps the last of each period", function()
    local t = backfilled({
      "2020-01-05",
      "2020-01-25",
      "2020-02-03",
      "2020-02-27",
      "2020-03-01 08:00:00",
      "2020-03-01 20:00:00",
      "2020-03-02",
    }, { ["retention.policy"] = "tiered", ["retention.keep"] = "2 daily, 3 monthly" })
    db:clean { now = "2020-03-02 12:00:00" }
    assert.are.same({ 2, 4, 6, 7 }, support.versions(t))
  end)

  it("spares the latest, the tagged and the read, whatever a policy says", function()
    scratch:policy("retention", "everything", "return function() return { 1, 2, 3, 4, 5 } end")
    local t = counting(5, { ["retention.policy"] = "everything" })
    db:tag("kept", 2)
    local _ <close> = t:at { version = 3 }
    assert.are.same({ 1, 4 }, db:clean().dropped.t)
  end)

  it("drops nothing when the policy is broken or has gone, and names it", function()
    scratch:policy("retention", "mine", "return function() return {} end")
    counting(4, { ["retention.policy"] = "mine" })
    for _, body in ipairs { "error('no')", "while true do end", "return { 1, 'two' }", "return 1" } do
      scratch:policy("retention", "mine", "return function()\n" .. body .. "\nend")
      support.raises("policy", function() scratch:reopen():clean() end, "mine")
    end
    assert(os.remove(scratch.dir:file("policies/retention/mine.lua")))
    support.raises("policy", function() scratch:reopen():clean() end, "mine")
    assert.are.equal(4, #scratch.db:table("t"):history())
  end)

  it("applies a dropped table's policy to its history", function()
    counting(4, { ["retention.policy"] = "last_n", ["retention.keep"] = "2" })
    db:drop_table("t")
    assert.are.same({ 1, 2, 3 }, db:clean().dropped.t)
    support.raises("expired", function() db:restore_table("t", 3) end)
    db:restore_table("t", 4)
    assert.are.equal(4, db:table("t"):get(1).n)
  end)
end)

describe("the background thread #threads", function()
  local function wait_until(condition)
    local deadline = os.time() + 60
    while not condition() do
      assert(os.time() < deadline, "the background thread did not get there")
      uv.sleep(5)
    end
  end

  it("drops a version only after its last reader has gone", function()
    local t = counting(4, UNREFERENCED)
    local first, last = t:at { version = 3 }, t:at { version = 3 }
    local worker <close> = support.open(scratch.dir, { maintenance_interval = 0.01 })
    wait_until(function() return #t:history() == 2 end)
    first:close()
    worker:table("t"):insert { id = 2 }
    wait_until(function() return support.versions(t)[2] == 5 end)

    assert.are.same({ 3, 5 }, support.versions(t))
    assert.are.equal(3, last:get(1).n)
    last:close()
    wait_until(function() return #t:history() == 1 end)
  end)
end)
