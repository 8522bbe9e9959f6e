local helper = require("spec.sql.helper")
local support = require("spec.support")

local lines, refuses, value = helper.lines, helper.refuses, helper.value

describe("CREATE TABLE", function()
  local FULL = [[
    CREATE TABLE IF NOT EXISTS t (
      a INTEGER, b VARCHAR(20) NOT NULL DEFAULT 'it''s' COMMENT 'a note',
        c NUMERIC(18, 2) DEFAULT -1234567890123456.78,
      d DOUBLE PRECISION DEFAULT 0.1, e boolean DEFAULT FALSE, f BLOB DEFAULT x'00ff',
        g timestamp DEFAULT '2020-01-01',
      PRIMARY KEY (b, a))
    PARTITIONED BY (p date) MULTI_VERSIONED ON time KEEP '7 days' TBLPROPERTIES ('owner' = 'me')
  ]]

  it("takes columns, a key, partitions, versioning and properties", function()
    local db, _ <close> = helper.open(FULL)
    assert.same({
      "a|bigint|true|NULL|true|false|NULL",
      "b|string|true|it's|true|false|a note",
      "c|decimal(18,2)|false|-1234567890123456.78|false|false|NULL",
      "d|double|false|0.1|false|false|NULL",
      "e|boolean|false|false|false|false|NULL",
      "f|binary|false|\0\255|false|false|NULL",
      "g|timestamp|false|2020-01-01 00:00:00|false|false|NULL",
      "p|date|false|NULL|false|true|NULL",
    }, lines(db, "DESCRIBE t"))
    assert.same({ "owner|me", "retention.keep|7 days", "retention.policy|age" },
      lines(db, "SHOW TBLPROPERTIES t"))
    assert.is_false(db:exec(FULL).changed)
    refuses(db, "CREATE TABLE T (a int)", "exists")
  end)

  it("makes the same table from what SHOW CREATE TABLE prints", function()
    local db, _ <close> = helper.open(FULL)
    local definition = db:table("t"):definition()
    db:exec("DROP TABLE t; " .. value(db, "SHOW CREATE TABLE t"))
    assert.same(definition, db:table("t"):definition())
  end)

  it("refuses what it could not honour", function()
    local db, _ <close> = helper.open()
    refuses(db, "CREATE TABLE t (a timestamp DEFAULT CURRENT_TIME)", "invalid", "DEFAULT")
    refuses(db, "CREATE TABLE t (a int DEFAULT 'x')", "invalid")
    refuses(db, "CREATE TABLE t (a int PRIMARY KEY, b int PRIMARY KEY)", "invalid", "PRIMARY KEY (a, b)")
    refuses(db, "CREATE TABLE t (a int REFERENCES u)", "invalid", "REFERENCES")
    refuses(db, "CREATE TABLE t (a int) MULTI_VERSIONED ON time KEEP 'ages'", "invalid", "ages")
    refuses(db, [[CREATE TABLE t (a int) MULTI_VERSIONED ON sequence KEEP 2
      TBLPROPERTIES ('retention.keep' = '3')]], "invalid", "retention.keep")
    assert.same({}, lines(db, "SHOW TABLES"))
  end)

  it("takes a query's columns and rows in one commit", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE t (i int, m decimal(5,1), day date);
        INSERT INTO t VALUES (1, 2, '2020-01-01'), (2, NULL, NULL)
    ]]
    local commit = db:exec [[CREATE TABLE copy PARTITIONED BY (i) AS
      SELECT *, i + 1 AS n, iif(i = 1, 1, 0.5) AS r, 'x' AS s, NULL AS nothing_yet, CAST(day AS timestamp) at,
        CAST(i AS int) AS small FROM t]]
    assert.same({ 3, 2 }, { commit.version, commit.inserted })
    assert.same(
      { "decimal(5,1)", "date", "bigint", "double", "string", "string", "timestamp", "int", "int" },
      support.pluck(db:table("copy"):schema(), "type")
    )
    db:exec("CREATE TABLE mixed AS SELECT i, m, m AS kept FROM t UNION ALL SELECT 'x', 0.25, 1")
    assert.same({ "string", "decimal(6,2)", "decimal(5,1)" },
      support.pluck(db:table("mixed"):schema(), "type"))
    assert.same({ "1|2.00|2.0", "2|NULL|NULL", "x|0.25|1.0" }, lines(db, "SELECT * FROM mixed"))
  end)
end)

