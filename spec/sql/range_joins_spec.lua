-- Joins by ranges try only the pairs that can match, and give what trying every pair gives.
local helper = require("spec.sql.helper")
local support = require("spec.support")

local lines, plan = helper.lines, helper.plan

-- Each makes a value of a type from a number, in the same order.
local TYPES = {
  int = "%s",
  double = "CASE %s WHEN 0 THEN -0.0e0 WHEN 60 THEN CAST('NaN' AS double) ELSE %s / 4e0 END",
  ["decimal(6,1)"] = "%s",
  ["decimal(38,2)"] = "iif(%s > 30, 100000000000000000000000000000, 0) + %s",
  date = "DATE '2024-01-01' + %s",
  string = "printf('a long%%03d', %s + 100) || substr(%s, 1, 0)",
}

local CONDITIONS = {
  "a.x BETWEEN b.lo AND b.hi",
  "b.x > a.lo AND a.hi > b.x",
  "a.lo <= b.hi AND b.lo < a.hi",
  "a.k = b.k AND a.x >= b.lo AND a.x < b.hi AND a.id <> b.id",
}

local function fill(db, name, type, count)
  local rows = {}
  for id = 1, count do
    local function sometimes(number)
      return math.random(12) == 1 and "NULL" or number
    end
    local lo = math.random(-20, 55)
    rows[id] = ("(%d, %s, %s, %s, %s)"):format(id, sometimes(math.random(2)), sometimes(math.random(-20, 60)),
      sometimes(lo), sometimes(math.min(lo + math.random(-2, math.random(3) ^ 3 // 1), 60)))
  end
  local function value(column)
    return ("CAST(%s AS %s) AS %s"):format(TYPES[type]:format(column, column), type, column)
  end
  db:exec(("CREATE OR REPLACE TABLE %s AS SELECT id, k, %s, %s, %s FROM (VALUES %s) AS v (id, k, x, lo, hi)")
    :format(name, value("x"), value("lo"), value("hi"), table.concat(rows, ", ")))
end

describe("a join by ranges", function()
  local function agrees(db, text)
    db:exec("SET lamina.pushdown = false")
    support.contains(plan(db, text), text:find("a.k = b.k") and "HASH" or "LOOP")
    local expected = lines(db, text)
    db:exec("SET lamina.pushdown = true")
    support.contains(plan(db, text), "RANGE")
    assert.is_true(#expected > 0)
    assert.same(expected, lines(db, text), text)
  end

  for _, types in ipairs {
    { "int", "int" },
    { "double", "double" },
    { "int", "double" },
    { "decimal(6,1)", "int" },
    { "decimal(38,2)", "decimal(38,2)" },
    { "date", "date" },
    { "string", "string" },
  } do
    it(("of %s and %s gives the pairs that trying each gives"):format(types[1], types[2]), function()
      support.seed()
      local db, _ <close> = helper.open()
      fill(db, "a", types[1], math.random(70, 130))
      fill(db, "b", types[2], math.random(70, 130))
      for _, condition in ipairs(CONDITIONS) do
        for _, join in ipairs { "INNER", "LEFT", "RIGHT", "FULL" } do
          agrees(db, ("SELECT a.id, b.id FROM a %s JOIN b ON %s ORDER BY 1, 2"):format(join, condition))
        end
      end
      for _, test in ipairs { "EXISTS", "NOT EXISTS" } do
        local form = "SELECT id FROM a WHERE %s (SELECT 1 FROM b WHERE %s) ORDER BY 1"
        local text = form:format(test, CONDITIONS[4])
        local found = lines(db, text)
        db:exec("SET lamina.pushdown = false")
        assert.same(lines(db, text), found)
        db:exec("SET lamina.pushdown = true")
      end
    end)
  end

  -- Trying each of these forty thousand million pairs would outlast the limit of the spec.
  for _, memory_mb in ipairs { 1024, 1 } do
    it(("joins large tables in %d MB, beside one interval that spans them all"):format(memory_mb), function()
      local db, _ <close> = helper.open("CREATE TABLE t (n int)", { memory_mb = memory_mb })
      db:table("t"):insert(support.generate(1, 200000, function(n) return { n = n * 7919 % 200000 } end))
      assert.same({ "799997" }, lines(db, [[SELECT count(*) FROM t a
        JOIN (SELECT n AS lo, n + 2 AS hi FROM t UNION ALL SELECT -1, 200000) b ON a.n BETWEEN lo AND hi]]))
    end)
  end
end)
