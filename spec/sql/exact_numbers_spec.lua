local examples = require("spec.sql.examples")
local helper = require("spec.sql.helper")

describe("money", function()
  local SETUP = [[
    CREATE TABLE bills (id int PRIMARY KEY, total decimal(12,2), paid decimal(12,2), rate decimal(4,2),
      reserve decimal(18,2));
    INSERT INTO bills VALUES (1, 200.05, 200.00, 0.05, 9876543210987654.32), (2, 19.99, 0.70, 0.06, 0),
      (3, 0.30, 0.20, 0.07, -0.01);
  ]]
  local holds = examples(SETUP)

  it("is compared with exact bounds, on either side", holds [[
    SELECT count(*) FROM bills WHERE rate BETWEEN 0.06 - 0.01 AND 0.06 + 0.01 => 3
    SELECT id FROM bills WHERE .06 + .01 = rate => 3
    SELECT id FROM bills WHERE paid + 0.10 = total => 3
    SELECT id FROM bills WHERE total IN (0.1 + 0.2, 7) => 3
    SELECT id FROM bills WHERE rate > 0.0699999999999999999999 => 3
    SELECT id FROM bills WHERE reserve = 9876543210987654.33 => no rows
    SELECT id FROM bills WHERE reserve > 9876543210987654.31 => 1
    SELECT a.id, b.id FROM bills a JOIN bills b ON a.total - a.paid = b.rate => 1|1
    SELECT CASE total - paid WHEN 0.1 THEN 'a dime' END FROM bills WHERE id = 3 => a dime
  ]])

  it("is computed to the cent", holds [[
    SELECT CAST(total * 100 AS bigint), total % 1, total % 0.25, -total % 0.25 FROM bills WHERE id = 2 =>
      1999|0.99|0.24|-0.24
    SELECT reserve * 1000, CAST(reserve AS string), reserve || '' FROM bills WHERE id = 1 =>
      9876543210987654320.00|9876543210987654.32|9876543210987654.32
    SELECT reserve * reserve FROM bills WHERE id = 1 => 97546105798506325237021795455814.6624
    SELECT total / 0, total % 0, total / (rate - rate), total + NULL FROM bills WHERE id = 1 =>
      NULL|NULL|NULL|NULL
  ]])

  it("is stored to the cent, or not at all", holds [[
    UPDATE bills SET reserve = reserve + 0.01, paid = (total - paid) * 0.1 WHERE id = 1;
    SELECT reserve, paid FROM bills WHERE id = 1 => 9876543210987654.33|0.01
    UPDATE bills SET paid = (paid - total) * 0.05 WHERE id = 3;
    SELECT paid FROM bills WHERE id = 3 => -0.01
    UPDATE bills SET reserve = reserve * 100 => error invalid: reserve
    SELECT reserve FROM bills ORDER BY id => 9876543210987654.33; 0.00; -0.01
    INSERT INTO bills (id, total, reserve) VALUES (4, 1.005, 1234567890123456.78 + 0.01);
    INSERT INTO bills (id, total, reserve) SELECT 5, 0.35 * 1.5, reserve - 0.01 FROM bills WHERE id = 4;
    MERGE INTO bills b USING (SELECT 5 AS id, 0.01 AS fee) s ON s.id = b.id
      WHEN MATCHED THEN UPDATE SET reserve = reserve - CAST(s.fee AS decimal(3,2));
    SELECT total, reserve FROM bills WHERE id > 3 ORDER BY id =>
      1.01|1234567890123456.79; 0.53|1234567890123456.77
  ]])

  it("keeps its type through functions that pass values on or compute", holds [[
    SELECT coalesce(NULL, reserve), ifnull(reserve, 0), nullif(reserve, 0), iif(id, reserve, 0), max(reserve,
      1)
      FROM bills WHERE id = 1 =>
      9876543210987654.32|9876543210987654.32|9876543210987654.32|9876543210987654.32|9876543210987654.32
    SELECT abs(reserve), -reserve, +reserve, sign(reserve) FROM bills WHERE id = 3 => 0.01|0.01|-0.01|~-1
    SELECT round(total, 1), floor(total), ceil(total), floor(-total), round(total, -1) FROM bills
      WHERE id = 2 =>
      ~20|~19|~20|~-20|~20
    SELECT round(reserve, 1) = 9876543210987654.3, floor(reserve) = 9876543210987654 FROM bills
      WHERE id = 1 => 1|1
    SELECT round(CAST(2.675 AS decimal(4,3)), 2), round(CAST(-0.5 AS decimal(1,1))) => ~2.68|~-1
    SELECT lag(reserve) OVER (ORDER BY id), lead(rate, 1, 0) OVER (ORDER BY id) FROM bills ORDER BY id =>
      NULL|0.06; 9876543210987654.32|0.07; 0.00|0.00
    SELECT group_concat(rate, ' ') FROM bills WHERE id = 1 => 0.05
    SELECT printf('%.2f', total), length(total), json_array(rate) FROM bills WHERE id = 1 => 200.05|6|[0.05]
  ]])

  it("takes a bound number by its shortest digits, beside any expression", function()
    local db, _ <close> = helper.open(SETUP)
    for _, case in ipairs {
      { "SELECT id FROM bills WHERE rate = ?", 0.07, "3" },
      { "SELECT id FROM bills WHERE ? = total - paid", 0.1, "3" },
      { "SELECT id FROM bills WHERE abs(reserve) < ? AND id > 2", "0.02", "3" },
      { "SELECT id FROM bills WHERE rate = ?", 0.06 + 0.01 },
      { "SELECT count(*) FROM bills HAVING sum(rate) >= ?", "0.18", "3" },
      { "SELECT count(*) FROM bills HAVING sum(rate) >= ?", "0.181" },
      { "SELECT reserve + ? = 9876543210987654.33 FROM bills WHERE id = 1", 0.01, "1" },
    } do
      assert.are.same({ case[3] }, helper.lines(db, case[1], case[2]), case[1])
    end
  end)
end)

