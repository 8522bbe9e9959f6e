-- A bound value gives the answer that its literal gives.
local helper = require("spec.sql.helper")

describe("a value", function()
  local db, scratch

  setup(function()
    db, scratch = helper.open [[
      CREATE TABLE t (id int, f float, x double, d decimal(6,2), wide decimal(38,10), s string, ok boolean);
      INSERT INTO t VALUES (1, 0.1, 5, 0.07, 1234567890123456789012345678.5, '1', true),
        (2, 0.2, 6, 1.50, -0.5, '2', false), (3, 0.3, 7, 2, 0, '3', NULL)
    ]]
  end)

  teardown(function()
    local _ <close> = scratch
  end)

  local function gives(expected, text, ...)
    local arguments, count = { ... }, 0
    local written = text:gsub("%?", function()
      count = count + 1
      return (type(arguments[count]) == "string" and "'%s'" or "%s"):format(arguments[count])
    end)
    assert.same(expected, helper.lines(db, written), written)
    assert.same(expected, helper.lines(db, text, ...), text)
  end

  it("is a float beside one", function()
    gives({ "1", "2" }, "SELECT id FROM t WHERE f IN (?, ?)", 0.1, 0.2)
    gives({ "1" }, "SELECT id FROM t WHERE f IN (SELECT ?)", 0.1)
    gives({ "1" }, "SELECT id FROM t WHERE coalesce(f, ?) = ?", 0.5, 0.1)
    gives({ "1" }, "SELECT id FROM t WHERE f = ? + ?", 0.1, 0)
  end)

  it("is compared alike whatever else is in its list", function()
    gives({ "1" }, "SELECT id FROM t WHERE f IN (?, x, 123456789)", 0.1)
    gives({ "2" }, "SELECT id FROM t WHERE s IN (?, ?)", "01", 2)
    gives({ "1", "2" }, "SELECT id FROM t WHERE ok IN (?, ?)", "true", 0)
    gives({ "2" }, "SELECT id FROM t WHERE wide IN (0.00000000001, ?)", -0.5)
    gives({}, "SELECT id FROM t WHERE s NOT IN (?, NULL, ?)", "01", 2)
  end)

  it("is exact among its kind", function()
    gives({ "1" }, "SELECT id FROM t WHERE d = ? / ?", 0.7, 10)
    gives({ "1|1" }, "SELECT ? * ? = 0.3, -? * ? = -0.3", 0.1, 3, 0.1, 3)
    gives({ "1|1|1" }, "SELECT CAST(? / ? * 3 AS int), 1 / ? + 2.0 / 6 + 1 / 3.0 = 1, ? / 0 * 0 IS NULL",
      1.0, 3, 3.0, 1.5)
  end)

  it("is a double beside a column of integers, however that is compared", function()
    local text = "SELECT id * 0.1 = ?, id * 0.1 IN (?, 7), id * 0.1 > ? FROM t WHERE id = 3"
    gives({ "0|0|1" }, text, 0.3, 0.3, 0.3)
  end)

  it("may stand both in a result and in GROUP BY", function()
    local text = "SELECT id / ?, count(*) FROM t GROUP BY id / ?"
    gives({ "0|1", "1|2" }, text, 2, 2)
    assert.error_matches(function() db:query(text, 1, 2) end, "several values")
  end)

  it("keeps its type apart from a decimal of the same digits", function()
    gives({ "1.50|1.5" }, "SELECT max(CAST(1.50 AS decimal(3,2))), max(1.50) FROM t")
  end)
end)
