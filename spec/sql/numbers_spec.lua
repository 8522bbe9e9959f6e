local helper = require("spec.sql.helper")
local support = require("spec.support")

local value = helper.value

-- SQLite 3.40 reads the first a bit too low.
local HARD = { "973.4514049", "5e-324", "2.2250738585072014e-308", "1.7976931348623157e308", "1e23",
  "9007199254740993.0", "123456789012345678901234567890" }

describe("a number in a statement", function()
  for _, text in ipairs(HARD) do
    it(("is the double that Lua makes of %s"):format(text), function()
      local db, _ <close> = helper.open("CREATE TABLE t (x double DEFAULT " .. text .. ")")
      db:table("t"):insert { { x = tonumber(text) }, {} }
      db:exec((("INSERT INTO t VALUES (N), ('N'), (-(-N)), (CAST(N AS double))"):gsub("N%f[')% ]", text)))
      for _, filter in ipairs { "x = %s", "x + 0 = %s", "x IN (1, %s)" } do
        assert.equal(6, value(db, "SELECT count(*) FROM t WHERE " .. filter:format(text)), filter)
      end
    end)
  end

  it("is the nearest double in long lists too", function()
    math.randomseed(support.seed())
    local db, _ <close> = helper.open("CREATE TABLE t (x double)")
    local texts = support.generate(1, 20000, function(index)
      local real = math.random() * 10.0 ^ (index % 2 == 0 and math.random(-3, 6) or math.random(-320, 307))
      return ("%." .. math.random(6, 20) .. "e"):format(real)
    end)
    db:exec("INSERT INTO t VALUES (" .. table.concat(texts, "), (") .. ")")
    for index, row in ipairs(db:query("SELECT x FROM t ORDER BY ROW__ID")) do
      assert(row.x == tonumber(texts[index]), texts[index])
    end
    assert.equal(#texts, value(db, "SELECT count(*) FROM t WHERE x IN (" .. table.concat(texts, ", ") .. ")"))
  end)

  it("is the double that round() makes of the same digits", function()
    local db, _ <close> = helper.open()
    for call, expected in pairs {
      ["0.9865121, 6"] = "0.986512",
      ["-973.45140491, 7"] = "-973.4514049",
      ["0.125, 2"] = "0.13",
      ["-2.5, 0"] = "-3.0",
      ["15.5, -1"] = "20.0",
      ["'7.25', 1"] = "7.3",
      ["-4503599627370000.0, 99"] = "-4503599627370000.0",
      ["1e300, 2"] = "1e300",
      ["NULL, 2"] = "NULL",
      ["1.5, NULL"] = "NULL",
    } do
      assert.equal(1, value(db, ("SELECT round(%s) IS %s"):format(call, expected)), call)
    end
  end)

  it("finds the decimal that it spells", function()
    local db, _ <close> = helper.open("CREATE TABLE t (short decimal(10,7), long decimal(18,7))")
    db:exec("INSERT INTO t VALUES (973.4514049, ((12345678901.2345678)))")
    assert.same({ "973.4514049|12345678901.2345678" },
      helper.lines(db, "SELECT * FROM t WHERE short = 973.4514049 AND long = 12345678901.2345678"))
  end)

  it("stays as it was written in names, text and the places of errors", function()
    local db, _ <close> = helper.open()
    local rows = db:query("SELECT 973.4514049, 1 + 5e-324, '973.4514049' AS text, 9007199254740993 AS whole")
    assert.same({ "973.4514049", "1 + 5e-324", "text", "whole" }, rows.columns)
    assert.same({ "973.4514049", 9007199254740993 }, { rows[1].text, rows[1].whole })
    helper.refuses(db, "SELECT 973.4514049 + nothing_here", "invalid", "column 22")
    helper.refuses(db, "SELECT 1 973.4514049", "invalid", "column 10")
  end)
end)
