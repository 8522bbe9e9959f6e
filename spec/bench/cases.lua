-- The steps that compare Lamina with itself: at ten times the size, after many rewrites, and so on.
local check = require("spec.bench.check")
local erasure = require("spec.bench.erasure")
local flights = require("spec.bench.flights")
local interference = require("spec.bench.interference")
local Lamina = require("spec.bench.engines.lamina")
local lamina = require("lamina")
local policies = require("spec.bench.policies")
local Remote = require("spec.bench.remote")
local row_history = require("spec.bench.row_history")
local support = require("spec.support")
local system = require("spec.bench.system")

local cases =
{ STEPS = { "tenfold", "ddl", "reclaim", "staging", "busy", "policies", "audit", "row_history", "erase" } }

local REWRITES, RENAMES = 20, 13

local function check_totals(source, plan, times)
  local totals = source:aggregate { select = { n = "count(*)", total = "sum(dep_delay)" } }[1]
  check.equal("the number of rows", totals.n, plan.dataset.count * times)
  check.equal("the sum of delays", totals.total, plan.first.sums.dep_delay * times)
end

-- Returns seconds and peak bytes.
local function load_apart(directory, path)
  local session <close> = Remote.open("lamina", directory)
  return session:call("load", { path }, 0).seconds, session:call("peak_memory", { true }, 0).answers[1]
end

local function median(numbers)
  table.sort(numbers)
  return numbers[(#numbers + 1) // 2]
end

-- In an order in which each can follow the last. They act on `column`, which holds data in the full table.
local DDL = {
  { "add_column", function(t, column) t:add_column { name = column .. "2", type = "int", default = 0 } end },
  { "change_type", function(t, column) t:change_type(column, "string") end },
  { "change_comment", function(t, column) t:change_comment(column, "about to go") end },
  { "rename_column", function(t, column) t:rename_column(column, "old_" .. column) end },
  { "drop_column", function(t, column) t:drop_column("old_" .. column) end },
  { "set", function(t, column) t:set { dropped = column } end },
  { "reset", function(t) t:reset { "dropped" } end },
}

-- The two tables take turns, so that both meet the same state of the disk.
local function time_ddl(engine, plan, figures)
  local db, samples = engine.db, {}
  local tables = { flights = engine.flights, empty = engine:create("empty") }
  local function on_both(operation, action)
    for _, name in ipairs { "empty", "flights" } do
      local figure = name == "empty" and operation .. "_empty" or operation
      samples[figure] = samples[figure] or {}
      table.insert(samples[figure], (system.time(action, name)))
    end
  end

  for _, column in ipairs(flights.NUMBERS) do
    if column ~= "dep_delay" then
      for _, ddl in ipairs(DDL) do
        on_both(ddl[1], function(name) ddl[2](tables[name], column) end)
      end
    end
  end
  check_totals(tables.flights, plan, 10)

  local suffix = ""
  for round = 1, RENAMES do
    on_both("rename_table", function(name) db:rename_table(name .. suffix, name .. round) end)
    suffix = tostring(round)
  end
  on_both("drop_table", function(name) db:drop_table(name .. suffix) end)
  check.equal("the number of tables", #db:tables(), 0)

  for figure, seconds in pairs(samples) do
    figures[figure] = median(seconds)
  end
end

-- Returns the seconds that it takes to write the database's flights to a new table, from Arrow in memory.
local function load_from_arrow(directory, plan)
  do
    local engine <close> = Lamina.open(directory)
    engine:create("from_arrow")
  end
  local result = support.run("../tests/arrow_load", { directory .. "/db", "flights", "from_arrow" })
  assert(result.status == 0, result.stderr)
  local engine <close> = Lamina.open(directory)
  check_totals(engine.db:table("from_arrow"), plan, 10)
  engine.db:drop_table("from_arrow")
  return tonumber(result.stdout)
end

local function run_tenfold(parent, plan, chosen, figures)
  local small <close> = system.scratch(parent)
  local large <close> = system.scratch(parent)
  figures.load_once = load_apart(small.path, plan.dataset.path)
  figures.load_tenfold, figures.tenfold_memory = load_apart(large.path, plan.dataset.tenfold())
  figures.load_arrow = load_from_arrow(large.path, plan)
  local engine <close> = Lamina.open(large.path)
  check_totals(engine.flights, plan, 10)
  if chosen.ddl then time_ddl(engine, plan, figures) end
end

local REWRITE = {
  after_overwrites = function(engine, plan)
    engine.db:load("flights", plan.dataset.path, { mode = "overwrite" })
  end,
  after_updates = function(engine, _, round)
    engine.flights:update { set = { year = 2013 + round }, all = true }
  end,
}

-- The policy is set last, so that `clean` has all of the history to remove.
local function run_reclaim(parent, plan, figures)
  for figure, rewrite in pairs(REWRITE) do
    local directory <close> = system.scratch(parent)
    local engine <close> = Lamina.open(directory.path)
    engine:load(plan.dataset.path)
    figures.fresh_size = support.size(directory.path)
    for round = 1, REWRITES do
      rewrite(engine, plan, round)
    end
    engine.flights:set { ["retention.policy"] = "unreferenced" }
    engine.db:clean {}
    figures[figure] = support.size(directory.path)
    check_totals(engine.flights, plan, 1)
  end
end

local function run_staging(parent, plan, figures)
  local directory <close> = system.scratch(parent)
  local engine <close> = Lamina.open(directory.path)
  local db, path = engine.db, plan.dataset.tenfold()
  for workers, name in ipairs { "one_worker", "two_workers" } do
    local target = engine:create(name)
    figures[name] = system.time(db.load, db, name, path, { workers = workers })
    check_totals(target, plan, 10)
  end

  local target = engine:create("staged", true)
  local seconds, receipt = system.time(function()
    local stage <close> = lamina.stage(engine.path, "staged")
    stage:load(path)
    return stage:finish()
  end)
  figures.stage = seconds
  figures.publish = system.time(target.publish, target, { receipt })
  check_totals(target, plan, 10)
end

-- Runs the steps in the set `chosen` in new directories under `parent`, and returns the figures.
function cases.run(parent, plan, chosen)
  local figures = {}
  if chosen.tenfold or chosen.ddl then run_tenfold(parent, plan, chosen, figures) end
  if chosen.reclaim then run_reclaim(parent, plan, figures) end
  if chosen.staging then run_staging(parent, plan, figures) end
  if chosen.busy then interference.run(parent, plan, figures) end
  policies.run(parent, plan, chosen, figures)
  if chosen.row_history then row_history.run(parent, 3 * plan.dataset.count, figures) end
  if chosen.erase then erasure.run(parent, plan, figures) end
  return figures
end

return cases
