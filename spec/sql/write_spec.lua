local helper = require("spec.sql.helper")
local support = require("spec.support")

local lines, refuses, value = helper.lines, helper.refuses, helper.value

local STOCK = [[
  CREATE TABLE stock (id int PRIMARY KEY, name string NOT NULL DEFAULT 'none', count int);
  INSERT INTO stock VALUES (1, 'tea', 10), (2, 'jam', 20), (3, 'oil', 30)
]]
local UNCHANGED = { "1|tea|10", "2|jam|20", "3|oil|30" }

local function stock(source)
  return lines(source, "SELECT * FROM stock ORDER BY id")
end

local function counts(commit)
  return { commit.inserted, commit.updated, commit.deleted }
end

describe("EXPLAIN", function()
  it("prints the rewrite of an update or a delete first", function()
    local db, _ <close> = helper.open("CREATE TABLE t (x int, y int)")
    assert.same({ "plan" }, db:query("EXPLAIN DELETE FROM t").columns)
    assert.equal("INSERT INTO TABLE t SELECT ROW__ID, 5, y FROM t", value(db, "EXPLAIN UPDATE t SET x = 5"))
    assert.equal("INSERT INTO TABLE t SELECT ROW__ID FROM t", value(db, "EXPLAIN DELETE FROM t"))
    db:exec("DROP TABLE t; CREATE TABLE t (x int, y int) PARTITIONED BY (p int)")
    assert.same({
      "INSERT INTO TABLE t PARTITION (p) SELECT ROW__ID, 5, y, p FROM t WHERE y > 1",
      "  SCAN t, pushed down: columns (y), filter y > 1",
    }, lines(db, "EXPLAIN UPDATE t SET x = 5 WHERE y > 1"))
    assert.equal(
      "INSERT INTO TABLE t PARTITION (p) SELECT ROW__ID, p FROM t WHERE y > 1",
      value(db, "EXPLAIN DELETE FROM t WHERE y > 1")
    )
  end)

  it("prints a step for each WHEN of a merge, and changes nothing", function()
    local db, _ <close> = helper.open(STOCK)
    local plan = helper.plan(db, [[MERGE INTO stock t USING stock s ON t.id = s.id + 1
      WHEN MATCHED THEN UPDATE SET count = s.count WHEN NOT MATCHED THEN INSERT (id) VALUES (9)]])
    support.contains(plan,
      "INSERT INTO TABLE stock SELECT t.ROW__ID, t.id, t.name, s.count FROM stock s JOIN stock t")
    support.contains(plan, "INSERT INTO TABLE stock SELECT 9, DEFAULT, DEFAULT FROM stock s WHERE NOT EXISTS")
    assert.equal("INSERT INTO TABLE stock (id) VALUES (7)",
      value(db, "EXPLAIN INSERT INTO stock (id) VALUES (7)"))
    db:exec("EXPLAIN DROP TABLE stock; EXPLAIN CREATE TABLE copy AS SELECT * FROM stock")
    assert.equal(2, db:version())
  end)
end)

