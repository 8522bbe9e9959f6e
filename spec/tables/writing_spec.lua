local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

describe("a write", function()
  it("takes one row, an array or an iterator", function()
    local t, n = scratch:create("t", { "n int" }), 3
    t:insert { n = 1 }
    t:insert { { n = 2 }, { n = 3 } }
    t:insert(function()
      n = n + 1
      return n <= 5 and { n = n } or nil
    end)
    assert.are.same({ 1, 2, 3, 4, 5 }, support.pluck(support.rows(t), "n"))
  end)

  it("takes the result of a query, even an empty one", function()
    local t = scratch:counters("t", 2)
    assert.are.equal(2, t:insert(db:query("SELECT id + 2 AS id FROM t")).inserted)
    assert.is_false(t:insert(db:query("SELECT id FROM t WHERE id < 0")).changed)
  end)

  it("returns its commit", function()
    local t = scratch:counters("t", 5)
    local function counts(commit) return { commit.inserted, commit.updated, commit.deleted } end
    assert.are.same({ 1, 0, 0 }, counts(t:insert { id = 6 }))
    assert.are.same({ 0, 2, 0 }, counts(t:update { set = { n = 1 }, where = { id = { le = 2 } } }))
    assert.are.same({ 0, 0, 2 }, counts(t:delete { where = function(row) return row.n == 1 end }))
    local commit = t:overwrite { id = 7 }
    assert.are.same({ 1, 0, 4 }, counts(commit))
    assert.are.same({ db:version(), true, false }, { commit.version, commit.changed, commit.replayed })
  end)

  it("changes every row only when it says so", function()
    local t = scratch:counters("t", 2)
    support.raises("invalid", function() t:delete { where = { id = nil } } end, "all")
    support.raises("invalid", function() t:delete {} end, "all")
    support.raises("invalid", function() t:update { set = { n = 1 }, where = {} } end, "all")
    assert.are.equal(2, t:update { set = { n = 1 }, all = true }.updated)
    assert.are.equal(2, t:delete { all = true }.deleted)
  end)

  it("refuses an unknown column or option, and a row that is none", function()
    local t = scratch:counters("t", 1)
    support.raises("invalid", function() t:insert { id = 2, m = 1 } end, "m")
    support.raises("invalid", function() t:update { set = { nn = 1 }, all = true } end, "nn")
    support.raises("invalid", function() t:update { set = { ROW__ID = 9 }, all = true } end, "ROW__ID")
    support.raises("invalid", function() t:update { set = { n = "one" }, where = { id = 9 } } end, "'n'")
    support.raises("invalid", function() t:insert({ id = 2 }, { mesage = "hello" }) end, "mesage")
    support.raises("invalid", function() t:insert { { id = 2 }, 3 } end)
    support.raises("invalid", function() t:insert { { 2, 0 } } end)
    support.raises("invalid", function() t:insert("row") end)
    assert.are.equal(2, db:version())
  end)

  for _, size in ipairs { 3, support.LARGE } do
    it(("of %d rows reads the state before itself"):format(size), function()
      local t = scratch:create("t", { "n int" })
      t:insert(support.generate(1, size, function(n) return { n = n } end))
      local step, scan, _, _ <close> = t:scan()
      assert.are.equal(size, t:insert(function() return step(scan) end).inserted)
      local commit = t:update { set = function(row) return { n = row.n + 1 } end, where = { n = { ge = 1 } } }
      assert.are.equal(2 * size, commit.updated)
      assert.are.equal(2, t:count { where = { n = size + 1 } })
    end)

    it(("of %d rows leaves no trace when its function raises at the end"):format(size), function()
      local t, made = scratch:counters("t", size), size
      local failure = { code = "mine", message = "stop" }
      local function row_or_fail(id) return id % size == 0 and error(failure) or { id = id + 9000 } end

      support.raises("mine", function()
        t:insert(function()
          made = made + 1
          return row_or_fail(made)
        end)
      end)
      support.raises("mine", function()
        t:update { set = function(row) return row_or_fail(row.id) end, all = true }
      end)
      support.raises("mine", function() t:delete { where = function(row) return row_or_fail(row.id) end } end)

      assert.are.equal(2, db:version())
      assert.are.equal(size, t:count { where = { id = { le = size } } })
    end)
  end

  it("keeps a row's id through updates, and each of its versions at an address", function()
    local t = scratch:counters("t", 2)
    local inserted = db:version()
    local updated = t:update { set = { n = 1 }, where = { id = 2 } }.version
    for _ = 1, 2 do
      assert.are.same(
        { { id = 1, ROW__ID = 1, VERSION__ID = inserted }, { id = 2, ROW__ID = 2, VERSION__ID = updated } },
        support.rows(t, "id", { columns = { "id", "ROW__ID", "VERSION__ID" } })
      )
      assert.are.same({ id = 2, n = 0 }, t:fetch(inserted, 2))
      assert.are.same({ id = 2, n = 1 }, t:fetch(updated, 2))
      assert.is_nil(t:fetch(updated, 1))
      db:compact()
    end
  end)

  it("is a delta, which rewrites no stored part", function()
    local t = scratch:counters("t", support.LARGE)
    local part = t:parts()[1]
    t:update { set = { n = 1 }, where = { id = 1 } }
    t:insert(support.generate(2001, 2000 + support.LARGE, function(id) return { id = id } end))
    local parts = t:parts()
    assert.are.same({ part.id, part.bytes, support.LARGE }, { parts[1].id, parts[1].bytes, parts[1].rows })
  end)

  it("holds a value of many megabytes", function()
    local t = scratch:create("t", { "id int", "body binary" }, { key = { "id" } })
    local body = ("0123456789abcdef"):rep(1 << 18)
    t:insert { { id = 1, body = body }, { id = 2, body = "" } }
    db:compact()
    assert.is_true(body == scratch:reopen():table("t"):get(1).body)
  end)
end)

describe("many commits", function()
  it("are merged by the engine itself, and every version still reads", function()
    local t, versions = scratch:counters("t", support.LARGE), {}
    for round = 1, 45 do
      local where = round % 8 == 0 and { id = { le = 1000 } } or { id = { le = 1030 } }
      versions[round] = t:update { set = { n = round }, where = where }.version
    end
    local open = 0
    for _, part in ipairs(t:parts()) do
      open = open + (part.open and 1 or 0)
    end
    assert.is_true(open <= 33, "open parts: " .. open)
    for round, version in ipairs(versions) do
      local pinned <close> = t:at { version = version }
      assert.are.equal(round, pinned:get(1).n)
      assert.are.equal(support.LARGE, pinned:count())
    end
  end)
end)
