-- Several processes on one database, in Lamina and in SQLite.
local check = require("spec.bench.check")
local flights = require("spec.bench.flights")
local luv = require("luv")
local Remote = require("spec.bench.remote")
local Run = require("spec.bench.run")
local support = require("spec.support")
local system = require("spec.bench.system")

local processes = { STEPS = { "processes" } }

local WRITING_SECONDS, WATCHER_CACHE_MB, CHURN_ROUNDS = 1, 16, 20

local function nth_updates(first, last, plan)
  return support.generate(first, last, function(i) return flights.nth_update(i, plan.dataset.count) end)
end

local function write_together(run, writers)
  for index, writer in ipairs(writers) do
    writer:send("contend", { run.plan.writers[index] }, run.budget)
  end
  local committed, failed, started, ended = 0, 0, math.huge, 0
  for _, writer in ipairs(writers) do
    local result = writer:receive()
    for _, update in ipairs(result.committed) do
      run.model:set_delay(update.id, update.delay)
    end
    committed, failed = committed + #result.committed, failed + result.failed
    started, ended = math.min(started, result.started), math.max(ended, result.started + result.seconds)
  end
  run.figures.processes, run.figures.processes_failed = committed / (ended - started), failed
  run:check_table()
end

local function record(run, updates, done)
  for index = 1, done do
    run.model:set_delay(updates[index].id, updates[index].delay)
  end
end

-- The reader's pass lies within the writer's. The delays are the writer's to change meanwhile.
local function read_beside(run, figure, writer)
  local updates = nth_updates(1, 20000, run.plan)
  for _, ids in ipairs(run.plan.gets) do
    run.session:call("get", ids, run.budget)
    writer:send("call", "update", updates, WRITING_SECONDS)
    luv.sleep(200)
    local read = run.session:call("get", ids, WRITING_SECONDS / 2)
    record(run, updates, writer:receive().done)
    for index, row in ipairs(read.answers) do
      row.dep_delay = run.model:flight(ids[index]).dep_delay
      check.flight(row, run.model:flight(ids[index]))
    end
    run.figures[figure] = math.min(read.seconds / read.done, run.figures[figure] or math.huge)
  end
  run:check_table()
end

-- `watcher` reads all the while, and so has to follow every commit.
local function churn(run, writer, watcher, commits)
  local each = math.max(1, commits // CHURN_ROUNDS)
  for round = 1, CHURN_ROUNDS do
    local updates = nth_updates((round - 1) * each + 1, round * each, run.plan)
    record(run, updates, writer:call("update", updates, 3600).done)
    check.groups(watcher:call("group_by", { true }, 0).answers[1], run.model:by_carrier())
  end
end

function processes.run(engine, parent, plan, options, figures)
  if not options.only.processes or engine ~= "lamina" and engine ~= "sqlite" then return end
  local directory <close> = system.scratch(parent)
  local function open(settings) return Remote.open(engine, directory.path, settings) end
  local holder <close> = open()
  holder:call("load", { plan.dataset.path }, 0)
  local reader <close> = open()
  local run = Run.new(reader, plan, options.budget, figures)
  do
    local third <close> = open()
    local fourth <close> = open()
    write_together(run, { holder, reader, third, fourth })
  end
  read_beside(run, "get_beside", holder)
  local hasty <close> = open { sync = false }
  local watcher <close> = open { cache_mb = WATCHER_CACHE_MB }
  churn(run, hasty, watcher, options.commits // 10)
  read_beside(run, "get_beside_aged", holder)
  if engine == "lamina" then figures.follower_memory = watcher:call("peak_memory", { true }, 0).answers[1] end
end

return processes