describe("INSERT", function()
  it("tells a column that is left out from NULL", function()
    local db, _ <close> = helper.open(STOCK)
    local commit = db:exec("INSERT INTO TABLE stock (count, id) VALUES (1, 4), (NULL, 5)")
    assert.same({ 2, 0, 0 }, counts(commit))
    db:exec("INSERT INTO stock VALUES (6, DEFAULT, 2 * 3), (7, 'rye', DEFAULT)")
    assert.same({ "4|none|1", "5|none|NULL", "6|none|6", "7|rye|NULL" }, { table.unpack(stock(db), 4) })
    refuses(db, "INSERT INTO stock VALUES (8, NULL, 1)", "constraint", "name")
  end)

  it("converts what keeps its value, and refuses the rest whole", function()
    local db, _ <close> = helper.open("CREATE TABLE t (i int, s string, b boolean, m decimal(18,2), d date)")
    db:exec [[INSERT INTO t VALUES ('5', 5, 'true', 1.005, '2013-01-01'), (6.0, 1.5, 0, '-1', NULL),
      (NULL, x'41', TRUE, CAST('1234567890123456.78' AS decimal(18,2)), DATE '2013-01-02')]]
    local rows = {
      "5|5|true|1.01|2013-01-01",
      "6|1.5|false|-1.00|NULL",
      "NULL|A|true|1234567890123456.78|2013-01-02",
    }
    for column, wrong in pairs { i = "'five'", s = "x'ff'", b = "2", m = "1e17", d = "'2013-02-30'" } do
      refuses(db, ("INSERT INTO t (%s) VALUES (NULL), (%s)"):format(column, wrong),
        "invalid", "row 2", column)
    end
    refuses(db, "INSERT INTO t (i) VALUES (1.5)", "invalid")
    refuses(db, "INSERT INTO t (i) VALUES (3000000000)", "invalid")
    refuses(db, "INSERT INTO t VALUES (1, 2)", "invalid", "2 values for 5 columns")
    refuses(db, "INSERT INTO t (i, I) VALUES (1, 2)", "invalid", "twice")
    assert.same(rows, lines(db, "SELECT * FROM t"))
  end)

  it("rounds a computed half away from zero, though its double is just under it", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE t (m decimal(18,2));
      INSERT INTO t VALUES (0.35), (-0.35);
      UPDATE t SET m = m * 1.5;
      INSERT INTO t SELECT 0.524999999999999 UNION ALL SELECT 12345678901234.56
    ]]
    assert.same({ "-0.53", "0.52", "0.53", "12345678901234.56" },
      lines(db, "SELECT m FROM t ORDER BY m"))
    assert.same({ "0.53" }, lines(db, "SELECT CAST(0.35 * 1.5 AS decimal(5,2))"))
  end)

  it("refuses an integer that has overflowed", function()
    local db, _ <close> = helper.open("CREATE TABLE t (n bigint)")
    db:exec("INSERT INTO t VALUES (-9223372036854775808)")
    refuses(db, "INSERT INTO t VALUES (-9223372036854775809)", "invalid", "'n'", "out of range")
    refuses(db, "UPDATE t SET n = n - 1", "invalid", "out of range")
    refuses(db, "UPDATE t SET n = -n", "invalid", "out of range")
  end)

  it("reads the table as it was before itself", function()
    local db, _ <close> = helper.open(STOCK)
    assert.equal(3, db:exec("INSERT INTO stock SELECT id + 3, name, count FROM stock").inserted)
    db:exec("WITH few AS (SELECT * FROM stock WHERE id < 3) INSERT OVERWRITE TABLE stock SELECT * FROM few")
    assert.same({ "1|tea|10", "2|jam|20" }, stock(db))
  end)

  it("fills static and dynamic partitions, and overwrites only those it writes", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE t (x int) PARTITIONED BY (day string, hour int);
      INSERT INTO t PARTITION (day = 'mon', hour = '1') VALUES (1);
      INSERT INTO t PARTITION (day = 'mon', hour) VALUES (2, 2), (3, 3);
      INSERT INTO t PARTITION (day, hour) (x) SELECT 4, 'tue', 1;
      INSERT INTO t VALUES (5, 'tue', 2);
      INSERT OVERWRITE TABLE t PARTITION (day = 'mon', hour) VALUES (20, 2);
      INSERT OVERWRITE TABLE t PARTITION (day = 'tue', hour = 1) SELECT 1 WHERE 0
    ]]
    assert.same({ "1|mon|1", "3|mon|3", "5|tue|2", "20|mon|2" }, lines(db, "SELECT * FROM t ORDER BY x"))
    db:exec("TRUNCATE TABLE t PARTITION (day = ?, hour = 3)", "mon")
    assert.same({ "1", "5", "20" }, lines(db, "SELECT x FROM t ORDER BY x"))
    refuses(db, "TRUNCATE TABLE t PARTITION (day = 'mon')", "invalid")
    refuses(db, "INSERT INTO t PARTITION (x = 1) VALUES ('mon', 1)", "invalid", "x")
    refuses(db, "UPDATE t SET hour = 2 WHERE 0", "invalid", "hour")
    assert.equal(3, db:exec("TRUNCATE TABLE t").deleted)
  end)

  it("replaces the content under insert.mode = 'replace'", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE t (x int) TBLPROPERTIES ('insert.mode' = 'replace');
      INSERT INTO t VALUES (1), (2);
      INSERT INTO t VALUES (3)
    ]]
    assert.same({ "3" }, lines(db, "SELECT * FROM t"))
    assert.same({ "1", "2" }, lines(db, "SELECT * FROM t VERSION AS OF 2"))
  end)

  it("takes a long list of rows, and of parameters", function()
    local db, _ <close> = helper.open("CREATE TABLE t (x int, s string)")
    local rows = support.generate(1, 20000, function(i) return ("(%d, 'row')"):format(i) end)
    assert.equal(20000, db:exec("INSERT INTO t VALUES " .. table.concat(rows, ",")).inserted)
    local numbers = support.generate(1, 5000, function(i) return i end)
    assert.equal(5000, db:exec("INSERT INTO t (x) VALUES " .. ("(?)"):rep(5000, ","),
      table.unpack(numbers)).inserted)
    rows = support.generate(1, 1000, function(i) return ("(%d + 1, CAST(%d AS timestamp))"):format(i, i) end)
    db:exec("INSERT OVERWRITE t VALUES " .. table.concat(rows, ","))
    assert.same({ "501500|1970-01-01 00:16:40" }, lines(db, "SELECT sum(x), max(s) FROM t"))
  end)
