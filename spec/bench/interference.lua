-- Times single look-ups in a database that is idle, and in one where another thread loads and merges.
local check = require("spec.bench.check")
local Lamina = require("spec.bench.engines.lamina")
local luv = require("luv")
local support = require("spec.support")
local system = require("spec.bench.system")

local interference = {}

local IDLE_SECONDS, PERCENTILE, BATCH = 1, 0.99, 100

-- Runs in a thread and a Lua state of its own. The deleted month gives the merge its work.
function interference.load_and_merge(directory, path)
  local engine <close> = Lamina.open(directory)
  local large = engine:create("large")
  engine.db:load("large", path)
  large:delete { where = { month = 1 } }
  engine.db:compact { table = "large" }
end

local function percentile_until(engine, plan, has_ended)
  local nanoseconds, now = {}, luv.hrtime
  repeat
    for _ = 1, BATCH do
      local id, started = math.random(plan.dataset.count), now()
      local row = engine:get(id)
      nanoseconds[#nanoseconds + 1] = now() - started
      check.equal("the key", row.id, id)
      check.equal("the delay", row.dep_delay or false, plan.first.delays[id])
    end
  until has_ended()
  table.sort(nanoseconds)
  return nanoseconds[math.ceil(#nanoseconds * PERCENTILE)] / 1e9
end

function interference.run(parent, plan, figures)
  local directory <close> = system.scratch(parent)
  local engine <close> = Lamina.open(directory.path)
  local path = plan.dataset.tenfold()
  engine:load(plan.dataset.path)
  engine:scan()
  local idle_end = system.now() + IDLE_SECONDS
  figures.idle_get = percentile_until(engine, plan, function() return system.now() > idle_end end)

  local ended = directory.path .. "/ended"
  local thread = luv.new_thread(function(database, file, mark)
    local ok, problem = pcall(require("spec.bench.interference").load_and_merge, database, file)
    require("spec.support").write_file(mark, ok and "" or tostring(problem))
  end, directory.path, path, ended)
  figures.busy_get = percentile_until(engine, plan, function() return luv.fs_stat(ended) end)
  thread:join()
  check.equal("the loader's error", support.read_file(ended), "")
end

return interference
