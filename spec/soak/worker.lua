-- One thread or process of the soak. It takes its roles in turn until the file `stop` appears.
local lamina = require("lamina")
local lfs = require("lfs")
local roles = require("spec.soak.roles")

local worker = {}

-- A small cache fills early, so it is not taken for a leak.
worker.OPTIONS = { sync = false, cache_mb = 4, maintenance_interval = 0.2, busy_timeout = 120 }

local ORDER = {
  "transfer", "audit", "come_and_go", "alter_and_restore", "expire_and_revert", "stage", "erase",
}

-- Closing it stops all workers, so that one that fails ends the soak at once.
function worker.stopper(directory)
  return setmetatable({}, { __close = function() assert(io.open(directory .. "/stop", "w")):close() end })
end

-- Returns the number of rounds. Worker 1 also cleans.
function worker.run(directory, number, seed)
  local path, round = directory .. "/db", 0
  local _ <close> = worker.stopper(directory)
  local db <close> = lamina.open(path, worker.OPTIONS)
  math.randomseed(seed, number)
  repeat
    round = round + 1
    for _, role in ipairs(ORDER) do
      roles[role](db, number, round, path)
    end
    if number == 1 then roles.clean(db, number, round) end
    local errors = db:stats().background_errors
    assert(#errors == 0, errors[1])
  until lfs.attributes(directory .. "/stop")
  return round
end

return worker
