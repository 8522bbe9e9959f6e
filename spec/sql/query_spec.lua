local helper = require("spec.sql.helper")
local lamina = require("lamina")
local support = require("spec.support")

local lines, plan, refuses, value = helper.lines, helper.plan, helper.refuses, helper.value

local ITEMS = [[
  CREATE TABLE items (id bigint PRIMARY KEY, name string, price decimal(10,2));
  INSERT INTO items VALUES (1, 'tea', 3.5), (2, 'jam', NULL);
  UPDATE items SET price = 4 WHERE id = 1
]]

local function readers(db)
  return db:stats().readers
end

describe("a query", function()
  it("gives rows, with their names in order and made unique", function()
    local db, _ <close> = helper.open(ITEMS)
    local rows = db:query("SELECT name, id, name, 1 AS name_2, id + 1 FROM items ORDER BY id LIMIT 1")
    assert.same({ "name", "id", "name_3", "name_2", "id + 1" }, rows.columns)
    assert.same({ name = "tea", id = 1, name_3 = "tea", name_2 = 1, ["id + 1"] = 2 }, rows[1])
    assert.same({ columns = { "id" } }, db:query("SELECT id FROM items WHERE id = 9"))
    assert.same({ "CAST(1 AS boolean) + ?" }, db:query("SELECT CAST(1 AS boolean) + ?", 1).columns)
  end)

  it("reads a table's columns as the Lua calls do, and an expression as a column of its type", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE t (b boolean, i int, l bigint, f float, d double, m decimal(10,2), w decimal(18,4),
        z decimal(18,0), s string, y binary, day date, at timestamp)
    ]]
    db:table("t"):insert {
      {
        b = true, i = -1, l = math.mininteger, f = 0.1, d = 0.1, m = "-0.10", w = "99999999999999.9999",
        z = "999999999999999999", s = "a\0é", y = "\255\0", day = "0001-01-01", at = "2013-01-01 10:00:00.5",
      },
      { b = false, d = math.huge, m = 0, w = "99999999999999.9998", z = 1, s = "", y = "" },
      {},
    }
    local rows = db:query("SELECT * FROM t")
    rows.columns = nil
    assert.same(support.rows(db:table("t")), rows)
    assert.same({ "1|-0.20" }, lines(db, "SELECT +b, m * 2 FROM t WHERE i = -1"))
    assert.same({ "true|-0.10" }, lines(db, "SELECT * FROM (SELECT b, m FROM t WHERE i = -1)"))
  end)

  it("keeps NaN and long decimals", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE t (id int, d double, w decimal(18,2));
      INSERT INTO t VALUES (1, 1, 1234567890123456.78), (2, NULL, 1234567890123456.79),
        (3, 2, -9999999999999999.99)
    ]]
    db:exec("INSERT INTO t VALUES (4, ?, 0.1); CREATE TABLE copy AS SELECT * FROM t", 0 / 0)
    local longs = { "0.10", "-9999999999999999.99", "1234567890123456.79", "1234567890123456.78" }
    assert.same(longs, lines(db, "SELECT w FROM copy ORDER BY id DESC"))
    assert.same(longs, lines(db, "SELECT b.w FROM t a JOIN t b USING (id) ORDER BY id DESC"))
    assert.same({ longs[2] }, lines(db, "WITH c AS (SELECT * FROM t) SELECT w FROM c WHERE id = 3"))
    assert.same({ longs[2], "0.10", "1.00", longs[4], longs[3] },
      lines(db, "SELECT w FROM t UNION ALL SELECT 1 ORDER BY 1"))
    local nan = value(db, "SELECT d FROM copy WHERE id = 4")
    assert.is_true(nan ~= nan)
    assert.same({ "3|NaN|1.0" }, lines(db, "SELECT count(d), CAST(sum(d) AS string), min(d) FROM t"))
    assert.same({ "1", "1" }, lines(db, "SELECT count(*) FROM t WHERE d IS NULL UNION ALL SELECT 1"))
    assert.equal(2, value(db, "SELECT count(*) FROM t WHERE d > 1"))
  end)

  it("keeps NaN through subqueries and arithmetic", function()
    local db, _ <close> = helper.open("CREATE TABLE t (d double); CREATE TABLE copy (d double, s string)")
    db:exec("INSERT INTO t VALUES (?)", 0 / 0)
    db:exec [[
      WITH c AS (SELECT * FROM t) INSERT INTO copy SELECT d, d FROM c UNION ALL SELECT d, d FROM t;
      UPDATE copy SET d = CASE WHEN s = 'x' THEN 0 ELSE d END
    ]]
    local rows = db:query("SELECT *, d + 1 AS computed FROM (SELECT * FROM copy)")
    assert.equal(2, #rows)
    for _, row in ipairs(rows) do
      assert.is_true(row.d ~= row.d and row.computed ~= row.computed)
      assert.equal("NaN", row.s)
    end
  end)

  it("keeps NaN in a sort, also in a subquery's", function()
    local db, _ <close> = helper.open("CREATE TABLE t (n int, d double)")
    db:exec("INSERT INTO t VALUES (1, ?)", 0 / 0)
    db:exec [[
      INSERT INTO t SELECT 2, d FROM t ORDER BY n;
      INSERT INTO t SELECT 3, d FROM (SELECT d FROM t ORDER BY n LIMIT 1)
    ]]
    local rows = db:query("SELECT d FROM t ORDER BY n")
    assert.equal(3, #rows)
    assert.is_true(rows[2].d ~= rows[2].d)
    assert.is_true(rows[3].d ~= rows[3].d)
  end)

  it("casts to Lamina's types", function()
    local db, _ <close> = helper.open()
    assert.same(
      { "2014-08-25|2014-08-25|2014-08-25 08:00:00|true|false|2.68|007|7|NULL|NULL|1970-01-01 00:01:00" },
      lines(db, [[SELECT CAST('2014-08-25' AS date), CAST('2014-08-25 23:00:00' AS DATE),
        CAST('2014-08-25T10:00:00+02:00' AS timestamp), CAST('TRUE' AS boolean), CAST(0 AS boolean),
        CAST(2.675 AS decimal(4, 2)), CAST('007' AS string), CAST(7.9 AS int), CAST(NULL AS date),
        TRY_CAST('soon' AS date), CAST(60 AS timestamp)]])
    )
    assert.equal("blob", value(db, "SELECT typeof(CAST('a' AS binary))"))
    refuses(db, "SELECT CAST('soon' AS date)", "invalid", "soon")
    refuses(db, "SELECT CAST(100 AS decimal(2,0))", "invalid")
  end)

  it("compares dates and timestamps as moments, with pushdown or without", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE t (day date, at timestamp);
      INSERT INTO t VALUES ('2013-01-31', '2013-01-31'), ('2013-02-01', '2013-02-01 10:00:00.5')
    ]]
    for _, pushdown in ipairs { "true", "false" } do
      db:exec("SET lamina.pushdown = " .. pushdown)
      for condition, count in pairs {
        ["at = '2013-01-31'"] = 1,
        ["at <> '2013-01-31T00:00:00Z'"] = 1,
        ["at <> '2013-01-31' COLLATE BINARY"] = 1,
        ["at < '2013-02-01T11:00:00+02:00'"] = 1,
        ["at IN ('2013-01-31', '2013-02-01T10:00:00.500Z')"] = 2,
        ["day = at"] = 1,
        ["day < '2013-02-01 00:00:01'"] = 2,
        ["day = TIMESTAMP '2013-02-01 00:00:00'"] = 1,
        ["CAST(at AS date) = '2013-02-01T00:00:00Z'"] = 1,
      } do
        assert.equal(count, value(db, "SELECT count(*) FROM t WHERE " .. condition), condition)
        assert.equal(count, #db:query("SELECT * FROM t WHERE " .. condition), condition)
      end
      refuses(db, "SELECT * FROM t WHERE at >= '2013-02'", "invalid", "'2013-02'")
      local joined = "SELECT count(d.day) FROM t LEFT JOIN (SELECT DISTINCT day FROM t) d ON at = d.day"
      assert.equal(1, value(db, joined))
    end
  end)

  it("binds parameters as values, across statements", function()
    local db, _ <close> = helper.open("CREATE TABLE t (a string, b binary, c boolean, d bigint)")
    local text = "'); DROP TABLE t; --"
    db:exec("INSERT INTO t VALUES (?, ?, ?, ?); INSERT INTO t (d, a, b) VALUES (?, ?, ?)",
      text, "\255\0", false, math.maxinteger, 2, lamina.null, nil)
    assert.same({ a = text, b = "\255\0", c = false, d = math.maxinteger }, db:query("SELECT * FROM t")[1])
    assert.equal(1, #db:query("SELECT a FROM t WHERE b = ? AND c = ?", "\255\0", false))
    assert.equal(1, value(db, "SELECT count(*) FROM t WHERE b IN (?, ?)", "x", "\255\0"))
    assert.same({ "2|1|2" }, lines(db, "SELECT ?2, ?1, ?2 + 0", 1, 2))
    support.raises("invalid", function() db:query("SELECT ?, ?", 1) end, "2 parameters", "1 were given")
    support.raises("invalid", function() db:query("SELECT 1", 1) end)
    support.raises("invalid", function() db:query("SELECT ?", {}) end)
    support.raises("invalid", function() db:query("SELECT @name", 1) end, "@name")
    support.raises("invalid", function() db:query(nil) end)
  end)

  it("binds a string as a blob wherever it meets a binary column", function()
    local db, _ <close> = helper.open("CREATE TABLE t (b binary); INSERT INTO t VALUES (x'61')")
    for condition, count in pairs {
      ["?1 = b"] = 1,
      ["?1 >= t.b"] = 1,
      ["b NOT IN (?1)"] = 0,
      ["b IS NOT ?1"] = 0,
      ["b IS DISTINCT FROM ?1"] = 0,
      ["b BETWEEN x'00' AND ?1"] = 1,
      ["b NOT BETWEEN ?1 AND x'60'"] = 1,
      ["b IN (SELECT ?1 AS b)"] = 1,
      ["b IS NOT NULL AND ?1 = 'a'"] = 1,
    } do
      assert.equal(count, value(db, "SELECT count(*) FROM t WHERE " .. condition, "a"), condition)
    end
  end)

  it("takes a string in FROM for a table's name, as SQLite does", function()
    local db, _ <close> = helper.open("CREATE TABLE t (a int); INSERT INTO t VALUES (1)")
    assert.same({ "1|1" }, lines(db, "SELECT * FROM 't', 't' VERSION AS OF 2 old"))
  end)

  it("shows ROW__ID and VERSION__ID only when asked", function()
    local db, _ <close> = helper.open(ITEMS)
    assert.same({ "id", "name", "price" }, db:query("SELECT * FROM items").columns)
    assert.same({ "1|3", "2|2" }, lines(db, "SELECT ROW__ID, VERSION__ID FROM items ORDER BY id"))
    assert.same({ "jam" }, lines(db, "SELECT name FROM items WHERE row__id = 2 AND version__id = 2"))
    local commit = db:exec("CREATE TABLE log (a int) MULTI_VERSIONED ON time; INSERT INTO log VALUES (1)")
    assert.equal(commit.time, value(db, "SELECT VERSION__ID FROM log"))
  end)

  it("sees one version from start to end, and holds it until then", function()
    local db, _ <close> = helper.open(ITEMS)
    local seen = {}
    local text = "SELECT id, (SELECT count(*) FROM items b WHERE b.id >= a.id) AS rest FROM items a"
    for row in db:rows(text) do
      assert.equal(1, readers(db))
      db:exec("INSERT INTO items (id) VALUES (?)", row.id + 10)
      assert.equal(value(db, "SELECT count(*) FROM items"), #db:query(text))
      seen[row.id] = row.rest
    end
    assert.same({ 2, 1 }, seen)
    assert.equal(0, readers(db))
  end)

  it("releases its version on break and on failure", function()
    local db, _ <close> = helper.open(ITEMS)
    for row in db:rows("SELECT * FROM items, items VERSION AS OF 2 b") do
      assert.equal(2, readers(db))
      if row then break end
    end
    refuses(db, "SELECT CAST(name AS date) FROM items VERSION AS OF 2", "invalid")
    refuses(db, "SELECT nothing_here FROM items VERSION AS OF 2", "invalid")
    assert.is_false(pcall(db:rows("SELECT CAST(name AS date) FROM items")))
    assert.equal(0, readers(db))
  end)

  it("answers `closed` once what it reads from is closed", function()
    local db, scratch <close> = helper.open(ITEMS)
    local view = db:at {}
    local from_view, from_db = view:rows("SELECT * FROM items"), db:rows("SELECT * FROM items")
    local statement = db:prepare("SELECT * FROM items")
    assert.is_table(from_view() and from_db())
    view:close()
    support.raises("closed", from_view)
    db:close()
    support.raises("closed", from_db)
    support.raises("closed", function() statement:query() end)
    collectgarbage()
    local reopened <close> = support.open(scratch.dir)
    assert.equal(0, readers(reopened))
  end)

  it("reads tables wider than SQLite's mask of used columns", function()
    local columns = support.generate(1, 1000, function(i) return ("c%d double DEFAULT %d"):format(i, i) end)
    local db, _ <close> = helper.open(("CREATE TABLE t (%s)"):format(table.concat(columns, ", ")))
    db:exec("INSERT INTO t DEFAULT VALUES; UPDATE t SET c999 = c70 WHERE c1000 = 1000")
    assert.same({ "1.0|64.0|70.0" }, lines(db, "SELECT c1, c64, c999 FROM t"))
    assert.equal(1000.0, db:query("SELECT * FROM t")[1].c1000)
  end)
end)

describe("a prepared statement", function()
  it("runs many times, also inside itself, and pins nothing", function()
    local db, _ <close> = helper.open(ITEMS)
    local insert <close> = db:prepare("INSERT INTO items (id, name) VALUES (?, ?)")
    local from <close> = db:prepare("SELECT id FROM items WHERE id >= ? ORDER BY id")
    assert.equal(4, insert:exec(3, "oil").version)
    local counts = {}
    for row in from:rows(1) do
      counts[row.id] = #from:query(row.id)
    end
    assert.same({ 3, 2, 1 }, counts)
    assert.equal(0, readers(db))
    from:close()
    support.raises("closed", function() from:query(1) end)
  end)

  it("finds a row by its key as any comparison would", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE t (a int, b string, c boolean, PRIMARY KEY (b, a)); INSERT INTO t VALUES (1, '5', TRUE)
    ]]
    local get = db:prepare("SELECT * FROM t WHERE a = ? AND ? = t.b")
    for _, key in ipairs { { 1, "5" }, { "1", "5" }, { 1.0, 5 }, { true, "5" } } do
      assert.same({ { a = 1, b = "5", c = true }, columns = { "a", "b", "c" } }, get:query(key[1], key[2]))
    end
    for _, key in ipairs {
      { 2, "5" }, { 1 << 32 | 1, "5" }, { 1, "\255" }, { 1, ("5"):rep(99999) }, { 1 }, { 1.5, 5 },
    } do
      assert.equal(0, #get:query(key[1], key[2]))
    end
    for _, rest in ipairs { "AND NOT c", "AND c = 0", "LIMIT 0", "AND a = -?1" } do
      assert.equal(0, #db:prepare("SELECT * FROM t WHERE a = ? AND b = ? " .. rest):query(1, "5"))
    end
  end)

  it("gives just the selected columns of a row that it finds by its key", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE t (id int PRIMARY KEY, Price decimal(5,2), sold boolean, note string, "current_date" int);
      INSERT INTO t VALUES (1, 3.5, FALSE, NULL, 7)
    ]]
    local get = db:prepare("SELECT price, t.sold AS id, note, price FROM t WHERE id = ?")
    local columns = { "Price", "id", "note", "Price_2" }
    assert.same({ { Price = "3.50", id = false, Price_2 = "3.50" }, columns = columns }, get:query(1))
    assert.same({ columns = columns }, get:query(2))
    assert.is_string(db:prepare("SELECT current_date AS day FROM t WHERE id = ?"):query(1)[1].day)
  end)

  it("follows changes of schema", function()
    local db, _ <close> = helper.open(ITEMS)
    local get = db:prepare("SELECT * FROM items WHERE id = ?")
    local set = db:prepare("UPDATE items SET price = ?")
    db:exec("ALTER TABLE items DROP COLUMN name; ALTER TABLE items ADD COLUMN stock int DEFAULT 5")
    set:exec("1.25")
    assert.same({ id = 1, price = "1.25", stock = 5 }, get:query(1)[1])
    db:exec("DROP TABLE items")
    support.raises("not_found", function() get:query(1) end)
    db:exec("CREATE TABLE items (price string, id int); INSERT INTO items VALUES ('free', 1)")
    set:exec("dear")
    assert.same({ id = 1, price = "dear" }, get:query(1)[1])
  end)

  it("reports a wrong name when it is prepared", function()
    local db, _ <close> = helper.open(ITEMS)
    support.raises("invalid", function() db:prepare("SELECT cost FROM items") end, "cost")
    support.raises("not_found", function() db:prepare("DELETE FROM goods") end, "goods")
  end)
end)