end)

describe("UPDATE and DELETE", function()
  it("return their commit, which is no version if no row matches", function()
    local db, _ <close> = helper.open(STOCK)
    assert.same({ 0, 2, 0 }, counts(db:exec("UPDATE stock SET count = count + ? WHERE id > ?", 1, 1)))
    assert.same({ 0, 0, 1 }, counts(db:exec("DELETE FROM stock AS s WHERE s.name LIKE 't%'")))
    assert.is_false(db:exec("UPDATE stock SET count = 0 WHERE id = 9").changed)
    assert.same({ "2|jam|21", "3|oil|31" }, stock(db))
  end)

  it("read the state before themselves, and keep row ids", function()
    local db, _ <close> = helper.open(STOCK)
    db:exec("UPDATE stock SET id = id + 1, name = DEFAULT, count = (SELECT sum(count) FROM stock) + id")
    assert.same({ "1|2|none|61", "2|3|none|62", "3|4|none|63" },
      lines(db, "SELECT ROW__ID, * FROM stock ORDER BY 1"))
  end)

  it("leave the other columns exactly as they are", function()
    local db, _ <close> = helper.open("CREATE TABLE t (x int, d double, w decimal(18,1))")
    db:table("t"):insert { x = 1, d = 0 / 0, w = "12345678901234567.8" }
    db:exec("UPDATE t SET x = 2")
    local row = support.rows(db:table("t"))[1]
    assert.same({ 2, true, "12345678901234567.8" }, { row.x, row.d ~= row.d, row.w })
  end)

  it("happen whole or not at all", function()
    local db, _ <close> = helper.open(STOCK)
    refuses(db, "UPDATE stock SET name = nullif(name, 'oil')", "constraint", "name")
    refuses(db, "UPDATE stock SET id = 1", "constraint")
    refuses(db, "UPDATE stock SET count = max(count)", "invalid", "aggregate")
    refuses(db, "UPDATE stock SET count = 1, count = 2", "invalid", "twice")
    refuses(db, "UPDATE stock SET ROW__ID = 1", "invalid")
    refuses(db, "DELETE FROM stock WHERE id < 3 OR CAST(name AS int)", "invalid", "oil")
    assert.same(UNCHANGED, stock(db))
  end)

  it("change more rows than a small commit holds, in and outside a transaction", function()
    local db, _ <close> = helper.open("CREATE TABLE t (id int PRIMARY KEY, x int)")
    db:exec [[BEGIN;
      INSERT INTO t WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
        SELECT i, 0 FROM n;
      UPDATE t SET x = 1 WHERE id % 2 = 0 OR id = 1;
      DELETE FROM t WHERE id > 15000;
      COMMIT;
      MERGE INTO t USING (SELECT id + 5000 AS id FROM t ORDER BY id * 7919 % 1000) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET x = x + 10 WHEN NOT MATCHED THEN INSERT VALUES (id, 100)]]
    assert.same({ "0|2499", "1|2501", "10|5000", "11|5000", "100|5000" },
      lines(db, "SELECT x, count(*) FROM t GROUP BY x"))
    assert.same({}, db:check())
  end)
end)

