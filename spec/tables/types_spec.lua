local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

local NAN, INFINITY = 0 / 0, math.huge

-- For each type: values that read back as written, { written, read } pairs, and values that are refused.
local TYPES = {
  { "boolean", exact = { true, false }, refused = { "yes", 2, {} } },
  {
    "int",
    exact = { 0, -1, 2147483647, -2147483648 },
    converted = { { 7.0, 7 } },
    refused = { 2147483648, -2147483649, 1.5, NAN, INFINITY, "seven", true },
  },
  {
    "bigint",
    exact = { math.maxinteger, math.mininteger, (1 << 53) + 1, 0 },
    converted = { { 2.0 ^ 53, 1 << 53 } },
    refused = { 2.0 ^ 63, -0.5, NAN, "seven", false },
  },
  {
    "float",
    exact = { 0.5, -16777216.0, INFINITY },
    converted = { { 3, 3.0 }, { 0.1, (string.unpack("f", string.pack("f", 0.1))) } },
    refused = { 1e39, "half", true },
  },
  {
    "double",
    exact = { 0.1, 1.7976931348623157e308, 5e-324, -INFINITY },
    converted = { { 3, 3.0 } },
    refused = { "half", true },
  },
  {
    "decimal(10,2)",
    exact = { "3.50", "-0.01", "0.00", "99999999.99" },
    converted = {
      { 3, "3.00" },
      { 0.1, "0.10" },
      { "3.5", "3.50" },
      { "1.005", "1.01" },
      { "-1.005", "-1.01" },
      { "1.0049", "1.00" },
      { "-0.001", "0.00" },
      { 0.125, "0.13" },
    },
    refused = { "100000000", "99999999.995", 1e8, "1,5", "", "abc", NAN, INFINITY, true },
  },
  {
    "decimal(18,0)",
    exact = { "999999999999999999", "-999999999999999999" },
    refused = { "1000000000000000000", math.maxinteger },
  },
  {
    "string",
    exact = { "", "tea", " spaces ", "007", "żółć 日本語 🙂", "a\0b", ("long"):rep(300) },
    refused = { "\xff", "\xc3", "\xed\xa0\x80", true, {} },
  },
  { "binary", exact = { "", "\0\xff\xfe", "text" }, refused = { true, {} } },
  {
    "date",
    exact = { "2013-01-01", "1969-12-31", "2024-02-29", "0001-01-01", "9999-12-31" },
    refused = { "2023-02-29", "2013-13-01", "2013-04-31", "03/04/2021", "2013-01-01 10:00:00", "", true },
  },
  {
    "timestamp",
    exact = { "2013-01-01 10:00:00", "2013-01-01 10:00:00.000001", "1969-12-31 23:59:59.999999" },
    converted = {
      { "2013-01-01T10:00:00Z", "2013-01-01 10:00:00" },
      { "2013-01-01T00:30:00+01:00", "2012-12-31 23:30:00" },
      { "2013-01-01T10:00:00-05:30", "2013-01-01 15:30:00" },
      { "2013-01-01 10:00:00.5", "2013-01-01 10:00:00.500000" },
      { "20130101T103015.5+0100", "2013-01-01 09:30:15.500000" },
      { "2013-01-01T10Z", "2013-01-01 10:00:00" },
      { "2013-01-01", "2013-01-01 00:00:00" },
      { 1357034400, "2013-01-01 10:00:00" },
      { -0.5, "1969-12-31 23:59:59.500000" },
    },
    refused = {
      "2013-01-01 25:00:00", "2013-01-01 10:61:00", "2013-01-01 10", "20130101", "noon", 1e18, NAN, true,
    },
  },
}