describe("a sum of decimals", function()
  local holds = examples [[
    CREATE TABLE entries (book int, amount decimal(12,2));
    CREATE TABLE books (book int PRIMARY KEY);
    INSERT INTO entries VALUES (7, 0.10), (7, 0.20), (7, -0.30);
    INSERT INTO books VALUES (7);
  ]]

  it("is exact, whatever the plan", holds [[
    SELECT book FROM entries JOIN books USING (book) GROUP BY book HAVING sum(amount) <> 0 => no rows
    SELECT s FROM (SELECT sum(amount) AS s FROM entries WHERE book = 7 OR book = 8) AS x => 0.00
    SELECT sum(amount) OVER () FROM entries LIMIT 1 => 0.00
    SELECT sum(amount) OVER (ORDER BY amount ROWS 1 PRECEDING) FROM entries ORDER BY amount =>
      -0.30; -0.20; 0.30
    SELECT (SELECT sum(amount) FROM entries e WHERE e.book >= b.book) FROM books b => 0.00
    SELECT sum(DISTINCT abs(amount)), sum(amount) FILTER (WHERE amount > 0), avg(amount) FROM entries =>
      0.60|0.30|0.000000
    SELECT sum(amount), avg(amount), min(amount) FROM entries WHERE book = 8 => NULL|NULL|NULL
    SELECT count(*) OVER (ORDER BY amount RANGE 0.1 PRECEDING) FROM entries ORDER BY amount => 1; 1; 2
    WITH RECURSIVE steps (x) AS (SELECT CAST(0 AS decimal(3,1)) UNION ALL SELECT x + 0.1 FROM steps
      WHERE x < 1)
      SELECT count(*), max(x) FROM steps => 11|~1
  ]])

  it("keeps its type in a new table", holds [[
    CREATE TABLE turnover AS SELECT sum(abs(amount)) AS s FROM entries;
    SELECT CAST(s AS string) || '!' FROM turnover => 0.60!
  ]])
end)

