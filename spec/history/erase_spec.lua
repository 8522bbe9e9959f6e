local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")
local traces = require("spec.history.traces")

local MARKER = traces.MARKER

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch:reopen { busy_timeout = 0.05 }
end)
after_each(function() scratch:close() end)

local function person(id, name)
  return { id = id, name = name or "p" .. id % 7, n = id }
end

local function marked(id)
  return person(id, id == 2 and MARKER or nil)
end

local function people(definition, size)
  local t = scratch:create("t", { "id bigint", "n bigint", "name string" }, definition or { key = { "id" } })
  t:insert(support.generate(1, size or 3, marked))
  return t
end

local function ids(source)
  return support.pluck(support.rows(source, "id"), "id")
end

local function every_version(t, order_by)
  local versions = {}
  for _, entry in ipairs(t:history()) do
    local pinned <close> = t:at(entry.version)
    versions[entry.version] = support.rows(pinned, order_by or "id")
    assert.are.equal(#versions[entry.version], pinned:count())
    assert.are.equal(#versions[entry.version], entry.rows)
  end
  return versions
end

local function assert_no_trace()
  assert.are.same({}, traces.find(scratch.path))
  assert.are.same({}, db:check())
  local copy <close> = support.temp_dir()
  db:backup(copy:file("db"))
  assert.are.same({}, traces.find(copy.path))
end

describe("an erasure leaves no trace of a value that was", function()
  local BIG = 8192 + 100
  local PLACES = {
    ["a key"] = function()
      local t = scratch:create("t", { "id bigint", "n bigint", "name string" }, { key = { "name" } })
      t:insert(support.generate(1, BIG, function(id) return person(id, id == 2 and MARKER or "k" .. id) end))
      return t
    end,
    ["a block's minimum"] = function()
      local t = scratch:create("t", { "id bigint", "n bigint" })
      local rows = support.generate(1, BIG, function(id) return { id = id, n = id } end)
      rows[2].n = traces.NUMBER
      t:insert(rows)
      assert.is_truthy(traces.find(scratch.path).minimum)
      return t, { n = traces.NUMBER }
    end,
    ["in a dictionary"] = function() return people({}, BIG) end,
    ["in a secondary index"] = function()
      local t = people({ indexes = { { name = "old", columns = { "name", "n" } } } }, support.LARGE)
      t:create_index { name = "new", columns = { "name" } }
      return t
    end,
    ["a partition"] = function()
      local t = people({ partition_by = { "name" } }, support.LARGE)
      t:update { set = { n = 0 }, all = true }
      t:delete { where = { id = { le = 3 } } }
      return t
    end,
    ["in a tail"] = function() return people() end,
    ["in a tail that has been flushed"] = function()
      people()
      db = scratch:reopen()
      return db:table("t")
    end,
    ["in a closed part"] = function()
      local t = people(nil, support.LARGE)
      t:update { set = { name = "other" }, where = { id = { le = 5 } } }
      db:compact()
      return t
    end,
    ["in overwritten generations"] = function()
      local t = people()
      t:overwrite(support.generate(2, support.LARGE, marked))
      t:overwrite { person(7), person(8) }
      return t
    end,
    ["in a part that is a file"] = function()
      local t = scratch:create("t", { "id bigint", "name string", "noise binary" })
      local words = support.generate(1, 8192, function() return string.pack("j", math.random(0)) end)
      local noise = table.concat(words)
      t:insert(support.generate(1, 20, function(id)
        return { id = id, name = id == 2 and MARKER or nil, noise = noise:sub(id) .. noise:reverse() }
      end))
      return t
    end,
  }

  for place, plant in pairs(PLACES) do
    it(place, function()
      local t, where = plant()
      where = where or { name = MARKER }
      db:tag("before")
      local expected = every_version(t)
      for _, rows in pairs(expected) do
        if rows[1] and rows[1].id == 2 then table.remove(rows, 1) end
        if rows[2] and rows[2].id == 2 then table.remove(rows, 2) end
      end
      assert.is_truthy(next(traces.find(scratch.path)))

      local latest, erasure = t:version(), t:erase { where = where }
      assert.is_nil(erasure.pending)
      assert.are.same({}, erasure.unreached)
      assert_no_trace()
      expected[erasure.version] = expected[latest]
      for call in ("changes diff"):gmatch("%a+") do
        assert.are.same({}, support.collect(t[call](t, { where = where })))
      end
      db = scratch:reopen()
      assert.are.same(expected, every_version(db:table("t")))
      assert.are.same({ before = latest }, db:tags())
      assert.are.equal(0, db:table("t"):erase { where = where, dry_run = true }.erased)
    end)
  end

  it("cleaned away, but not yet off the disk", function()
    local t = people()
    t:delete { key = { 2 } }
    t:expire { 2 }
    db:compact()
    assert.is_truthy(traces.find(scratch.path).marker)
    local erasure = t:erase { where = { name = MARKER } }
    assert.are.same({ 0, false, 3 }, { erasure.erased, erasure.changed, erasure.version })
    assert_no_trace()
    assert.are.equal("lamina 1\n", support.read_file(scratch.path .. "/FORMAT"))
  end)
end)

describe("an erasure", function()
  it("takes every version of a row that matches in any, and says how many", function()
    local t = people()
    t:update { set = { name = "renamed" }, key = { 2 } }
    t:update { set = { id = 20 }, key = { 2 } }
    t:delete { key = { 3 } }
    local where = { name = { any_of = { MARKER, "p3" } } }
    local counted = t:erase { where = where, dry_run = true }
    assert.are.same({ 2, 1, false, 5 }, { counted.erased, counted.deleted, counted.changed, counted.version })
    assert.are.equal("lamina 1\n", support.read_file(scratch.path .. "/FORMAT"))

    local erasure = t:erase { where = where, message = "request 7" }
    assert.are.same({ 2, 1, true, 6 }, { erasure.erased, erasure.deleted, erasure.changed, erasure.version })
    assert.are.equal("lamina 2\n", support.read_file(scratch.path .. "/FORMAT"))
    local history = t:history()
    assert.are.same(history, scratch:reopen():table("t"):history())
    assert.are.same({ 0, 1, 1, 1, 1, 1 }, support.pluck(history, "rows"))
    assert.are.same({ 0, 1, 0, 0, 0, 0 }, support.pluck(history, "inserted"))
    assert.are.same({ 0, 0, 0, 0, 0, 0 }, support.pluck(history, "updated"))
    assert.are.same({ 0, 0, 0, 0, 0, 1 }, support.pluck(history, "deleted"))
    assert.are.same({ [6] = 2 }, support.pluck(history, "erased"))
    assert.are.same({ { "erase" }, "request 7" }, { history[6].operations, history[6].message })
    t = scratch.db:table("t")
    assert.are.equal(2, scratch.db:history()[6].erased)
    assert.are.same({ {}, {} }, { t:row_history(2), t:row_history(20) })
    assert.is_nil(t:fetch(2, 2))
  end)

  it("counts the other rows that have had the key, which an erasure by key takes too", function()
    local t = people()
    t:delete { key = { 2 } }
    t:insert(person(2, "again"))
    t:overwrite { person(1), person(2, "reloaded") }
    local by_name = t:erase { where = { name = MARKER } }
    assert.are.same({ 1, 2 }, { by_name.erased, by_name.same_key })
    assert.are.equal("reloaded", t:get(2).name)
    local by_key = t:erase { where = { id = 2 } }
    assert.are.same({ 2, 0 }, { by_key.erased, by_key.same_key })
    assert.are.same({}, t:row_history(2))
  end)

  it("takes a function", function()
    local t = people()
    t:overwrite { person(1) }
    assert.are.equal(1, t:erase { where = function(row) return row.name:find("!", 1, true) end }.erased)
    assert_no_trace()
  end)

  it("needs a where, and no transaction", function()
    local t = people()
    support.raises("invalid", function() t:erase() end, "where")
    support.raises("invalid", function() t:erase { where = {} } end, "where")
    support.raises("invalid", function() t:erase { where = { id = {} } } end, "empty")
    support.raises("invalid", function() t:erase { all = true } end)
    support.raises("invalid", function() t:erase { where = { nme = "x" } } end, "nme")
    local tx <close> = db:begin()
    support.raises("invalid", function() tx:table("t"):erase { where = { id = 2 } } end, "transaction")
    local pinned <close> = t:at()
    support.raises("read_only", function() pinned:erase { where = { id = 2 } } end)
    assert.are.equal(3, t:count())
  end)

  it("is only counted through a handle that reads", function()
    people()
    local t = scratch:reopen { read_only = true }:table("t")
    assert.are.equal(1, t:erase { where = { id = 2 }, dry_run = true }.erased)
    support.raises("read_only", function() t:erase { where = { id = 2 } } end)
  end)

  it("happens once under a job", function()
    local t = people()
    t:erase { where = { id = 2 }, job = "request" }
    t:insert(person(2))
    local again = t:erase { where = { id = 2 }, job = "request" }
    assert.are.same({ true, 1, 3 }, { again.replayed, again.erased, t:count() })
  end)

  it("rewrites only the parts that held the row", function()
    local t = people(nil, support.LARGE)
    t:insert(support.generate(2001, 2000 + support.LARGE, person))
    local before = support.pluck(t:parts(), "id")
    t:erase { where = { id = 2 } }
    local after = support.pluck(t:parts(), "id")
    assert.are.same({ 2, false, true }, { #after, before[1] == after[1], before[2] == after[2] })
  end)

  it("is not undone by a restore or a revert", function()
    local t = people()
    local deletion = t:delete { where = { id = { ge = 2 } } }
    local erasure = t:erase { where = { id = 2 } }
    assert.is_false(t:revert(erasure.version).changed)
    assert.are.equal(1, t:revert(deletion.version).inserted)
    t:overwrite { person(9) }
    t:restore(2)
    assert.are.same({ 1, 3 }, ids(t))
    assert_no_trace()
  end)

  it("does not give out an automatic number again", function()
    local t = db:create_table("t", { columns = { { name = "id", type = "int", auto = true } } })
    t:insert { {}, {} }
    t:erase { where = { id = 2 } }
    t = scratch:reopen():table("t")
    assert.is_true(t:insert({ {} }, { returning = { "id" } }).returned[1].id > 2)
  end)

  it("names the files that a repair has left", function()
    local t = people()
    scratch.dir:write("db/damaged-abc/000001.log", MARKER)
    support.contains(t:erase { where = { id = 2 } }.unreached[1], "damaged-abc")
  end)
end)

describe("the feed of an erased row", function()
  local function feed(t, options)
    local lines = {}
    for change in t:changes(options) do
      local values = (change.before or change.after or {}).id
      lines[#lines + 1] = ("%d %s %d %s"):format(change.version, change.op, change.row_id, values)
    end
    return lines
  end

  it("is one delete without values, if it was live", function()
    local t = people()
    t:delete { key = { 3 } }
    t:erase { where = { id = { ge = 2 } } }
    assert.are.same({ "2 insert 1 1", "4 delete 2 nil" }, feed(t))
    assert.are.same({ "2 insert 1 1" }, feed(t, { to = 3 }))
    assert.are.same({}, feed(t, { from = 4 }))
    assert.are.same({ "2 insert 1 1" }, feed(t, { where = { n = { gt = 0 } } }))
    assert.are.same({}, support.collect(t:diff { from = 2 }))
    local rows = db:query("SELECT * FROM table_changes('t', 3) WHERE name IS NULL")
    assert.are.same({ 1, "delete", 2 }, { #rows, rows[1]._op, rows[1]._row_id, rows[1].id })
  end)

  it("still tells a consumer that had the row of its earlier deletion", function()
    local t = people()
    t:delete { key = { 3 } }
    t:erase { where = { id = 3 } }
    assert.are.same({ "3 delete 3 nil" }, feed(t, { from = 2 }))
    assert.are.same({}, feed(t, { from = 3 }))
  end)
end)

describe("the where of an erasure", function()
  local function erases(t, where, count)
    assert.are.equal(count or 1, t:erase { where = where }.erased)
    assert_no_trace()
  end

  for _, size in ipairs { 3, support.LARGE } do
    describe(("among %d rows"):format(size), function()
      it("follows a column through renames and changes of type", function()
        local t = people(nil, size)
        t:overwrite { person(1) }
        t:rename_column("n", "number")
        t:change_type("number", "string")
        erases(t, { number = "2" })
      end)

      it("reads an added column as its default in older rows", function()
        local t = people(nil, size)
        t:add_column { name = "keep", type = "boolean", default = false, not_null = true }
        t:overwrite { id = 1, keep = true }
        erases(t, { keep = false }, size)
        assert.are.equal(1, t:count())
      end)

      it("knows a dropped column", function()
        local t = people(nil, size)
        t:drop_column("name")
        erases(t, { name = MARKER })
      end)

      it("sees a dropped column under a name that another has taken", function()
        local t = people(nil, size)
        t:add_column { name = "new_name", type = "string" }
        t:update { set = { new_name = "x", name = MARKER }, key = { 3 } }
        t:drop_column("name")
        t:rename_column("new_name", "name")
        t:insert(person(0, MARKER))
        erases(t, { name = MARKER }, 3)
      end)

      it("converts a dropped column to the type that its name has now", function()
        local t = scratch:create("t", { "id string", "name string" })
        t:insert(support.generate(1, size, function(id) return { id = "" .. id, name = marked(id).name } end))
        db:exec("CREATE OR REPLACE TABLE t (id bigint PRIMARY KEY, name string)")
        assert.are.equal(1, db:query("ERASE FROM t WHERE id + 1 = 3 DRY RUN")[1].erased)
        assert.are.equal(1, t:erase { where = function(row) return row.id == 2 end, dry_run = true }.erased)
        assert.are.same({}, t:erase { where = { id = 2 }, dry_run = true }.unreached)
        erases(t, { id = 2 })
      end)

      it("sees rows of a type that a restore has taken back", function()
        local t = scratch:create("t", { "id int", "name string" })
        t:change_type("id", "bigint")
        t:insert(support.generate(1, size, function(id) return { id = id << 40, name = marked(id).name } end))
        t:restore(1)
        erases(t, { id = 2 << 40 })
      end)

      it("finds a float, though its column has been a double", function()
        local t = scratch:create("t", { "x float", "name string" })
        t:insert { x = 0.1, name = MARKER }
        t:change_type("x", "double")
        t:insert(support.generate(1, size, function(n) return { x = n / 20, name = marked(n).name } end))
        t:restore(2)
        erases(t, { x = 0.1 }, 2)
      end)
    end)
  end

  it("covers the dropped tables that had the name, in the same commit", function()
    people()
    db:drop_table("t")
    local t = people()
    local erasure = t:erase { where = { name = MARKER } }
    assert.are.same({ 2, 1, 6 }, { erasure.erased, erasure.deleted, erasure.version })
    assert.are.same({ 1, 3 }, support.pluck(db:query("SELECT id FROM t VERSION AS OF 2 ORDER BY id"), "id"))
    assert_no_trace()
    db:restore_table("t", 2)
    assert.are.same({ 1, 3 }, ids(db:table("t")))
  end)

  for _, case in ipairs {
    { "string", { "1.50", "1.5e0", "2" }, "double", 1.5, erased = 2 },
    { "string", { "7", "007", "7.5", "x" }, "int", 7, erased = 2, unreached = 1 },
    { "string", { "2020-01-02", "2020-01-03" }, "date", "2020-01-02", erased = 1 },
    { "string", { "1.5", "1.505" }, "decimal(30,2)", "1.5", erased = 1, unreached = 1 },
    { "string", { "a", "b" }, "binary", "a", erased = 1 },
    { "binary", { "a", "\255" }, "string", "a", erased = 1, unreached = 1 },
    { "double", { 1, 1.5 }, "bigint", 1, erased = 1, unreached = 1 },
    { "double", { 0.1, 2 }, "float", 0.1, erased = 1 },
    { "bigint", { 1 << 53, (1 << 53) + 1 }, "double", 1 << 53, erased = 1, unreached = 1 },
    { "timestamp", { "2020-01-02", "2020-01-02 10:00:00" }, "date", "2020-01-02", erased = 1, unreached = 1 },
    { "date", { "1970-01-02" }, "int", 1, erased = 0, unreached = 1 },
  } do
    local former, values, present, sought = table.unpack(case)
    it(("matches or names the %s values of a column that is %s now"):format(former, present), function()
      local t = scratch:create("t", { "n int", "x " .. former })
      t:insert(support.generate(1, #values, function(n) return { n = n, x = values[n] } end))
      t:drop_column("x")
      t:add_column { name = "x", type = present }
      t:insert { x = sought }
      db = scratch:reopen()
      t = db:table("t")
      assert.are.same({}, t:erase { where = { n = 0 } }.unreached)
      assert.are.same({}, db:exec("ERASE FROM t WHERE n = 0").unreached)
      assert.are.equal(case.unreached or 0, #db:exec("ERASE FROM t WHERE n = 0 AND t.X IS NULL").unreached)
      local erasure = t:erase { where = { X = sought } }
      assert.are.same({ case.erased + 1, case.unreached or 0 }, { erasure.erased, #erasure.unreached })
      t:rename_column("x", "y")
      assert.are.equal(#values - case.erased, t:erase { where = { x = { any_of = values } } }.erased)
    end)
  end

  it("matches two former columns together, though one name has changed hands more often", function()
    db:exec([[CREATE TABLE t (a int, b int); INSERT INTO t VALUES (1, 2), (1, 3);
      CREATE OR REPLACE TABLE t (a bigint, b int); CREATE OR REPLACE TABLE t (a string, b bigint)]])
    assert.are.equal(1, db:table("t"):erase { where = { a = "1", b = 2 } }.erased)
  end)

  it("names the former tables that it leaves alone", function()
    scratch:create("t", { "other int" })
    db:drop_table("t")
    people()
    db:rename_table("t", "archive")
    local unreached = people():erase { where = { name = MARKER } }.unreached
    support.contains(unreached[1], "archive")
    support.contains(unreached[2], "cannot be searched")
    assert.are.equal(3, db:table("archive"):count())
  end)
end)

describe("beside an erasure", function()
  for _, size in ipairs { 3, support.LARGE } do
    it(("a scan of %d rows goes on, and the files go when it ends"):format(size), function()
      local t = people(nil, size)
      local next_row, _, _, scan <close> = t:scan()
      assert.are.equal(1, next_row().id)
      assert.is_true(t:erase { where = { id = 2 } }.pending)
      assert.is_true(t:erase { where = { id = 2 }, dry_run = true }.pending)
      assert.is_nil(t:get(2))
      db:backup(scratch.dir:file("copy"))
      assert.are.same({}, traces.find(scratch.dir:file("copy")))
      assert.are.equal(size - 1, #support.collect(next_row))
      scan:close()
      assert_no_trace()
      assert.is_nil(t:erase { where = { id = 2 }, dry_run = true }.pending)
    end)

    it(("a change of the row among %d conflicts, and leaves no trace"):format(size), function()
      local t = people(nil, size)
      local tx <close> = db:begin()
      tx:table("t"):update { set = { n = 0 }, all = true }
      assert.is_true(t:erase { where = { id = 2 } }.pending)
      tx:table("t"):update { set = { n = 1 }, all = true }
      assert.are.same({ size, size }, { tx:table("t"):count(), #ids(tx:table("t")) })
      support.raises("conflict", function() tx:commit() end, "erased a row")
      tx:close()
      assert_no_trace()
    end)
  end

  it("a pinned version loses the row at once", function()
    local t = people()
    local pinned <close> = t:at()
    t:erase { where = { id = 2 } }
    assert.are.same({ 2, { 1, 3 } }, { pinned:count(), ids(pinned) })
  end)

  it("a transaction on other rows commits", function()
    local t = people()
    local writer <close> = db:begin()
    local late <close> = db:begin()
    writer:table("t"):update { set = { n = 0 }, key = { 1 } }
    t:erase { where = { id = 2 } }
    assert.are.equal(0, late:table("t"):delete { key = { 2 } }.deleted)
    late:table("t"):insert(person(2))
    writer:commit()
    late:commit()
    assert.are.same({ 0, 2, 3 }, support.pluck(support.rows(t, "id"), "n"))
    assert.are.same({}, db:check())
  end)

  it("a commit policy sees an earlier transaction without the row, before and after", function()
    scratch:policy("commit", "counts", [[
      return function(commit) return not commit.message, commit.before:count() .. commit.after:count() end]])
    local t = people { properties = { ["commit.policy"] = "counts" } }
    local tx <close> = db:begin { message = "refuse" }
    tx:table("t"):insert(person(4))
    t:erase { where = { id = 2 } }
    support.raises("constraint", function() tx:commit() end, "23 (")
  end)

  for name, work in pairs {
    ["a revert that brings the row back"] = function(t) t:revert(3) end,
    ["a restore"] = function(t) t:restore(2) end,
    ["an overwrite"] = function(t) t:overwrite { person(5) } end,
    ["a serializable reader"] = function(t) t:insert(person(10 + t:count())) end,
  } do
    it(name .. " conflicts", function()
      local t = people()
      t:delete { key = { 2 } }
      local tx <close> = db:begin { isolation = name:find("serializable") and "serializable" or nil }
      work(tx:table("t"))
      t:erase { where = { id = 2 } }
      support.raises("conflict", function() tx:commit() end)
    end)
  end

  for how, copy in pairs {
    ["an overwrite"] = "INSERT OVERWRITE TABLE t SELECT * FROM t",
    ["a delete and an insert"] = [[BEGIN; DELETE FROM t WHERE id = 2;
      INSERT INTO t SELECT * FROM t VERSION AS OF 2 WHERE id = 2; COMMIT]],
  } do
    for _, size in ipairs { 3, support.LARGE } do
      it(("a copy of a chosen row among %d, by %s, is erased too"):format(size, how), function()
        people(nil, size)
        db = scratch:reopen()
        local copied
        local erasure = db:table("t"):erase { where = function(row)
          copied = copied or db:exec(copy)
          return row.name == MARKER
        end }
        assert.are.same({ 2, 1 }, { erasure.erased, erasure.deleted })
        assert_no_trace()
      end)
    end
  end

  it("overwrites do not stop the erasure of a row that is gone already", function()
    local t = people()
    t:delete { key = { 2 } }
    local erasure = t:erase { where = function(row)
      t:overwrite { person(1) }
      return row.name == MARKER
    end }
    assert.are.same({ 1, 0 }, { erasure.erased, erasure.deleted })
  end)

  it("commits that change the row after it was chosen are erased too", function()
    local t, done = people(), false
    local erasure = t:erase { where = function(row)
      if not done then
        done = true
        t:update { set = { n = 5 }, key = { 2 } }
        t:insert(support.generate(10, 10 + support.LARGE, person))
        t:update { set = { n = 6 }, all = true }
        t:overwrite { person(1) }
        t:restore(4)
      end
      return row.name == MARKER
    end }
    assert.are.same({ 1, 1 }, { erasure.erased, erasure.deleted })
    assert_no_trace()
  end)
end)

describe("a staged segment", function()
  local function stage(rows)
    local opened <close> = lamina.stage(scratch.path, "t")
    opened:insert(rows)
    return opened:finish()
  end

  for _, is_stored in ipairs { true, false } do
    it(("with the row is rolled back, %s a commit"):format(is_stored and "by" or "without"), function()
      local t = people(nil, is_stored and 3 or 1)
      local receipts = { stage { person(10) }, stage { person(11), marked(2) }, stage { person(13) } }
      assert.are.equal(1, t:erase { where = { name = MARKER }, dry_run = true }.rolled_back)
      assert.are.equal(1, t:erase { where = { name = MARKER } }.rolled_back)
      assert_no_trace()
      support.raises("rolled_back", function() t:publish(receipts[2]) end)
      assert.are.equal(2, t:publish { receipts[1], receipts[3] }.inserted)
    end)
  end

  it("that a crash has left unfinished is removed", function()
    local t = people()
    scratch.dir:write("db/staging/stage-1-800000000000001", "")
    scratch.dir:write("db/staging/stage-1-800000000000001.sst", MARKER)
    t:erase { where = { id = 2 } }
    assert_no_trace()
  end)

  it("that is still being written is named", function()
    local t = people()
    local _ <close> = lamina.stage(scratch.path, "t")
    local erasure = t:erase { where = { id = 2 } }
    assert.is_true(erasure.pending)
    assert.are.same({ "1 stage of table 't' still being written" }, erasure.unreached)
  end)

  it("stays if a policy refuses the erasure", function()
    local t = people { properties = { ["commit.policy"] = "append_only" } }
    local receipt = stage { person(12, MARKER) }
    support.raises("constraint", function() t:erase { where = { name = MARKER } } end, "append-only")
    assert.are.same({ 1, 4 }, { t:publish(receipt).inserted, t:count() })
  end)
end)

it("a commit policy sees an erasure, and its live rows as deletes", function()
  scratch:policy("commit", "hold", [[
    return function(commit)
      local seen = { commit.operations[1].kind, #commit.operations, commit.erased, commit.deleted }
      seen[5], seen[6] = commit.before:count(), commit.after:count()
      for change in commit:changes() do seen[#seen + 1] = change.op .. " " .. change.before.id end
      return commit.message ~= nil, table.concat(seen, ", ")
    end]])
  local t = people()
  t:delete { key = { 3 } }
  t:set { ["commit.policy"] = "hold" }
  local where = { id = { ge = 2 } }
  support.raises("constraint", function() t:erase { where = where } end, "erase, 1, 2, 1, 2, 1, delete 2 (")
  assert.are.equal(2, t:erase { where = where, message = "approved" }.erased)
end)
