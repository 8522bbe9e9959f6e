local damage = require("spec.faults.damage")
local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local function repair(path)
  return table.concat(lamina.repair(path), "\n")
end

local function flip_at_text(path, text)
  for _, name in ipairs(damage.files(path, "%.sst$")) do
    local at = support.read_file(path .. "/" .. name):find(text, 1, true)
    if at then
      return damage.flip(path .. "/" .. name, at)
    end
  end
  error("no file holds the text")
end

-- Bytes that do not compress, so that a spec can find them in a file.
local function noise(n)
  return string.pack("<i8i8", n * 0x2545f4914f6cdd1d, (n * 0x5851f42d4c957f2d >> 7) * n)
end

describe("a repair", function()
  it("leaves a sound database as it is", function()
    local scratch <close> = new_scratch()
    scratch:counters("t", 3)
    scratch.db:close()
    local before = support.list(scratch.path .. "/store")
    assert.are.same({}, lamina.repair(scratch.path))
    assert.are.same(before, support.list(scratch.path .. "/store"))
    assert.are.equal("nothing to repair\n", support.run("lamina", { "repair", scratch.path }).stdout)
    scratch:reopen()
  end)

  it("refuses a database that is open or missing, and what is none", function()
    local scratch <close> = new_scratch()
    support.raises("locked", function() lamina.repair(scratch.path) end)
    support.raises("not_found", function() lamina.repair(scratch.dir:file("missing")) end)
    support.raises("invalid", function() lamina.repair(scratch.dir.path) end)
    support.raises("invalid", function() lamina.repair() end)
  end)

  -- Returns a crashed copy with the versions 1 to 10, whose log is damaged at the commit `version`.
  local function with_damaged_log(version)
    local scratch <close> = new_scratch()
    local numbers = scratch:create("numbers", { "n int" })
    for n = 2, 10 do
      numbers:insert { n = n }
    end
    local dir = damage.crash(scratch.path)
    local log = dir:file("db/" .. damage.files(dir:file("db"), "%.log$")[1])
    damage.flip(log, damage.records(log)[version] + 10)
    return dir, log
  end

  it("keeps the commits before the damage in a log, names the others, and keeps the old files", function()
    local dir <close>, log = with_damaged_log(5)
    local damaged = support.read_file(log)
    local result = support.run("lamina", { "repair", dir:file("db") })
    assert.are.equal(0, result.status)
    support.contains(result.stdout, "versions 5 to 10 are lost")
    local kept = result.stdout:match("kept in '(.-)'")
    assert.are.equal(damaged, support.read_file(kept .. log:match("/[^/]*$")))

    local db <close> = support.open(dir)
    assert.are.same({ 2, 3, 4 }, support.pluck(support.rows(db:table("numbers"), "n"), "n"))
    assert.are.same({ 1, 2, 3, 4 }, support.versions(db:table("numbers")))
    assert.are.equal(5, db:table("numbers"):insert { n = 0 }.version)
    assert.are.same({}, db:check())
  end)

  it("says so if the damage is in the last commit", function()
    local dir <close> = with_damaged_log(10)
    support.contains(repair(dir:file("db")), "any commit or tag after version 9 is lost")
  end)

  for _, point in ipairs { "repair.built", "repair.replaced" } do
    it(("can be run again after a crash at %s #fault_points"):format(point), function()
      local dir <close> = with_damaged_log(5)
      local killed = support.run("lamina", { "repair", dir:file("db") }, { env = { LAMINA_FAULT = point } })
      assert.are.equal(137, killed.status)
      lamina.repair(dir:file("db"))
      local db <close> = support.open(dir)
      assert.are.equal(3, db:table("numbers"):count())
      assert.are.same({}, support.list(dir:file("db/staging")))
    end)
  end

  it("does not need a part that was deleted after the damage in the log", function()
    local scratch <close> = new_scratch()
    local t = scratch:create("t", { "id int" })
    local stage <close> = lamina.stage(scratch.path, "t")
    stage:insert { id = 1 }
    t:publish { stage:finish() }
    t:insert { id = 2 }
    scratch.db:compact()
    t:insert { id = 3 }
    local dir <close> = damage.crash(scratch.path)
    damage.flip(dir:file("db/" .. damage.files(dir:file("db"), "%.log$")[1]), 10)
    lamina.repair(dir:file("db"))
    local db <close> = support.open(dir)
    assert.are.same({ { id = 1 }, { id = 2 } }, support.rows(db:table("t"), "id"))
  end)

  it("loses nothing with the list of files", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 3)
    local stage <close> = lamina.stage(scratch.path, "t")
    stage:insert { id = 4, n = 4 }
    t:publish { stage:finish() }
    stage:close()
    scratch.db:tag("kept", 2)
    local first = t:update({ set = { n = 1 }, where = { id = 1 } }, { job = "once" })
    local history, rows = t:history(), support.rows(t, "id")
    scratch.db:close()
    assert(os.remove(scratch.path .. "/" .. damage.files(scratch.path, "^MANIFEST")[1]))

    support.contains(repair(scratch.path), "(0 cannot), which reach version 4")
    t = scratch:reopen():table("t")
    assert.are.same(history, t:history())
    assert.are.same(rows, support.rows(t, "id"))
    assert.are.equal(3, #support.rows_at(t, { tag = "kept" }))
    assert.are.equal(first.version, t:insert({ id = 9 }, { job = "once" }).version)
  end)

  -- Compactions leave such files in any large store. A copy of one is the quick way to them.
  it("loses nothing with the list of files, if several hold records of one period", function()
    local scratch <close> = new_scratch()
    scratch:counters("t", 3)
    scratch.db:tag("gone")
    scratch:reopen():untag("gone")
    local t = scratch.db:table("t")
    t:update { set = { n = 1 }, where = { id = 1 } }
    local history, rows = t:history(), support.rows(t, "id")
    scratch.db:close()
    local largest = scratch.path .. "/" .. damage.files(scratch.path, "%.sst$")[1]
    support.write_file(scratch.path .. "/store/000900.sst", support.read_file(largest))
    assert(os.remove(scratch.path .. "/store/CURRENT"))

    support.contains(repair(scratch.path), "(0 cannot), which reach version 3")
    t = scratch:reopen():table("t")
    assert.are.same(history, t:history())
    assert.are.same(rows, support.rows(t, "id"))
    assert.are.same({}, scratch.db:tags())
  end)

  it("keeps a damaged table's rows outside the damaged block, and other tables whole", function()
    local scratch <close> = new_scratch()
    local definition = { key = { "id" }, partition_by = { "month" } }
    local t = scratch:create("t", { "id int", "body binary", "month int" }, definition)
    t:insert(support.generate(1, 3000, function(id)
      return { id = id, body = noise(id), month = (id - 1) // 1000 }
    end))
    t:rename_column("body", "content")
    t:update { set = { content = "new" }, where = { id = { any_of = { 1, 1001 } } } }
    t:delete { where = { id = 2 } }
    scratch:counters("other", 2):update { set = { n = 1 }, where = { id = 1 } }
    local expected = {}
    for _, row in ipairs(support.rows(t, "id")) do
      expected[#expected + 1] = (row.month ~= 0 or row.id == 1) and row or nil
    end
    scratch.db:close()
    flip_at_text(scratch.path, noise(700):sub(1, 8))

    local report = repair(scratch.path)
    support.contains(report, "table 't': its history is lost; it had 2999 rows, and 2001 were recovered")
    assert.is_nil(report:find("other"))
    local db = scratch:reopen()
    assert.are.same(expected, support.rows(db:table("t"), "id"))
    assert.are.same({ "repair" }, support.pluck(db:table("t"):history(), "message"))
    support.raises("constraint", function() db:table("t"):insert { id = 1, month = 0 } end)
    assert.are.same({ 6, 7, 8 }, support.versions(db:table("other")))
  end)

  -- Each closing leaves a file of records. The second one's keys span those of the first.
  local function in_two_sittings(rows)
    local scratch = new_scratch()
    scratch:counters("early", 3)
    scratch:create("t", { "id int", "body binary" })
    local t = scratch:reopen():table("t")
    t:insert(support.generate(1, rows, function(id) return { id = id, body = noise(id) } end))
    scratch.db:close()
    local names = damage.files(scratch.path, "%.sst$")
    table.sort(names)
    damage.flip(scratch.path .. "/" .. names[#names], 5)
    return scratch
  end

  it("keeps what earlier files hold when the only block of a later one is damaged", function()
    local scratch <close> = in_two_sittings(1)
    support.contains(repair(scratch.path), "the rest reach version 3")
    local db = scratch:reopen()
    assert.are.same({ 1, 2 }, support.versions(db:table("early")))
    assert.are.same({ 3, 0 }, { db:table("early"):count(), db:table("t"):count() })
  end)

  it("keeps the rows that a damaged block hides, and those of its file's other blocks", function()
    local scratch <close> = in_two_sittings(1000)
    support.contains(repair(scratch.path), "table 'early': its history is lost; it had 3 rows, and 3 were")
    local db = scratch:reopen()
    assert.are.equal(3, db:table("early"):count())
    local count = db:table("t"):count()
    assert.is_true(count > 700 and count < 1000)
  end)

  it("writes a missing or emptied FORMAT file again, which an open does not", function()
    for _, harm in ipairs { os.remove, function(path) damage.truncate(path, 0) end } do
      local scratch <close> = new_scratch()
      scratch:counters("t", 3)
      scratch.db:close()
      harm(scratch.path .. "/FORMAT")
      support.raises("corrupt", function() lamina.open(scratch.path) end, "FORMAT")
      support.raises("corrupt", function() lamina.open(scratch.path, { read_only = true }) end, "FORMAT")
      support.contains(repair(scratch.path), "FORMAT")
      assert.are.equal(3, scratch:reopen():table("t"):count())
    end
  end)

  it("reads the small commits on both sides of a damaged block", function()
    local scratch <close> = new_scratch()
    local t = scratch:create("t", { "id int", "body binary" })
    t:insert(support.generate(1, 1000, function(id) return { id = id, body = noise(id) .. noise(-id) } end))
    scratch.db:close()
    flip_at_text(scratch.path, noise(500):sub(2, 7))

    support.contains(repair(scratch.path), "it had 1000 rows")
    local rows = support.rows(scratch:reopen():table("t"))
    assert.is_true(#rows > 800 and #rows < 1000)
    assert.are.same({ 1, 1000 }, { rows[1].id, rows[#rows].id })
    for _, row in ipairs(rows) do
      assert.are.equal(noise(row.id) .. noise(-row.id), row.body)
    end
  end)
end)
