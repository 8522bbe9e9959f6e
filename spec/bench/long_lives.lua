-- Costs that must not grow with what a database has been through, or with how much of something it has. Each
-- figure `x` has a twin `x_few`, taken in the same way on a database with few of them.
local check = require("spec.bench.check")
local lamina = require("lamina")
local luv = require("luv")
local new_child = require("spec.processes.child")
local support = require("spec.support")
local system = require("spec.bench.system")

local long_lives = {}

local QUIET = { sync = false, maintenance_interval = false }
local FEW, CLEAN_EVERY = 10, 300
local IDLE_SECONDS, ROUNDS_PER_SECOND = 0.5, 20

local function keeping(versions)
  return {
    columns = { { name = "id", type = "bigint" }, { name = "n", type = "bigint" } },
    key = "id",
    properties = { ["retention.policy"] = "last_n", ["retention.keep"] = tostring(versions) },
  }
end

-- The least of five means.
local function time_of(calls, action)
  local best = math.huge
  for _ = 1, 5 do
    local started = system.now()
    for call = 1, calls do action(call) end
    best = math.min(best, (system.now() - started) / calls)
  end
  return best
end

local function memory_of(pid)
  return 1024 * tonumber(support.read_file(("/proc/%d/status"):format(pid)):match("RssAnon:%s*(%d+)"))
end

local function processor_seconds()
  local used = luv.getrusage()
  return used.utime.sec + used.stime.sec + (used.utime.usec + used.stime.usec) / 1e6
end

-- The first round takes every table, and `clean` waits for it. Gives the processor time of a later one.
local function idle_round(path, name)
  local db <close> = lamina.open(path, { sync = false, maintenance_interval = 1 / ROUNDS_PER_SECOND })
  luv.sleep(2000 // ROUNDS_PER_SECOND)
  db:clean { table = name, dry_run = true }
  local before = processor_seconds()
  luv.sleep(math.floor(IDLE_SECONDS * 1000))
  return (processor_seconds() - before) / (IDLE_SECONDS * ROUNDS_PER_SECOND)
end

local LIVES = {
  dropped = [[
    local name = "t" .. round
    db:create_table(name, definition):insert { id = 1, n = round }
    assert(db:query("SELECT sum(n) AS n FROM " .. name)[1].n == round)
    db:drop_table(name)]],
  restored = [[
    local before <close> = db:at {}
    db:table("t"):add_column { name = "extra", type = "int" }
    db:table("t"):restore(before:version())
    assert(db:table("t"):get(1).n == 0)]],
}

-- The holder lives through the rounds, and another process follows it. Sets the memory of each.
local function live(path, life, rounds, figures)
  local OPEN = "db = lamina.open(path, { sync = false, maintenance_interval = false })"
  local holder <close> = new_child(path)
  holder:run(OPEN .. "definition = ... db:create_table('t', definition):insert { id = 1, n = 0 }", keeping(1))
  local follower <close> = new_child(path)
  follower:run(OPEN)
  local step = math.min(rounds, CLEAN_EVERY)
  for first = 1, rounds, step do
    holder:run(("for round = %d, %d do %s end"):format(first, first + step - 1, LIVES[life]))
    check.equal("the follower's row", follower:run("return db:table('t'):get(1).n"), 0)
    holder:run("db:clean()")
    check.equal("the follower's tables", follower:run("return #db:tables()"), 1)
  end
  figures[life .. "_holder"], figures[life .. "_follower"] = memory_of(holder.pid), memory_of(follower.pid)
  follower:finish()
  holder:finish()
end

local CASES = {}

function CASES.dropped(path, count, figures)
  live(path, "dropped", count, figures)
  figures.dropped_open = time_of(2, function() lamina.open(path, QUIET):close() end)
  figures.dropped_idle = idle_round(path, "t")
  local db <close> = lamina.open(path, QUIET)
  db:clean()
  figures.dropped_clean = time_of(5, function() db:clean() end)
  figures.dropped_history = time_of(5, function()
    check.equal("the oldest commits", #db:history { limit = FEW }, FEW)
  end)
end

function CASES.restored(path, count, figures)
  live(path, "restored", count, figures)
end

function CASES.tables(path, count, figures)
  do
    local db <close> = lamina.open(path, QUIET)
    for number = 1, count do db:create_table("t" .. number, keeping(1)) end
    local version = db:version()
    figures.tables_at = time_of(20, function() db:at(version):close() end)
    figures.tables_find = time_of(1000, function(call) db:table("t" .. call * 7919 % count + 1) end)
  end
  figures.tables_idle = idle_round(path, "t1")
end

function CASES.tags(path, count, figures)
  local db <close> = lamina.open(path, QUIET)
  local t = db:create_table("t", keeping(1))
  for n = 1, count do db:tag("tag" .. n, t:upsert { id = 1, n = n }.version) end
  figures.tags_history = time_of(20, function()
    check.equal("the newest tag", t:history { limit = FEW, newest_first = true }[1].tags[1], "tag" .. count)
  end)
end

function CASES.readers(path, count, figures)
  local db <close> = lamina.open(path, QUIET)
  local t, readers = db:create_table("t", keeping(1)), {}
  for n = 1, 1000 do t:upsert { id = 1, n = n } end
  for number = 1, count do readers[number] = db:at(number % 1000 + 1) end
  figures.readers_history = time_of(2, function() t:history() end)
  check.equal("the readers", t:history { from = 2, limit = 1 }[1].readers, (#readers + 999) // 1000)
end

function CASES.writers(path, count, figures)
  local db <close> = lamina.open(path, QUIET)
  local t, writers = db:create_table("t", keeping(1)), {}
  for id = 1, count do
    writers[id] = db:begin()
    writers[id]:table("t"):insert { id = id, n = 0 }
  end
  figures.writers_commit = time_of(40, function(n) t:upsert { id = 0, n = n } end)
  check.equal("an open writer's commit", writers[1]:commit().inserted, 1)
end

function CASES.versions(path, count, figures)
  local db <close> = lamina.open(path, QUIET)
  local t = db:create_table("t", keeping(count))
  for n = 1, count do t:upsert { id = 1, n = n } end
  figures.versions_round = time_of(10, function(n)
    t:upsert { id = 1, n = -n }
    local result = db:clean { dry_run = true }
    t:expire(result.dropped.t)
  end)
  check.equal("the versions kept", #t:history(), count)
end

-- How many there are, and what counts as few. An idle round takes up to 64 tables.
local SIZES = {
  { "dropped", 9000, CLEAN_EVERY }, { "restored", 9000, CLEAN_EVERY }, { "tables", 9000, 100 },
  { "tags", 9000 }, { "readers", 3000 }, { "writers", 1000 }, { "versions", 30000 },
}

-- Returns the figures. `share` scales the sizes.
function long_lives.run(parent, share)
  local figures = {}
  for _, size in ipairs(SIZES) do
    local name, few = size[1], size[3] or FEW
    for suffix, count in pairs { [""] = math.max(few, math.floor(size[2] * share)), _few = few } do
      local directory <close> = system.scratch(parent)
      local taken = {}
      CASES[name](directory.path .. "/db", count, taken)
      for figure, value in pairs(taken) do figures[figure .. suffix] = value end
    end
  end
  return figures
end

return long_lives
