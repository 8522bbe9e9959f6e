local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local MOST = ("9"):rep(38)

describe("a decimal of more than 18 digits", function()
  local scratch

  before_each(function() scratch = new_scratch() end)
  after_each(function() scratch:close() end)

  -- Runs the checks on rows in a tail, and again on a part after reopening.
  local function in_tail_and_part(name, check)
    check(scratch.db:table(name))
    scratch.db:compact()
    check(scratch:reopen():table(name))
  end

  local function fill(type, values, definition)
    local t = scratch:create("t", { "d " .. type, "n int" }, definition)
    t:insert(support.generate(1, #values, function(n) return { d = values[n], n = n } end))
    return t
  end

  local function column(t, where)
    return support.pluck(support.rows(t, "n", { where = where }), "d")
  end

  for type, cases in pairs {
    ["decimal(38,0)"] = {
      { MOST, MOST },
      { "-" .. MOST, "-" .. MOST },
      { math.mininteger, "-9223372036854775808" },
      { "18446744073709551616", "18446744073709551616" },
      { 1e37, "1" .. ("0"):rep(37) },
      { "-0.5", "-1" },
      { "-0.4", "0" },
    },
    ["decimal(38,38)"] = {
      { "-0." .. MOST, "-0." .. MOST },
      { "5e-39", "0." .. ("0"):rep(37) .. "1" },
      { 0.1, "0.1" .. ("0"):rep(37) },
    },
    ["decimal(19,2)"] = { { "99999999999999999.994", "99999999999999999.99" }, { 2.675, "2.68" } },
  } do
    it("keeps every digit of " .. type .. ", and rounds extra places half away from zero", function()
      fill(type, support.pluck(cases, 1))
      in_tail_and_part("t", function(t) assert.are.same(support.pluck(cases, 2), column(t)) end)
    end)
  end

  it("refuses what does not fit", function()
    local t = scratch:create("t", { "d decimal(38,0)", "e decimal(19,2)" })
    for _, row in ipairs {
      { d = "1e38" }, { d = MOST .. ".5" }, { d = "-" .. MOST .. "9" },
      { d = "340282366920938463463374607431768211457" },
      { d = 1e300 }, { d = 0 / 0 }, { d = "many" }, { d = true }, { e = "99999999999999999.995" },
      { e = math.maxinteger },
    } do
      support.raises("invalid", function() t:insert(row) end, "column '" .. next(row) .. "'")
    end
  end)

  it("is compared exactly, also with literals between or beyond its values", function()
    local near = "1000000000000000000000000000000"
    local values = { "-" .. near .. ".01", "-0.01", "0.00", near .. ".01", near .. ".02" }
    fill("decimal(38,2)", values):insert { n = 6 }
    in_tail_and_part("t", function(t)
      for _, case in ipairs {
        { near .. ".01", 4, 4 }, { near .. ".011", 1, 0 }, { { gt = near .. ".01" }, 5, 5 },
        { { ge = near .. ".011" }, 5, 5 }, { { le = near .. ".019" }, 1, 4 }, { { lt = 0 }, 1, 2 },
        { { gt = -0.011 }, 2, 5 }, { { lt = "1e60" }, 1, 5 }, { { gt = -math.huge }, 1, 5 },
        { { le = "-1e36" }, 1, 0 }, { { any_of = { 0, "-0.01", 5 } }, 2, 3 }, { { ne = values[5] }, 1, 4 },
      } do
        assert.are.same(table.move(values, case[2], case[3], 1, {}), column(t, { d = case[1] }))
      end
      assert.are.equal(1, t:count { where = { d = lamina.null } })
    end)
  end)

  it("lets a scan skip blocks, however small its values are", function()
    local t = fill("decimal(38,2)", support.generate(1, 30000, function(n) return n end))
    local skipped = scratch.db:stats().blocks_skipped
    assert.are.equal(2, t:count { where = { d = { gt = 29998 } } })
    assert.are.equal(skipped + 3, scratch.db:stats().blocks_skipped)
  end)

  it("is a key", function()
    local keys = support.generate(1, 2000, function(n) return ("%d%020d"):format(n % 2 * 2 - 1, n * 256) end)
    local t = fill("decimal(25,0)", keys, { key = { "d" } })
    t:upsert { { d = 0, n = -1 }, { d = keys[2], n = -2 } }
    in_tail_and_part("t", function(keyed)
      assert.are.same({ 7, -2, -1 }, { keyed:get(keys[7]).n, keyed:get(keys[2]).n, keyed:get(0.0).n })
      assert.is_nil(keyed:get(keys[7] .. ".1"))
      assert.are.same({ keys[3], keys[8] }, column(keyed, { d = { any_of = { keys[8], keys[3], 1 } } }))
      support.raises("constraint", function() keyed:insert { d = keys[9] } end, keys[9])
    end)
  end)

  it("is a partition", function()
    local t = fill("decimal(38,0)", { MOST, 0, MOST, lamina.null }, { partition_by = { "d" } })
    t:overwrite({ n = 9 }, { partition = { d = MOST } })
    in_tail_and_part("t", function(partitioned)
      assert.are.same({ { d = "0", n = 2 }, { n = 4 }, { d = MOST, n = 9 } }, support.rows(partitioned, "n"))
      assert.are.same({ MOST }, column(partitioned, { d = { gt = 0 } }))
    end)
  end)

  it("is a default, of rows from before its column too", function()
    local t = fill("int", { 1 })
    t:add_column { name = "e", type = "decimal(30,1)", default = "1e25" }
    t:add_column { name = "unset", type = "decimal(30,1)" }
    t:insert { n = 2 }
    t:change_type("e", "decimal(38,2)")
    in_tail_and_part("t", function(altered)
      local expected = "1" .. ("0"):rep(25) .. ".00"
      assert.are.same({ expected, expected }, support.pluck(support.rows(altered), "e"))
      assert.are.same({ { n = 0 } }, altered:aggregate { select = { n = "count(unset)", s = "sum(unset)" } })
    end)
  end)

  for _, chain in ipairs {
    { -7, "-7.00", "int", "decimal(19,2)" },
    { math.mininteger, "-9223372036854775808.0", "bigint", "decimal(20,1)" },
    { "-1.25", "-1.25", "decimal(18,2)", "decimal(19,2)" },
    { "-1.25", "-1.25" .. ("0"):rep(28), "decimal(3,2)", "decimal(22,20)", "decimal(38,30)" },
    { "-1.25", "-1.25" .. ("0"):rep(28), "decimal(3,2)", "decimal(38,30)", "string" },
  } do
    it("keeps the values through " .. table.concat(chain, ", ", 3), function()
      local values = support.generate(1, 1100, function(n) return n == 1 and chain[1] or lamina.null end)
      local t = fill(chain[3], values)
      t:insert { d = chain[1], n = 0 }
      for step = 4, #chain do
        t:change_type("d", chain[step])
      end
      in_tail_and_part("t", function(changed)
        assert.are.same({ chain[2], chain[2] }, column(changed, { d = chain[2] }))
      end)
    end)
  end

  it("is not made from a type that it cannot hold whole", function()
    local t = scratch:create("t", { "big bigint", "d decimal(30,2)" })
    support.raises("invalid", function() t:change_type("big", "decimal(20,2)") end, "19 or more digits")
    support.raises("invalid", function() t:change_type("d", "decimal(38,11)") end)
  end)

  describe("in an aggregate", function()
    it("is grouped in order, picked, summed and averaged", function()
      fill("decimal(30,1)", { "1e25", "-1e20", "0.1", "1e25", lamina.null, "-0.3" })
      in_tail_and_part("t", function(t)
        local large, low = "1" .. ("0"):rep(25) .. ".0", "-1" .. ("0"):rep(20) .. ".0"
        assert.are.same({
          { n = 1 }, { d = low, n = 1 }, { d = "-0.3", n = 1 }, { d = "0.1", n = 1 }, { d = large, n = 2 },
        }, t:aggregate { group_by = { "d" }, select = { n = "count(*)" } })
        local select = { low = "min(d)", sum = "sum(d)", mean = "avg(d)", high = "max(d)" }
        local all = t:aggregate { select = select }[1]
        assert.are.same({ low, "19999899999999999999999999.8", large }, { all.low, all.sum, all.high })
        assert.is_near(3.99998e24, all.mean, 1e10)
        assert.is_near(-0.1, t:aggregate { select = select, where = { d = { gt = -1, lt = 1 } } }[1].mean,
          1e-15)
      end)
    end)

    it("has an exact sum, however large the sums on the way are", function()
      local values = support.generate(1, 20001, function(n) return n <= 10001 and MOST or "-" .. MOST end)
      local t = fill("decimal(38,0)", values)
      assert.are.same({ { sum = MOST } }, t:aggregate { select = { sum = "sum(d)" } })
      for _, count in ipairs { 2, 4, 10001 } do
        local first = { n = { le = count } }
        support.raises("limit", function() t:aggregate { select = { sum = "sum(d)" }, where = first } end,
          "decimal(38,0)")
        assert.is_near(1e38, t:aggregate { select = { mean = "avg(d)" }, where = first }[1].mean, 1e23)
      end
    end)

    it("is the sum of narrow decimals that outgrows them", function()
      local most = "9999999999999999.99"
      local t = fill("decimal(18,2)", { most, most, "0.01" })
      assert.are.same({ { d = "0.01", sum = "0.01" }, { d = most, sum = "19999999999999999.98" } },
        t:aggregate { group_by = { "d" }, select = { sum = "sum(d)" } })
    end)
  end)
end)
