-- Each form of SQLite's SELECT, with SQLite itself as the oracle. The data has no type that SQLite lacks.
local helper = require("spec.sql.helper")

local lines, refuses = helper.lines, helper.refuses

local SETUP = {
  "CREATE TABLE t (a bigint, b text, c bigint)",
  "CREATE TABLE u (a bigint, d text)",
  "CREATE TABLE docs (id bigint, doc text)",
  "INSERT INTO t VALUES (1, 'x', 10), (2, 'Y', 20), (2, 'y', 30), (4, 'z ', 40)",
  "INSERT INTO u VALUES (1, 'one'), (2, 'two'), (3, 'three')",
  [[INSERT INTO docs VALUES (1, '{"n":1,"l":[1,"a",{"k":2}]}'), (2, '{"n":2.5,"l":[]}')]],
}

-- luacheck: push ignore 631
local QUERIES = [==[
SELECT ALL a, 'lit' 'alias', main.t.c FROM main.t NOT INDEXED ORDER BY 3 DESC LIMIT 1, 2
SELECT t.*, u.d FROM t NATURAL JOIN u ORDER BY c
SELECT a, ifnull(c, 0), ifnull(d, '-') FROM t FULL JOIN u USING (a) ORDER BY 1, 2
SELECT a, ifnull(c, 0) FROM t NATURAL RIGHT OUTER JOIN u ORDER BY 1, 2
SELECT count(*) FROM t, u ON t.a = u.a
SELECT x.c FROM (t JOIN u USING (a)) AS x ORDER BY 1
SELECT count(*) FROM t LEFT JOIN (u JOIN docs ON id = u.a) ON t.a = u.a
SELECT a + c AS s FROM t WHERE s > 20 GROUP BY s HAVING s < 40 ORDER BY -s
SELECT t.a * 2 AS twice, d FROM t JOIN u ON twice = u.a
SELECT a AS c, c AS a FROM t ORDER BY a DESC
SELECT a FROM t WHERE a IN (SELECT a FROM u) AND a NOT IN () AND c NOT BETWEEN 11 AND 20 ORDER BY 1
WITH s AS (SELECT 2) SELECT c FROM t WHERE a IN s ORDER BY 1
SELECT c FROM t WHERE (a, c) > (2, 20) OR (a, b) IN (VALUES (1, 'x')) ORDER BY 1
SELECT c FROM t WHERE (a, c) = (SELECT 2, 30) OR (a, c) BETWEEN (0, 0) AND (1, 10) ORDER BY 1
SELECT 1 ISNULL, 1 NOTNULL, NULL NOT NULL, 2 IS TRUE, 0 IS NOT FALSE, 1 IS NOT DISTINCT FROM 1, NOT 1 = 2
SELECT -2 * -3, - - 4, ~5, 6 & 3 | 8, 1 << 4 >> 2, 7 % -3, -7 / 2, 0x10, 1 || 2 + 3, 1 < 2 = 1
SELECT 'a_c' LIKE 'A\_%' ESCAPE '\', 'abc' NOT GLOB 'a*', like('a%', 'ab'), glob('?', 'a')
SELECT CAST(5 AS NVARCHAR(3)) || 'x', CAST('5' AS INT8) + 1, CAST('5' AS NUMERIC), CAST(1 AS FLOAT8)
SELECT count(DISTINCT b COLLATE NOCASE), sum(b = 'z' COLLATE RTRIM), max(b COLLATE NOCASE) FROM t
SELECT upper(b), count(*) FROM t GROUP BY b COLLATE NOCASE
SELECT c FROM t ORDER BY b COLLATE NOCASE DESC, c
SELECT c FROM (SELECT b COLLATE NOCASE AS k, c FROM t) WHERE k = 'y' ORDER BY 1
SELECT a FROM t UNION SELECT a FROM u EXCEPT SELECT 1 INTERSECT SELECT a FROM u
SELECT a + 1 FROM t UNION ALL SELECT a AS z FROM u ORDER BY a + 1 DESC, z LIMIT 3 OFFSET 1
SELECT column2 FROM (VALUES (1, 'a'), (2, 'b')) WHERE column1 = 2
SELECT group_concat(b), group_concat(DISTINCT a), sum(c) FILTER (WHERE a = 2) FROM (SELECT * FROM t ORDER BY c DESC)
SELECT a, (SELECT max(t.c) + u.a FROM u WHERE u.a = 1) FROM t GROUP BY a
SELECT c, (SELECT d FROM u WHERE u.a <= t.a ORDER BY u.a DESC) FROM t ORDER BY 1
SELECT c, sum(c) OVER w, ntile(2) OVER (w2 ORDER BY c) FROM t WINDOW w AS (ORDER BY c), w2 AS () ORDER BY 1
SELECT c, ifnull(sum(c) OVER (ORDER BY a GROUPS 1 PRECEDING EXCLUDE GROUP), 0) FROM t ORDER BY 1
SELECT c, count(*) FILTER (WHERE a > 1) OVER (ORDER BY c RANGE BETWEEN 10 PRECEDING AND 5 FOLLOWING) FROM t
SELECT lag(b, 2, '-') OVER (ORDER BY c), dense_rank() OVER (ORDER BY a), row_number() OVER (ORDER BY -c) FROM t ORDER BY c
SELECT n, count(*) FROM (SELECT count(*) OVER () AS n FROM t) GROUP BY 1
WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n LIMIT 3
WITH f(a, b) AS (SELECT 0, 1 UNION ALL SELECT b, a + b FROM f) SELECT a % 1000 FROM f WHERE a > 5 LIMIT 80
WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i * 2 % 7 FROM n UNION SELECT 0 FROM n) SELECT i FROM n ORDER BY 1
WITH n(i, p) AS (SELECT a, d FROM u UNION ALL SELECT i + 1, p || d FROM n JOIN u ON a = i + 1 ORDER BY 1 DESC, 2 LIMIT 5) SELECT p FROM n
WITH x AS (SELECT * FROM y), y AS MATERIALIZED (SELECT a FROM u) SELECT count(*) FROM x, y
SELECT (WITH k AS (SELECT t.a + u.a AS s FROM u) SELECT max(p.s) + min(q.s) FROM k p, k q) FROM t ORDER BY c
SELECT id, doc ->> '$.n' + 1, doc -> '$.l', json_type(doc, '$.n') FROM docs
SELECT docs.id, j.key, j.value, j.type FROM docs, json_each(doc, '$.l') j
SELECT docs.id, ifnull(j.value, '-') FROM docs LEFT JOIN json_each(doc, '$.l') j ON j.type = 'text' ORDER BY 1
SELECT json_array(0.5), json_object('a', 2.0)
SELECT json_group_array(value), count(*) FROM json_each('[1,"a",{"k":[2]}]')
SELECT json_object('l', json_extract(doc, '$.l'), 'u', (SELECT json_group_object(d, json_array(a)) FROM u)) FROM docs
SELECT 2 IN (SELECT value FROM json_each('[1,2]')), count(*) FROM json_tree('{"a":[1]}')
SELECT printf('%5d|%-4s|%.1f|%%|%*d', c, b, c, 3, a), hex(b), quote(b), char(65, 66), unicode(b) FROM t
SELECT min(a, c, 3), nullif(a, 9), iif(a > 1, 'y', 'n'), CASE a WHEN 2 THEN 'two' ELSE a END, typeof(a) FROM t
SELECT date('2024-01-31', '+1 day'), strftime('%Y', '2024-01-31'), time(60, 'unixepoch'), unixepoch('1970-01-02')
SELECT left, end, key, interval, qualify FROM (SELECT 1 AS left, 2 end, 3 key, 4 interval, 5 qualify) qualify
]==]
-- luacheck: pop

