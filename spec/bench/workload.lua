-- The steps that every engine runs, in order, on one table.
local check = require("spec.bench.check")
local flights = require("spec.bench.flights")
local Model = require("spec.bench.model")
local Run = require("spec.bench.run")
local support = require("spec.support")

local workload = {}

local GETS, INSERTS, UPDATES, UPSERTS, WRITERS, COMMITS_PER_WRITER = 2000, 200, 100, 10000, 4, 100
local JUNE, JULY = 6, 7

-- Up to `count` different ids from 1 to `last`, in random order.
local function sample(count, last)
  local ids, taken = {}, {}
  while #ids < math.min(count, last) do
    local id = math.random(last)
    if not taken[id] then
      taken[id], ids[#ids + 1] = true, id
    end
  end
  return ids
end

-- Chooses the rows that the steps read and write, once for all engines and runs.
function workload.plan(dataset)
  math.randomseed(13)
  local count = dataset.count
  local gets = support.generate(1, Run.TRIES, function() return sample(GETS, count) end)
  local inserted, upserted = sample(INSERTS, count), sample(UPSERTS // 2, count)
  local wanted = {}
  for _, ids in ipairs { inserted, upserted, table.unpack(gets) } do
    for _, id in ipairs(ids) do
      wanted[id] = true
    end
  end
  local first = Model.read(dataset, wanted)

  local plan = { dataset = dataset, first = first, gets = gets, inserts = {}, updates = {}, upserts = {} }
  for index, id in ipairs(inserted) do
    plan.inserts[index] = { flights.changed(first.rows[id], { id = count + index }) }
  end
  for index, id in ipairs(sample(UPDATES, count)) do
    plan.updates[index] = { id = id, delay = 5000 + index }
  end
  for index, id in ipairs(upserted) do -- Half replace rows, and half are new.
    plan.upserts[index] = flights.changed(first.rows[id], { dep_delay = 2000 + index })
    plan.upserts[#upserted + index] = flights.changed(first.rows[id], { id = count + INSERTS + index })
  end
  plan.writers = support.generate(1, WRITERS, function() return {} end)
  for index, id in ipairs(sample(WRITERS * COMMITS_PER_WRITER, count)) do
    table.insert(plan.writers[index % WRITERS + 1], { id = id, delay = 7000 + index })
  end
  return plan
end

local steps = {}

-- All others need it, so it always runs.
function steps.load(run)
  run:each("load", "load", { run.plan.dataset.path })
  run.figures.size = support.size(run.session.directory)
  run:check_table()
end

function steps.group_by(run)
  run:grouped("group_by", "group_by", true, run.model:by_carrier())
end

function steps.filter(run)
  run:query("filter", "count_late", true, function(count)
    check.equal("the count", count, run.plan.first.late)
  end)
end

function steps.get(run)
  run:look_up("get", "get")
end

function steps.scan(run)
  run:query("scan", "scan", true, function(seen)
    check.equal("the number of rows", seen.count, run.plan.dataset.count)
    check.equal("the sum of delays", seen.total, run.plan.first.sums.dep_delay)
  end)
end

function steps.sql_group_by(run)
  run:grouped("sql_group_by", "query", flights.GROUP_BY, run.model:by_carrier())
end

function steps.sql_get(run)
  run:look_up("sql_get", "sql_get")
end

function steps.joins(run)
  for _, join in ipairs(flights.JOINS) do
    local joined = { table = join.table, key = join.key, path = run.plan.dataset.joined[join.table] }
    if joined.path and run.session:call("load_joined", { joined }, 0) then
      run:grouped("join_" .. join.table, "query", join.sql, run.plan.first.joined[join.table])
    end
  end
end

function steps.insert(run)
  run:insert("insert", run.plan.inserts)
end

function steps.update(run)
  run:update("update", run.plan.updates)
end

function steps.update_month(run)
  run:each("update_month", "update_month", { JUNE })
  run.model:delay_month(JUNE)
  if select(2, run:each("update_month_by_function", "update_month_by_function", { JULY })) > 0 then
    run.model:delay_month(JULY)
  end
  run:check_table()
end

function steps.upsert(run)
  run:each("upsert", "upsert", { run.plan.upserts })
  for _, flight in ipairs(run.plan.upserts) do
    run.model:put(flight)
  end
  run:check_table()
end

function steps.group_by_after(run)
  run:grouped("group_by_after", "group_by", true, run.model:by_carrier())
end

function steps.first_version(run)
  run:grouped("first_version", "group_by_at_first", true, run.plan.first:by_carrier())
end

function steps.writers(run)
  local result = run.session:contend(run.plan.writers, run.budget)
  for _, update in ipairs(result.committed) do
    run.model:set_delay(update.id, update.delay)
  end
  run.figures.writers = #result.committed / result.seconds
  run.figures.writers_failed = result.failed
  run:check_table()
end

workload.STEPS = {
  "load", "group_by", "filter", "get", "scan", "sql_group_by", "sql_get", "joins",
  "insert", "update", "update_month", "upsert", "group_by_after", "first_version", "writers",
}

-- Runs the steps in the set `chosen` on a new session, and returns the figures.
function workload.run(session, plan, chosen, budget)
  local run = Run.new(session, plan, budget)
  for _, name in ipairs(workload.STEPS) do
    if chosen[name] or name == "load" then
      local succeeded, problem = pcall(steps[name], run)
      if not succeeded then error(("%s: %s"):format(name, problem), 0) end
    end
  end
  if session.name == "lamina" then run.figures.memory = run:untimed("peak_memory") end
  return run.figures
end

return workload
