-- Large jobs within the limits, each under a cap on memory, from the first write to the last check.
local memory = require("spec.limits.memory")
local scratch = require("spec.support.scratch")
local support = require("spec.support")

local OPTIONS = { threads = 2, cache_mb = 32 }

local function rows(count, make)
  local i = 0
  return function()
    i = i + 1
    return i <= count and make(i) or nil
  end
end

local function single(db, query, ...)
  local result = db:query(query, ...)
  return result[1][result.columns[1]]
end

-- Drops all history and reopens. Closing the scratch database then checks it.
local function maintain(s)
  s.db:compact()
  assert.is_not_nil(next(s.db:clean { policy = "unreferenced" }.dropped))
  return s:reopen(OPTIONS)
end

-- An export of the table `t`, loaded back over it, finds no difference.
local function round_trip(s, file)
  local path = s.dir:file(file)
  s.db:table("t"):export(path)
  assert.is_false(s.db:load("t", path, { mode = "sync" }).changed)
  return path
end

describe("a large job #slow", function()
  it("has 1,000 columns", function()
    local _ <close> = memory.cap(256)
    local s <close> = scratch(OPTIONS)
    local TYPES = { "bigint", "string", "double" }
    local columns, row = {}, {}
    for i = 1, 1000 do
      columns[i] = ("c%d %s"):format(i, TYPES[(i - 1) % 3 + 1])
      row["c" .. i] = ({ i, "text " .. i, i + 0.5 })[(i - 1) % 3 + 1]
    end
    s.db:exec("CREATE TABLE t (" .. table.concat(columns, ", ") .. ", PRIMARY KEY (c1))")
    local t = s.db:table("t")
    local loaded = t:insert(rows(300, function(i)
      row.c1 = i
      return row
    end))
    t:update { set = { c1000 = 0 }, where = { c1 = 1 } }
    s.db:exec("UPDATE t SET c1000 = c1 WHERE c1 > 100")
    t:drop_column("c500")
    assert.are.equal(201, #support.collect(t:diff { from = loaded.version }))
    round_trip(s, "t.jsonl")
    assert.are.equal(300, s.db:load("copy", round_trip(s, "t.csv")).inserted)

    local db = maintain(s)
    row.c1000, row.c500 = 300, nil
    assert.are.same(row, db:table("t"):get(300))
    assert.are.same(row, db:query("SELECT * FROM copy WHERE c1000 = 300")[1])
  end)

  it("has values of 16 MiB", function()
    local _ <close> = memory.cap(512)
    local s <close> = scratch(OPTIONS)
    support.seed()
    local noise = table.concat(support.generate(1, 8192, function()
      return ("%016x"):format(math.random(0))
    end))
    local text, bytes = noise:rep(127) .. ('é,"\n.'):rep(21845) .. "..", ("\0\255"):rep(8 * memory.MIB)
    local t = s:create("t", { "id int", "s string", "b binary", "n int" }, { key = { "id" } })
    t:insert { id = 1, s = text }
    s.db:exec("INSERT INTO t (id, b) VALUES (2, ?)", bytes)
    s.db:exec("UPDATE t SET n = length(CAST(coalesce(s, b) AS blob))")
    round_trip(s, "t.csv")
    round_trip(s, "t.jsonl")

    local db = maintain(s)
    assert.are.equal(2, db:table("t"):count { where = { n = 16 * memory.MIB } })
    assert.is_true(db:table("t"):get(1).s == text)
    assert.is_true(single(db, "SELECT b FROM t WHERE n > 0 AND id > 1") == bytes)
  end)

  it("sorts more long values than fit in memory", function()
    local count, value = support.LONG and 200 or 24, ("x"):rep(memory.MIB):rep(16)
    local s <close> = scratch(OPTIONS)
    local t = s:create("t", { "id int", "b binary", "p int" }, { partition_by = { "p" } })
    local _ <close> = memory.cap(192)
    t:insert(rows(3 * count, function(i) return { id = i, b = i % 3 == 0 and value or "short", p = -i } end))
    assert.are.equal(count, t:count { where = { b = value } })
    assert.are.equal(3 * count, single(s.db, "SELECT count(*) FROM t WHERE id = -p"))
  end)

  it("indexes and orders more keys than fit in memory", function()
    local COUNT, padding = 100000, ("x"):rep(2000)
    local s <close> = scratch(OPTIONS)
    local t = s:create("t", { "id int", "name string" })
    local function name(i) return ("%06d%s"):format(i * 7919 % COUNT, padding) end
    t:insert(rows(COUNT, function(i) return { id = i, name = name(i) } end))
    local _ <close> = memory.cap(160)
    local rank = COUNT
    for row in t:scan { order_by = { { "name", "desc" } } } do
      rank = rank - 1
      assert(tonumber(row.name:sub(1, 6)) == rank)
    end
    assert.are.equal(0, rank)
    t:create_index { columns = "name", unique = true }
    assert.are.equal(5, t:scan { where = { name = name(5) } } ().id)
  end)

  it("has 10,000 partitions", function()
    local _ <close> = memory.cap(256)
    local s <close> = scratch(OPTIONS)
    local t = s:create("t", { "id int", "n int", "p int" }, { key = { "id" }, partition_by = { "p" } })
    t:insert(rows(20000, function(i) return { id = i, n = 1, p = i % 10000 } end))
    t:overwrite({ id = -1, n = 0 }, { partition = { p = 7 } })
    s.db:exec("INSERT OVERWRITE TABLE t PARTITION (p) SELECT id, 2, p FROM t WHERE p >= 9000")
    t:update { set = { n = 3 }, where = { p = { lt = 1000 } } }
    round_trip(s, "t.csv")

    local db = maintain(s)
    assert.are.equal(10000, #db:table("t"):aggregate { group_by = "p", select = { rows = "count(*)" } })
    assert.are.equal(1999 * 3 + 16000 + 2000 * 2, single(db, "SELECT sum(n) FROM t"))
    local before = db:stats().blocks_read
    local found = support.rows(db:table("t"), "id", { where = { p = 5000 } })
    assert.are.same({ 5000, 15000 }, support.pluck(found, "id"))
    assert.are.equal(1, db:stats().blocks_read - before)
  end)

  it("has 1,000 tables", function()
    local _ <close> = memory.cap(256)
    local s <close> = scratch(OPTIONS)
    local path = s.dir:write("t.csv", "id,n\n1,1\n")
    for i = 1, 1000 do
      s.db:load("t" .. i, path, { key = "id" })
    end
    s.db:transaction(function(tx)
      for i = 1, 1000 do
        tx:table("t" .. i):update { set = { n = i }, all = true }
      end
    end)
    s.db:exec("ALTER TABLE t1 RENAME TO t; DROP TABLE t2; INSERT INTO t SELECT n, id FROM t1000")
    round_trip(s, "t.csv")

    local db = maintain(s)
    assert.are.equal(999, #db:query("SHOW TABLES"))
    assert.are.equal(2, db:table("t"):count())
    for i = 3, 1000 do
      assert.are.equal(i, db:table("t" .. i):get(1).n)
    end
  end)

  it("has a million groups", function()
    local _ <close> = memory.cap(512)
    local s <close> = scratch(OPTIONS)
    local GROUPS, row = 1000000, { n = 1 }
    local t = s:create("t", { "g int", "n int" })
    t:insert(rows(GROUPS + 1000, function(i)
      row.g = i * 7919 % GROUPS
      return row
    end))
    local groups, total = t:aggregate { group_by = "g", select = { total = "sum(n)" } }, 0
    for i, group in ipairs(groups) do
      total = total + (group.g == i - 1 and group.total or 0)
    end
    assert.are.same({ GROUPS, GROUPS + 1000 }, { #groups, total })
    s.db:exec("CREATE TABLE sums AS SELECT g, sum(n) AS total FROM t GROUP BY g")
    local sums = s.db:query("SELECT total, count(*) AS n FROM sums GROUP BY total ORDER BY total")
    assert.are.same({ GROUPS - 1000, 1000 }, support.pluck(sums, "n"))
  end)
end)
