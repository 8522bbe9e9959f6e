-- The steps that take Lamina, and one peer, away from the workload's easy conditions. Each has a database of
-- its own.
local check = require("spec.bench.check")
local flights = require("spec.bench.flights")
local Remote = require("spec.bench.remote")
local Run = require("spec.bench.run")
local support = require("spec.support")
local system = require("spec.bench.system")

local strains = { STEPS = { "text_keys", "cold", "small_cache", "unsynced" } }

local PEERS = { text_keys = "duckdb", cold = "duckdb", small_cache = "duckdb", unsynced = "sqlite" }
local UNSYNCED_COMMITS = 20000

-- Each gets `start(settings)`, which opens the database in a new process and returns a run and its session.
local steps = {}

function steps.text_keys(start, plan)
  local run, _ <close> = start { text_key = true }
  local file = plan.dataset.scattered()
  run:each("text_load", "load", { file.path })
  run:check_table()
  run:query("many_groups", "group_by_pair", true, function()
    local seen = run:untimed("summarise")
    check.equal("the number of groups", seen.groups, file.groups)
    check.equal("the number of rows", seen.count, plan.dataset.count)
    check.equal("the checksum of the groups", seen.checksum, file.checksum)
    check.equal("the sum of the means being right", math.abs(seen.means - file.means) < 1e-3, true)
  end)
end

local function load_and_close(start, path)
  local run, _ <close> = start {}
  run:untimed("load", path)
  return run.session.directory
end

function steps.cold(start, plan)
  load_and_close(start, plan.dataset.path)
  for _ = 1, Run.TRIES do
    local run, _ <close> = start {}
    check.groups(run:each("first_query", "group_by", { true })[1], plan.first:by_carrier())
  end
end

-- The columns of the group-by alone may still fit in the cache. Those of the sums cannot.
function steps.small_cache(start, plan)
  local size = support.size(load_and_close(start, plan.dataset.tenfold()))
  local run, _ <close> = start { cache_mb = math.max(1, size // 4 >> 20) }
  local groups = plan.first:by_carrier()
  for _, group in pairs(groups) do
    group.n, group.known, group.sum = group.n * 10, group.known * 10, group.sum * 10
  end
  run:grouped("small_cache_group_by", "group_by", true, groups)
  run:query("small_cache_sums", "sum_all", true, function(sums)
    for _, name in ipairs(flights.NUMBERS) do
      check.equal("the sum of " .. name, sums[name], plan.first.sums[name] * 10)
    end
  end)
end

function steps.unsynced(start, plan)
  local run, _ <close> = start { sync = false }
  local count = math.min(UNSYNCED_COMMITS, plan.dataset.count)
  run:untimed("load", plan.dataset.path)
  run:insert("unsynced_insert", support.generate(1, count, function(i)
    local model = plan.inserts[i % #plan.inserts + 1][1]
    return { flights.changed(model, { id = plan.dataset.count + i }) }
  end))
  run:update("unsynced_update", support.generate(1, count, function(i)
    return flights.nth_update(i, plan.dataset.count)
  end))
end

-- Runs those of the chosen steps that are for this engine, and adds their figures.
function strains.run(engine, parent, plan, options, figures)
  for _, name in ipairs(strains.STEPS) do
    if options.only[name] and (engine == "lamina" or engine == PEERS[name]) then
      local directory <close> = system.scratch(parent)
      steps[name](function(settings)
        local session = Remote.open(engine, directory.path, settings)
        return Run.new(session, plan, options.budget, figures), session
      end, plan)
    end
  end
end

return strains