describe("MERGE", function()
  local DELIVERY = STOCK .. [[;
    CREATE TABLE delivery (id int, name string, count int);
    INSERT INTO delivery VALUES (1, 'tea', 5), (2, 'jam', NULL), (4, 'rye', 7), (5, 'ale', 0)]]

  it("takes the first WHEN that holds, in one commit", function()
    local db, _ <close> = helper.open(DELIVERY)
    local commit = db:exec([[MERGE INTO stock t USING delivery s ON t.id = s.id
      WHEN MATCHED AND s.count > ? THEN UPDATE SET t.count = t.count + s.count
      WHEN MATCHED THEN DELETE
      WHEN NOT MATCHED AND count > ? THEN INSERT VALUES (id, name, count * ?)
      WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)]], 0, 1, 10)
    assert.same({ 2, 1, 1 }, counts(commit))
    assert.same({ "1|tea|15", "3|oil|30", "4|rye|70", "5|none|NULL" }, stock(db))
  end)

  it("takes * for all columns, and rows that only the target has", function()
    local db, _ <close> = helper.open(DELIVERY)
    db:exec [[MERGE INTO stock USING delivery VERSION AS OF 4 ON stock.id = delivery.id
      WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE THEN DELETE]]
    assert.same(lines(db, "SELECT * FROM delivery"), stock(db))
  end)

  it("takes * on a partitioned table, where no row changes its partition", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE t (id int, v int) PARTITIONED BY (p date); INSERT INTO t VALUES (1, 1, '2020-01-01')
    ]]
    local merge = [[MERGE INTO t USING (SELECT 1 AS id, 5 AS v, '%s' AS p) s ON t.id = s.id
      WHEN MATCHED THEN UPDATE SET *]]
    refuses(db, merge:format("2020-01-02"), "invalid", "partition", "'p'")
    db:exec(merge:format("2020-01-01"))
    assert.same({ "1|5|2020-01-01" }, lines(db, "SELECT * FROM t"))
  end)

  it("refuses two source rows for one target row", function()
    local db, _ <close> = helper.open(DELIVERY .. ", (1, 'tea', 6)")
    for _, clause in ipairs { "THEN DELETE", "THEN UPDATE SET count = 1", "AND s.count = 6 THEN DELETE" } do
      refuses(db, "MERGE INTO stock t USING delivery s ON t.id = s.id WHEN MATCHED " .. clause, "constraint")
    end
    assert.same(UNCHANGED, stock(db))
  end)

  it("refuses what could not be meant", function()
    local db, _ <close> = helper.open(DELIVERY)
    local merge = "MERGE INTO stock t USING delivery s ON "
    refuses(db, merge .. "id = id WHEN NOT MATCHED THEN INSERT *", "invalid", "ambiguous")
    refuses(db, merge .. "t.id = s.id WHEN MATCHED THEN DELETE WHEN MATCHED THEN DELETE", "invalid", "WHEN")
    refuses(db, merge .. "t.id = s.id WHEN MATCHED THEN UPDATE SET s.count = 1", "invalid", "'s'")
    refuses(db, merge .. "t.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (1)", "invalid", "3 columns")
    refuses(db, merge .. "t.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (1, , 2)", "invalid")
  end)
end)

describe("LOAD DATA", function()
  it("loads a file as db:load does, also into a partition", function()
    local db, scratch <close> = helper.open("CREATE TABLE t (x int) PARTITIONED BY (p int)")
    local file = scratch.dir:write("it's.csv", "x\n1\n2\n")
    db:exec("LOAD DATA LOCAL INPATH ?1 INTO TABLE t PARTITION (p = 1)", file)
    db:exec("LOAD DATA INPATH ? INTO TABLE t PARTITION (p = '2')", file)
    db:exec("LOAD DATA INPATH ? OVERWRITE INTO TABLE t PARTITION (p = 1)",
      scratch.dir:write("b.csv", "x\n3\n"))
    assert.same({ "1|2", "2|2", "3|1" }, lines(db, "SELECT * FROM t ORDER BY x"))
    refuses(db, "LOAD DATA INPATH 'missing.csv' INTO TABLE t", "not_found", "missing.csv")
  end)

  it("takes the options of db:load", function()
    local db, scratch <close> = helper.open()
    local file = scratch.dir:write("f.csv", "id;day;zip\n1;03/04/2021;7\n2;-;8\n")
    local load = "LOAD DATA INPATH ? INTO TABLE days"
    support.raises("invalid", function() db:exec(load .. " OPTIONS (null = '-')", file) end, "date_order")
    load = load .. [[ OPTIONS (date_order = ?, null = ('-', 'n/a'), types = (zip = string), key = id,
      mode = upsert, header = TRUE, skip = 0)]]
    db:exec(load, file, "dmy")
    assert.same({ "1|2021-04-03|string", "2|NULL|string" },
      lines(db, "SELECT id, day, iif(typeof(zip) = 'text', 'string', 'number') FROM days"))
    assert.same({ 0, 2, 0 }, counts(db:exec(load, file, "mdy")))
    refuses(db, "LOAD DATA INPATH 'f.csv' INTO TABLE days OPTIONS (colour = 1)", "invalid", "colour")
    refuses(db, "LOAD DATA INPATH 'f' OVERWRITE INTO TABLE days OPTIONS (mode = sync)", "invalid", "twice")
  end)
end)

