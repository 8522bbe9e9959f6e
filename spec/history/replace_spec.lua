local helper = require("spec.sql.helper")
local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local lines = helper.lines

local scratch, db, t

local function reopen()
  db = scratch:reopen()
  t = db:table("t")
end

before_each(function()
  scratch = new_scratch()
  db = scratch.db
  db:exec([[CREATE TABLE t (a bigint PRIMARY KEY, b string, p int);
    INSERT INTO t VALUES (1, 'x', 7), (2, 'y', 8)]])
  t = db:table("t")
end)

after_each(function() scratch:close() end)

local function rekey()
  return db:exec([[CREATE OR REPLACE TABLE t (a bigint, b string PRIMARY KEY, p int)
    TBLPROPERTIES ('conflict.policy' = 'relaxed')]])
end

local function brief(changes)
  return support.generate(1, #changes, function(index)
    local row = changes[index].after or changes[index].before
    return ("%s %s/%s"):format(changes[index].op, row.a, row.b)
  end)
end

describe("the revert of a replacement", function()
  it("brings the rows back if their columns have stayed", function()
    local commit = db:exec("CREATE OR REPLACE TABLE t (a bigint PRIMARY KEY, b string, p int, more int)")
    t:revert(commit.version)
    assert.are.same({ a = 1, b = "x", p = 7 }, t:get(1))
  end)

  it("is refused if they would come back without the values of a retyped column", function()
    local commit = db:exec("CREATE OR REPLACE TABLE t (a bigint PRIMARY KEY, b string, p string)")
    reopen()
    support.raises("conflict", function() t:revert(commit.version) end, "replaced column 'p'")
    support.raises("conflict", function() db:revert(commit.version, { changed = "skip" }) end, "restore")
    t:restore(commit.version - 1)
    assert.are.same({ a = 1, b = "x", p = 7 }, t:get(1))
  end)
end)

