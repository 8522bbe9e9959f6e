-- Creating the issue tracker's indexes in a process of its own, while a thread inserts one row after another.
local check = require("spec.bench.check")
local json = require("dkjson")
local Lamina = require("spec.bench.engines.lamina")
local lamina = require("lamina")
local luv = require("luv")
local support = require("spec.support")
local system = require("spec.bench.system")

local indexing = {}

local CACHE_MB = 16

-- Runs in a thread and a Lua state of its own, until the file `mark` exists.
function indexing.write(path, mark)
  local db <close> = lamina.open(path)
  local issues, outcome = db:table("unindexed"), { inserts = 0, slowest = 0 }
  repeat
    outcome.inserts = outcome.inserts + 1
    local row = { id = -outcome.inserts, email = "late" .. outcome.inserts, owner = -1 }
    outcome.slowest = math.max(outcome.slowest, (system.time(issues.insert, issues, row)))
  until luv.fs_stat(mark)
  support.write_file(mark .. ".json", json.encode(outcome))
end

function indexing.create(path, indexes)
  local db <close> = lamina.open(path, { cache_mb = CACHE_MB })
  local issues, mark = db:table("unindexed"), path .. ".indexed"
  local writer = luv.new_thread(function(...) require("spec.bench.indexing").write(...) end, path, mark)
  local started = system.now()
  local created, problem = pcall(function()
    for _, index in ipairs(indexes) do
      issues:create_index(index)
    end
  end)
  local seconds = system.now() - started
  support.write_file(mark, "")
  writer:join()
  assert(created, problem)
  local written = json.decode(support.read_file(mark .. ".json"))
  local memory = Lamina.peak_memory() - (CACHE_MB << 20)
  local late = support.collect(issues:scan { where = { owner = -1 }, order_by = "id" })
  check.equal("the rows inserted meanwhile", #late, written.inserts)
  print(json.encode { indexing = seconds, indexing_memory = memory, indexing_insert = written.slowest })
end

-- The database at `path` is closed, and has the table `unindexed`.
function indexing.run(path, indexes, figures)
  local script = ('require("spec.bench.indexing").create(%q, (require("dkjson").decode(%q)))')
    :format(path, json.encode(indexes))
  local child <close> = assert(io.popen(system.command { support.program("lamina-lua"), "-e", script }))
  for name, figure in pairs(assert(json.decode(child:read("a")), "the indexes were not created")) do
    figures[name] = figure
  end
end

return indexing
