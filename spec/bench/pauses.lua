-- The worst of many commits of one size, beside their median, while the table grows.
local check = require("spec.bench.check")
local flights = require("spec.bench.flights")
local lamina = require("lamina")
local support = require("spec.support")
local system = require("spec.bench.system")

local pauses = {}

local ROWS_PER_COMMIT, COMMITS = 2000, 5000

local COLUMNS = {
  { name = "id", type = "bigint" },
  { name = "sensor", type = "string" },
  { name = "reading", type = "double" },
  { name = "n", type = "bigint" },
}

pauses.KEYS = {
  rising = function(index) return index end,
  random = flights.scatter,
}

-- Returns the seconds that each commit took. The rows are reused, so that the program makes no garbage.
function pauses.time_commits(db, key_of, commits)
  local t = db:create_table("readings", { columns = COLUMNS, key = "id" })
  local rows = support.generate(1, ROWS_PER_COMMIT, function(i) return { sensor = "sensor " .. i % 97 } end)
  local seconds, index = {}, 0
  for commit = 1, commits do
    for _, row in ipairs(rows) do
      index = index + 1
      row.id, row.reading, row.n = key_of(index), flights.scatter(index) % 10000 / 100, commit
    end
    seconds[commit] = system.time(t.insert, t, rows)
  end
  local totals = t:aggregate { select = { rows = "count(*)", n = "sum(n)" } }[1]
  check.equal("the number of rows", totals.rows, index)
  check.equal("the sum of the commits' numbers", totals.n, ROWS_PER_COMMIT * commits * (commits + 1) // 2)
  return seconds
end

-- Fewer flights than all make for fewer commits.
function pauses.run(parent, flight_count)
  local commits, figures = math.min(COMMITS, math.max(1, flight_count // 50)), {}
  for name, key_of in pairs(pauses.KEYS) do
    local directory <close> = system.scratch(parent)
    local db <close> = lamina.open(directory.path .. "/db")
    local seconds = pauses.time_commits(db, key_of, commits)
    table.sort(seconds)
    figures[name .. "_median"], figures[name .. "_pause"] = seconds[(commits + 1) // 2], seconds[commits]
  end
  return figures
end

return pauses