local function open_sqlite()
  local connection = assert(require("DBI").Connect("SQLite3", ":memory:"))
  connection:autocommit(true)
  local function run(text)
    local statement, result = assert(connection:prepare(text)), {}
    assert(statement:execute())
    for row in statement:rows(false) do
      result[#result + 1] = table.concat(row, "|")
    end
    statement:close()
    return result
  end
  return setmetatable({ lines = run }, { __close = function() connection:close() end })
end

describe("the grammar of queries", function()
  it("reads each of SQLite's forms as SQLite does", function()
    local db, _ <close> = helper.open(table.concat(SETUP, ";"))
    local sqlite <close> = open_sqlite()
    for _, statement in ipairs(SETUP) do
      sqlite.lines(statement)
    end
    for _, pushdown in ipairs { "true", "false" } do
      db:exec("SET lamina.pushdown = " .. pushdown)
      for query in QUERIES:gmatch("[^\n]+") do
        local ran, found = pcall(lines, db, query)
        assert(ran, ("%s in %s"):format(found, query))
        assert.same(sqlite.lines(query), found, query)
      end
    end
  end)

  it("says of what it knows and lacks that it is not supported", function()
    local db, _ <close> = helper.open(table.concat(SETUP, ";"))
    for _, text in ipairs {
      "SELECT a FROM t GROUP BY ROLLUP (a)",
      "SELECT a FROM t GROUP BY a WITH CUBE",
      "SELECT a FROM t INTERSECT ALL SELECT a FROM u",
      "SELECT a FROM t WHERE a > ALL (SELECT a FROM u)",
      "SELECT DISTINCT ON (a) a FROM t",
      "SELECT * FROM t LEFT SEMI JOIN u ON t.a = u.a",
      "SELECT * FROM t, LATERAL (SELECT t.a) x",
      "SELECT * FROM t LATERAL VIEW explode(b) x",
      "SELECT lag(a) IGNORE NULLS OVER () FROM t",
      "SELECT a FROM t FETCH FIRST 1 ROW ONLY",
      "SELECT INTERVAL '1' DAY",
      "CREATE TRIGGER x AFTER INSERT ON t BEGIN SELECT 1; END",
      "SAVEPOINT x",
    } do
      refuses(db, text, "invalid", "not supported", "line 1")
    end
  end)

  it("formats a decimal with all its digits, or refuses", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE t (big decimal(18,2), small decimal(6,3));
      INSERT INTO t VALUES (1234567890123456.78, 2.675)
    ]]
    assert.same({ "1234567890123456.78|  2.68|+2.68|2" },
      lines(db, "SELECT printf('%.2f|%6.2f|%+.2f|%d', big, small, small, small) FROM t"))
    assert.same({ "0.30000000000000004|0.30000000000000004" },
      lines(db, "SELECT printf('%s', 0.1e0 + 0.2), quote(0.1e0 + 0.2)"))
    refuses(db, "SELECT printf('%+.2f', big) FROM t", "invalid", "1234567890123456.78")
    refuses(db, "SELECT printf('%d', 'x')", "invalid", "'x'")
    refuses(db, "SELECT big & 1 FROM t", "invalid", "column 'big'")
  end)
end)
