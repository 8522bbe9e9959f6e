local lfs = require("lfs")
local power_loss = require("spec.faults.power_loss")
local support = require("spec.support")
local trial = require("spec.faults.trial")
local workload = require("spec.faults.workload")

describe("a loss of power #slow", function()
  local traced, moments

  lazy_setup(function()
    traced = support.temp_dir()
    local disk = traced:file("disk")
    assert(lfs.mkdir(disk))
    local result = trial.run(disk, { plan = "trace" })
    assert.are.equal(#workload.steps, result.done)
    moments = power_loss.moments(result.stdout, disk)
  end)

  lazy_teardown(function() traced:close() end)

  local function lose_power(count, options)
    local dir <close> = support.temp_dir()
    power_loss.rebuild(moments, count, dir.path, options)
    local label = ("before sync %d, of '%s'"):format(count, moments[count].path)
    trial.labelled(label, trial.judge, dir.path, moments[count].done)
  end

  it("that discards all that was not synced loses no acknowledged step", function()
    for count = 1, #moments do
      lose_power(count, {})
    end
  end)

  it("that keeps new and removed names, but no unsynced content, loses none either", function()
    for _, count in ipairs(support.sample(#moments, 25)) do
      lose_power(count, { keeps_names = true })
    end
  end)

  -- These show that the two above can fail, and that each of these syncs is needed.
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