describe("SQL in a transaction", function()
  it("reads its own writes, and the Lua calls'", function()
    local db, _ <close> = helper.open(STOCK)
    local commit = db:transaction(function(tx)
      tx:table("stock"):insert { id = 4, count = 1 }
      tx:exec("UPDATE stock SET count = count + 1 WHERE id >= 3; ALTER TABLE stock DROP COLUMN name")
      tx:exec("DELETE FROM stock WHERE count < 15 AND id < 4")
      assert.same({ "2|20", "3|31", "4|2" }, stock(tx))
      assert.equal(53, value(tx, "SELECT sum(count) FROM stock"))
      assert.same(UNCHANGED, stock(db))
      refuses(tx, "COMMIT", "invalid", "tx:commit()")
      refuses(tx, "BEGIN", "invalid")
    end)
    assert.same({ 1, 1, 1 }, counts(commit))
  end)

  it("goes on after a statement that failed and left nothing", function()
    local db, _ <close> = helper.open(STOCK)
    db:exec("BEGIN; DELETE FROM stock WHERE id = 1")
    refuses(db, "INSERT INTO stock VALUES (8, 'a', 1), (2, 'b', 1)", "constraint")
    refuses(db, "CREATE TABLE copy AS SELECT CAST(name AS date) AS day FROM stock", "invalid")
    assert.same({ 0, 0, 1 }, counts(db:exec("COMMIT")))
    assert.same({ "stock" }, db:tables())
  end)

  it("lasts from BEGIN to COMMIT or ROLLBACK, unless the call that began it fails", function()
    local db, _ <close> = helper.open(STOCK)
    db:exec("BEGIN; DELETE FROM stock")
    assert.same({}, stock(db))
    refuses(db, "BEGIN", "invalid")
    db:exec("ROLLBACK")
    refuses(db, "COMMIT", "invalid", "BEGIN")
    refuses(db, "BEGIN; DELETE FROM stock; DELETE FROM nowhere; COMMIT", "not_found")
    assert.same(UNCHANGED, stock(db))
    assert.equal(0, db:stats().readers)
    db:exec("ROLLBACK")
    assert.equal(1, db:exec("BEGIN IMMEDIATE; DELETE FROM stock WHERE id = 1; END").deleted)
  end)

  it("meets the engine's checks and the conflict policy as the Lua calls do", function()
    local db, _ <close> = helper.open(STOCK)
    local function race(mine, theirs, options)
      local tx <close> = db:begin(options)
      tx:exec(mine)
      db:exec(theirs)
      return select(2, pcall(tx.commit, tx)).code
    end
    assert.is_nil(race("UPDATE stock SET count = 1 WHERE id = 1", "UPDATE stock SET count = 2 WHERE id = 2"))
    assert.equal("conflict", race("UPDATE stock SET count = 3", "UPDATE stock SET count = 4 WHERE id = 2"))
    assert.equal("conflict", race("UPDATE stock SET count = (SELECT count(*) FROM stock) WHERE id = 1",
      "INSERT INTO stock (id) VALUES (9)", { isolation = "serializable" }))
    assert.is_nil(race("DELETE FROM stock WHERE id = 9", "ALTER TABLE stock RENAME COLUMN count TO n"))
    assert.equal("schema_conflict",
      race("UPDATE stock SET n = 0", "ALTER TABLE stock ALTER COLUMN n TYPE bigint"))
  end)
end)