describe("time travel", function()
  it("reads a version, a tag or a time, also two of them in one join", function()
    local db, _ <close> = helper.open(ITEMS)
    db:tag("before", 2)
    local time = db:table("items"):history()[2].time
    local by_time = ("TIMESTAMP AS OF '%s'"):format(time)
    for _, point in ipairs { "VERSION AS OF 2", "VERSION AS OF 'before'", by_time } do
      assert.equal("3.50", value(db, "SELECT items.price FROM items " .. point .. " WHERE id = 1"))
    end
    assert.same({ "3.50|4.00" }, lines(db, [[
      SELECT old.price, new.price FROM items VERSION AS OF ? AS old JOIN items new USING (id)
      WHERE old.price <> new.price]], 2))
    assert.equal("3.50", value(db, "SELECT sum(i.price) FROM items i FOR VERSION AS OF (1 + 1)"))
    local at = db:prepare("SELECT max(price) AS most FROM items VERSION AS OF ?")
    assert.same({ nil, "3.50", "4.00" }, { at:query(1)[1].most, at:query(2)[1].most, at:query(3)[1].most })
  end)

  it("uses the name and the columns of the time", function()
    local db, _ <close> = helper.open(ITEMS)
    db:exec("ALTER TABLE items RENAME COLUMN price TO cost; ALTER TABLE items RENAME TO goods")
    assert.equal("4.00", value(db, "SELECT price FROM goods VERSION AS OF 3 WHERE id = 1"))
    db:exec("CREATE TABLE items (other int)")
    assert.equal("4.00", value(db, "SELECT cost FROM items VERSION AS OF 4 WHERE id = 1"))
  end)

  it("refuses a version that is gone, or never was", function()
    local db, _ <close> = helper.open(ITEMS)
    db:table("items"):expire { 2 }
    refuses(db, "SELECT * FROM items VERSION AS OF 2", "expired")
    refuses(db, "SELECT * FROM items VERSION AS OF 0", "not_found")
    refuses(db, "SELECT * FROM items VERSION AS OF 99", "not_found")
    refuses(db, "SELECT * FROM items VERSION AS OF 'nope'", "not_found", "nope")
    refuses(db, "SELECT * FROM items VERSION AS OF -1", "invalid")
    refuses(db, "SELECT * FROM items TIMESTAMP AS OF 'noon'", "invalid", "noon")
  end)

  it("takes a version from a subquery", function()
    local db, _ <close> = helper.open(ITEMS .. "; CREATE TABLE marks AS SELECT 2 AS seen")
    local mark = "(SELECT max(seen) FROM marks)"
    assert.equal("3.50", value(db, "SELECT price FROM items VERSION AS OF " .. mark .. " WHERE id = 1"))
    assert.equal(2, value(db, "SELECT count(*) FROM table_changes('items', " .. mark .. ")"))
  end)

  it("works on a pinned view, which cannot be written to", function()
    local db, _ <close> = helper.open(ITEMS)
    local view <close> = db:at { version = 2 }
    assert.equal("3.50", value(view, "SELECT price FROM items WHERE id = 1"))
    assert.equal(2, value(view, "SELECT count(*) FROM table_changes('items', 0)"))
    for _, text in ipairs { "DELETE FROM items", "DROP TABLE items", "BEGIN", "VACUUM", "OPTIMIZE items" } do
      support.raises("read_only", function() view:query(text) end)
    end
  end)

  it("lists changes as a table", function()
    local db, _ <close> = helper.open(ITEMS)
    local commit = db:exec("DELETE FROM items WHERE id = 2")
    local rows = db:query("SELECT * FROM table_changes('items', 3)")
    assert.same({ "id", "name", "price", "_op", "_version", "_time", "_row_id" }, rows.columns)
    assert.same({ "2|jam|NULL|delete|4|" .. commit.time .. "|2" }, helper.render(rows))
    assert.same(
      { "insert|2|3.50", "update_before|3|3.50", "update_after|3|4.00" },
      lines(db, "SELECT _op, _version, price FROM table_changes(?, 0, ?) c WHERE c.id = 1", "items", 3)
    )
    assert.same({ "tea|3" }, lines(db,
      "SELECT i.name, count(*) FROM items i JOIN table_changes('items', 0) USING (id) GROUP BY 1"))
    refuses(db, "SELECT * FROM table_changes('items')", "invalid", "table_changes")
    refuses(db, "SELECT * FROM table_changes('goods', 0)", "not_found", "goods")
  end)
end)