describe("the type of a result", function()
  it("follows from the types of its operands, even if there are no rows", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE t (a decimal(10,2), b decimal(7,5), w decimal(38,10), i int, n bigint, r double, f float,
        day date, at timestamp, s string)
    ]]
    for expression, type in pairs {
      ["a + b"] = "decimal(14,5)",
      ["a - i"] = "decimal(13,2)",
      ["a + n"] = "decimal(23,2)",
      ["a * b"] = "decimal(18,7)",
      ["a * 100"] = "decimal(14,2)",
      ["a * 1.25"] = "decimal(14,4)",
      ["a / b"] = "decimal(23,10)",
      ["a / 2"] = "decimal(14,6)",
      ["a % b"] = "decimal(7,5)",
      ["w + w"] = "decimal(38,9)",
      ["w * w"] = "decimal(38,6)",
      ["w / a"] = "decimal(38,8)",
      ["CASE WHEN i THEN a ELSE b END"] = "decimal(13,5)",
      ["coalesce(a, i)"] = "decimal(12,2)",
      ["abs(a)"] = "decimal(10,2)",
      ["sum(a)"] = "decimal(20,2)",
      ["avg(a)"] = "decimal(14,6)",
      ["max(w)"] = "decimal(38,10)",
      ["a + r"] = "double",
      ["i + i"] = "bigint",
      ["i * 1.0 / n"] = "double",
      ["0.1 + 0.2"] = "double",
      ["avg(i)"] = "double",
      ["count(*)"] = "bigint",
      ["day + 1"] = "date",
      ["min(day)"] = "date",
      ["day + INTERVAL '1' MONTH"] = "date",
      ["day + INTERVAL '1' HOUR"] = "timestamp",
      ["lag(at) OVER ()"] = "timestamp",
      ["s || i"] = "string",
    } do
      db:exec(("CREATE TABLE made AS SELECT %s AS x FROM t"):format(expression))
      assert.are.equal(type, db:table("made"):schema()[1].type, expression)
      db:exec("DROP TABLE made")
    end
    db:exec("CREATE TABLE made AS SELECT a FROM t UNION SELECT b FROM t")
    assert.are.equal("decimal(13,5)", db:table("made"):schema()[1].type)
  end)
end)

describe("a decimal of up to 38 digits", function()
  local holds = examples [[
    CREATE TABLE t (k decimal(38,0) PRIMARY KEY, v decimal(38,18));
    INSERT INTO t VALUES (99999999999999999999999999999999999999, 0.000000000000000001),
      (99999999999999999999999999999999999998, 12345678901234567890.123456789012345678),
      (-18446744073709551616, -1), (5, NULL);
  ]]

  it("is found, sorted, joined and grouped by all its digits", holds [[
    SELECT v FROM t WHERE k = 99999999999999999999999999999999999999 => 0.000000000000000001
    SELECT k % 10 FROM t ORDER BY k => -6; 5; 8; 9
    SELECT count(*), count(DISTINCT a.k) FROM t a JOIN t b ON b.k = a.k => 4|4
    SELECT count(*) FROM (SELECT k FROM t UNION SELECT 5 UNION SELECT CAST(5 AS decimal(3,0))) AS x => 4
    SELECT k FROM t WHERE k IN (SELECT 5) OR v = -1 ORDER BY 1 => -18446744073709551616; 5
    SELECT sum(v) FROM t => 12345678901234567889.123456789012345679
  ]])

  it("overflows with an error", holds [[
    SELECT k + 1 FROM t => error: overflow
    SELECT k * k FROM t WHERE k < 0 => error: overflow
    SELECT sum(k) FROM t => error: overflow
    SELECT CAST(k AS bigint) FROM t WHERE k < 0 => error invalid
    SELECT CAST(1 AS decimal(39,0)) => error invalid: 38
  ]])
end)

