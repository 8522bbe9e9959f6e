local helper = require("spec.sql.helper")
local support = require("spec.support")

local KEYS = { planes = "tailnum", airports = "faa" }
local AFFINITIES = { bigint = "INTEGER", double = "REAL" }

local JOINS = {
  [[SELECT p.manufacturer, count(*), sum(f.distance) FROM flights f JOIN planes p USING (tailnum)
    GROUP BY 1 ORDER BY 1]],
  [[SELECT f.dest, coalesce(a.name, '?'), count(*), printf('%.6f', avg(f.arr_delay))
    FROM flights f LEFT JOIN airports a ON a.faa = f.dest GROUP BY 1 ORDER BY 1]],
  [[SELECT f.origin, w.precip > 0, count(*), sum(f.dep_delay) FROM flights f
    JOIN weather w ON w.origin = f.origin AND w.time_hour = f.time_hour GROUP BY 1, 2 ORDER BY 1, 2]],
  [[SELECT a.faa, count(*), max(p.seats) FROM weather w, airports a, planes p, flights f
    WHERE p.tailnum = f.tailnum AND a.faa = f.dest AND w.visib < 1 AND p.year < 2000
      AND (w.origin, w.month, w.day, w.hour) = (f.origin, f.month, f.day, f.hour) GROUP BY 1 ORDER BY 1]],
  [[SELECT count(*) FROM planes p
    WHERE NOT EXISTS (SELECT 1 FROM flights f WHERE f.tailnum = p.tailnum AND f.month = 1)]],
}

-- The commands with which the sqlite3 program reads a file into a table of the same columns.
local function import(name, file, schema)
  local declarations, blanks = {}, {}
  for index, column in ipairs(schema) do
    declarations[index] = column.name .. " " .. (AFFINITIES[column.type] or "TEXT")
    blanks[index] = ("%s = nullif(%s, '')"):format(column.name, column.name)
  end
  return ("CREATE TABLE %s (%s);\n.import --csv --skip 1 '%s' %s\nUPDATE %s SET %s;\n"):format(
    name, table.concat(declarations, ", "), file, name, name, table.concat(blanks, ", "))
end

describe("joins of the real flights #slow", function()
  it("give SQLite's answers", function()
    local db, scratch <close> = helper.open()
    local commands, answers = {}, {}
    for name, file in pairs {
      flights = support.unpack_data(scratch.dir, "flights.csv", pending),
      weather = support.unpack_data(scratch.dir, "weather.csv", pending),
      planes = support.data("planes.csv", pending),
      airports = support.data("airports.csv", pending),
    } do
      db:load(name, file, { key = KEYS[name] })
      commands[#commands + 1] = import(name, file, db:table(name):schema())
    end
    commands[#commands + 1] = "CREATE INDEX by_plane ON flights (tailnum);"
    for index, join in ipairs(JOINS) do
      commands[#commands + 1] = join .. ";"
      answers[index] = table.concat(helper.lines(db, join), "\n") .. "\n"
    end
    local sqlite = support.shell("sqlite3 -bail :memory:", { stdin = table.concat(commands, "\n") })
    assert.equal("", sqlite.stderr)
    assert.equal(sqlite.stdout, table.concat(answers))
  end)
end)
