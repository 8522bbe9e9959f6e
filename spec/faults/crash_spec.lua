local support = require("spec.support")
local trial = require("spec.faults.trial")
local workload = require("spec.faults.workload")

describe("a process that is killed at the fault point #fault_points", function()
  -- Those of a repair, and of several processes, have their own specs.
  local search = [[grep -rhoP 'lm_fault_point\("\K(?!repair|call|takeover)[^"]+' engine | sort -u]]
  local names = support.shell(search).stdout
  assert(names:find("commit.written", 1, true), "the engine's source names no fault points")

  local function kill_at(point)
    local dir <close> = support.temp_dir()
    local result = trial.run(dir.path, { point = point })
    if result.status == trial.KILLED then
      trial.labelled(point, trial.judge_and_finish, dir.path, result.done)
    end
    return result.status
  end

  for name in names:gmatch("%S+") do
    it(name .. " leaves a whole database", function()
      -- The first commits are too plain to be half done.
      local pass = name:find("^commit") and not support.LONG and 4 or 1
      assert.are.equal(trial.KILLED, kill_at(name .. ":" .. pass))
      local status = trial.KILLED
      while support.LONG and status == trial.KILLED do
        pass = pass + 1
        status = kill_at(name .. ":" .. pass)
        assert.is_true(status == 0 or status == trial.KILLED)
      end
    end)
  end
end)

describe("a process that is killed at random moments #slow", function()
  it("loses nothing, also beside background work and while it recovers", function()
    support.seed()
    local kills, lifetime = 0, 0.2
    while kills < (support.LONG and 1000 or 12) do
      local dir <close> = support.temp_dir()
      local reached = 0
      while reached < #workload.steps do
        local seconds = 0.001 + math.random() * lifetime
        local result = trial.run(dir.path, { first_step = reached + 1, seconds = seconds, plan = "none" })
        assert(not result.stdout:find("error"), result.stdout:sub(1, 500))
        -- A copy is judged, so that the next victim has to recover the original.
        local copy <close> = support.temp_dir()
        assert(os.execute(("cp -a %s/. %s"):format(support.quote(dir.path), support.quote(copy.path))))
        reached = trial.judge(copy.path, result.done)
        kills = kills + (result.status == trial.KILLED and 1 or 0)
        -- Follows the machine's speed, so that kills fall all over the workload.
        lifetime = lifetime * (result.status == 0 and 0.7 or 1.1)
      end
      trial.judge_and_finish(dir.path, reached)
    end
  end)
end)