describe("pushdown", function()
  local SETUP = [[
    CREATE TABLE sales (id bigint PRIMARY KEY, shop int, amount int, note string) PARTITIONED BY (month int);
    CREATE TABLE shops (shop int PRIMARY KEY, city string);
    INSERT INTO sales WITH RECURSIVE n(i) AS (VALUES (0) UNION ALL SELECT i + 1 FROM n WHERE i < 11999)
      SELECT i, i % 300, i % 7, 'n' || i, i / 1000 FROM n;
    INSERT INTO shops SELECT DISTINCT shop, 'c' || shop FROM sales
  ]]

  local function blocks_read(db, text)
    local before = db:stats().blocks_read
    db:exec(text)
    return db:stats().blocks_read - before
  end

  it("takes projection, comparisons, IN and partitions, as EXPLAIN shows", function()
    local db, _ <close> = helper.open(SETUP)
    local text = "SELECT id FROM sales WHERE amount > 3 AND note IN ('a', 'b') AND month = 2"
    assert.equal("SCAN sales, pushed down: columns (id, amount, note, month), "
      .. "filter amount > 3 AND note IN (...) AND month = 2, partitions pruned", plan(db, text))
    assert.equal(1, blocks_read(db, "SELECT note FROM sales WHERE month = 2"))
    support.contains(plan(db, "SELECT max(city) FROM shops WHERE shop = 1"),
      "SEARCH shops by key, pushed down: columns (shop, city), filter shop = 1")
    support.contains(plan(db, "SELECT max(shop + 1) FROM shops"), "SCAN shops, pushed down: columns (shop)")
    db:exec("SET lamina.pushdown = false")
    support.contains(plan(db, text), "SCAN sales, pushed down: columns (id, amount, note, month) (rows")
    assert.equal(12, blocks_read(db, "SELECT note FROM sales WHERE month = 2"))
  end)

  it("looks up through the key, and hashes the smaller side of a join", function()
    local db, _ <close> = helper.open(SETUP)
    support.contains(plan(db, "SELECT * FROM sales WHERE id = ?"), "SEARCH sales by key")
    for _, from in ipairs { "sales JOIN shops", "shops JOIN sales" } do
      assert.same({
        "HASH INNER JOIN ON shop = shop (rows: about 12000)",
        "  SCAN sales, pushed down: columns (shop, note) (rows: about 12000)",
        "  SCAN shops, pushed down: columns (shop, city) (rows: about 300)",
      }, lines(db, "EXPLAIN SELECT note, city FROM " .. from .. " USING (shop)"))
    end
  end)

  it("does not scan once for each row in a join on other columns", function()
    local db, _ <close> = helper.open(SETUP)
    for _, text in ipairs {
      "SELECT count(*) FROM sales a JOIN sales b ON a.note = b.note",
      "SELECT count(b.id) FROM sales a LEFT JOIN sales b ON upper(a.note) = b.note COLLATE NOCASE",
      "SELECT count(*) FROM sales a WHERE EXISTS (SELECT 1 FROM sales b WHERE b.note = a.note)",
    } do
      assert.equal(12000, value(db, text))
      assert.is_true(blocks_read(db, text) < 400)
    end
  end)

  it("joins long numbers exactly, also with their text", function()
    local db, _ <close> = helper.open(SETUP .. [[;
      CREATE TABLE ids AS SELECT (1 << 62) + id AS big, CAST((1 << 62) + id AS string) AS spelt,
        printf('1%030d', id) AS code, (1 << 62) + id * 1.0 AS rounded FROM sales WHERE id < 2048
    ]])
    for on, count in pairs {
      ["a.big = b.big"] = 2048,
      ["a.big = b.spelt"] = 2048,
      ["a.spelt = b.big"] = 2048,
      ["a.code = b.code"] = 2048,
      ["a.rounded = b.big"] = 1536, -- The others round up to 2^62 + 2048, which is not there.
    } do
      assert.equal(count, value(db, "SELECT count(*) FROM ids a CROSS JOIN ids b ON " .. on), on)
    end
  end)

  it("joins rows that are too large for memory, with a key or without", function()
    local db, _ <close> = helper.open(SETUP)
    for _, key in ipairs { "", "PRIMARY KEY" } do
      db:exec(([[
        DROP TABLE IF EXISTS long;
        CREATE TABLE long (id int %s, empty string, text string);
        INSERT INTO long SELECT id, '', printf('%%060000d', id) FROM sales WHERE id < 1000
      ]]):format(key))
      assert.same({ "2000|1000|499500" }, lines(db, [[
        SELECT count(*), count(empty), sum(text + 0) FROM sales LEFT JOIN long USING (id) WHERE month < 2]]))
    end
  end)

  it("filters before it groups", function()
    local db, _ <close> = helper.open(SETUP)
    local text = [[SELECT month, count(*) AS n, round(avg(amount), 1) FROM sales WHERE 3 < amount
      GROUP BY 1 HAVING max(id) > 9000 ORDER BY n DESC, month LIMIT 2]]
    support.contains(plan(db, text), "AGGREGATE measures (count(*), avg(amount), max(id)), group by (month)")
    support.contains(plan(db, text), "pushed down: columns (id, amount, month), filter amount > 3")
    local pushed = db:query(text)
    db:exec("SET lamina.pushdown = false")
    assert.same(db:query(text), pushed)
    assert.equal(2, #pushed)
  end)

  it("changes no aggregate", function()
    local db, _ <close> = helper.open [[
      CREATE TABLE t (g int, x bigint, s string);
      INSERT INTO t VALUES (1, 9223372036854775807, '5'), (1, 1, 'A'), (2, 3, 'a')
    ]]
    refuses(db, "SELECT sum(x) FROM t", "limit", "overflow")
    assert.same({ "2" }, lines(db, "SELECT count(DISTINCT g) FROM t"))
    refuses(db, "SELECT count(*) FROM t WHERE s = 5", "invalid", "column 's'", "'A'")
    assert.same({ "2" }, lines(db, "SELECT count(*) FROM t WHERE s = 'a' COLLATE NOCASE"))
    assert.same({ "1|A" }, lines(db, "SELECT min(x), s FROM t"))
    assert.same({ "2|2.0", "1|2.0" }, lines(db, "SELECT count(*), total(g) FROM t GROUP BY g"))
    assert.same({ "2" },
      lines(db, "SELECT count(*) AS x FROM t GROUP BY g HAVING min(x) < 2 AND x < 2 + 1e19"))
    assert.same({ "0" }, lines(db, "SELECT count(*) FROM t WHERE g = NULL"))
  end)
end)
