local examples = require("spec.sql.examples")
local helper = require("spec.sql.helper")
local support = require("spec.support")

describe("text beside another type", function()
  local SETUP = [[
    CREATE TABLE gauge (at timestamp PRIMARY KEY, level int);
    CREATE TABLE feed (at string, level string);
    INSERT INTO gauge VALUES ('2023-06-15 08:00:00', 1);
    INSERT INTO feed VALUES ('2023-06-15T08:00:00Z', '02');
    CREATE TABLE survey (reply string, agreed boolean);
    INSERT INTO survey VALUES ('n/a', true), ('3,400', false), ('34', true);
  ]]
  local holds = examples(SETUP)

  it("is converted on either side, from a column too", holds [[
    SELECT count(*) FROM feed JOIN gauge USING (at) => 1
    SELECT count(*) FROM gauge JOIN feed USING (at) => 1
    SELECT count(*) FROM feed WHERE at IN (SELECT at FROM gauge) => 1
    SELECT count(*) FROM gauge WHERE at IN (SELECT at FROM feed) => 1
    SELECT count(*) FROM gauge g WHERE EXISTS (SELECT 1 FROM feed f WHERE f.at = g.at
      AND f.level = g.level + 1) => 1
    SELECT level = 2, 2 = level, level > 10, level + 1, level IN (1, 2), level = '2' FROM feed => 1|1|0|3|1|0
    SELECT count(*) FROM survey WHERE agreed = 'true' => 2
    SELECT count(*) FROM survey WHERE 'false' = agreed => 1
  ]])

  for _, tie in ipairs { "s.at = t.at", "t.at = s.at" } do
    it("matches in a MERGE on " .. tie, holds(([[
      MERGE INTO gauge t USING feed s ON %s
        WHEN MATCHED THEN UPDATE SET level = s.level WHEN NOT MATCHED BY SOURCE THEN DELETE;
      SELECT level FROM gauge => 2
    ]]):format(tie)))
  end

  it("is an error that shows it, if it does not convert", holds [[
    SELECT count(TRY_CAST(reply AS int)), count(TRY_CAST(reply AS double)) FROM survey => 1|1
    SELECT TRY_CAST('' AS int), TRY_CAST('12abc' AS bigint), TRY_CAST('1.5x' AS double),
      TRY_CAST('maybe' AS boolean) =>
      NULL|NULL|NULL|NULL
    SELECT CAST(reply AS bigint) FROM survey WHERE agreed => error invalid: n/a, reply
    SELECT CAST(reply AS decimal(9,2)) FROM survey WHERE NOT agreed => error invalid: 400
    SELECT sum(reply) FROM survey => error invalid
    SELECT avg(reply) FROM survey => error invalid
    SELECT count(*) FROM survey WHERE reply > 0.5 => error invalid
    SELECT reply * 2 FROM survey => error invalid
    SELECT abs(reply) FROM survey => error invalid
    SELECT count(*) FROM gauge WHERE level = 'high' => error invalid: high
    SELECT count(*) FROM survey WHERE agreed = 'perhaps' => error invalid: perhaps
    DELETE FROM survey WHERE reply < 1 => error invalid
    SELECT count(*) FROM survey => 3
  ]])

  it("is converted from a parameter", function()
    local db, _ <close> = helper.open(SETUP)
    assert.are.equal(1, helper.value(db, "SELECT level FROM gauge WHERE ? = at", "2023-06-15T10:00:00+02:00"))
    assert.are.equal(1, helper.value(db, "SELECT count(*) FROM gauge WHERE level + 1 = ?", "2"))
    support.raises("invalid", function() db:query("SELECT * FROM gauge WHERE at = ?", "noon") end, "noon")
    support.raises("invalid", function() db:query("SELECT * FROM gauge WHERE at < ?", 5) end)
  end)

  it("is what a value of no fixed type counts as", holds [[
    SELECT json_extract('{"a": 1, "b": "x", "c": 2.5}', '$.a'), '{"b": "x"}' ->> 'b', json_extract('[2.5]',
      '$[0]') =>
      1|x|2.5
    SELECT CASE WHEN agreed THEN reply ELSE 7 END FROM survey ORDER BY reply => 7; 34; n/a
    SELECT count(*) FROM gauge WHERE at = json_extract('["2023-06-15T08:00:00Z"]', '$[0]') => 1
    SELECT sum(CAST(value AS decimal(5,2))) FROM json_each('[0.1, "0.2", 3]') => 3.30
    SELECT json_extract('["2"]', '$[0]') = level + 1 FROM gauge => 1
    SELECT json_extract('["two"]', '$[0]') = level FROM gauge => error invalid: two
  ]])
end)

