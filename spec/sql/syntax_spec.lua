local helper = require("spec.sql.helper")
local support = require("spec.support")

local lines, refuses, value = helper.lines, helper.refuses, helper.value

describe("SQL's syntax", function()
  local SETUP = "CREATE TABLE t (x int, y string); INSERT INTO t VALUES (1, 'a'), (2, 'b')"

  for _, case in ipairs {
    { "SELEC 1", "line 1, column 1", "SELECT", 'found "SELEC"' },
    { "CREATE TABLE u (a int,\n  b)", "line 2, column 4", "expected a type", 'found ")"' },
    { "CREATE TABLE u (a int", "line 1, column 22", '")"', "found the end" },
    { "UPDATE t SET x 5", "line 1, column 16", 'expected "="' },
    { "UPDATE t SET x = WHERE y = 'a'", "line 1, column 18", "expected an expression" },
    { "DELETE t", "line 1, column 8", "expected FROM" },
    { "DELETE FROM t WHERE x >", "line 1, column 24", "expected an expression" },
    { "UPDATE t\nSET x = 1 +* 2", "line 2, column 12", "expected an expression", 'found "*"' },
    { "SELECT 1;\nSELECT 'é', * FORM t", "line 2, column 15", "FROM", 'found "FORM"' },
    { "SELECT x FROM t ORDER x", "line 1, column 23", "expected BY" },
    { "SELECT CAST(y AS date) FROM t WHERE", "line 1, column 36", "an expression", "found the end" },
    { "SELECT (1 + 2", "line 1, column 14", '")"' },
    { "SELECT 1)", "line 1, column 9", "the end of the statement" },
    { "SELECT 'abc", "line 1, column 8", "closing '" },
    { "SELECT 1 /* abc", "line 1, column 10", "closing */" },
    { "SELECT 1\0; DROP TABLE t", "line 1, column 9", "NUL" },
    { "SELECT 12abc", "line 1, column 8" },
    { "INSERT INTO t VALUES (1, )", "line 1, column 26", "an expression" },
    { "DELETE FROM t WHERE x = 1 UNION SELECT 1, 2", "line 1, column 27", "the end of the statement" },
    { "MERGE INTO t USING t s ON t.x = s.x", "line 1, column 36", "WHEN" },
  } do
    it("says where and what it expected in " .. ("%q"):format(case[1]), function()
      local db, _ <close> = helper.open(SETUP)
      refuses(db, case[1], "invalid", "syntax error", table.unpack(case, 2))
      assert.same({ "1|a", "2|b" }, lines(db, "SELECT * FROM t"))
    end)
  end

  it("names what is unknown", function()
    local db, _ <close> = helper.open(SETUP)
    refuses(db, "SELECT * FROM nowhere", "not_found", "nowhere")
    refuses(db, "UPDATE nowhere SET x = 1", "not_found", "nowhere")
    refuses(db, "SELECT x,\n  zed FROM t", "invalid", "zed", "line 2, column 3")
    refuses(db, 'SELECT "zed" FROM t', "invalid", "zed")
    refuses(db, "UPDATE t SET zed = 1", "invalid", "zed")
    refuses(db, "DELETE FROM t WHERE zed = 1", "invalid", "zed")
    refuses(db, "INSERT INTO t (zed) VALUES (1)", "invalid", "zed")
    refuses(db, "SELECT zed(1)", "invalid", "zed")
    refuses(db, "CREATE TABLE u (a zed)", "invalid", "zed")
    refuses(db, "SET zed = 1", "invalid", "zed")
  end)

  it("runs nothing of a script whose outer shape is wrong", function()
    local db, _ <close> = helper.open(SETUP)
    refuses(db, "DELETE FROM t; DROP t", "invalid")
    assert.equal(2, value(db, "SELECT count(*) FROM t"))
  end)

  it("is not confused by keywords and semicolons in strings, comments, names and subqueries", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE "a;b" (`where` string, [set] int, matched int); -- DROP TABLE "a;b"; it's
      INSERT INTO "a;b" VALUES ('; WHERE ''x'' VERSION AS OF 1 ?', 1, 1) /* ; ? ' */;;
      UPDATE "a;b" SET [set] = (SELECT max([set]) + 1 FROM "a;b" WHERE 1 IN (1, 2)) -- WHERE 0
        WHERE "a;b".matched = 1;
      MERGE INTO "a;b" t USING (SELECT 1 AS one WHERE 'ON' <> 'WHEN') s
        ON CASE WHEN matched AND one THEN 1 END
        WHEN MATCHED AND CASE WHEN matched THEN 1 END THEN UPDATE SET matched = CASE WHEN matched THEN 7 END
    ]]
    assert.same({ "; WHERE 'x' VERSION AS OF 1 ?|2|7" }, lines(db, 'SELECT * FROM "a;b"'))
  end)

  for _, name in ipairs {
    "select", 'a"b', "a'b", "a b; DROP TABLE t --", "größe", "a.b", "a]`b", "?", "%s", "true", "rowid",
    "version", "sqlite_master", "sqlite_stat1", "json_each", "pragma_table_list", "table_changes", "hidden",
    "lamina:version", "twin:0:4", "measure:1",
  } do
    it("is safe with the name " .. name, function()
      local db, _ <close> = helper.open()
      local quoted = '"' .. name:gsub('"', '""') .. '"'
      local function named(text)
        return (text:gsub("@", function() return quoted end))
      end
      db:exec(named [[
        CREATE TABLE @ (id int PRIMARY KEY, @ double);
        INSERT INTO @ VALUES (1, 1), (2, 2);
        UPDATE @ SET @ = @ * 10 WHERE @ = 2;
        MERGE INTO @ USING (SELECT 3 AS id) s ON @.id = s.id
          WHEN NOT MATCHED THEN INSERT (@, id) VALUES (30, id);
        DELETE FROM @ WHERE id = 1;
        EXPLAIN UPDATE @ SET id = 5
      ]])
      assert.same({ "2|20.0", "3|30.0" }, lines(db, named "SELECT id, @ FROM @ ORDER BY id"))
      assert.same({ "1.0|1", "2.0|1" },
        lines(db, named "SELECT @, count(*) FROM @ VERSION AS OF 2 GROUP BY @"))
      local definition, schema = value(db, named "SHOW CREATE TABLE @"), db:table(name):schema()
      db:exec(named "DROP TABLE @; " .. definition)
      assert.same(schema, db:table(name):schema())
    end)
  end

  it("cannot attach files, load extensions or run pragmas", function()
    local db, scratch <close> = helper.open(SETUP)
    local file = scratch.dir:file("other.db")
    refuses(db, ("ATTACH '%s' AS other"):format(file), "invalid")
    refuses(db, ("VACUUM INTO '%s'"):format(file), "invalid")
    refuses(db, "PRAGMA writable_schema = 1", "invalid")
    refuses(db, "SELECT * FROM pragma_database_list", "not_found")
    refuses(db, ("SELECT load_extension('%s')"):format(file), "invalid", "not authorized")
    refuses(db, "SELECT fts3_tokenizer('simple')", "invalid")
    refuses(db, "WITH c AS (SELECT 1) REPLACE INTO t VALUES (1, 'a')", "invalid")
    assert.is_false(support.exists(file))
  end)

  it("refuses deep nesting and oversized statements with `limit`", function()
    local db, _ <close> = helper.open(SETUP)
    for _, depth in ipairs { 3000, 100000 } do
      refuses(db, "SELECT " .. ("("):rep(depth) .. "1" .. (")"):rep(depth), "limit", "nested too deeply")
      refuses(db, "SELECT " .. ("("):rep(depth), "limit")
      refuses(db, "DELETE FROM t WHERE " .. ("CASE WHEN "):rep(depth), "limit")
      refuses(db, "SELECT " .. ("CAST("):rep(depth) .. "1" .. (" AS date)"):rep(depth), "limit")
      refuses(db, ("SELECT * FROM ("):rep(depth) .. "t" .. (")"):rep(depth), "limit")
    end
    refuses(db, "SELECT 1" .. (" + 1"):rep(2000), "limit")
    refuses(db, "SELECT " .. ("NOT "):rep(5000) .. "1", "limit")
    refuses(db, "SELECT '" .. ("x"):rep(17 * 1024 * 1024) .. "'", "limit")
    assert.equal(1, value(db, "SELECT " .. ("("):rep(50) .. "1" .. (")"):rep(50)))
    assert.equal(2, value(db, "SELECT count(*) FROM " .. ("("):rep(30) .. "t" .. (")"):rep(30)))
  end)
end)