describe("a table that is replaced by one with another key", function()
  it("stays the same table, with one history", function()
    local commit = db:exec("CREATE OR REPLACE TABLE t AS SELECT 5 AS a, b FROM t")
    assert.are.same({ 2, 2 }, { commit.inserted, commit.deleted })
    assert.are.same({ { a = 5, b = "x" }, { a = 5, b = "y" } }, support.rows(t, "b"))
    assert.are.same({ 1, 2, 3 }, support.versions(t))
    assert.are.equal("lamina 2\n", support.read_file(scratch.path .. "/FORMAT"))
    reopen()
    local past <close> = t:at(2)
    assert.are.equal("y", past:get(2).b)
    support.raises("invalid", function() t:get(5) end, "no primary key")
    t:restore(2)
    assert.are.same({ "1|1|x", "2|2|y" }, lines(db, "SELECT ROW__ID, a, b FROM t ORDER BY a"))
    support.raises("constraint", function() t:insert { a = 1 } end)
  end)

  it("is closed to format 1 also if the same commit drops it", function()
    db:exec("BEGIN; CREATE OR REPLACE TABLE t (b string PRIMARY KEY); DROP TABLE t; COMMIT")
    assert.are.equal("lamina 2\n", support.read_file(scratch.path .. "/FORMAT"))
    db:compact()
    db:restore_table("t", 2)
    reopen()
    assert.are.equal("y", t:get(2).b)
  end)

  it("has the changes of a key from before it was the key", function()
    t:update { key = { 1 }, set = { b = "z" } }
    rekey()
    t:insert { a = 2, b = "x" }
    assert.are.same({ "insert 1/x", "update 1/z", "insert 2/x" }, brief(t:row_history("x")))
    assert.are.same({ "delete 1/x", "insert 2/x" },
      brief(support.collect(t:diff { from = 2, where = { b = "x" } })))
  end)

  it("gets its key back from a restore, though no row and no column changes", function()
    db:exec("TRUNCATE TABLE t; CREATE OR REPLACE TABLE t (a bigint NOT NULL, b string, p int)")
    assert.is_true(t:restore(3).changed)
    assert.is_nil(t:get(1))
  end)

  it("takes no rows that were written for the former key", function()
    local stage <close> = lamina.stage(scratch.path, "t")
    stage:insert { { a = 3, b = "twice" }, { a = 4, b = "twice" } }
    local receipt = stage:finish()
    local tx <close> = db:begin()
    tx:table("t"):insert { { a = 5, b = "twice" }, { a = 6, b = "twice" } }
    local version = rekey().version
    support.raises("conflict", function() tx:commit() end, "another primary key")
    support.raises("schema_conflict", function() t:publish { receipt } end, "another primary key")
    support.raises("conflict", function() t:revert(version) end, "restore it instead")
    assert.are.equal(version, db:version())
  end)

  it("may be replaced, read and restored in one serializable transaction", function()
    local tx <close> = db:begin { isolation = "serializable" }
    tx:exec("CREATE OR REPLACE TABLE t (b string PRIMARY KEY); INSERT INTO t VALUES ('q')")
    assert.are.equal(1, tx:table("t"):count { where = { b = { gt = "p" } } })
    tx:exec("RESTORE TABLE t TO VERSION AS OF 2; DELETE FROM t WHERE a = 1")
    tx:exec("CREATE OR REPLACE TABLE t PARTITIONED BY (p) AS SELECT * FROM t")
    tx:commit()
    assert.are.same({ "2|y|8" }, lines(db, "SELECT * FROM t WHERE p = 8"))
  end)

  it("is erased from under each key and partitioning that it has had", function()
    db:exec("CREATE OR REPLACE TABLE t (a bigint, p int) PARTITIONED BY (b string)")
    t:insert(support.generate(1, support.LARGE, function(n) return { a = n, b = "m", p = n } end))
    local version = db:version()
    db:exec("CREATE OR REPLACE TABLE t (a bigint, b string PRIMARY KEY) PARTITIONED BY (p int)")
    assert.are.equal(2, t:erase { where = { p = 7 } }.erased)
    assert.are.same({ "2" }, lines(db, "SELECT a FROM t VERSION AS OF 2 WHERE a IN (1, 2)"))
    assert.are.same({ "6" }, lines(db, "SELECT a FROM t VERSION AS OF ? WHERE p IN (6, 7)", version))
  end)

  it("answers at every version after random writes, replacements, restores and cleaning", function()
    local SHAPES = {
      "(a bigint PRIMARY KEY, b string, p int)",
      "(a bigint, b string PRIMARY KEY, p int, UNIQUE (a))",
      "(a bigint, b string, p int, PRIMARY KEY (b, a)) PARTITIONED BY (p)",
      "(a int PRIMARY KEY, p int) PARTITIONED BY (b string)",
      "(a bigint UNIQUE, b string, p int)",
    }
    local ALL = "SELECT ROW__ID, a, b, p FROM t VERSION AS OF ? ORDER BY a"
    local random, seen, last = math.random, {}, 2
    local function retained()
      local versions = support.versions(t)
      return versions[random(#versions)], versions
    end
    local function insert(count)
      t:insert(support.generate(last + 1, last + count,
        function(n) return { a = n, b = n % 3 == 0 and "k" .. n or "j" .. n, p = n % 2 } end))
      last = last + count
    end
    local steps = {
      function() db:exec("CREATE OR REPLACE TABLE t " .. SHAPES[random(#SHAPES)]) end,
      function() insert(random(3)) end,
      function() insert(random(8) == 1 and 1100 or 1) end,
      function() db:exec("DELETE FROM t WHERE a % 5 = ?", random(0, 4)) end,
      function() db:exec("UPDATE t SET a = -a WHERE a % 3 = ?", random(0, 2)) end,
      function() t:restore((retained())) end,
      function()
        local version = retained()
        t:expire { version ~= db:version() and version or nil }
        db:clean()
      end,
      function() db:compact() end,
      reopen,
    }
    local function listed(...)
      return brief(support.collect(...))
    end
    math.randomseed(support.seed())
    seen[1], seen[2] = {}, lines(db, ALL, 2)
    for _ = 1, 100 do
      steps[random(#steps)]()
      seen[db:version()] = seen[db:version()] or lines(db, ALL, db:version())
      local version = retained()
      assert.are.same(seen[version], lines(db, ALL, version))
      local line = seen[version][random(math.max(#seen[version], 1))] or "1|1|x|0"
      local a, b, p = line:match("|(.-)|(.-)|(.*)")
      assert.are.same({ seen[version][1] and line }, lines(db,
        "SELECT ROW__ID, a, b, p FROM t VERSION AS OF ? WHERE a = ? AND b = ? AND p = ?", version, a, b, p))
      local function test(row) return row.a == tonumber(a) and row.b == b end
      assert.are.same(listed(t:diff { from = version, where = test }),
        listed(t:diff { from = version, where = { a = tonumber(a), b = b } }))
      assert.are.same({}, db:check())
    end
  end)
end)
