-- The budget `memory_mb`, and what happens when memory or the disk runs out after all.
local helper = require("spec.sql.helper")
local memory = require("spec.limits.memory")
local support = require("spec.support")
local uv = require("luv")

local TINY = 1e-6

-- The table t has `hundreds` times 100 rows.
local function setup(hundreds)
  return ([[
    CREATE TABLE n AS WITH RECURSIVE c(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM c WHERE i < 9999)
      SELECT i FROM c;
    CREATE TABLE t AS SELECT a.i * 100 + b.i AS id, 'the name of row ' || (a.i * 100 + b.i) AS name,
      b.i %% 7 AS kind, CAST(a.i AS decimal(30,2)) * 1000000000000000000 AS wide, b.i / 8.0 AS share
      FROM n a, n b WHERE a.i < %d AND b.i < 100;
    CREATE TABLE copy (name string, n bigint)
  ]]):format(hundreds)
end

local QUERIES = {
  "SELECT count(*), sum(b.wide), max(a.name) FROM t a FULL JOIN t b ON a.name = b.name AND a.kind < 3",
  "SELECT sum(n), sum(s), max(m) FROM (SELECT count(*) n, sum(share) s, min(wide) m FROM t GROUP BY name)",
  "SELECT kind, count(DISTINCT name), sum(DISTINCT wide), median(id) FROM t GROUP BY 1 ORDER BY 1",
  "SELECT name FROM t ORDER BY kind DESC, name LIMIT 3 OFFSET 150",
  "SELECT sum(r * id) FROM (SELECT id, rank() OVER (PARTITION BY kind ORDER BY wide, name) r FROM t)",
  [[WITH s AS (SELECT upper(name) u, id FROM t) SELECT count(*) FROM s x JOIN s y ON y.id = x.id + 1
    WHERE x.u < y.u AND y.id > (SELECT avg(i) FROM n WHERE i < 90)]],
}

local function answers(db)
  return support.generate(1, #QUERIES, function(index) return helper.lines(db, QUERIES[index]) end)
end

describe("memory_mb", function()
  local dir, expected

  lazy_setup(function()
    dir = support.temp_dir()
    local db <close> = support.open(dir)
    db:exec(setup(200))
    expected = answers(db)
  end)

  lazy_teardown(function() dir:close() end)

  it("changes no answer, and leaves no file", function()
    local db <close> = support.open(dir, { memory_mb = TINY })
    assert.are.same(expected, answers(db))
    for _, query in ipairs(QUERIES) do
      support.contains(table.concat(helper.lines(db, "EXPLAIN ANALYZE " .. query)), "spill")
    end
    assert.are.same({}, support.list(dir:file("db/staging")))
  end)

  it("spills to staging/, or for a handle that only reads to the temporary directory", function()
    local function scratch_directory(options)
      local db <close> = support.open(dir, options)
      local step, state, _, _ <close> = db:rows("SELECT name FROM t ORDER BY name")
      assert.is_not_nil(step(state))
      for _, fd in ipairs(support.list("/proc/self/fd")) do
        local target = uv.fs_readlink("/proc/self/fd/" .. fd) or ""
        if target:find("/private%-%w+ %(deleted%)$") then return target:match("^(.*)/") end
      end
      return nil
    end
    assert.are.equal(uv.fs_realpath(dir:file("db/staging")), scratch_directory { memory_mb = TINY })
    assert.are.equal(uv.fs_realpath(uv.os_tmpdir()), scratch_directory { memory_mb = TINY, read_only = true })
    assert.is_nil(scratch_directory {})
  end)

  it("fails, and changes nothing, when the scratch file cannot grow", function()
    local script = dir:write("script.lua", [[
      local db <close> = require("lamina").open(arg[1], { memory_mb = 1e-6 })
      local _, failure = pcall(db.exec, db, "INSERT INTO copy SELECT name, count(*) FROM t GROUP BY name")
      print(failure.code, db:table("copy"):count(), failure.message)
    ]])
    local command = ("trap '' XFSZ; prlimit --fsize=200000 %s %s %s"):format(
      support.quote(support.program("lamina-lua")), support.quote(script), support.quote(dir:file("db"))
    )
    support.contains(support.shell(command).stdout, "io\t0\tcannot write the query's scratch file")
  end)

  it("bounds a statement over a million rows #slow", function()
    local db, _ <close> = helper.open(setup(10000), { memory_mb = 8, cache_mb = 8, threads = 2 })
    local _ <close> = memory.cap(96)
    assert.are.equal(1000000, helper.value(db, "SELECT count(*) FROM t a JOIN t b ON a.name = b.name"))
    assert.are.equal(1000000, helper.value(db, QUERIES[2]))
    local last = helper.value(db, "SELECT name FROM t ORDER BY 1 LIMIT 1 OFFSET 999999")
    assert.are.equal("the name of row 999999", last)
  end)
end)

describe("a function that makes large values #slow", function()
  it("works on few rows at a time", function()
    local db, _ <close> = helper.open(setup(10))
    local long = ("x"):rep(memory.MIB)
    local _ <close> = memory.cap(128)
    assert.are.equal(1000 * #long + 2890, helper.value(db, "SELECT sum(length(? || id)) FROM t", long))
    assert.are.equal(100, helper.value(db, "SELECT count(*) FROM t WHERE ? || id LIKE '%7'", long))
    assert.are.equal(1000, #db:query("SELECT substr(? || id, -3) FROM t", long))
  end)
end)

describe("an allocation that fails in a query #fault_points", function()
  for _, budget in ipairs { 1024, TINY } do
    it(("gives `limit` or does no harm, with a budget of %g"):format(budget), function()
      local library = support.program("../tests/liballocator.so")
      local fail_allocation = assert(package.loadlib(library, "fail_allocation"))
      local db, _ <close> = helper.open(setup(3), { memory_mb = budget })
      for _, query in ipairs(QUERIES) do
        local expected = helper.lines(db, query)
        fail_allocation(0)
        db:query(query)
        for _, n in ipairs(support.sample(fail_allocation(0), 40)) do
          fail_allocation(n)
          local ok, result = pcall(helper.lines, db, query)
          fail_allocation(0)
          if ok then
            assert.are.same(expected, result)
          else
            support.raises("limit", function() error(result) end, "memory")
          end
        end
      end
    end)
  end
end)