describe("ALTER TABLE", function()
  it("makes each change one commit", function()
    local db, _ <close> = helper.open("CREATE TABLE t (a int, b int); INSERT INTO t VALUES (1, 2)")
    for index, change in ipairs {
      "ADD COLUMN c string NOT NULL DEFAULT 'c'",
      "ADD COLUMNS (d date, e float COMMENT 'e') CASCADE",
      "DROP COLUMN d",
      "RENAME COLUMN a TO x",
      "ALTER COLUMN x TYPE decimal(12,2)",
      "ALTER COLUMN x COMMENT 'money'",
      "CHANGE COLUMN b y bigint COMMENT 'why'",
      "CHANGE y y string",
      "SET TBLPROPERTIES ('a' = '1', 'b' = '2', 'c' = '3')",
      "UNSET TBLPROPERTIES ('a')",
      "RESET TBLPROPERTIES ('b')",
      "RENAME TO u",
    } do
      assert.equal(2 + index, db:exec("ALTER TABLE t " .. change).version, change)
    end
    assert.same({ x = "1.00", y = "2", c = "c" }, db:query("SELECT * FROM u")[1])
    assert.same({ "money", "why", nil, "e" }, support.pluck(db:query("DESCRIBE u"), "comment"))
    assert.same({ c = "3" }, db:table("u"):properties())
  end)

  it("makes all of a change or none", function()
    local db, _ <close> = helper.open("CREATE TABLE t (a bigint, b int)")
    refuses(db, "ALTER TABLE t ADD COLUMNS (c int, a int)", "exists")
    refuses(db, "ALTER TABLE t CHANGE a c int", "invalid")
    refuses(db, "ALTER TABLE t DROP COLUMN c", "invalid", "c")
    refuses(db, "ALTER TABLE t SET TBLPROPERTIES ('retention.policy' = 'No Such')", "invalid")
    assert.equal(1, db:version())
  end)
end)

describe("the statements on history", function()
  local SETUP = [[
    CREATE TABLE t (x int) MULTI_VERSIONED ON sequence KEEP 2;
    INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); UPDATE t SET x = x * 10
  ]]

  it("show versions, and restore one, also of a dropped table", function()
    local db, _ <close> = helper.open(SETUP)
    db:tag("two", 3)
    local versions = db:query("SHOW VERSIONS t")
    assert.same({ 1, 2, 3, 4 }, support.pluck(versions, "version"))
    assert.same({ "two", "update", 2 }, { versions[3].tags, versions[4].operations, versions[4].updated })
    assert.equal(5, db:exec("RESTORE TABLE t TO VERSION AS OF 2").version)
    assert.same({ "1" }, lines(db, "SELECT * FROM t"))
    db:exec("DROP TABLE t; DROP TABLE IF EXISTS t; RESTORE TABLE t TO TIMESTAMP AS OF ?", versions[4].time)
    assert.same({ "10", "20" }, lines(db, "SELECT * FROM t ORDER BY x"))
    refuses(db, "DROP TABLE u", "not_found", "u")
  end)

  it("vacuum by the table's policy, and optimize without changing an answer", function()
    local db, _ <close> = helper.open(SETUP)
    assert.same({ "t|1", "t|2" }, lines(db, "VACUUM DRY RUN"))
    assert.same({ "t|1", "t|2" }, lines(db, "VACUUM t DRY RUN"))
    db:exec("VACUUM t; OPTIMIZE t")
    assert.same({}, lines(db, "VACUUM"))
    refuses(db, "SELECT * FROM t VERSION AS OF 2", "expired")
    assert.same({ "1", "2" }, lines(db, "SELECT * FROM t VERSION AS OF 3 ORDER BY x"))
    assert.is_true(#db:table("t"):parts() > 0)
  end)
end)

describe("a script in the style of Hive's ACID tests", function()
  local SETTINGS = [[
    set hive.support.concurrency=true;
    set hive.txn.manager=org.apache.hadoop.hive.ql.lockmgr.DbTxnManager;
    set hive.exec.dynamic.partition.mode=nonstrict;
    set mapred.reduce.tasks = 2;
    create table source (cint int, cstring1 string);
    insert into table source values (-3, 'c'), (-2, 'b'), (1, 'a'), (4, null), (null, 'z');
  ]]

  it("runs on a bucketed table", function()
    local db, _ <close> = helper.open(SETTINGS .. [[
      -- Only the buckets and the format have no effect.
      create table acid(a int, b varchar(128)) clustered by (a) sorted by (a desc)
        into 2 buckets stored as orc
        TBLPROPERTIES ("transactional"="true");
      insert into table acid select cint, cast(cstring1 as varchar(128)) from source where cint is not null
        order by cint limit 10;
      select a, b from acid order by a;
      update acid set b = 'fred' where b = 'b' or b is null;
      delete from acid where a in (select cint from source where cstring1 = 'c');
    ]])
    assert.same({ "-2|fred", "1|a", "4|fred" }, lines(db, "select * from acid sort by a"))
  end)

  it("runs on a partitioned table", function()
    local db, _ <close> = helper.open(SETTINGS .. [[
      create table `acid`(a int, b string) partitioned by (ds string) clustered by (a) into 2 buckets
        stored as orc tblproperties ('transactional'='true');
      insert into table acid partition (ds="today")
        select cint, cstring1 from source where cint < 0 cluster by cint;
      insert into table acid partition (ds) select cint, cstring1, 'tomorrow' from source where cint > 0;
      update acid set b = upper(b) where ds = 'today';
      delete from acid where ds = 'tomorrow' and b is null;
    ]])
    assert.same({ "-3|C|today", "-2|B|today", "1|a|tomorrow" }, lines(db, "select * from acid order by a"))
  end)
end)
