-- The rows of a long VALUES are read in pieces, and the later statements of a long script are read twice.
local helper = require("spec.sql.helper")
local support = require("spec.support")

local lines, refuses, value = helper.lines, helper.refuses, helper.value

local PADDING = " /*" .. (" "):rep(70000) .. "*/ "
local SETUP = [[
  CREATE TABLE t (n int, s string, d date, b binary, price decimal(18,2) DEFAULT 7);
  INSERT INTO t VALUES (1, 'a', '2020-01-01', X'00', 1), (2, 'b', '2020-01-02', X'01', 2);
  CREATE TABLE u AS SELECT 2 AS n
]]

local function numbered(count, format, separator)
  return table.concat(support.generate(1, count, function(i) return (format:gsub("#", i)) end), separator)
end

describe("a long statement", function()
  it("gives what the same statement gives without its long comment", function()
    local db, _ <close> = helper.open(SETUP)
    for _, case in ipairs {
      { "SELECT count(*) FROM t WHERE n IN (-1, 2, 1 + 2, abs(4))", "1" },
      { "SELECT n FROM t WHERE n IN (0, (SELECT n FROM u), 3)", "2" },
      { "SELECT n FROM t WHERE 1 IN (0, n IN u)", "2" },
      { "SELECT n FROM t WHERE n IN (SELECT n FROM u VERSION AS OF 3)", "2" },
      { "SELECT n FROM t WHERE d IN ('1999-01-01', DATE '2020-01-02', CAST('2021-01-01' AS date))", "2" },
      { "SELECT n FROM t WHERE b IN (X'05', ?, X'06')", "2", "\1" },
      { "SELECT sum(CASE WHEN n = 0 THEN 5 WHEN b = ? THEN n WHEN n = 9 THEN 5 END) FROM t", "2", "\1" },
      { "SELECT CASE WHEN count(*) > 1 THEN max(s) END, count(*) FROM t", "b|2" },
      { "SELECT CASE 1 WHEN 0 THEN CASE WHEN 1 THEN 2 END WHEN 1 THEN TRY_CAST('x' AS int) END", "NULL" },
      { "SELECT sum(column1) FROM (VALUES (1), (CAST('2' AS int)), ((SELECT n FROM u)), (4)), u", "9" },
      { "SELECT 1 IN (), ')' IN ('(', /* ) */ ')')", "0|1" },
    } do
      local long = case[1]:gsub(" ", PADDING, 1)
      assert.same({ case[2] }, lines(db, case[1], table.unpack(case, 3)))
      assert.same({ case[2] }, lines(db, long, table.unpack(case, 3)))
    end
    refuses(db, "UPDATE t" .. PADDING .. "SET n = CASE WHEN 1 THEN max(n) END", "invalid", "max")
    refuses(db, "SELECT" .. PADDING .. "1 IN (1,\n2,, 3)", "invalid", "line 2, column 3", "an expression")
    refuses(db, "SELECT" .. PADDING .. "1 IN (1,\n'2)", "invalid", "line 2, column 1", "closing '")
  end)

  describe("that inserts VALUES", function()
    local ROWS = numbered(4000, "(#, 'row ' || #, 1.5)", ",\n")
    local INSERT = "INSERT INTO t (n, s, price) VALUES " .. ROWS

    it("rewrites each row, reads the state before itself, and is one commit each time", function()
      local db, _ <close> = helper.open(SETUP)
      local insert <close> = db:prepare(INSERT .. [[,
        (-1, (SELECT count(*) FROM t), DEFAULT),
        (-2, CAST('2020-01-01 10:00' AS date), 1234567890123456.78)]])
      local commit = insert:exec()
      assert.same({ 4, 4002 }, { commit.version, commit.inserted })
      assert.same({ "-1|2|7.00", "-2|2020-01-01|1234567890123456.78" },
        lines(db, "SELECT n, s, price FROM t WHERE n < 0"))
      assert.equal(4000, value(db, "SELECT count(DISTINCT n) FROM t WHERE s = 'row ' || n"))
      assert.equal(4002, insert:exec().inserted)
      assert.same({ "2", "4004" }, lines(db, "SELECT s FROM t WHERE n = -1 ORDER BY s"))
    end)

    it("gives all rows the time at which it started, anew for each run", function()
      local db, _ <close> = helper.open("CREATE TABLE t (n int, at timestamp)")
      local rows = numbered(2000, "(#, strftime('%Y-%m-%d %H:%M:%f', 'now'))", ", ")
      local insert <close> = db:prepare("INSERT INTO t VALUES " .. rows)
      local before = os.date("!%Y-%m-%d %H:%M:%S")
      insert:exec()
      -- The clock of os.time lags by up to a tick.
      local after = os.date("!%Y-%m-%d %H:%M:%S.999", (require("luv").gettimeofday()))
      assert.same({ "1|1" },
        lines(db, "SELECT count(DISTINCT at), min(at) >= ? AND max(at) <= ? FROM t", before, after))
      repeat until value(db, "SELECT max(at) < strftime('%Y-%m-%d %H:%M:%f', 'now') FROM t") == 1
      insert:exec()
      assert.equal(2, value(db, "SELECT count(DISTINCT at) FROM t"))
    end)

    it("overwrites with rows that read the old table, also in a transaction", function()
      local db, _ <close> = helper.open(SETUP)
      local overwrite = INSERT:gsub("INTO", "OVERWRITE TABLE") .. ", (-1, (SELECT sum(n) FROM t), 0)"
      db:exec("BEGIN; INSERT INTO t (n) VALUES (4);" .. overwrite)
      refuses(db, overwrite .. ", ('one', '', 0)", "invalid", "row 4002")
      db:exec("COMMIT")
      assert.same({ "4001|7" }, lines(db, "SELECT count(*), min(s) FROM t"))
    end)

    it("conflicts with a change to what its last row has read", function()
      local db, _ <close> = helper.open(SETUP)
      local tx <close> = db:begin { isolation = "serializable" }
      tx:exec(INSERT .. ", (-1, (SELECT max(n) FROM t), 0)")
      db:exec("DELETE FROM t WHERE n = 2")
      support.raises("conflict", function() tx:commit() end)
    end)

    it("takes parameters and a WITH", function()
      local db, _ <close> = helper.open(SETUP)
      assert.equal(4001, db:exec(INSERT .. ", (-1, ?, 0)", "given").inserted)
      local with = "WITH c AS (SELECT 'c') " .. INSERT .. ", (-2, (SELECT * FROM c), 0)"
      assert.equal(4001, db:exec(with).inserted)
      assert.same({ "given", "c" }, lines(db, "SELECT s FROM t WHERE n < 0 ORDER BY n DESC"))
    end)

    it("converts literals as a short one does", function()
      local db, _ <close> = helper.open [[
        CREATE TABLE t (i int, f float, d double, m decimal(38,2), s string, y binary, b boolean,
          at timestamp)
      ]]
      local rows = {
        "(-7, 0.1, 0.1, 123456789012345678901234.565, 1.50, 'it''s', 1, 60)",
        "('7', '1e2', -1e-3, 1e3, -5, '', 'false', '2020-01-01T10:00:00Z')",
        "( 7.0 , 1, 99999999999999999999, '.005', 1e2, NULL, null, 1.5 )",
      }
      local text = table.concat(rows, ",")
      db:exec("INSERT INTO t VALUES " .. text)
      local short = lines(db, "SELECT * FROM t")
      db:exec("INSERT OVERWRITE t VALUES " .. text:rep(1000, ","))
      assert.same(short, lines(db, "SELECT DISTINCT * FROM t"))
      refuses(db, "INSERT INTO t (i) VALUES " .. ("(1)"):rep(20000, ",") .. ",(1.5)",
        "invalid", "row 20001: column 'i'", "1.5")
    end)

    it("names a bad row at its end, and changes nothing", function()
      local db, _ <close> = helper.open(SETUP)
      refuses(db, INSERT .. ",\n('one', '', 0)", "invalid", "row 4001")
      refuses(db, INSERT .. ",\n(1, zed, 0)", "invalid", "zed", "line 4001, column 5")
      refuses(db, INSERT .. ",\n(1, 2)", "invalid")
      assert.equal(2, value(db, "SELECT count(*) FROM t"))
    end)
  end)

  it("is not refused for what only looks like a list or a chain past a limit", function()
    local db, _ <close> = helper.open(SETUP)
    local sum = "n" .. (" + 0"):rep(600)
    for _, query in ipairs {
      "SELECT n FROM u WHERE " .. ("n BETWEEN -1 AND 2"):rep(900, " AND "),
      "SELECT n FROM u WHERE " .. ("n * 1 + 0 IS NOT DISTINCT FROM 2 COLLATE nocase"):rep(900, " OR "),
      ("SELECT %s FROM u WHERE %s GROUP BY %s HAVING %s ORDER BY %s"):format(sum, sum, sum, sum, sum),
      ("SELECT CASE WHEN %s THEN %s ELSE %s END FROM u"):format(sum, sum, sum),
      ("SELECT (SELECT * FROM (SELECT %s FROM u))"):format(sum) .. (" + 0"):rep(300),
      "SELECT n FROM u JOIN (SELECT 1) ON coalesce(" .. numbered(100, "#", ",") .. ")",
      "SELECT n FROM u WHERE (n, 1) IN (VALUES " .. numbered(2500, "(#, 1)", ",") .. ")",
      "SELECT n FROM u WHERE n NOT IN (" .. numbered(2500, "-#", ",") .. ")",
      "SELECT 2 FROM (SELECT 1 AS end) WHERE " .. ("CASE WHEN end THEN end END"):rep(200, " AND "),
      "WITH " .. numbered(100, "c# AS (SELECT n FROM u)", ",") .. " SELECT n FROM c100",
      "SELECT n FROM u WINDOW " .. numbered(100, "w# AS ()", ","),
    } do
      assert.equal(2, value(db, query))
    end
    local columns = "select, from, case, join, " .. numbered(100, "c#", ", ")
    db:exec("CREATE TABLE w (" .. columns:gsub(",", " int,") .. " int)")
    assert.equal(1, db:exec(("INSERT INTO w (%s) VALUES (%s)"):format(columns, ("1"):rep(104, ","))).inserted)
    local merge = "MERGE INTO w USING u ON 0 WHEN NOT MATCHED THEN INSERT (%s) VALUES (%s)"
    assert.equal(1, db:exec(merge:format(columns, ("1"):rep(104, ","))).inserted)
    db:exec("CREATE TABLE p (n int) STORED AS orc TBLPROPERTIES (" .. numbered(2001, "p# = 1", ",") .. ")")
    assert.equal(20000, value(db, "SELECT length('" .. ("''"):rep(20000) .. "')"))
  end)

  it("is refused without trying every reading of the levels that it leaves open", function()
    local db, _ <close> = helper.open()
    for _, opening in ipairs { "1 IN (", "(VALUES (1), (", "CASE WHEN (" } do
      refuses(db, "SELECT " .. opening:rep(40), "invalid", "found the end")
    end
  end)

  it("is either run or past a limit at each depth near the most", function()
    local db, _ <close> = helper.open(SETUP)
    for depth = 86, 100 do
      local nested = ("("):rep(depth) .. "CAST(1 AS boolean)" .. (")"):rep(depth)
      local text = "EXPLAIN INSERT INTO u" .. PADDING .. "VALUES (" .. nested .. ")"
      local explained, problem = pcall(db.exec, db, text)
      assert(explained or problem.code == "limit", tostring(problem))
    end
  end)

  it("names a result column as it was written, with all its casts", function()
    local db, _ <close> = helper.open(SETUP)
    local item = "CAST(CAST(d AS timestamp) AS date) IN (" .. numbered(9, "DATE '2020-01-0#'", ", ") .. ")"
    assert.same({ item }, db:query("SELECT " .. item .. " FROM t").columns)
    local twice = ("SELECT * FROM (SELECT %s, %s FROM t)"):format(item, item)
    assert.same({ item, item .. ":1" }, db:query(twice).columns)
  end)
end)

describe("a long script", function()
  local SCRIPT = "INSERT INTO u VALUES (?);" .. PADDING .. [[;
    INSERT INTO u VALUES (4), (CAST('5' AS int)); UPDATE u SET n = n + ? WHERE n = 2;
    CREATE TABLE IF NOT EXISTS v (n int DEFAULT 1); SELECT sum(n) AS total FROM u]]

  it("runs its later statements, with their parameters, each time", function()
    local db, _ <close> = helper.open(SETUP)
    local script <close> = db:prepare(SCRIPT)
    assert.equal(24, script:query(3, 10)[1].total)
    for row in script:rows(1, 10) do
      assert.equal(34, row.total)
    end
  end)

  it("runs nothing if a later statement has a wrong shape or is past a limit", function()
    local db, _ <close> = helper.open(SETUP)
    local start = "DELETE FROM t;" .. PADDING .. ";\n"
    refuses(db, start .. "DROP t", "invalid", "line 2")
    refuses(db, start .. "SELECT @name", "invalid", "@name")
    refuses(db, start .. "SELECT 1" .. ("+1"):rep(2000), "limit", "line 2")
    assert.equal(2, value(db, "SELECT count(*) FROM t"))
  end)
end)
