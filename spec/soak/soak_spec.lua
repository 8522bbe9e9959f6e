-- Two threads of the holder and two other processes do all kinds of work, and retain little of it.
local lamina = require("lamina")
local new_child = require("spec.processes.child")
local roles = require("spec.soak.roles")
local support = require("spec.support")
local uv = require("luv")
local worker = require("spec.soak.worker")
local workers = require("spec.threads.workers")

local SECONDS = tonumber(os.getenv("LAMINA_SOAK_SECONDS"))
  or support.LONG and (support.SANITIZED and 60 or 600) or 2
local SAMPLES, MB = 60, 1e6

-- A short run ends while the caches still fill, and a sanitizer holds on to freed memory.
local SETTLES = SECONDS >= 120 and not support.SANITIZED

-- By how much the last third of the run may lie above the third before it. Each commit leaves its time on
-- disk for good, and each dropped table its names; RocksDB caches up to 8 MB of those.
local function allowances(commits)
  return {
    memory = (SETTLES and 3 * MB or 500 * MB) + math.min(100 * commits, 8 * MB),
    files = SETTLES and 10 or 100,
    disk = (SETTLES and 1 * MB or 50 * MB) + 40 * commits,
  }
end

local function measure(pid)
  local status = support.read_file(("/proc/%d/status"):format(pid))
  return 1024 * tonumber(status:match("RssAnon:%s*(%d+)")), #support.list(("/proc/%d/fd"):format(pid))
end

-- RocksDB starts its MANIFEST afresh at 8 MiB, which takes longer than a run.
local function disk_of(path)
  local bytes = support.size(path)
  for _, name in ipairs(support.list(path .. "/store")) do
    if name:find("^MANIFEST") then
      bytes = bytes - math.min(support.size(path .. "/store/" .. name), 9 * MB)
    end
  end
  return bytes
end

local function sample(db, path, children)
  local taken = { commits = db:version(), disk = disk_of(path) }
  taken["memory of the holder"], taken["files of the holder"] = measure(math.tointeger(uv.os_getpid()))
  for number, child in ipairs(children) do
    taken["memory of follower " .. number], taken["files of follower " .. number] = measure(child.pid)
  end
  return taken
end

local function median(samples, third, name)
  local size = SAMPLES // 3
  local values = support.generate(1, size, function(i) return samples[(third - 1) * size + i][name] end)
  table.sort(values)
  return values[#values // 2]
end

-- Returns a line with the median of each third for each measure, and the lines of those that still rise.
local function judge(samples)
  local allowed = allowances(median(samples, 3, "commits") - median(samples, 2, "commits"))
  local lines, rising = {}, {}
  for name in pairs(samples[1]) do
    local first, second, third = median(samples, 1, name), median(samples, 2, name), median(samples, 3, name)
    lines[#lines + 1] = ("%s: %.0f, %.0f, %.0f"):format(name, first, second, third)
    if third - second > (allowed[name:match("%a+")] or math.huge) then rising[#rising + 1] = lines[#lines] end
  end
  table.sort(lines)
  return lines, rising
end

describe("a long life #threads", function()
  it("gives right answers, and its memory, disk and open files level off", function()
    local dir <close> = support.temp_dir()
    local path, seed = dir:file("db"), support.seed()
    local db <close> = lamina.open(path, worker.OPTIONS)
    roles.prepare(db)

    local group <close> = workers.on(dir)
    local first <close> = new_child(path)
    local second <close> = new_child(path)
    local _ <close> = worker.stopper(dir.path)
    local RUN = "return require('spec.soak.worker').run(%q, %d, %d)"
    for number = 1, 2 do group:start(assert(load(RUN:format(dir.path, number, seed)))) end
    first:start(RUN:format(dir.path, 3, seed))
    second:start(RUN:format(dir.path, 4, seed))

    local samples = {}
    while #samples < SAMPLES and not support.exists(dir:file("stop")) do
      uv.sleep(math.floor(1000 * SECONDS / SAMPLES))
      samples[#samples + 1] = sample(db, path, { first, second })
    end
    dir:write("stop", "")
    local rounds = { first:result(), second:result(), table.unpack(group:results()) }
    assert.are.same({ 0, 0 }, { first:finish(), second:finish() })
    assert.are.same({}, db:check())

    local lines, rising = judge(samples)
    if SETTLES then print("\nrounds: " .. table.concat(rounds, ", ") .. "\n" .. table.concat(lines, "\n")) end
    assert.are.same({}, rising)
  end)
end)