describe("a number", function()
  local holds = examples [[
    CREATE TABLE t (i int, n bigint, f float, r double);
    INSERT INTO t VALUES (2147483647, 9223372036854775807, 0.1, 0.1), (1, 9007199254740993, 0.5, 2.5);
  ]]

  it("that is an integer is computed in 64 bits, and never wraps or turns into a double", holds [[
    SELECT 7 / 2, -7 / 2, -7 % 2, 7 / 0, 7 % 0, 7.5 / 0, 2 > 1, 2 < 1 => 3|-3|-1|NULL|NULL|NULL|1|0
    SELECT i + i, i * i FROM t WHERE i > 1 => 4294967294|4611686014132420609
    SELECT 9223372036854775807 + count(*) FROM t => error: overflow
    SELECT n * 2 FROM t => error: overflow
    SELECT -n - 2 FROM t => error: overflow
    SELECT abs(-n - 1) FROM t => error: overflow
    SELECT -(-n - 1) FROM t => error: overflow
    SELECT (-n - 1) / -1 FROM t => error: overflow
    SELECT sum(n) FROM t => error: overflow
    SELECT sum(n) OVER () FROM t => error: overflow
    SELECT -9223372036854775808, -9223372036854775808 % -1 => -9223372036854775808|0
  ]])

  it("raises nothing in a branch that is not taken", holds [[
    SELECT CASE WHEN i = 1 THEN n + 1 ELSE 0 END FROM t ORDER BY i => 9007199254740994; 0
    SELECT coalesce(i, n + 1), iif(i = 1, n + 1, 0) FROM t ORDER BY i => 1|9007199254740994; 2147483647|0
    SELECT CASE WHEN i < 0 THEN CAST('none' AS int) ELSE 4 END FROM t => 4; 4
    SELECT sum(CASE WHEN i = 1 THEN n * 2 END) FROM t => 18014398509481986
    SELECT n + 1 FROM t WHERE i = 1 => 9007199254740994
  ]])

  it("with a point takes the type of what is beside it", holds [[
    SELECT 0.1 + 0.2 = 0.3, 0.1 * 3 = 0.3, 1.1 * 1.1, 1.0 / 4 => 1|1|1.21|0.25
    SELECT i * 1.0 / 3, i + 0.5 FROM t WHERE i = 1 => ~0.333333333333333|1.5
    SELECT count(*) FROM t WHERE f = 0.1 => 1
    SELECT count(*) FROM t WHERE 0.1 IN (f) AND f <= 0.1 AND r = 0.1 => 1
    SELECT CAST(7 AS decimal(10,0)) / 2, CAST(2 AS decimal(1,0)) / 3 => 3.500000|0.666667
    SELECT CAST(0.25 AS decimal(3,2)) + r FROM t WHERE i = 1 => 2.75
    SELECT i FROM t WHERE i > 0.5 AND i < 1.5 => 1
  ]])

  it("is cast only to a type that holds it, and loses its fraction to an integer", holds [[
    SELECT CAST(3000000000 AS int) => error invalid: 3000000000
    SELECT CAST(n AS int) FROM t => error invalid
    SELECT CAST(1e19 AS bigint) => error invalid
    SELECT CAST(99.995 AS decimal(4,2)) => error invalid
    SELECT CAST(1e300 AS float) => error invalid
    SELECT TRY_CAST(3000000000 AS int), TRY_CAST(1e19 AS bigint), TRY_CAST(100 AS decimal(4,2)) =>
      NULL|NULL|NULL
    SELECT CAST(2.9 AS int), CAST(-2.9 AS int), CAST(r AS bigint), r::decimal(1,0) FROM t WHERE i = 1 =>
      2|-2|2|3
    SELECT '12'::int + 1, -1::string::int, (1 + 1)::double, NULL::date => 13|-1|2.0|NULL
  ]])
end)

describe("NaN", function()
  local holds = examples [[
    CREATE TABLE t (id int, v double);
    INSERT INTO t VALUES (1, CAST('NaN' AS double)), (2, 2.5), (3, NULL), (4, CAST('Infinity' AS double));
  ]]

  it("survives sorts, compounds and writes", holds [[
    CREATE TABLE u AS SELECT * FROM (SELECT id, v FROM t ORDER BY id LIMIT 9) AS sorted UNION
      SELECT id, v FROM t;
    SELECT count(*), count(v) FROM u => 4|3
    SELECT id FROM u WHERE v + 1 > 1e300 ORDER BY id => 1; 4
    UPDATE u SET v = (SELECT max(v) FROM t) WHERE id = 3;
    SELECT v, coalesce(v, 0), lag(v, 2) OVER (ORDER BY id) FROM u ORDER BY id LIMIT 1 OFFSET 2 => nan|nan|nan
  ]])

  it("equals itself, and is above every number", holds [[
    SELECT id FROM t ORDER BY v => 3; 2; 4; 1
    SELECT id FROM t WHERE v > CAST('Infinity' AS double) => 1
    SELECT a.id FROM t a JOIN t b ON a.v = b.v * 1 ORDER BY 1 => 1; 2; 4
    SELECT id FROM t WHERE v IN (SELECT v - v FROM t) => 1
    SELECT v - v, count(*) FROM t GROUP BY 1 ORDER BY 1 => NULL|1; 0.0|1; nan|2
    SELECT max(v), min(v), sum(v), avg(v), count(DISTINCT v * 0) FROM t => nan|2.5|nan|nan|2
    SELECT v IS NULL, CAST(v AS string), max(v, 1), min(v, 1), abs(v), round(v) FROM t WHERE id = 1 =>
      0|NaN|nan|1.0|nan|nan
    SELECT CAST(v AS int) FROM t WHERE id = 1 => error invalid: NaN
    SELECT TRY_CAST(v AS decimal(9,2)) FROM t ORDER BY id => NULL; 2.50; NULL; NULL
  ]])
end)
