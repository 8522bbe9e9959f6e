-- Runs the workload in a process that comes to harm, and judges the database that it leaves.
local assert = require("luassert")
local lamina = require("lamina")
local support = require("spec.support")
local workload = require("spec.faults.workload")

local trial = { KILLED = 128 + 9, QUIET = { sync = false, maintenance_interval = false } }

local SHIM = support.program("../tests/libdisk_shim.so")

local states

-- The workload's state after a step when nothing goes wrong. Step 0 is the empty database.
function trial.state_after(step)
  if not states then
    local dir <close> = support.temp_dir()
    local db <close> = support.open(dir)
    states = { [0] = workload.state(db) }
    for index, run in ipairs(workload.steps) do
      run(db, dir:file("db"))
      states[index] = workload.state(db)
    end
  end
  return states[step]
end

-- Runs the victim on the database "db" in `disk`, a directory. The result also has `done`, the last step
-- that was acknowledged. options: first_step, point (a fault point), plan (for the shim), seconds (to live),
-- unsynced.
function trial.run(disk, options)
  local first_step = options.first_step or 1
  local command = ("exec timeout --foreground -s KILL %.4f %s spec/faults/victim.lua %s %d %s %s"):format(
    options.seconds or 300,
    support.quote(support.program("lamina-lua")),
    support.quote(disk .. "/db"),
    first_step,
    not options.unsynced,
    options.seconds and "0.005" or ""
  )
  local env = { LAMINA_FAULT = options.point }
  if options.plan then
    env.LD_PRELOAD, env.LAMINA_DISK, env.LAMINA_DISK_PLAN = SHIM, disk, options.plan
  end
  local result = support.shell(command, { env = env })
  result.done = tonumber(result.stdout:match(".*done (%d+)\n")) or first_step - 1
  return result
end

-- The step after which the state is this one: the last that was acknowledged, or the one under way.
function trial.step_of(state, done)
  for step = done, done + 1 do
    if state == trial.state_after(step) then
      return step
    end
  end
  error(("step %d was acknowledged, but the database holds: %s"):format(done, state:sub(1, 200)), 2)
end

local function open_to_read(path)
  local ok, db = pcall(lamina.open, path, { read_only = true })
  if not ok and db.code ~= "not_found" then
    error(db, 0)
  end
  return ok and db or nil
end

-- A backup is whole or is no database, and it is whole once it has been acknowledged.
local function judge_backups(disk, done)
  local whole = 0
  for _, name in ipairs(support.list(disk)) do
    local format = ("%s/%s/FORMAT"):format(disk, name)
    if name:find("^db%-backup") and support.exists(format) and support.read_file(format):find("\n") then
      local backup <close> = lamina.open(disk .. "/" .. name, { read_only = true })
      assert(workload.state(backup) == trial.state_after(workload.BACKUP_STEP), "the backup holds other rows")
      whole = whole + 1
    end
  end
  assert(whole > 0 or done < workload.BACKUP_STEP, "the backup is gone")
end

-- Asserts that every acknowledged step is there and none by halves, for a reader and then for a holder, and
-- that `check` finds nothing. Returns the last step that is there.
function trial.judge(disk, done)
  local path = disk .. "/db"
  do
    local reader <close> = open_to_read(path)
    trial.step_of(reader and workload.state(reader) or trial.state_after(0), done)
  end
  judge_backups(disk, done)
  local db <close> = lamina.open(path, trial.QUIET)
  assert.are.same({}, db:check())
  return trial.step_of(workload.state(db), done)
end

-- The same, and then that the rest of the workload runs and leaves nothing of the accident behind.
function trial.judge_and_finish(disk, done)
  local path = disk .. "/db"
  local reached = trial.judge(disk, done)
  local db <close> = lamina.open(path, trial.QUIET)
  for step = reached + 1, #workload.steps do
    workload.steps[step](db, path)
  end
  assert(workload.state(db) == trial.state_after(#workload.steps), "the workload ended with other rows")
  workload.clean(db)
  assert.are.same({}, db:check())
  assert.are.same({}, support.list(path .. "/staging"))
  assert.is_true(support.size(path) < 500000, "a large part was left behind")
end

-- Calls `action`, and puts `label` before the message of its error.
function trial.labelled(label, action, ...)
  local ok, result = pcall(action, ...)
  if not ok then
    error(("%s: %s"):format(label, type(result) == "table" and result.message or result), 0)
  end
  return result
end

return trial
