-- What commit and merge policies cost, beside the same work on a table without them.
local check = require("spec.bench.check")
local flights = require("spec.bench.flights")
local Lamina = require("spec.bench.engines.lamina")
local lamina = require("lamina")
local luv = require("luv")
local Remote = require("spec.bench.remote")
local support = require("spec.support")
local system = require("spec.bench.system")

local policies = {}

local UPDATES, LOADS, THREADS, INCREMENTS = 2000, 5, 4, 1000

-- A load passes only if the policy has seen all of its rows.
local EVERY_ROW = [[return function(commit)
  local seen = 0
  for change in commit:changes() do
    if change.after.distance < 0 then return false, "a distance is negative" end
    seen = seen + 1
  end
  return seen >= commit.inserted, "rows are missing"
end]]

local function median(numbers)
  table.sort(numbers)
  return numbers[(#numbers + 1) // 2]
end

-- The two tables take turns, so that both meet the same state of the disk.
local function time_updates(parent, plan, settings, figures)
  local directory <close> = system.scratch(parent)
  local engine <close> = Lamina.open(directory.path, { policy_path = settings.policy_path })
  local tables, seconds = {}, { unguarded = {}, guarded = {} }
  for name in pairs(seconds) do
    tables[name] = engine:create(name)
    engine.db:load(name, plan.dataset.path)
  end
  tables.guarded:set(settings.properties)
  for index = 1, math.min(UPDATES, plan.dataset.count) do
    for _, name in ipairs(index % 2 == 0 and { "guarded", "unguarded" } or { "unguarded", "guarded" }) do
      engine.flights = tables[name]
      seconds[name][index] = system.time(engine.update, engine, flights.nth_update(index, plan.dataset.count))
    end
  end
  figures.unguarded_update, figures.guarded_update = median(seconds.unguarded), median(seconds.guarded)
  local negative = { set = { distance = -1 }, where = { id = 1 } }
  local _, refusal = pcall(tables.guarded.update, tables.guarded, negative)
  check.equal("the refusal of a negative distance", refusal.code, "constraint")
end

local function time_loads(parent, plan, figures)
  for _ = 1, LOADS do
    for _, figure in ipairs { "unguarded_load", "guarded_load" } do
      local directory <close> = system.scratch(parent)
      local names = figure == "guarded_load" and "append_only, bounded_loss" or nil
      local engine <close> = Lamina.open(directory.path, { properties = { ["commit.policy"] = names } })
      local seconds = system.time(engine.load, engine, plan.dataset.path)
      figures[figure] = math.min(seconds, figures[figure] or math.huge)
      check.equal("the number of rows", engine.flights:count(), plan.dataset.count)
    end
  end
end

local function time_audit(parent, plan, settings, figures)
  local directory <close> = system.scratch(parent)
  local session <close> = Remote.open("lamina", directory.path, settings)
  figures.audit = session:call("load", { plan.dataset.tenfold() }, 0).seconds
  figures.audit_memory = session:call("peak_memory", { true }, 0).answers[1]
end

-- Runs in a thread and a Lua state of its own, and returns how often a transaction had to run again.
function policies.increment(path)
  local db <close> = lamina.open(path)
  local attempts = 0
  for _ = 1, INCREMENTS do
    db:transaction(function(tx)
      attempts = attempts + 1
      tx:table("counter"):update { set = function(row) return { n = row.n + 1 } end, where = { id = 1 } }
    end)
  end
  return attempts - INCREMENTS
end

local function time_counter(parent, figures)
  local directory <close> = system.scratch(parent)
  local db <close> = lamina.open(directory.path .. "/db")
  local counter = db:create_table("counter", {
    columns = { { name = "id", type = "int" }, { name = "n", type = "bigint" } },
    key = "id",
    properties = { ["merge.policy"] = "counters", ["merge.counters"] = "n" },
  })
  counter:insert { id = 1, n = 0 }
  local started = system.now()
  local threads = support.generate(1, THREADS, function(number)
    return luv.new_thread(function(path, outcome)
      local _, retries = pcall(require("spec.bench.policies").increment, path)
      require("spec.support").write_file(outcome, tostring(retries))
    end, directory.path .. "/db", directory.path .. "/retries-" .. number)
  end)
  for _, thread in ipairs(threads) do
    thread:join()
  end
  figures.counter, figures.counter_retries = THREADS * INCREMENTS / (system.now() - started), 0
  for number = 1, THREADS do
    local outcome = support.read_file(directory.path .. "/retries-" .. number)
    figures.counter_retries = figures.counter_retries + assert(tonumber(outcome), outcome)
  end
  check.equal("the counter", counter:get(1).n, THREADS * INCREMENTS)
end

function policies.run(parent, plan, chosen, figures)
  local own <close> = support.temp_dir()
  own:write("commit/every_row.lua", EVERY_ROW)
  local settings = { policy_path = own.path, properties = { ["commit.policy"] = "every_row" } }
  if chosen.policies then
    time_updates(parent, plan, settings, figures)
    time_loads(parent, plan, figures)
    time_counter(parent, figures)
  end
  if chosen.audit then time_audit(parent, plan, settings, figures) end
end

return policies
