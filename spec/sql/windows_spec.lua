-- The engine's windows against SQLite's, which runs them all when pushdown is off.
local helper = require("spec.sql.helper")
local support = require("spec.support")

-- It has more rows than a batch, and partitions of one row, of a few and of thousands.
local SETUP = [[
  CREATE TABLE t AS WITH RECURSIVE c(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM c WHERE id < 9000)
  SELECT id, CASE WHEN id % 3 > 0 THEN 0 ELSE nullif(id * id % 2003, 9) END AS part,
    nullif(id * 31 % 101, 5) AS tie, nullif(id * 17 % 23, 0) AS n, CAST(id % 50 AS decimal(30,1)) AS wide,
    'text ' || nullif(id * 13 % 1009, 4) AS name
  FROM c
]]

local FRAMED = {
  "count(*)", "count(n)", "sum(n)", "sum(wide) FILTER (WHERE n > 9)", "avg(n)", "variance(n)", "median(n)",
  "min(n)", "max(name)", "first_value(name)", "last_value(n)",
}

local WINDOWS = {
  [""] = { "count(*)", "sum(n)", "max(name)" },
  ["PARTITION BY part ORDER BY tie DESC"] = {
    "sum(n)", "min(name)", "rank()", "dense_rank()", "percent_rank()", "cume_dist()",
  },
  ["PARTITION BY part ORDER BY tie RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING"] = { "sum(n)" },
  ["PARTITION BY part ORDER BY tie GROUPS CURRENT ROW"] = { "sum(n)", "count(*)" },
  ["PARTITION BY part ORDER BY tie, id"] = {
    "lag(name)", "lead(n, 3, id)", "lag(wide, 0)", "lead(n, 9000)", "ntile(7)",
    "row_number()", "row_number() + 0",
  },
}
for _, frame in ipairs {
  "2 PRECEDING AND 1 FOLLOWING", "UNBOUNDED PRECEDING AND 2 PRECEDING", "3 FOLLOWING AND 5 FOLLOWING",
  "CURRENT ROW AND UNBOUNDED FOLLOWING",
} do
  WINDOWS["PARTITION BY part ORDER BY name, id ROWS BETWEEN " .. frame] = FRAMED
end

describe("a window #slow", function()
  for window, calls in pairs(WINDOWS) do
    it(("(%s) gives what SQLite's gives, also if it spills"):format(window), function()
      local values = support.generate(1, #calls, function(index)
        local call, rest = calls[index]:match("^(.*%))(.*)$")
        return ("coalesce(CAST(%s OVER (%s)%s AS string), 'NULL')"):format(call, window, rest)
      end)
      local query = ("SELECT %s FROM t ORDER BY id"):format(table.concat(values, " || ' ' || "))
      local db, _ <close> = helper.open(SETUP)
      local cramped, _ <close> = helper.open(SETUP, { memory_mb = 1e-6 })
      support.contains("\n" .. helper.plan(db, query):gsub("SQLITE WINDOW", ""), " WINDOW ")
      local answer = helper.lines(db, query)
      assert.are.same(answer, helper.lines(cramped, query))
      db:exec("SET lamina.pushdown = false")
      assert.are.same(helper.lines(db, query), answer)
    end)
  end

  it("refuses an ntile without buckets", function()
    local db, _ <close> = helper.open(SETUP)
    helper.refuses(db, "SELECT ntile(0) OVER (ORDER BY id) FROM t", "invalid", "ntile", "positive integer")
  end)
end)
