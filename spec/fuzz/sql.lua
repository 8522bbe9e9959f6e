-- The dialect: any text runs, or raises an error with a code. Each input runs in a transaction that is
-- rolled back, so none depends on another.
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local lamina = require("lamina")
local lexicon = require("lamina.sql.parse.lexicon")

local db = lamina.open("db", { sync = false, maintenance_interval = false, threads = 1 })
db:exec([[
  CREATE TABLE t (a int PRIMARY KEY, b string, m decimal(18,2), d double) PARTITIONED BY (p date);
  INSERT INTO t VALUES (1, 'x', 1.5, 2, '2020-01-01'), (2, NULL, NULL, NULL, NULL), (3, '', -1, 1e300, NULL);
  CREATE TABLE s (a bigint, f float, o boolean, x binary, w timestamp) MULTI_VERSIONED ON time;
  INSERT INTO s VALUES (1, 0.5, TRUE, x'00ff', '2020-01-01 10:00:00'), (9, NULL, NULL, NULL, NULL);
  OPTIMIZE t;
  UPDATE t SET d = 3 WHERE a = 1
]])
db:tag("v", 2)
local version = db:version()

-- The parser still sees LOAD DATA, but a made-up path leads to no file.
require("lamina.sql.statements").load = function() end

local seeds = {
  "SELECT b, count(*) AS n, sum(t.a), avg(m) FROM t WHERE a IN (1, 2) AND m BETWEEN -1 AND 9 GROUP BY 1",
  "SELECT min(p), max(b), count(d) FROM t WHERE p >= '2020-01-01' OR b IS NULL "
  .. "HAVING 1 ORDER BY 1 DESC LIMIT 3",
  "SELECT DISTINCT x.*, CAST(p AS timestamp) FROM t VERSION AS OF 2 x "
  .. "JOIN table_changes('t', 0, 5) c USING (a)",
  "SELECT ROW__ID, VERSION__ID, * FROM t VERSION AS OF 'v' LEFT JOIN s TIMESTAMP AS OF '2999-01-01' ON p = w",
  "SELECT \"a\", `b`, [m], 'it''s; --', x'00', 0x10, 1e3 /* ; */ FROM t WHERE a = ? -- ;",
  "SELECT rank() OVER (PARTITION BY o ORDER BY f), (SELECT max(m) FROM t) FROM s WHERE EXISTS (VALUES (?1))",
  "SELECT CAST(m AS decimal(4,1)), CAST(b AS boolean), b COLLATE NOCASE LIKE 'x%' FROM t SORT BY a",
  "WITH w AS (SELECT m FROM t) INSERT OVERWRITE TABLE t PARTITION (p = DATE '2020-01-02') (a) "
  .. "SELECT m FROM w",
  "INSERT INTO t (a, m) VALUES (7, CAST(1.5 AS decimal(4,2))), (8, DEFAULT); INSERT INTO s DEFAULT VALUES",
  "INSERT INTO t PARTITION (p) SELECT a + 9, x, f, f, CAST(w AS date) FROM s UNION ALL "
  .. "SELECT 5, 1, 1, 1, NULL",
  "UPDATE t x SET b = CASE WHEN a THEN 'y' ELSE ? END, m = -1.5 WHERE a = ?; DELETE FROM s WHERE NOT o",
  "MERGE INTO t USING (SELECT * FROM s) s ON t.a = s.a WHEN MATCHED AND s.o THEN UPDATE SET d = s.f "
  .. "WHEN NOT MATCHED THEN INSERT (a, m) VALUES (s.a, 1) WHEN NOT MATCHED BY SOURCE THEN DELETE",
  "CREATE TABLE IF NOT EXISTS u (a decimal(4,2) NOT NULL DEFAULT -1 COMMENT 'c', b varchar(9), "
  .. "PRIMARY KEY (a)) "
  .. "CLUSTERED BY (a) INTO 2 BUCKETS STORED AS ORC MULTI_VERSIONED ON sequence KEEP 2; SHOW CREATE TABLE u",
  "CREATE TABLE u AS SELECT CAST(a AS int) AS i, m, a + 1 FROM t; DESCRIBE u; DROP TABLE IF EXISTS u",
  "ALTER TABLE t CHANGE COLUMN b c string COMMENT 'c'; ALTER TABLE t ALTER COLUMN a TYPE bigint; "
  .. "SELECT * FROM t",
  "ALTER TABLE s ADD COLUMNS (n date DEFAULT '2020-02-29'); ALTER TABLE s DROP COLUMN f; "
  .. "ALTER TABLE s RENAME TO r",
  "ALTER TABLE t SET TBLPROPERTIES ('retention.policy' = 'age', 'retention.keep' = '7 days'); "
  .. "SHOW TBLPROPERTIES t",
  "ALTER TABLE t UNSET TBLPROPERTIES ('k'); ALTER TABLE t RENAME COLUMN d TO e; SHOW VERSIONS t; SHOW TABLES",
  "EXPLAIN UPDATE t SET d = 5 WHERE m > 1; EXPLAIN SELECT count(*) FROM t WHERE a = 1",
  "RESTORE TABLE t TO VERSION AS OF 2; TRUNCATE TABLE t PARTITION (p = '2020-01-01')",
  "LOAD DATA LOCAL INPATH 'f.csv' OVERWRITE INTO TABLE t PARTITION (p = '2020-01-01')",
  "CREATE OR REPLACE TABLE u (i int AUTOINCREMENT UNIQUE, j json DEFAULT '[]', w date DEFAULT CURRENT_DATE, "
  .. "CHECK (i % 2 = 1 OR j LIKE '[%')); INSERT INTO u (j) VALUES ('{\"a\": [1.5, null]}') RETURNING j, -i",
  "INSERT INTO t (a, b) VALUES (1, :b), (9, :b) ON CONFLICT (a) DO UPDATE SET b = excluded.b RETURNING *",
  "CREATE VIEW w (n) AS SELECT a FROM t; UPDATE s SET a = n FROM w WHERE n = a; DROP VIEW w",
  "CREATE UNIQUE INDEX i ON s (a); ALTER TABLE s ALTER a SET NOT NULL; ALTER TABLE s ALTER f SET DEFAULT 1",
  "SET lamina.pushdown = false; SET hive.x = y; BEGIN; VACUUM t DRY RUN; OPTIMIZE t; ROLLBACK",
}

local ARGUMENTS = { 1, "x", 1.5, lamina.null, true, "2020-01-01" }

local function execute(text)
  local tx <close> = db:begin()
  local _, count = text:gsub("?", "")
  tx:exec(text, table.unpack(ARGUMENTS, 1, math.min(count, #ARGUMENTS)))
end

local function run(text)
  lexicon.is_complete(text)
  core.sql.trap_interrupts(true)
  local ran, problem = xpcall(execute, debug.traceback, text)
  core.sql.trap_interrupts(false)
  assert(ran or errors.is(problem), problem)
  assert(ran or problem.code ~= "corrupt" and problem.code ~= "io", problem)
  assert(db:version() == version, "the transaction left a trace")
end

return { seeds = seeds, run = run }
