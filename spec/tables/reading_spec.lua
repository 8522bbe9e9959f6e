local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

local FLIGHTS = {
  { id = 1, carrier = "AA", delay = 10, fare = "100.10", day = "2013-01-01", full = true },
  { id = 2, carrier = "AA", delay = 70, fare = "200.20", day = "2013-01-02", full = false },
  { id = 3, carrier = "UA", delay = 120, fare = "0.05", day = "2013-02-01" },
  { id = 4, carrier = "UA", day = "2013-02-02" },
  { id = 5, carrier = "B6" },
  { id = 6, delay = -5, fare = "7.00", full = true },
}

for _, storage in ipairs { "recent rows", "merged rows" } do
  describe("reading " .. storage, function()
    local flights
    before_each(function()
      flights = scratch:create(
        "flights",
        { "id int", "carrier string", "delay int", "fare decimal(8,2)", "day date", "full boolean" },
        { key = { "id" } }
      )
      flights:insert(FLIGHTS)
      if storage == "merged rows" then
        db:compact()
      end
    end)

    it("filters alike in scan, count and aggregate", function()
      for _, case in ipairs {
        { { 1, 2 }, { carrier = "AA" } },
        { { 3, 4, 5 }, { carrier = { ne = "AA" } } },
        { { 1, 2, 5 }, { carrier = { lt = "U" } } },
        { {}, { carrier = "aa" } },
        { { 2, 3 }, { delay = { gt = 60, le = 120 } } },
        { { 2 }, { delay = { ge = 70, lt = 120 }, carrier = { any_of = { "AA", "UA" } } } },
        { {}, { carrier = { any_of = {} } } },
        { { 5, 6 }, { carrier = { any_of = { "B6", lamina.null } } } },
        { { 4, 5 }, { delay = lamina.null } },
        { { 4, 5 }, { delay = { is_null = true } } },
        { { 1, 2, 3, 6 }, { delay = { is_null = false } } },
        { { 1, 2, 3, 6 }, { delay = { ne = lamina.null } } },
        { { 2 }, { full = false } },
        { { 3, 4 }, { day = { ge = "2013-02-01" } } },
        { { 1 }, { fare = "100.1" } },
        { { 3, 6 }, { fare = { lt = 7.5 } } },
        { { 2 }, { id = 2, carrier = "AA" } },
        { {}, { id = 2, carrier = "UA" } },
        { { 2 }, { carrier = "AA", delay = 70, day = "2013-01-02", full = false } },
        { { 2 }, { id = 2, carrier = "AA", delay = 70, day = "2013-01-02", full = false } },
        { { 1, 3 }, { id = { any_of = { 3, 1, 3, 99 } } } },
        { { 1, 2, 3, 4, 5, 6 }, {} },
        -- A bound is compared as it is, and not rounded to the column's type.
        { { 1, 6 }, { delay = { lt = 10.5 } } },
        { {}, { delay = 10.5 } },
        { {}, { id = 1.5 } },
        { { 1, 2, 3, 6 }, { delay = { lt = 1 << 40 } } },
        { {}, { fare = "0.051" } },
        { { 3 }, { fare = { lt = "0.051" } } },
        { { 2, 4, 6 }, function(row) return row.id % 2 == 0 end },
      } do
        local ids, where = case[1], case[2]
        assert.are.same(ids, support.pluck(support.rows(flights, "id", { where = where }), "id"))
        assert.are.equal(#ids, flights:count { where = where })
        assert.are.same({ { n = #ids } }, flights:aggregate { where = where, select = { n = "count(*)" } })
      end
    end)

    it("gives the columns asked for, whatever the filter reads", function()
      for _, where in ipairs { { delay = 70 }, function(row) return row.delay == 70 end } do
        local rows = support.rows(flights, nil, { columns = { "carrier" }, where = where })
        assert.are.same({ { carrier = "AA" } }, rows)
      end
    end)

    it("stops at the limit, counted after the filter", function()
      assert.are.same({}, support.rows(flights, nil, { limit = 0 }))
      assert.are.equal(6, #support.rows(flights, nil, { limit = 7 }))
      for _, where in ipairs { { id = { gt = 3 } }, function(row) return row.id > 3 end } do
        assert.are.same({ FLIGHTS[4], FLIGHTS[5] }, support.rows(flights, nil, { where = where, limit = 2 }))
      end
    end)

    it("aggregates by group, leaving NULLs out of measures and keeping them as a group", function()
      local select = {
        rows = "count(*)",
        known = "count(delay)",
        mean = "avg(delay)",
        total = "sum(delay)",
        fares = "sum(fare)",
        day = "min(day)",
      }
      assert.are.same({
        { rows = 1, known = 1, mean = -5, total = -5, fares = "7.00" },
        { carrier = "AA", rows = 2, known = 2, mean = 40, total = 80, fares = "300.30", day = "2013-01-01" },
        { carrier = "B6", rows = 1, known = 0 },
        { carrier = "UA", rows = 2, known = 1, mean = 120, total = 120, fares = "0.05", day = "2013-02-01" },
      }, flights:aggregate { group_by = { "carrier" }, select = select })
      assert.are.equal(5, #flights:aggregate { group_by = { "carrier", "full" }, select = select })
    end)

    it("aggregates no rows to one row without groups, and to none with them", function()
      local query = { where = { id = 0 }, select = { n = "count(*)", top = "max(carrier)" } }
      assert.are.same({ { n = 0 } }, flights:aggregate(query))
      query.group_by = { "carrier" }
      assert.are.same({}, flights:aggregate(query))
    end)

    it("refuses a query that it cannot mean", function()
      for _, case in ipairs {
        { "dely", "count", { where = { dely = 1 } } },
        { "above", "count", { where = { delay = { above = 1 } } } },
        { "delay", "count", { where = { delay = "late" } } },
        { "day", "count", { where = { day = { lt = "2013-02-30" } } } },
        { "filter", "count", { filter = { delay = 1 } } },
        { "dely", "scan", { columns = { "dely" } } },
        { "limit", "scan", { limit = -1 } },
        { "median", "aggregate", { select = { m = "median(delay)" } } },
        { "dely", "aggregate", { select = { m = "sum(dely)" } } },
        { "carrier", "aggregate", { select = { m = "sum(carrier)" } } },
        { "carier", "aggregate", { group_by = { "carier" }, select = { n = "count(*)" } } },
      } do
        support.raises("invalid", function() flights[case[2]](flights, case[3]) end, case[1])
      end
    end)
  end)
end

describe("a sum", function()
  it("of integers is exact, and an error rather than wrapped", function()
    local t = scratch:create("t", { "n bigint" })
    t:insert { { n = math.maxinteger - 1 }, { n = 1 } }
    assert.are.equal(math.maxinteger, t:aggregate { select = { total = "sum(n)" } }[1].total)
    t:insert { n = 1 }
    support.raises("limit", function() t:aggregate { select = { total = "sum(n)" } } end)
    assert.is_near(2.0 ^ 63 / 3, t:aggregate { select = { mean = "avg(n)" } }[1].mean, 1e4)
  end)
end)

describe("a table that was only appended to", function()
  it("scans in the order written, across small and large writes, merges and reopening", function()
    local t, written = scratch:create("t", { "n int" }), {}
    for _, size in ipairs { 3, support.LARGE, 2, 9000, 1, 1000, 1000, 1000, 1000, 1000, 4 } do
      t:insert(support.generate(1, size, function()
        written[#written + 1] = #written * 7919 % 10007
        return { n = written[#written] }
      end))
    end
    assert.are.same(written, support.pluck(support.rows(t), "n"))
    db:compact()
    assert.are.same(written, support.pluck(support.rows(scratch:reopen():table("t")), "n"))
  end)

  it("answers a narrow filter from few blocks, and alike on any number of threads", function()
    scratch:create("t", { "n int", "g int" }):insert(support.generate(1, 50000, function(n)
      return { n = n, g = n % 2 }
    end))
    for _, threads in ipairs { 1, 4 } do
      db = scratch:reopen { threads = threads }
      local t = db:table("t")
      assert.are.equal(10, t:count { where = { n = { gt = 20000, le = 20010 } } })
      assert.are.equal(1, db:stats().blocks_read)
      assert.are.same(
        { { g = 0, total = 625025000 }, { g = 1, total = 625000000 } },
        t:aggregate { group_by = { "g" }, select = { total = "sum(n)" } }
      )
    end
  end)
end)

describe("a table with scattered dead rows", function()
  it("aggregates as its rows add up, at each version, while small commits keep coming", function()
    support.seed()
    local count, model, expected = 20000, {}, {}
    local t = scratch:create("t", { "id int", "sparse int", "dense int" }, { key = { "id" } })
    local function new_row(id)
      local sparse, dense = math.random(50) > 1 and id or nil, math.random(3) == 1 and id or nil
      model[id] = { id = id, sparse = sparse, dense = dense }
      return model[id]
    end
    local SELECT = {
      rows = "count(*)", known = "count(sparse)", sparse = "sum(sparse)", dense = "sum(dense)",
    }
    local function add_up()
      local totals = { rows = 0, known = 0, sparse = 0, dense = 0 }
      for _, row in pairs(model) do
        totals.rows, totals.known = totals.rows + 1, totals.known + (row.sparse and 1 or 0)
        totals.sparse, totals.dense = totals.sparse + (row.sparse or 0), totals.dense + (row.dense or 0)
      end
      return totals
    end
    t:insert(support.generate(1, count, new_row))
    for round = 1, 12 do
      for _ = 1, math.random(60) do
        local first = math.random(count)
        local last = first + (math.random(10) == 1 and math.random(200) or 0)
        t:delete { where = { id = { ge = first, le = last } } }
        for id = first, last do
          model[id] = nil
        end
        if math.random(2) == 1 then t:insert(new_row(first)) end
      end
      expected[db:version()] = add_up()
      assert.are.same(expected[db:version()], t:aggregate { select = SELECT }[1])
      if round == 6 then db:compact() end
    end
    for version, totals in pairs(expected) do
      local past <close> = t:at { version = version }
      assert.are.same(totals, past:aggregate { select = SELECT }[1])
    end
  end)
end)