for _, case in ipairs(TYPES) do
  describe("a column of type " .. case[1], function()
    local pairs_of_values = { { lamina.null, nil } }
    for _, value in ipairs(case.exact) do
      table.insert(pairs_of_values, { value, value })
    end
    for _, pair in ipairs(case.converted or {}) do
      table.insert(pairs_of_values, pair)
    end
    local function pair_of(id) return pairs_of_values[id % #pairs_of_values + 1] end

    it("gives back its values from small and large writes, also after merging and reopening", function()
      local t = scratch:create("t", { "id int", "value " .. case[1] }, { key = { "id" } })
      local function row(id) return { id = id, value = pair_of(id)[1] } end
      local function verify()
        local rows = support.rows(t)
        assert.are.equal(support.LARGE + 20, #rows)
        for _, found in ipairs(rows) do
          local expected = pair_of(found.id)[2]
          if expected ~= found.value or math.type(expected) ~= math.type(found.value) then
            assert.are.equal(tostring(expected), tostring(found.value))
            assert.are.equal(expected, found.value)
          end
        end
        for id = support.LARGE - 20, support.LARGE + 20 do
          assert.are.equal(pair_of(id)[2], t:get(id).value)
        end
      end

      t:insert(support.generate(1, support.LARGE, row))
      t:insert(support.generate(support.LARGE + 1, support.LARGE + 20, row))
      verify()
      t = scratch:reopen():table("t")
      verify()
      scratch.db:compact()
      verify()
    end)

    it("refuses what does not fit, names the column, and keeps nothing of the statement", function()
      local t = scratch:create("t", { "amount " .. case[1] })
      local version = t:insert { amount = case.exact[1] }.version
      for _, value in ipairs(case.refused) do
        support.raises("invalid", function()
          t:insert { { amount = case.exact[2] }, { amount = value } }
        end, "amount")
        support.raises("invalid", function() t:update { set = { amount = value }, all = true } end, "amount")
      end
      assert.are.equal(version, db:version())
      assert.are.same({ { amount = case.exact[1] } }, support.rows(t))
    end)
  end)
end

describe("NaN", function()
  for _, copies in ipairs { 1, support.LARGE } do
    it(("equals NaN and sorts above every number, among %d of each value"):format(copies), function()
      local t = scratch:create("t", { "x double" })
      local cycle = { NAN, INFINITY, 1.0, -NAN }
      t:insert(support.generate(1, 4 * copies, function(i) return { x = cycle[i % 4 + 1] } end))

      assert.are.equal(2 * copies, t:count { where = { x = NAN } })
      assert.are.equal(2 * copies, t:count { where = { x = { ne = NAN } } })
      assert.are.equal(2 * copies, t:count { where = { x = { gt = INFINITY } } })
      assert.are.equal(2 * copies, t:count { where = { x = { lt = NAN } } })
      assert.are.equal(3, #t:aggregate { group_by = { "x" }, select = { n = "count(*)" } })
      local range = t:aggregate { select = { low = "min(x)", high = "max(x)" } }[1]
      assert.are.equal(1.0, range.low)
      assert.is_true(range.high ~= range.high)
    end)
  end
end)

describe("NULL", function()
  it("reads as nil, or as lamina.null when asked", function()
    local t = scratch:create("t", { "id int", "note string" })
    t:insert { { id = 1, note = lamina.null }, { id = 2, note = "" } }
    assert.are.same({ { id = 1 }, { id = 2, note = "" } }, support.rows(t, "id"))
    assert.are.equal(lamina.null, support.rows(t, "id", { nulls = true })[1].note)
  end)
end)

describe("a type's name", function()
  it("may have any usual spelling, and reads back in Lamina's own", function()
    local t = scratch:create("t", { "a INTEGER", "b varchar(20)", "c Real", "d BLOB", "e NUMERIC(5, 1)" })
    assert.are.same({ "a bigint", "b string", "c double", "d binary", "e decimal(5,1)" }, support.columns(t))
  end)

  it("is refused when it is unknown or out of range", function()
    for _, name in ipairs { "money", "decimal(39,2)", "decimal(2,3)", "decimal(0,0)", "int(" } do
      support.raises("invalid", function() scratch:create("t", { "a " .. name }) end)
    end
    assert.are.same({}, db:tables())
  end)
end)
