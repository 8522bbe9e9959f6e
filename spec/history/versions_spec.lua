local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

local function count_at(t, point) return #support.rows_at(t, point) end

describe("versions", function()
  it("are numbered through the whole database, each later than the one before", function()
    local first, second = scratch:create("first", { "n int" }), scratch:create("second", { "n int" })
    local previous = second:history()[1]
    assert.are.equal(2, previous.version)
    for n = 1, 200 do
      local commit = (n % 3 == 0 and first or second):insert { n = n }
      assert.are.equal(previous.version + 1, commit.version)
      assert.is_true(previous.time < commit.time)
      previous = commit
    end
    assert.is_true(previous.time >= os.date("!%Y-%m-%d %H:%M:%S", os.time() - 600))
    assert.is_true(previous.time <= os.date("!%Y-%m-%d %H:%M:%S", os.time() + 600))
    assert.are.equal(203, scratch:reopen():table("first"):insert { n = 0 }.version)
  end)

  it("are not made by a commit that changes nothing", function()
    local t, empty = scratch:counters("t", 1, { owner = "sales" }), scratch:create("empty", { "n int" })
    for index, commit in ipairs {
      t:insert {},
      t:upsert {},
      t:update { set = { n = 1 }, where = { id = 9 } },
      t:delete { where = { id = 9 } },
      t:set { owner = "sales" },
      t:reset { "unset" },
      t:change_type("n", "int"),
      t:restore { version = 2 },
      empty:overwrite {},
      db:transaction(function() end),
    } do
      assert.are.same({ index, false, 3 }, { index, commit.changed, commit.version })
    end
    assert.are.same({ 1, 2 }, support.versions(t))
  end)

  it("of a table last from one of its commits to the next", function()
    local t = scratch:counters("t", 1)
    scratch:counters("other", 1)
    t:insert { id = 2 }
    assert.are.same({ 0, 1, 1, 1, 2 }, support.generate(1, 5, function(v) return count_at(t, v) end))
  end)

  it("beyond the latest, or before the table, are not found", function()
    scratch:counters("older", 1)
    local t = scratch:counters("t", 1)
    for _, point in ipairs { 5, 2, 0, { time = "2001-01-01" }, { tag = "never" } } do
      support.raises("not_found", function() count_at(t, point) end)
    end
    for _, point in ipairs { -1, 1.5, { version = 3, tag = "both" }, { time = "noon" }, { verson = 3 } } do
      support.raises("invalid", function() count_at(t, point) end)
    end
  end)

  it("show tables under the names that they had", function()
    scratch:counters("before", 1)
    db:rename_table("before", "after")
    local old <close> = db:at { version = 2 }
    assert.are.equal(1, old:table("before"):count())
    support.raises("not_found", function() old:table("after") end)
    support.raises("not_found", function() db:table("before") end)
    assert.are.equal(1, count_at(db:table("after"), 2))
    assert.are.same({ 1, 2, 3 }, support.versions(db:table("after")))
  end)

  it("stay as they are for a scan and a pin, whatever commits meanwhile", function()
    local t, seen = scratch:counters("t", 9000), 0
    local pinned <close> = t:at {}
    for row in t:scan() do
      if row.id == 1 then
        t:update { set = { n = 1 }, all = true }
        t:delete { where = { id = 9000 } }
        db:compact()
        t:overwrite { id = 1, n = 1 }
      end
      seen = seen + 1 + row.n
    end
    assert.are.same({ 9000, 9000 }, { seen, pinned:count { where = { n = 0 } } })
    support.raises("read_only", function() pinned:insert { id = 0 } end)
  end)
end)

describe("history", function()
  it("lists a table's commits with their counts, operations, messages and tags", function()
    local t = scratch:counters("t", 3)
    scratch:counters("other", 1)
    local commit = t:upsert({ { id = 1 }, { id = 4 } }, { message = "recount" })
    t:delete { where = { id = 2 } }
    t:rename_column("n", "m")
    db:tag("checked", commit.version)

    local history = t:history()
    assert.are.same({ 1, 2, 5, 6, 7 }, support.pluck(history, "version"))
    local entry = history[3]
    assert.are.same({ commit.time, 1, 1, 0 }, { entry.time, entry.inserted, entry.updated, entry.deleted })
    assert.are.same({ "recount", { "checked" } }, { entry.message, entry.tags })
    assert.are.same(
      { { "create_table" }, { "insert" }, { "insert", "update" }, { "delete" }, { "rename" } },
      support.pluck(history, "operations")
    )
    assert.are.same({ 2, 5, 6 }, support.pluck(t:history { from = 2, to = 6 }, "version"))
    assert.are.same({ 5, 6 }, support.pluck(t:history { from = 3, limit = 2 }, "version"))
  end)
end)

