-- The benchmark's command line, which `./dev bench` runs. docs/performance.md describes the method.
local aging = require("spec.bench.aging")
local applications = require("spec.bench.applications")
local argparse = require("argparse")
local cases = require("spec.bench.cases")
local chart = require("spec.bench.chart")
local data = require("spec.bench.data")
local long_lives = require("spec.bench.long_lives")
local luv = require("luv")
local past_cache = require("spec.bench.past_cache")
local pauses = require("spec.bench.pauses")
local processes = require("spec.bench.processes")
local Remote = require("spec.bench.remote")
local report = require("spec.bench.report")
local strains = require("spec.bench.strains")
local support = require("spec.support")
local system = require("spec.bench.system")
local workload = require("spec.bench.workload")

local SQL_STEPS = { "analytics", "tpch" }
local STEPS = {}
for _, names in ipairs {
  workload.STEPS, strains.STEPS, processes.STEPS, cases.STEPS, { "aged", "applications", "python" },
  { "past_cache", "pauses", "long_lives" }, SQL_STEPS,
} do
  table.move(names, 1, #names, #STEPS + 1, STEPS)
end

local function positive(text)
  local number = math.tointeger(tonumber(text))
  if number and number > 0 then return number end
  return nil, ("'%s' is not a positive integer"):format(text)
end

local function step_set(text)
  local chosen = {}
  for _, name in ipairs(STEPS) do
    chosen[name] = false
  end
  for name in text:gmatch("[^,]+") do
    if chosen[name] == nil then return nil, ("there is no step '%s'"):format(name) end
    chosen[name] = true
  end
  return chosen
end

local function parse_options()
  local parser = argparse("./dev bench", "Times Lamina beside its peers, and checks every answer.")
    :epilog("Steps: " .. table.concat(STEPS, " "))
    :help_max_width(100)
  parser:argument("file", "nycflights13's flights.csv or .csv.xz (default: invented flights)"):args("?")
  parser:flag("--plain", "Print the figures without their targets, as the manual has them.")
  parser:mutex(
    parser:flag("--peers", "Run DuckDB and deltalake too."),
    parser:flag("--alone", "Run only Lamina, as for a profile.")
  )
  parser:option("--only", "The steps to run, with commas between."):argname("STEPS"):convert(step_set)
  parser:option("--rows", "Use only this many flights."):argname("N"):convert(positive)
  parser:option("--times", "Repeat the flights, and run fewer steps."):argname("N"):convert(positive)
  parser:option("--commits", "One-row commits that age a table.", "1000000"):argname("N"):convert(positive)
  parser:option("--runs", "Runs to take the best of.", "3"):argname("N"):convert(positive)
  parser:option("--budget", "Seconds after which a loop stops early.", "5"):argname("S"):convert(positive)
  parser:option("--dir", "Where the databases go; not a tmpfs.", luv.os_tmpdir()):argname("DIR")
  parser:option("--match", "Of analytics and tpch, only the queries whose names match.", "")
    :argname("REGEX")
  parser:option("--chart", "Draw the ratios to the peers into an SVG file."):argname("FILE")
  local options = parser:parse()
  local by_default = options.times and table.concat(workload.STEPS, ",") .. ",applications,analytics,tpch"
    or table.concat(STEPS, ",")
  if options.only and (options.only.analytics or options.only.tpch) and not options.peers then
    parser:error("analytics and tpch need --peers, since DuckDB checks their answers")
  end
  if options.only and options.only.python and not options.peers then parser:error("python needs --peers") end
  options.only = options.only or step_set(by_default)
  return options
end

local function progress(format, ...)
  io.stderr:write("bench: ", format:format(...), "\n")
end

-- Returns the figures of one run of the workload, and the engine's version.
local function run_engine(engine, parent, plan, options)
  local directory <close> = system.scratch(parent)
  local session <close> = Remote.open(engine, directory.path)
  local version = session:call("version", { true }, 0).answers[1]
  return workload.run(session, plan, options.only, options.budget), version
end

local function run_workload(scratch, dataset, options)
  local engines = options.alone and { "lamina" }
    or options.peers and { "lamina", "sqlite", "duckdb", "deltalake" }
    or { "lamina", "sqlite" }
  local plan = workload.plan(dataset)

  local results, versions = {}, {}
  for run = 1, options.runs do
    for index, engine in ipairs(engines) do
      progress("run %d of %d: %s", run, options.runs, report.NAMES[engine])
      local figures, version = run_engine(engine, scratch.path, plan, options)
      strains.run(engine, scratch.path, plan, options, figures)
      processes.run(engine, scratch.path, plan, options, figures)
      results[engine] = results[engine] or {}
      table.insert(results[engine], figures)
      versions[index] = ("%s %s"):format(report.NAMES[engine], version)
    end
  end
  for run = 1, options.runs do -- Last, since the disk stays busy for a while after them.
    progress("run %d of %d: Lamina against itself", run, options.runs)
    table.insert(results.lamina, cases.run(scratch.path, plan, options.only))
  end

  if options.only.applications then
    local count = (options.rows or 500000) * (options.times or 1)
    progress("an issue tracker of %d rows", count)
    table.insert(results.lamina, applications.run(scratch.path, count, {}))
  end

  if options.only.past_cache then
    local count = (options.rows or 1000000) * (options.times or 1)
    progress("%d rows past the cache", count)
    table.insert(results.lamina, past_cache.run(scratch.path, count, {}))
  end

  if options.only.pauses then
    progress("the worst of many commits")
    table.insert(results.lamina, pauses.run(scratch.path, dataset.count))
  end

  if options.only.long_lives then
    progress("long lives")
    table.insert(results.lamina, long_lives.run(scratch.path, math.min(1, (options.rows or 300000) / 300000)))
  end

  if options.only.aged then
    progress("%d commits", options.commits)
    table.insert(results.lamina, aging.run(scratch.path, plan, options))
  end

  print(("%d %s flights, best of %d; %s; %d cores of %s.\n"):format(plan.dataset.count,
    options.file and "given" or "invented", options.runs, table.concat(versions, ", "),
    luv.available_parallelism(), luv.cpu_info()[1].model))
  io.write(report.render(engines, results, options.plain))
  if options.chart then support.write_file(options.chart, chart.render(results)) end
end

-- It prints its own table.
local function run_sql(step, scratch, options)
  progress("%s", step)
  io.flush()
  local command = system.command {
    "env", "PYTHONPATH=" .. system.directory .. "/../..", os.getenv("LAMINA_PEERS_PYTHON"), "-m",
    "spec.bench.sql.main", step, scratch.path, "--scale=" .. (options.times or 1) / 10,
    "--runs=" .. options.runs + 2, "--budget=" .. options.budget, "--match=" .. options.match,
  }
  if not os.execute(command) then error(step .. " has failed", 0) end
end

local function run_python(scratch, options)
  progress("python")
  io.flush()
  local command = system.command {
    "env", "RUST_LOG=off", "PYTHONPATH=" .. support.program("../lib/python"),
    os.getenv("LAMINA_PEERS_PYTHON"), system.directory .. "/from_python.py", scratch.path .. "/flights.csv",
    scratch.path, tostring(options.runs),
  }
  if not os.execute(command) then error("python has failed", 0) end
end

local function main(options)
  local scratch <close> = system.scratch(options.dir)
  local others = false
  for step, chosen in pairs(options.only) do
    others = others or chosen and step ~= "analytics" and step ~= "tpch" and step ~= "python"
  end
  if others or options.only.analytics or options.only.python then
    progress("preparing the data")
    local dataset = data.prepare(scratch.path, options.file, options.rows, options.times)
    if others then run_workload(scratch, dataset, options) end
  end
  for _, step in ipairs(SQL_STEPS) do
    if options.peers and options.only[step] then run_sql(step, scratch, options) end
  end
  if options.peers and options.only.python then run_python(scratch, options) end
end

local succeeded, problem = pcall(main, parse_options())
if not succeeded then progress("%s", problem) end
os.exit(succeeded, true)
