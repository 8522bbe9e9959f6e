local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

-- Each change as text like "3 update 1: 0 -> 5", with its version, row id and values of `n`.
local function told(...)
  local lines = {}
  for index, change in ipairs(support.collect(...)) do
    local before, after = change.before and change.before.n, change.after and change.after.n
    lines[index] = ("%d %s %d: %s -> %s"):format(change.version, change.op, change.row_id, before, after)
  end
  return lines
end

describe("the feeds", function()
  local t
  before_each(function()
    t = scratch:counters("t", 2) -- Versions 1 and 2.
    t:update { set = { n = 5 }, where = { id = 1 } }
    t:insert { id = 3, n = 0 }
    t:update { set = { n = 6 }, where = { id = 1 } }
    t:delete { where = { id = { ge = 2 } } }
  end)

  local EVERYTHING = {
    "2 insert 1: nil -> 0",
    "2 insert 2: nil -> 0",
    "3 update 1: 0 -> 5",
    "4 insert 3: nil -> 0",
    "5 update 1: 5 -> 6",
    "6 delete 2: 0 -> nil",
    "6 delete 3: 0 -> nil",
  }

  it("list every change after `from` up to `to`, in commit order", function()
    assert.are.same(EVERYTHING, told(t:changes { from = 0 }))
    assert.are.same({ EVERYTHING[3], EVERYTHING[4] }, told(t:changes { from = 2, to = 4 }))
    assert.are.same({}, told(t:changes { from = 6 }))
    assert.are.same({
      {
        version = 3,
        time = t:history()[3].time,
        op = "update",
        row_id = 1,
        before = { id = 1, n = 0 },
        after = { id = 1, n = 5 },
      },
    }, support.collect(t:changes { from = 2, to = 3 }))
  end)

  it("take tags and times as their ends", function()
    db:tag("start", 2)
    local range = { from = { tag = "start" }, to = { time = t:history()[4].time } }
    assert.are.same({ EVERYTHING[3], EVERYTHING[4] }, told(t:changes(range)))
  end)

  it("give the net difference in a diff", function()
    assert.are.same({ "5 update 1: 0 -> 6", "6 delete 2: 0 -> nil" }, told(t:diff { from = 2 }))
    assert.are.same({ "5 insert 1: nil -> 6" }, told(t:diff { from = 0 }))
    assert.are.same({}, told(t:diff { from = 4, to = 4 }))
    t:update { set = { n = 5 }, all = true }
    assert.are.same({ "6 delete 2: 0 -> nil" }, told(t:diff { from = 3 }))
  end)

  it("give a diff backwards too", function()
    local changes = support.collect(t:diff { from = 4, to = 2 })
    assert.are.same({ "update", "delete" }, support.pluck(changes, "op"))
    assert.are.same({ 5, 0 }, { changes[1].before.n, changes[1].after.n })
  end)

  it("refuse a range that is not there", function()
    support.raises("not_found", function() told(t:changes { from = 2, to = 7 }) end)
    support.raises("not_found", function() told(t:diff { from = 7 }) end)
    support.raises("invalid", function() told(t:changes { from = 4, to = 2 }) end)
  end)

  it("need every version for changes, and only the two ends for a diff", function()
    t:expire { 3, 4 }
    db:clean()
    support.raises("expired", function() told(t:changes { from = 2 }) end)
    support.raises("expired", function() told(t:diff { from = 3 }) end)
    support.raises("expired", function() told(t:diff { from = 2, to = 4 }) end)
    assert.are.same({ EVERYTHING[6], EVERYTHING[7] }, told(t:changes { from = 5 }))
    assert.are.same({ "5 update 1: 0 -> 6", "6 delete 2: 0 -> nil" }, told(t:diff { from = 2 }))
  end)

  it("are not changed by compaction, cleaning or reopening", function()
    db:compact()
    db:clean()
    assert.are.same(EVERYTHING, told(scratch:reopen():table("t"):changes { from = 0 }))
  end)

  it("show an overwrite as deletes and inserts", function()
    t:overwrite { id = 1, n = 9 }
    assert.are.same({ "7 delete 1: 6 -> nil", "7 insert 4: nil -> 9" }, told(t:changes { from = 6 }))
    assert.are.same({ "7 delete 1: 6 -> nil", "7 insert 4: nil -> 9" }, told(t:diff { from = 6 }))
  end)

  it("match columns by id, and use those at `to`", function()
    t:rename_column("n", "m")
    t:change_type("m", "string")
    t:add_column { name = "n", type = "int", default = 1 }
    assert.are.same({}, told(t:changes { from = 6 }))
    assert.are.same({}, told(t:diff { from = 6 }))
    t:update { set = { m = "seven" }, all = true }
    for _, feed in ipairs { "changes", "diff" } do
      local change = support.collect(t[feed](t, { from = 6 }))[1]
      assert.are.same({ id = 1, m = "6", n = 1 }, change.before)
      assert.are.same({ id = 1, m = "seven", n = 1 }, change.after)
    end
  end)

  it("keep the versions that they are reading", function()
    t:set { ["retention.policy"] = "unreferenced" }
    local seen = 0
    for _ in t:changes { from = 0 } do
      seen = seen + 1
      db:compact()
      db:clean()
    end
    assert.are.equal(#EVERYTHING, seen)
    db:clean()
    assert.are.same({ 7 }, support.versions(t))
  end)
end)

describe("a feed on a large table", function()
  it("reads what changed, and not the table", function()
    local t = scratch:counters("t", 100000)
    t:update { set = { n = 1 }, where = { id = 50000 } }
    local function reads_for(read)
      db = scratch:reopen()
      local before = db:stats().cache_misses
      read(db:table("t"))
      return db:stats().cache_misses - before
    end

    for _ = 1, 2 do
      local whole = reads_for(function(cold) cold:aggregate { select = { a = "avg(id)", b = "avg(n)" } } end)
      for _, feed in ipairs { "changes", "diff" } do
        local reads = reads_for(function(cold)
          assert.are.same({ "3 update 50000: 0 -> 1" }, told(cold[feed](cold, { from = 2 })))
        end)
        assert.is_true(reads < whole, ("%s read %d chunks, a scan %d"):format(feed, reads, whole))
      end
      db:compact()
    end
  end)
end)