describe("a backfill", function()
  local t
  before_each(function()
    local definition = { columns = { { name = "n", type = "int" } }, versioned_on = "time" }
    t = db:create_table("t", definition, { time = "2020-01-01" })
    t:insert({ n = 1 }, { time = "2020-02-01T12:00:00+01:00" })
    t:insert({ n = 2 }, { time = "2020-03-01" })
  end)

  it("is read as of a time at the newest commit that is not after it", function()
    assert.are.equal(0, count_at(t, { time = "2020-02-01 10:59:59.999999" }))
    assert.are.equal(1, count_at(t, { time = "2020-02-01 11:00:00" }))
    assert.are.equal(1, count_at(t, { time = 1582000000 }))
    assert.are.equal(2, count_at(t, { time = "2999-01-01" }))
    support.raises("not_found", function() count_at(t, { time = "2019-12-31 23:59:59" }) end)
  end)

  it("shows its time as VERSION__ID in a table that is versioned on time", function()
    for _ = 1, 2 do
      local rows = support.rows(t, nil, { columns = { "VERSION__ID" } })
      assert.are.same({ "2020-02-01 11:00:00", "2020-03-01 00:00:00" }, support.pluck(rows, "VERSION__ID"))
      db:compact()
    end
  end)

  it("is refused unless it is after the last commit and not in the future", function()
    for _, time in ipairs { "2020-03-01", "2020-02-15", os.time() + 3600, "last week" } do
      support.raises("invalid", function() t:insert({ n = 3 }, { time = time }) end)
    end
    assert.are.equal(2, t:count())
  end)

  it("is refused when a later commit has overtaken it", function()
    local tx <close> = db:begin { time = "2020-04-01" }
    tx:table("t"):insert { n = 3 }
    t:insert({ n = 4 }, { time = "2020-05-01" })
    support.raises("invalid", function() tx:commit() end)
  end)
end)

describe("insert.mode = replace", function()
  it("makes each insert or load the whole content, and keeps the earlier ones as history", function()
    local t = scratch:counters("t", 2, { ["insert.mode"] = "replace" })
    t:insert { id = 2, n = 5 }
    db:load("t", scratch.dir:write("today.csv", "id,n\n7,1\n8,1\n9,1\n"))
    local function ids(version) return support.pluck(support.rows_at(t, version, "id"), "id") end
    assert.are.same({ { 1, 2 }, { 2 }, { 7, 8, 9 } }, support.generate(2, 4, ids))

    t:upsert { id = 10 }
    t:reset { "insert.mode" }
    t:insert { id = 11 }
    assert.are.same({ 7, 8, 9, 10, 11 }, ids(db:version()))
  end)
end)

describe("a tag", function()
  it("names a version of every table, makes none, and lasts", function()
    scratch:counters("first", 1)
    scratch:counters("second", 2)
    db:tag("early", 2)
    db:tag("release")
    assert.are.equal(4, db:version())
    db:table("second"):delete { all = true }

    db = scratch:reopen()
    assert.are.same({ early = 2, release = 4 }, db:tags())
    local view <close> = db:at { tag = "release" }
    assert.are.same({ 1, 2 }, { view:table("first"):count(), view:table("second"):count() })
    db:untag("early")
    assert.are.same({ release = 4 }, db:tags())
  end)

  it("cannot look like a number or a time, take a name twice, or name what is not there", function()
    local t = scratch:counters("t", 1)
    t:insert { id = 2 }
    t:expire { 2 }
    db:tag("v1.0", 3)
    for _, name in ipairs { "12", "2024-01-31", "2024-01-31 10:00:00", "" } do
      support.raises("invalid", function() db:tag(name, 3) end)
    end
    support.raises("exists", function() db:tag("v1.0", 1) end, "v1.0")
    support.raises("not_found", function() db:tag("future", 4) end)
    support.raises("expired", function() db:tag("gone", 2) end)
    support.raises("not_found", function() db:untag("never") end, "never")
    assert.are.same({ ["v1.0"] = 3 }, db:tags())
  end)
end)