describe("no row is picked at random", function()
  local holds = examples [[
    CREATE TABLE scores (team int, player string, points int);
    INSERT INTO scores VALUES (1, 'x', 4), (1, 'y', 8), (2, 'z', 1), (2, 'z', 3), (3, 'w', 2), (3, NULL, 2);
  ]]

  it("for a column that is not grouped", holds [[
    SELECT team, player, count(*) FROM scores GROUP BY team => error: player
    SELECT player, count(*) FROM scores WHERE team = 2 GROUP BY team => z|2
    SELECT player, count(*) FROM scores WHERE team = 3 GROUP BY team => error: player
    SELECT player, count(*) FROM scores => error
    SELECT player, count(*) FROM scores WHERE team = 9 => NULL|0
    SELECT team FROM scores GROUP BY team HAVING points > 3 => error
    SELECT team FROM scores GROUP BY team ORDER BY points => error
    SELECT * FROM scores GROUP BY team => error
  ]])

  it("but a single min or max names its row", holds [[
    SELECT player, max(points) FROM scores => y|8
    SELECT player, min(points) FROM scores WHERE team < 3 GROUP BY team ORDER BY team => x|4; z|1
    SELECT player, min(points), max(points) FROM scores => error
  ]])

  it("for a scalar subquery", holds [[
    SELECT (SELECT points FROM scores) => error
    SELECT team FROM scores a WHERE points = (SELECT points FROM scores b WHERE b.team = a.team) => error
    SELECT (SELECT points FROM scores b WHERE b.points > a.points) FROM scores a => error
    UPDATE scores SET points = (SELECT points FROM scores WHERE team = 1) => error
    SELECT (SELECT points FROM scores ORDER BY points DESC), (SELECT points FROM scores WHERE team = 9) =>
      8|NULL
    SELECT (SELECT points FROM scores b WHERE b.player = a.player) FROM scores a WHERE team = 1 ORDER BY 1 =>
      4; 8
    SELECT CASE WHEN team = 9 THEN (SELECT points FROM scores) END FROM scores WHERE points = 8 => NULL
  ]])
end)

describe("joins and subqueries", function()
  local holds = examples [[
    CREATE TABLE loans (id bigint, reader bigint, state string);
    CREATE TABLE readers (id bigint, mail string);
    INSERT INTO loans VALUES (1, 5, 'out'), (2, 5, 'lost'), (3, NULL, 'out');
    INSERT INTO readers VALUES (5, 'Reader@example.org'), (6, NULL);
  ]]

  it("keep the preserved side, whatever the ON says of it", holds [[
    SELECT l.id, r.id FROM loans l LEFT JOIN readers r ON r.id = l.reader AND l.state <> 'lost' ORDER BY 1 =>
      1|5; 2|NULL; 3|NULL
    SELECT l.id FROM loans l LEFT JOIN readers r ON r.id = l.reader AND l.reader IS NOT NULL
      WHERE r.id IS NULL => 3
    SELECT count(*) FROM readers r RIGHT JOIN loans l ON r.id = l.reader AND l.state IS NOT 'out' => 3
    SELECT count(*), count(l.id), count(r.id) FROM loans l FULL JOIN readers r ON r.id = l.reader
      AND l.id <> 1
      AND r.mail IS NOT NULL => 4|3|2
    SELECT count(*), count(r.id) FROM loans l LEFT JOIN readers r ON 0 => 3|0
    SELECT count(one) FROM loans l LEFT JOIN (SELECT id, 1 AS one FROM readers) r ON r.id = l.reader => 2
  ]])

  it("follow collations and NULLs", holds [[
    SELECT count(*) FROM readers WHERE mail IN (SELECT lower(mail) COLLATE NOCASE FROM readers) => 1
    SELECT count(*) FROM readers a JOIN readers b ON a.mail = upper(b.mail) COLLATE NOCASE => 1
    SELECT count(*) FROM readers WHERE (id, mail) IN (SELECT '5', mail FROM readers) => 1
    SELECT id FROM readers WHERE id NOT IN (SELECT reader FROM loans) => no rows
    SELECT id FROM loans WHERE reader NOT IN (SELECT id FROM readers WHERE id > 9) ORDER BY 1 => 1; 2; 3
    SELECT id, (SELECT count(*) FROM loans WHERE reader = r.id) FROM readers r ORDER BY 1 => 5|2; 6|0
    SELECT id FROM readers r WHERE 0 = (SELECT count(*) FROM loans WHERE reader = r.id) => 6
  ]])

  it("name their columns after an alias", holds [[
    SELECT who, n FROM (SELECT reader, count(*) FROM loans GROUP BY reader) AS c (who, n) ORDER BY n =>
      NULL|1; 5|2
    SELECT v.b FROM (VALUES (1, 'one'), (2, 'two')) v (a, b) WHERE a = 2 => two
    SELECT * FROM (SELECT 1, 2) AS c (a, b, c) => error invalid
  ]])

  it("are filtered by QUALIFY after their windows", holds [[
    SELECT id FROM loans QUALIFY row_number() OVER (PARTITION BY state ORDER BY id DESC) = 1 ORDER BY id =>
      2; 3
    SELECT id, rank() OVER (ORDER BY state) AS place FROM loans WHERE id > 1 QUALIFY place = 2 => 3|2
    SELECT state FROM loans GROUP BY state QUALIFY rank() OVER (ORDER BY count(*) DESC) = 1 => out
    SELECT DISTINCT state FROM loans QUALIFY count(*) OVER (PARTITION BY state) = 2 LIMIT 5 => out
  ]])
end)

describe("a MERGE", function()
  it("reads its source once", examples [[
    CREATE TABLE t (id bigint PRIMARY KEY, v int);
    INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
      SELECT i, 0 FROM n;
  ]] [[
    MERGE INTO t USING (SELECT id, abs(random() % 2) AS coin FROM t) s ON s.id = t.id
      WHEN MATCHED AND coin = 0 THEN UPDATE SET v = 1 WHEN MATCHED AND coin = 1 THEN UPDATE SET v = 2;
    SELECT count(*), min(v), max(v) FROM t => 200|1|2
  ]])
end)
