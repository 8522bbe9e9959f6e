local lfs = require("lfs")
local power_loss = require("spec.faults.power_loss")
local support = require("spec.support")
local trial = require("spec.faults.trial")
local workload = require("spec.faults.workload")

describe("a loss of power #slow", function()
  local traced, moments

  local function trace(name, unsynced)
    local disk = traced:file(name)
    assert(lfs.mkdir(disk))
    local result = trial.run(disk, { plan = "trace", unsynced = unsynced })
    assert.are.equal(#workload.steps, result.done)
    return power_loss.moments(result.stdout, disk)
  end

  lazy_setup(function()
    traced = support.temp_dir()
    moments = trace("disk")
  end)

  lazy_teardown(function() traced:close() end)

  local function lose_power(count, options)
    local dir <close> = support.temp_dir()
    power_loss.rebuild(moments, count, dir.path, options)
    local label = ("before sync %d, of '%s'"):format(count, moments[count].path)
    trial.labelled(label, trial.judge, dir.path, moments[count].done)
  end

  it("that discards all that was not synced loses no acknowledged step", function()
    for _, count in ipairs(support.sample(#moments, 40)) do
      lose_power(count, {})
    end
  end)

  it("that keeps new and removed names, but no unsynced content, loses none either", function()
    for _, count in ipairs(support.sample(#moments, 15)) do
      lose_power(count, { keeps_names = true })
    end
  end)

  it("with `sync = false` loses only whole steps", function()
    local unsynced, steps = trace("unsynced", true), {}
    for step = 0, #workload.steps do
      steps[trial.state_after(step)] = true
    end
    for _, count in ipairs(support.sample(#unsynced, 10)) do
      local dir <close> = support.temp_dir()
      power_loss.rebuild(unsynced, count, dir.path, { keeps_names = count % 2 == 0 })
      local db <close> = support.open(dir)
      assert.are.same({}, db:check())
      assert(steps[workload.state(db)], "half a step before sync " .. count)
    end
  end)

  -- These show that the tests above can fail, and that each of these syncs is needed.
  for what, pattern in pairs {
    ["the log"] = "^/db/store/%d+%.log$",
    ["a large part"] = "^/db/staging/private%-%d+%.sst$",
    ["the store's list of files"] = "^/db/store/MANIFEST",
    ["the store's directory"] = "^/db/store$",
    ["the backup's files"] = "^/db%-backup%-%d+/store/",
  } do
    it("is noticed without the syncs of " .. what, function()
      local count = 1
      while moments[count].done < workload.BACKUP_STEP do
        count = count + 1
      end
      assert.has_no.errors(function() lose_power(count, {}) end)
      assert.has.errors(function() lose_power(count, { without = pattern }) end)
    end)
  end
end)
