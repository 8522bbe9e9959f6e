local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

local SAMPLES = {
  ["boolean"] = true,
  ["int"] = -2147483648,
  ["bigint"] = math.maxinteger,
  ["float"] = 0.5,
  ["double"] = 0.1,
  ["decimal(5,2)"] = "-123.45",
  ["decimal(6,1)"] = "12345.6",
  ["decimal(9,0)"] = "123456789",
  ["decimal(12,2)"] = "1234567890.12",
  ["string"] = "12",
  ["binary"] = "12",
  ["date"] = "2013-01-01",
  ["timestamp"] = "2013-01-01 10:00:00.250000",
}

-- What each sample reads as after each change that is allowed.
local WIDENED = {
  ["boolean"] = { string = "true" },
  ["int"] = {
    bigint = -2147483648,
    double = -2147483648.0,
    ["decimal(12,2)"] = "-2147483648.00",
    string = "-2147483648",
  },
  ["bigint"] = { string = "9223372036854775807" },
  ["float"] = { double = 0.5, string = "0.5" },
  ["double"] = { string = "0.1" },
  ["decimal(5,2)"] = { ["decimal(12,2)"] = "-123.45", string = "-123.45" },
  ["decimal(6,1)"] = { ["decimal(12,2)"] = "12345.60", string = "12345.6" },
  ["decimal(9,0)"] = { ["decimal(12,2)"] = "123456789.00", string = "123456789" },
  ["decimal(12,2)"] = { string = "1234567890.12" },
  ["string"] = {},
  ["binary"] = {},
  ["date"] = { timestamp = "2013-01-01 00:00:00", string = "2013-01-01" },
  ["timestamp"] = { string = "2013-01-01 10:00:00.250000" },
}

