-- Compares a fresh table with the same after many one-row commits, all kept.
local flights = require("spec.bench.flights")
local Remote = require("spec.bench.remote")
local Run = require("spec.bench.run")
local support = require("spec.support")
local system = require("spec.bench.system")

local aging = {}

local function measure(run, age)
  for _ = 1, Run.TRIES do
    run:untimed("close")
    run:each(age .. "_open", "reopen", { true })
  end
  run:grouped(age .. "_group_by", "group_by", true, run.model:by_carrier())
  run:look_up(age .. "_get", "get")
  run:update(age .. "_update", run.plan.updates)
end

-- Returns the last version.
local function churn(run, first, last)
  local rows = run.plan.dataset.count
  for index = first, last do
    local update = flights.nth_update(index, rows)
    run.model:set_delay(update.id, update.delay)
  end
  return run:untimed("churn", { first = first, last = last, rows = rows })
end

function aging.run(parent, plan, options)
  local directory <close> = system.scratch(parent)
  local run = Run.new(nil, plan, options.budget)
  local function in_new_process(settings, action)
    local session <close> = Remote.open("lamina", directory.path, settings)
    run.session = session
    action()
  end

  in_new_process({}, function() run:untimed("load", plan.dataset.path) end)
  local fresh_size = support.size(directory.path)
  in_new_process({}, function() measure(run, "fresh") end)

  local half, old_version, old_groups = options.commits // 2, nil, nil
  in_new_process({ sync = false }, function()
    old_version = churn(run, 1, half)
    old_groups = run.model:by_carrier()
    churn(run, half + 1, options.commits)
    run:grouped("live_group_by", "group_by", true, run.model:by_carrier())
    run:look_up("live_get", "get")
  end)
  in_new_process({}, function()
    measure(run, "aged")
    run:grouped("aged_old_group_by", "group_by_at", old_version, old_groups)
    run:untimed("compact")
  end)
  run.figures.bytes_per_update = (support.size(directory.path) - fresh_size) / options.commits
  return run.figures
end

return aging
