-- The benchmark's checks and verdicts. Nothing here depends on how long anything takes.
local data = require("spec.bench.data")
local report = require("spec.bench.report")
local Session = require("spec.bench.session")
local support = require("spec.support")
local workload = require("spec.bench.workload")

describe("the benchmark's workload #slow", function()
  local dir, plan
  local every_step = setmetatable({}, { __index = function() return true end })

  setup(function()
    dir = support.temp_dir()
    plan = workload.plan(data.prepare(dir.path, nil, 300))
  end)

  teardown(function() dir:close() end)

  -- Runs it on SQLite, with one of the operations replaced by `faulty(sound, ...)`.
  local function run_with(operation, faulty)
    local directory <close> = support.temp_dir()
    -- SQLite's writers do not queue, so one may wait for all the syncs of the others.
    local session <close> = Session.open("sqlite", directory.path, { busy_timeout = 120 })
    local sound = session.engine[operation]
    session.engine[operation] = function(...) return faulty(sound, ...) end
    return pcall(workload.run, session, plan, every_step, 60)
  end

  it("accepts a sound engine", function()
    local succeeded, figures = run_with("get", function(sound, ...) return sound(...) end)
    assert.is_true(succeeded, figures)
    assert.are.equal(0, figures.writers_failed)
  end)

  for _, operation in ipairs { "insert", "update", "update_month", "upsert" } do
    it("notices a lost " .. operation, function()
      support.contains(select(2, run_with(operation, function() end)), operation .. ": wrong answer")
    end)
  end

  local misreadings = {
    group_by = function(groups) return { table.unpack(groups, 2) } end,
    count_late = function(count) return count + 1 end,
    get = function(row) return rawset(row, "dest", "nowhere") end,
    scan = function(seen) return rawset(seen, "total", seen.total + 1) end,
  }
  for operation, misread in pairs(misreadings) do
    it("notices a wrong " .. operation, function()
      local _, problem = run_with(operation, function(sound, ...) return misread(sound(...)) end)
      support.contains(problem, "wrong answer")
    end)
  end
end)

describe("the benchmark's report", function()
  local function render(lamina, sqlite)
    return report.render({ "lamina", "sqlite" }, { lamina = lamina, sqlite = sqlite })
  end

  it("compares the best runs, and says which targets are missed", function()
    local text = render({ { get = 9e-6 }, { get = 6e-6 } }, { { get = 8e-6 }, { get = 20e-6 } })
    support.contains(text, "| met: 0.75 × SQLite (≤ 1) | MISSED: 0.75 × SQLite (≤ 0.5) |")
    support.contains(text, "Final targets: 0 met, 1 missed, 0 not measured.")
  end)

  it("wants a rate high, and no failed commit in any run", function()
    local runs = { { writers = 250, writers_failed = 0 }, { writers = 100, writers_failed = 2 } }
    local text = render(runs, { { writers = 200 } })
    support.contains(text, "| met: 1.25 × SQLite (≥ 1) | MISSED: 1.25 × SQLite (≥ 1.5) |")
    support.contains(text, "MISSED: 2 (≤ 0)")
  end)

  it("draws the ratios to peers that have run, a rate as a time", function()
    local results = { lamina = { { get = 1, writers = 4, load = 1 } }, sqlite = { { get = 4, writers = 2 } } }
    local drawn = support.collect(require("spec.bench.chart").render(results):gmatch(">([%d.]+ × %a+)<"))
    assert.are.same({ "0.25 × SQLite", "0.50 × SQLite" }, drawn)
  end)

  it("gives ratios without verdicts when it is plain", function()
    local results = { lamina = { { get = 6e-6 } }, sqlite = { { get = 8e-6 } } }
    local text = report.render({ "lamina", "sqlite" }, results, true)
    support.contains(text, "| 0.75 × SQLite |\n")
    assert.is_nil(text:find("target"))
  end)

  it("passes no target whose peer did not run", function()
    local text = render({ { load = 1 } }, { { load = 9 } })
    support.contains(text, "First targets: 0 met, 0 missed, 1 not measured.")
  end)
end)

describe("the benchmark's command #slow", function()
  it("runs every step on Lamina", function()
    local arguments = { "spec/bench/main.lua", "--alone", "--rows=1500", "--runs=1", "--commits=5000" }
    local result = support.run("lamina-lua", arguments)
    assert.are.equal(0, result.status, result.stderr)
    for _, line in ipairs(require("spec.bench.targets")) do
      support.contains(result.stdout, "| " .. line[2] .. ", ")
    end
  end)
end)
