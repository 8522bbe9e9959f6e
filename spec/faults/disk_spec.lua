local power_loss = require("spec.faults.power_loss")
local support = require("spec.support")
local trial = require("spec.faults.trial")
local workload = require("spec.faults.workload")

describe("a disk", function()
  local calls

  lazy_setup(function()
    local dir <close> = support.temp_dir()
    local result = trial.run(dir.path, { plan = "none" })
    assert.are.equal(#workload.steps, result.done)
    calls = assert(tonumber(result.stdout:match("calls (%d+)")), "the shim saw no write")
  end)

  -- Returns how many runs ended early. Some calls of the opening and the closing may fail unnoticed, so
  -- there are always samples from between them.
  local function try_calls(kind, judge_result)
    local ended_early = 0
    for _, call in ipairs(support.sample(calls, support.SANITIZED and 4 or 8)) do
      local dir <close> = support.temp_dir()
      local plan = kind .. ":" .. call
      local result = trial.run(dir.path, { plan = plan })
      trial.labelled(plan, judge_result, result)
      trial.labelled(plan, trial.judge_and_finish, dir.path, result.done)
      ended_early = ended_early + (result.done < #workload.steps and 1 or 0)
    end
    return ended_early
  end

  -- Nobody need hear of a failure that loses nothing, such as one while the database closes.
  local function gave_an_error_and_still_read(result)
    assert(result.status == 0, ("status %d: %s"):format(result.status, result.stderr))
    local code, message = result.stdout:match("error (%S+) ([^\n]*)")
    assert(code == nil or code == "io" or code == "read_only", ("%s: %s"):format(code, message))
    local state = result.stdout:match("\nstate ([^\n]*)")
    if state then
      trial.step_of(state:gsub("|", "\n"), result.done)
    end
  end

  it("that fails one write or sync causes an error, and the database reopens whole", function()
    assert.is_true(try_calls("fail", gave_an_error_and_still_read) > 0)
  end)

  it("that fails the sync which lists a large part leaves a whole database #slow", function()
    local traced <close> = support.temp_dir()
    local disk = traced:file("disk")
    assert(require("lfs").mkdir(disk))
    local moments, wrote_part = power_loss.moments(trial.run(disk, { plan = "trace" }).stdout, disk), false
    for _, moment in ipairs(moments) do
      wrote_part = wrote_part or moment.path:find("/staging/.*%.sst$")
      if wrote_part and moment.path:find("MANIFEST") then
        local dir <close> = support.temp_dir()
        local result = trial.run(dir.path, { plan = "fail:" .. moment.call })
        support.contains(result.stdout, "error io cannot move a part into the store")
        return trial.judge_and_finish(dir.path, result.done)
      end
    end
    error("no part was ingested")
  end)

  it("that fills up causes an error, and the database reopens whole", function()
    assert.is_true(try_calls("full", gave_an_error_and_still_read) > 0)
  end)

  it("that keeps half of a dying process's write holds a whole database", function()
    assert.is_true(try_calls("kill", function(result)
      assert(result.status == trial.KILLED or result.status == 0, result.stderr)
    end) > 0)
  end)
end)
