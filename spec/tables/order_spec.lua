local lamina = require("lamina")
local support = require("spec.support")

local function ids(source, options)
  return support.pluck(support.collect(source:scan(options)), "id")
end

describe("a scan in order", function()
  local dir, db, issues

  before_each(function()
    dir = support.temp_dir()
    db = support.open(dir)
    issues = db:create_table("issues", {
      columns = {
        { name = "id", type = "bigint" },
        { name = "owner", type = "string" },
        { name = "score", type = "double" },
      },
      key = "id",
    })
  end)

  after_each(function()
    db:close()
    dir:close()
  end)

  for _, index in ipairs { false, { "owner" }, { "owner", "score" } } do
    describe(index and "with an index on " .. table.concat(index, " and ") or "without an index", function()
      before_each(function()
        if index then
          issues:create_index { columns = index }
        end
        issues:insert { { id = 4, owner = "bo", score = -0.5 }, { id = 1, owner = "bo", score = 2 } }
        issues:insert { id = 6 }
        db:compact()
        issues:insert { { id = 3, owner = "al" }, { id = -2, owner = "b", score = 0 / 0 } }
        issues:insert { id = 5, score = 1 }
      end)

      it("goes by the key, both ways", function()
        assert.are.same({ -2, 1, 3, 4, 5, 6 }, ids(issues, { order_by = "id" }))
        assert.are.same({ 6, 5 }, ids(issues, { order_by = { { "id", "desc" } }, limit = 2 }))
        assert.are.same({ 3, 4 }, ids(issues, { after = { id = 2 }, limit = 2 }))
        assert.are.same({ 4, 3 },
          ids(issues, { order_by = { { "id", "desc" } }, where = { id = { gt = 1, lt = 5 } } }))
      end)

      it("has NULL lowest and NaN highest, and settles ties by the key", function()
        assert.are.same({ 5, 6, 3, -2, 1, 4 }, ids(issues, { order_by = "owner" }))
        assert.are.same({ 4, 1, -2, 3, 6, 5 }, ids(issues, { order_by = { { "owner", "desc" } } }))
        assert.are.same({ 3, 6, 4, 5, 1, -2 }, ids(issues, { order_by = "score" }))
        assert.are.same({ 5, 6, 3, -2, 1, 4 }, ids(issues, { order_by = { "owner", { "score", "desc" } } }))
      end)

      it("gives each row once when each page starts after the last row of the one before", function()
        for _, order_by in ipairs { "owner", { { "owner", "desc" } }, { "owner", { "score", "desc" } } } do
          for _, nulls in ipairs { false, true } do
            local paged, last = {}, nil
            repeat
              last = issues:scan { order_by = order_by, after = last, limit = 1, nulls = nulls } ()
              paged[#paged + 1] = last and last.id
            until not last
            assert.are.same(ids(issues, { order_by = order_by }), paged)
          end
        end
      end)

      it("passes over all ties if `after` has no key", function()
        assert.are.same({ 3, -2, 1, 4 }, ids(issues, { order_by = "owner", after = { owner = lamina.null } }))
        assert.are.same({ -2, 3, 6, 5 },
          ids(issues, { order_by = { { "owner", "desc" } }, after = { owner = "bo" } }))
      end)

      it("starts after a value that its column cannot hold without rounding it", function()
        assert.are.same({ 4, 5, 6 }, ids(issues, { after = { id = 3.5 } }))
        assert.are.same({ 3, 1, -2 }, ids(issues, { order_by = { { "id", "desc" } }, after = { id = 3.5 } }))
        assert.are.equal(6, #ids(issues, { after = { id = -1e30 } }))
        assert.are.same({}, ids(issues, { order_by = { { "id", "desc" } }, after = { id = -1e30 } }))
      end)

      it("takes conditions, functions and columns", function()
        local latest = { { "id", "desc" } }
        assert.are.same({ 4, 1 }, ids(issues, { where = { owner = "bo" }, order_by = latest }))
        assert.are.same({ 3, -2 }, ids(issues, { where = { owner = { lt = "bo" } }, order_by = "owner" }))
        assert.are.same({ 5, 6, 3 },
          ids(issues, { where = { owner = { any_of = { "al", lamina.null } } }, order_by = "owner" }))
        local function is_owned(row) return row.owner end
        assert.are.same({ { id = 4 }, { id = 3 } },
          support.collect(issues:scan { where = is_owned, order_by = latest, limit = 2, columns = { "id" } }))
      end)

      it("sees a transaction's own writes, and old versions", function()
        local version = db:version()
        local tx <close> = db:begin()
        local mine = tx:table("issues")
        mine:update { set = { owner = "a" }, where = { id = 4 } }
        mine:delete { where = { id = 5 } }
        assert.are.same({ 6, 4, 3, -2, 1 }, ids(mine, { order_by = "owner" }))
        tx:commit()
        local past <close> = issues:at { version = version }
        assert.are.same({ 5, 6, 3, -2, 1, 4 }, ids(past, { order_by = "owner" }))
      end)
    end)
  end

  it("reads only as far as its limit", function()
    issues:create_index { columns = { "owner" } }
    issues:insert(support.generate(1, 40000, function(n)
      return { id = n, owner = "o" .. n % 100, score = n * 7919 % 40009 }
    end))
    local function blocks(options, expected)
      local before = db:stats().blocks_read
      assert.are.same(expected, ids(issues, options))
      return db:stats().blocks_read - before
    end
    local latest = { { "id", "desc" } }
    assert.are.equal(1, blocks({ order_by = latest, limit = 2 }, { 40000, 39999 }))
    assert.are.equal(1, blocks({ after = { id = 20000 }, limit = 2 }, { 20001, 20002 }))
    assert.are.equal(1, blocks({ where = { owner = "o7" }, order_by = latest, limit = 2 }, { 39907, 39807 }))
    assert.are.equal(1,
      blocks({ order_by = "owner", after = { owner = "o1", id = 1 }, limit = 2 }, { 101, 201 }))

    local by_score = support.pluck(support.rows(issues, "score"), "id")
    assert.are.equal(5, blocks({ order_by = "score", limit = 700 }, table.move(by_score, 1, 700, 1, {})))
    assert.is_true(table.concat(by_score, " ") == table.concat(ids(issues, { order_by = "score" }), " "))

    -- So few rows pass that a scan takes over from the walk.
    local rare = { score = { lt = 30 } }
    assert.are.same(support.pluck(support.rows(issues, "id", { where = rare }), "id"),
      ids(issues, { where = rare, order_by = "id" }))
  end)

  it("leaves out the rows of a block that parts and tails have ended, at each version", function()
    issues:create_index { columns = { "owner" } }
    issues:insert(support.generate(1, 10000, function(n) return { id = n, owner = "o" .. n % 2 } end))
    local function every(step, last)
      return { id = { any_of = support.generate(1, last // step, function(n) return n * step end) } }
    end
    local versions = {
      issues:version(),
      issues:delete { where = every(7, 10000) }.version,
      issues:update { set = { owner = "o1" }, where = every(6, 10000) }.version,
      issues:delete { where = every(125, 10000) }.version,
    }
    for changes, version in ipairs(versions) do
      local expected = {}
      for id = 10000, 1, -1 do
        local gone = changes > 1 and id % 7 == 0 or changes > 3 and id % 125 == 0
        expected[#expected + 1] = not gone and (id % 2 == 1 or changes > 2 and id % 6 == 0) and id or nil
      end
      local past <close> = issues:at(version)
      assert.are.equal(table.concat(expected, " "),
        table.concat(ids(past, { where = { owner = "o1" }, order_by = { { "id", "desc" } } }), " "))
    end
  end)

  it("gives each row once when a condition refuses most of those in the index", function()
    local rows = {}
    for id = 1, 4000 do
      rows[id] = { id = id, owner = id % 7 == 0 and "m" or id % 2 == 0 and "a" or "z", score = id % 3 }
    end
    issues:insert(rows)
    local orders = {
      { "owner", "id" }, { "owner", { "id", "desc" } }, { { "owner", "desc" }, "id" },
      { "score" }, { { "score", "desc" } },
    }
    local all = support.collect(issues:scan { where = { owner = "m" } })
    local few = db:create_table("few", { columns = issues:schema(), key = "id" })
    few:insert(all)
    issues:create_index { columns = { "score", "owner" } }
    for _, order_by in ipairs(orders) do
      assert.are.same(ids(few, { order_by = order_by }),
        ids(issues, { where = { owner = "m" }, order_by = order_by }))
    end
  end)

  it("refuses what is no order", function()
    local function refused(options, words)
      support.raises("invalid", function() issues:scan(options) end, words)
    end
    refused({ order_by = "ownr" }, "ownr")
    refused({ order_by = { "id", "desc" } }, "desc")
    refused({ order_by = { { "id", "down" } } }, "down")
    refused({ order_by = { id = "desc" } }, "order_by")
    refused({ order_by = { "id", desc = true } }, "order_by")
    refused({ order_by = { { "id", desc = true } } }, "order_by")
    refused({ order_by = "owner", columns = { "id" }, after = { id = 1 } }, "has no 'owner'")
    refused({ order_by = "owner", after = { owner = {} } }, "'owner'")
    refused({ order_by = "id", after = { owner = "al" } }, "has no 'id'")
    refused({ order_by = "id", after = { id = "x" } }, "column 'id'")
    refused({ order_by = "owner", after = { ownr = "al" } }, "ownr")
    local notes = db:create_table("notes", { columns = { { name = "text", type = "string" } } })
    support.raises("invalid", function() notes:scan { after = { text = "a" } } end, "no primary key")
  end)
end)
