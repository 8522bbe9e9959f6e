-- Erasing one row from ten times the flights, in a process of its own.
local check = require("spec.bench.check")
local Lamina = require("spec.bench.engines.lamina")
local Remote = require("spec.bench.remote")
local support = require("spec.support")
local system = require("spec.bench.system")

local erasure = {}

local CACHE_MB = 16

local function part_ids(directory)
  local engine <close> = Lamina.open(directory)
  return support.pluck(engine.flights:parts(), "id")
end

-- The load is followed by a part without the row, and a new version of the row in a tail.
local function prepare(directory, plan, id)
  local engine <close> = Lamina.open(directory)
  engine:load(plan.dataset.tenfold())
  engine.flights:update { set = { year = 0 }, where = { id = { le = math.min(id - 1, 5000) } } }
  engine.flights:update { set = { year = 0 }, key = { id } }
end

function erasure.run(parent, plan, figures)
  local directory <close> = system.scratch(parent)
  local rows = plan.dataset.count * 10
  prepare(directory.path, plan, rows // 2)
  local before = part_ids(directory.path)
  do
    local session <close> = Remote.open("lamina", directory.path, { cache_mb = CACHE_MB })
    local call = session:call("erase", { rows // 2 }, 0)
    check.equal("the number of erased rows", call.answers[1], 1)
    figures.erase = call.seconds
    figures.erase_memory = session:call("peak_memory", { true }, 0).answers[1] - (CACHE_MB << 20)
  end
  local after = part_ids(directory.path)
  check.equal("the part with the row being rewritten", after[1] ~= before[1], true)
  check.equal("the part without it", after[2], before[2])
  local engine <close> = Lamina.open(directory.path)
  local loaded <close> = engine.flights:at(engine.flights:history { newest_first = true }[4].version)
  check.equal("the rows of the first version", loaded:count { where = { id = { ge = 0 } } }, rows - 1)
end

return erasure
