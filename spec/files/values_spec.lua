local support = require("spec.support")
local workbench = require("spec.files.workbench")

describe("a cell that its column would change", function()
  local bench = workbench(before_each, after_each)

  local function values()
    return support.pluck(bench.rows(), "v")
  end

  for _, case in ipairs {
    { "decimal(5,2)", "2.505", "2.51" },
    { "decimal(38,2)", "2.505", "2.51" },
    { "timestamp", "2021-03-04 10:00:00.1234567", "2021-03-04 10:00:00.123457" },
    { "timestamp", "1357034400.0000004", "2013-01-01 10:00:00" },
    { "double", "1.000000000000000001", 1 },
    { "double", "99999999999999.99", 99999999999999.98 },
    { "double", "9007199254740993", 2 ^ 53 },
    { "float", "0.500000001", 0.5 },
    { "float", "16777217", 2 ^ 24 },
  } do
    local type, cell, rounded = table.unpack(case)
    it(("is refused as %s in a %s, and rounds on request"):format(cell, type), function()
      local words = { "line 2, column 'v'", cell, "would not stay", "exact to false" }
      bench.refuses("v\n" .. cell, { types = { v = type } }, "invalid", table.unpack(words))
      bench.create { "v " .. type }
      bench.refuses("v\n" .. cell, nil, "invalid", table.unpack(words))
      bench.load("v\n" .. cell, { exact = false })
      assert.are.same({ rounded }, values())
    end)
  end

  it("is not one that only has more zeros, or is how a program prints the value", function()
    bench.create { "v decimal(5,2)", "f float", "at timestamp" }
    bench.load("v,f,at\n2.500,1.1,2021-03-04 10:00:00.250000000\n1e1,1.10000002,\n0,1.100000023841858,\n")
    assert.are.same({ "2.50", "10.00", "0.00" }, values())
    assert.are.equal(3, bench.db:table("t"):count { where = { f = 1.1 } })
  end)

  it("is no double that is printed with any number of digits that tells it apart", function()
    support.seed()
    local reals = support.generate(1, 2000, function() return math.random() * 10.0 ^ math.random(-25, 25) end)
    local lines = support.generate(1, #reals, function(i)
      return ("%%.%de"):format(math.random(16, 22)):format(reals[i])
    end)
    bench.load("v\n" .. table.concat(lines, "\n"))
    assert.are.same(reals, values())
  end)

  it("rounds on request to the double that Lua reads", function()
    support.seed()
    local cells = support.generate(1, 3000, function(i)
      -- The odd ones are halfway between two doubles, or next to that.
      local digits = i % 2 == 0 and tostring(math.random(1 << 50, math.maxinteger))
        or math.random(1 << 52, 1 << 53) .. math.random(499, 501)
      local point = i % 2 == 0 and math.random(#digits - 1) or #digits - 3
      return digits:sub(1, point) .. "." .. digits:sub(point + 1)
    end)
    bench.load("v\n" .. table.concat(cells, "\n"), { exact = false })
    assert.are.same(support.generate(1, #cells, function(i) return tonumber(cells[i]) end), values())
  end)

  it("is refused as a code where an earlier load guessed the type", function()
    bench.load("id,v\n1,10001\n")
    bench.db:table("t"):rename_column("id", "key")
    bench.db:close()
    bench.db = support.open(bench.dir)
    for _, code in ipairs { "02139", "+44" } do
      bench.refuses("v\n" .. code, nil, "invalid", "line 2, column 'v'", code, "option types", "evolve")
    end
    bench.load("v\n07\n", { types = { v = "bigint" } })
    bench.load("v\n08\n", { exact = false })
    bench.load("v,added\n02139,1\n", { evolve = true })
    assert.are.same({ "10001", "7", "8", "02139" }, values())
    bench.refuses("added\n01\n", nil, "invalid", "'01'")
  end)

  it("is refused as a code by a stage too", function()
    bench.load("v\n10001\n")
    local stage <close> = require("lamina").stage(bench.dir:file("db"), "t")
    support.raises("invalid", function() stage:load(bench.dir:write("zip.csv", "v\n02139\n")) end, "02139")
  end)

  it("is a number where the user declared the type", function()
    bench.create { "v int" }
    bench.load("v\n07\n+8\n")
    bench.db:load("stated", bench.dir:write("first.csv", "v\n1\n"), { types = { v = "bigint" } })
    bench.db:load("stated", bench.dir:file("data.csv"))
    assert.are.same({ 7, 8 }, values())
    assert.are.same({ 1, 7, 8 }, support.pluck(support.rows(bench.db:table("stated")), "v"))
  end)

  it("is refused for a second currency sign", function()
    bench.create { "v decimal(9,2)" }
    bench.refuses("v\n1.50\n2.50\n$3.50\n€4.50\n", nil, "invalid", "line 5", "another currency")
    bench.load("v\n1.50\n2.50\n-$3.50\n")
    assert.are.same({ "1.50", "2.50", "-3.50" }, values())
  end)

  it("is in Unix seconds only for a declared column, and not if all could be days and hours", function()
    bench.load("v\n2021-03-04 10:00\n")
    bench.refuses("v\n1357034400\n", nil, "invalid", "line 2", "Unix seconds")
    local declared = { types = { v = "timestamp" }, mode = "overwrite" }
    bench.refuses("v\n2021030410\n2021030411\n", declared, "invalid", "line 2", "Unix seconds")
    bench.load("v\n2021030410\n2021030499\n", declared)
    assert.are.same({ "2034-01-16 13:20:10", "2034-01-16 13:21:39" }, values())
  end)

  it("is refused as the value of a partition", function()
    local options = { partition = { p = "1.25" }, types = { p = "decimal(3,1)" } }
    bench.refuses("v\n1\n", options, "invalid", "column 'p'", "would not stay")
  end)
end)

describe("the option timezone", function()
  local bench = workbench(before_each, after_each)
  local BERLIN = { timezone = "Europe/Berlin" }

  it("places the times that have no offset, and leaves dates alone", function()
    bench.load("at,day\n2021-01-15 12:00,2021-01-15\n2021-07-15 12:00:00.5,\n2021-07-15,\n"
      .. "2021-07-15T12:00Z,\n2021-07-15 12:00-05:00,\n2100-07-15 12:00,\n", BERLIN)
    assert.are.same({
      "2021-01-15 11:00:00", "2021-07-15 10:00:00.500000", "2021-07-14 22:00:00", "2021-07-15 12:00:00",
      "2021-07-15 17:00:00", "2100-07-15 10:00:00",
    }, support.pluck(bench.rows(), "at"))
    assert.are.equal("2021-01-15", bench.rows()[1].day)
  end)

  it("takes an offset, and applies to JSON and to a partition's value", function()
    bench.load('{"at":"2021-01-15T12:00:00"}\n',
      { timezone = "+05:30", partition = { p = "2021-01-01 12:00" }, types = { p = "timestamp" } })
    assert.are.same({ { at = "2021-01-15 06:30:00", p = "2021-01-01 06:30:00" } }, bench.rows())
  end)

  it("refuses a time that the clocks skip or repeat, unless told to choose", function()
    bench.refuses("at\n2021-03-28 02:30\n", BERLIN, "invalid", "line 2", "does not exist", "timezone")
    bench.refuses("at\n2021-10-31 02:00\n", BERLIN, "invalid", "line 2", "is ambiguous", "timezone")
    bench.load("at\n2021-03-28 01:59\n2021-03-28 03:00\n2021-10-31 01:59\n2021-10-31 03:00\n", BERLIN)
    bench.load("at\n2021-03-28 02:30\n2021-10-31 02:00\n", { timezone = "Europe/Berlin", exact = false })
    assert.are.same({
      "2021-03-28 00:59:00", "2021-03-28 01:00:00", "2021-10-30 23:59:00", "2021-10-31 02:00:00",
      "2021-03-28 01:30:00", "2021-10-31 00:00:00",
    }, support.pluck(bench.rows(), "at"))
  end)

  it("refuses a zone that it does not know, and a time that leaves the calendar", function()
    for _, zone in ipairs { "Mars/Olympus", "", "UTC+2", "/etc/localtime", "Europe" } do
      bench.refuses("n\n1\n", { timezone = zone }, "invalid", "unknown time zone")
    end
    bench.refuses("at\n9999-12-31 23:00\n", { timezone = "-08:00" }, "invalid", "line 2", "9999")
  end)
end)
