local damage = require("spec.faults.damage")
local lamina = require("lamina")
local support = require("spec.support")
local trial = require("spec.faults.trial")
local workload = require("spec.faults.workload")

describe("a damaged database", function()
  local STEPS = workload.BACKUP_STEP - 1
  local images

  -- Both have parts as files and as records. The crashed one has its last commits only in the log.
  lazy_setup(function()
    local dir <close> = support.temp_dir()
    local db = support.open(dir)
    for step = 1, STEPS do
      workload.steps[step](db, dir:file("db"))
      if step == STEPS - 1 then
        -- Or a compaction may be under way, with a file that nothing needs yet. The history stays.
        db:clean { policy = function() return {} end }
        db:close()
        db = support.open(dir)
      end
    end
    images = { crashed = damage.crash(dir:file("db")) }
    assert.is_true(#db:table("documents"):parts() > 1, "the images have no part of dead rows")
    db:close()
    images.closed = damage.copy(dir:file("db"))
  end)

  lazy_teardown(function()
    images.crashed:close()
    images.closed:close()
  end)

  -- True if the database gave the right answer, and false if it raised `corrupt`.
  local function answers(path, options)
    local problems
    local ok, state = pcall(function()
      local db <close> = lamina.open(path, options)
      problems = db:check()
      return workload.state(db)
    end)
    if ok then
      assert(state == trial.state_after(STEPS), "a wrong answer: " .. state:sub(1, 100))
    else
      assert(state.code == "corrupt", ("%s: %s"):format(state.code, state))
      assert(problems == nil or #problems > 0, "check found nothing")
    end
    return ok and #problems == 0
  end

  -- Returns whether the damage was noticed.
  local function try(image, name, harm)
    local dir <close> = damage.copy(images[image]:file("db"))
    local path = dir:file("db")
    harm(path .. "/" .. name)
    local sound_for_reader = answers(path, { read_only = true })
    local sound = answers(path, trial.QUIET) and sound_for_reader

    local report = lamina.repair(path)
    local db <close> = lamina.open(path, trial.QUIET)
    assert.are.same({}, db:check())
    assert(#report > 0 or sound, "the repair found nothing")
    assert(#report > 0 or workload.state(db) == trial.state_after(STEPS), "the repair lost rows in silence")
    return not sound
  end

  local function flip(image, name, offset, bits)
    local label = ("%s %s, bits %d at %d"):format(image, name, bits, offset)
    return trial.labelled(label, try, image, name, function(path) damage.flip(path, offset, bits) end)
  end

  local function files(image, pattern)
    return damage.files(images[image]:file("db"), pattern)
  end

  for _, case in ipairs {
    { "parts and records", "closed", "%.sst$" },
    { "the log", "crashed", "%.log$" },
    { "the list of files", "crashed", "^MANIFEST" },
    { "the name of that list", "closed", "^CURRENT$" },
  } do
    local what, image, pattern = table.unpack(case)
    local tag = pattern == "%.sst$" and "" or " #slow"

    it("gives the right answer or `corrupt` after a flipped bit in " .. what .. tag, function()
      support.seed()
      local noticed = 0
      for _, name in ipairs(files(image, pattern)) do
        local size = support.size(images[image]:file("db/" .. name))
        for round = 1, support.LONG and 100 or support.SANITIZED and 1 or 2 do
          -- A file of records or a part ends with its index and footer.
          local first = round % 2 == 0 and math.max(0, size - 1200) or 0
          local last = round == 1 and size // 8 or size - 1
          noticed = noticed + (flip(image, name, math.random(first, last), 1 << math.random(0, 7)) and 1 or 0)
        end
      end
      assert.is_true(noticed > 0)
    end)

    it("gives `corrupt` if a file is missing: " .. what .. " #slow", function()
      for _, name in ipairs(files(image, pattern)) do
        assert.is_true(trial.labelled(name, try, image, name, os.remove))
      end
    end)
  end

  it("gives `corrupt` if a file was cut short after it was closed #slow", function()
    for _, pattern in ipairs { "%.sst$", "^MANIFEST", "^CURRENT$" } do
      for _, name in ipairs(files("closed", pattern)) do
        local function cut(path) damage.truncate(path, support.size(path) * 7 // 8) end
        assert.is_true(trial.labelled(name, try, "closed", name, cut))
      end
    end
  end)

  it("does not take a record whose length has grown for one that a crash cut short #slow", function()
    for _, pattern in ipairs { "%.log$", "^MANIFEST" } do
      local name = files("crashed", pattern)[1]
      local starts = damage.records(images.crashed:file("db/" .. name))
      assert.is_true(flip("crashed", name, starts[#starts] + 5, 0x40))
    end
  end)

  it("gives `corrupt` for a damaged FORMAT file, which a repair writes again", function()
    assert.is_true(flip("closed", "FORMAT", 2, 0xff))
  end)

  it("does not depend on its other files #slow", function()
    assert.is_false(flip("closed", "HOLDER", 0, 0xff))
    for _, pattern in ipairs { "^OPTIONS", "^IDENTITY$", "^SEAL$" } do
      assert.is_false(flip("closed", files("closed", pattern)[1], 3, 0xff))
    end
  end)
end)

describe("the log of a crashed database", function()
  local COMMITS = 20
  local image, log, starts

  lazy_setup(function()
    local scratch <close> = require("spec.support.scratch")()
    local numbers = scratch:create("numbers", { "n int" })
    for n = 2, COMMITS do
      numbers:insert { n = n }
    end
    image = damage.crash(scratch.path)
    log = "db/" .. damage.files(image:file("db"), "%.log$")[1]
    starts = damage.records(image:file(log))
    assert.are.equal(COMMITS, #starts)
  end)

  lazy_teardown(function() image:close() end)

  local function is_refused(harm)
    local dir <close> = damage.copy(image:file("db"))
    harm(dir:file(log))
    for _, read_only in ipairs { true, false } do
      support.raises("corrupt", function() support.open(dir, { read_only = read_only }) end, "lamina repair")
    end
  end

  it("is refused after a flipped bit anywhere", function()
    for _, byte in ipairs(support.sample(support.size(image:file(log)), 5)) do
      is_refused(function(path) damage.flip(path, byte - 1, 1 << math.random(0, 7)) end)
    end
  end)

  it("is refused if the header of a record is damaged or blank #slow", function()
    for _, start in ipairs { starts[1], starts[COMMITS // 2], starts[COMMITS] } do
      is_refused(function(path) damage.flip(path, start + 5, 0x20) end)
      is_refused(function(path) damage.overwrite(path, start, ("\0"):rep(7)) end)
      is_refused(function(path) damage.overwrite(path, start, ("\xff"):rep(7)) end)
    end
  end)

  it("may stay behind with only half of its first record", function()
    local dir <close> = damage.copy(image:file("db"))
    damage.truncate(dir:file(log), 20)
    local db <close> = support.open(dir)
    db:create_table("later", { columns = { { name = "n", type = "int" } } })
    local reader <close> = lamina.attach(dir:file("db"))
    assert.are.same({ "later" }, reader:tables())
  end)

  it("may end within a value that is itself a log", function()
    local records = support.read_file(image:file(log))
    -- The long value spans several of the log's blocks.
    for _, value in ipairs { records, records:rep(70000 // #records) } do
      local scratch <close> = require("spec.support.scratch")()
      scratch:create("files", { "content binary" }):insert { content = value }
      local crashed <close> = damage.crash(scratch.path)
      local name = "db/" .. damage.files(crashed:file("db"), "%.log$")[1]
      local size = support.size(crashed:file(name))
      support.contains(support.read_file(crashed:file(name)), records)
      for _, missing in ipairs { 1, #records // 2, #value // 2 } do
        local dir <close> = damage.copy(crashed:file("db"))
        damage.truncate(dir:file(name), size - missing)
        for _, read_only in ipairs { true, false } do
          local db <close> = support.open(dir, { read_only = read_only })
          assert.are.same({ 1, {} }, { db:version(), db:check() })
        end
      end
    end
  end)

  it("is refused if a record's checksum and length are both damaged, and later ones follow", function()
    for _, junk in ipairs { "junk\0\x40", "junk\0\x40" .. ("\1"):rep(13) } do
      is_refused(function(path) damage.overwrite(path, starts[COMMITS // 2], junk) end)
    end
  end)

  it("may end within its last record, or in blank space, as after a loss of power", function()
    local whole = support.read_file(image:file(log))
    for content, version in pairs {
      [whole:sub(1, starts[COMMITS] + 3)] = COMMITS - 1,
      [whole:sub(1, -2)] = COMMITS - 1,
      [whole .. ("\0"):rep(4096)] = COMMITS,
    } do
      local dir <close> = damage.copy(image:file("db"))
      dir:write(log, content)
      for _, read_only in ipairs { true, false } do
        local db <close> = support.open(dir, { read_only = read_only })
        assert.are.equal(version, db:version())
      end
    end
  end)
end)