describe("a type change", function()
  for from, sample in pairs(SAMPLES) do
    it("from " .. from .. " is allowed only where it keeps every value", function()
      for to in pairs(SAMPLES) do
        local t = scratch:create("to " .. to, { "x " .. from })
        local expected = WIDENED[from][to]
        if expected ~= nil then
          t:insert(support.generate(1, support.LARGE, function() return { x = sample } end))
          t:insert { { x = sample }, { x = lamina.null } }
          t:change_type("x", to)
          local rows = support.rows(t)
          assert.are.same({ expected, expected, {} }, { rows[1].x, rows[#rows - 1].x, rows[#rows] })
          assert.are.equal(math.type(expected), math.type(rows[1].x))
          assert.are.equal(support.LARGE + 1, t:count { where = { x = expected } })
        elseif to ~= from then
          support.raises("invalid", function() t:change_type("x", to) end, from, to)
          assert.are.same({ "x " .. from }, support.columns(t))
        end
      end
    end)
  end

  it("that is refused lists what is allowed", function()
    local t = scratch:create("t", { "x int" })
    local function change() t:change_type("x", "date") end
    support.raises("invalid", change, "bigint", "double", "decimal", "string")
  end)

  it("chains: a value, and a default, reads as if converted at each step", function()
    local t = scratch:create("t", { "id int" })
    t:insert { id = 1 }
    t:add_column { name = "x", type = "int", default = 7 }
    t:insert { id = 2, x = 1 }
    t:change_type("x", "decimal(12,2)")
    t:insert { id = 3, x = 2.5 }
    t:change_type("x", "decimal(14,3)")
    t:change_type("x", "string")
    t:insert { { id = 4, x = "3" }, { id = 5 } }
    for _ = 1, 2 do
      assert.are.same({ "7.000", "1.000", "2.500", "3", "7.000" }, support.pluck(support.rows(t, "id"), "x"))
      db:compact()
    end
  end)

  it("to string changes how old blocks compare, and not at old versions", function()
    local t = scratch:create("t", { "x int" })
    local numbers = t:insert(support.generate(10, 9 + support.LARGE, function(x) return { x = x } end))
    t:change_type("x", "string")
    for _ = 1, 2 do
      assert.are.equal(9, t:count { where = { x = { gt = "990" } } })
      assert.are.same({ { top = "999" } }, t:aggregate { select = { top = "max(x)" } })
      local before <close> = t:at { version = numbers.version }
      assert.are.equal(support.LARGE + 9 - 990, before:count { where = { x = { gt = 990 } } })
      t:insert { x = "1" }
      db:compact()
    end
  end)

  it("of a key goes only from int to bigint, and old rows are still found", function()
    local t = scratch:create("t", { "id int", "n int" }, { key = { "id" } })
    t:insert(support.generate(1, support.LARGE, function(id) return { id = -id, n = id } end))
    support.raises("invalid", function() t:change_type("id", "string") end, "id")
    support.raises("invalid", function() t:change_type("id", "double") end, "id")
    t:change_type("id", "bigint")
    t:insert { id = 1 << 40, n = 0 }
    assert.are.same({ 5, 0 }, { t:get(-5).n, t:get(1 << 40).n })
    support.raises("constraint", function() t:insert { id = -5 } end)
  end)
end)

describe("DDL", function()
  it("writes only metadata", function()
    local t = scratch:counters("t", support.LARGE)
    local parts = t:parts()
    t:add_column { name = "m", type = "int", default = 1 }
    t:rename_column("n", "count")
    t:change_type("count", "string")
    t:change_comment("count", "as text")
    t:drop_column("m")
    db:rename_table("t", "u")
    assert.are.same(parts, db:table("u"):parts())
  end)

  it("leaves every old version with its own columns", function()
    local t = scratch:counters("t", 1)
    local versions = {
      { db:version(), { id = 1, n = 0 } },
      { t:add_column { name = "m", type = "int", default = 4 }.version, { id = 1, n = 0, m = 4 } },
      { t:rename_column("n", "k").version, { id = 1, k = 0, m = 4 } },
      { t:change_type("m", "string").version, { id = 1, k = 0, m = "4" } },
      { t:drop_column("k").version, { id = 1, m = "4" } },
    }
    for _ = 1, 2 do
      for _, case in ipairs(versions) do
        local pinned <close> = scratch.db:table("t"):at { version = case[1] }
        assert.are.same({ case[2] }, support.rows(pinned, nil, { where = case[2] }))
      end
      scratch:reopen():compact()
    end
  end)

  it("never shows a dropped column's values under its name again", function()
    local t = scratch:counters("t", support.LARGE)
    local old_id = t:schema()[2].id
    t:drop_column("n")
    t:add_column { name = "n", type = "int" }
    assert.are.same({ id = 1 }, t:get(1))
    assert.are.equal(0, t:count { where = { n = 0 } })
    assert.are_not.equal(old_id, t:schema()[2].id)
  end)

  it("adds a NOT NULL column to a table with rows only with a default", function()
    local t = scratch:counters("t", 1)
    local column = { name = "must", type = "int", not_null = true }
    support.raises("constraint", function() t:add_column(column) end, "must")
    column.default = 1
    t:add_column(column)
    assert.are.equal(1, t:get(1).must)
  end)

  it("renames a key column, and a column to another case", function()
    local t = scratch:counters("t", 1)
    t:rename_column("id", "number")
    t:rename_column("n", "N")
    t:upsert { number = 1, n = 3 }
    assert.are.same({ number = 1, N = 3 }, t:get(1))
  end)

  it("refuses a taken or unknown name, and dropping a key or the last column", function()
    local t, single = scratch:counters("t", 1), scratch:create("single", { "only int" })
    local version = db:version()
    support.raises("exists", function() t:add_column { name = "N", type = "int" } end)
    support.raises("exists", function() t:rename_column("n", "ID") end)
    support.raises("exists", function() db:rename_table("t", "SINGLE") end)
    support.raises("invalid", function() t:rename_column("nope", "m") end, "nope")
    support.raises("invalid", function() t:rename_column("n", "VERSION__ID") end, "VERSION__ID")
    support.raises("invalid", function() t:change_comment("nope", "text") end, "nope")
    support.raises("invalid", function() t:drop_column("id") end, "id")
    support.raises("invalid", function() single:drop_column("only") end, "only")
    support.raises("not_found", function() db:drop_table("nope") end, "nope")
    assert.are.equal(version, db:version())
  end)

  it("does not disturb a scan that is under way", function()
    local t, seen = scratch:counters("t", 3), {}
    for row in t:scan() do
      if row.id == 1 then
        t:change_type("n", "string")
        t:rename_column("n", "m")
        db:drop_table("t")
      end
      seen[#seen + 1] = row
    end
    assert.are.same({ { id = 1, n = 0 }, { id = 2, n = 0 }, { id = 3, n = 0 } }, seen)
  end)
end)
