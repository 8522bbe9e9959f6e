local helper = require("spec.sql.helper")
local lamina = require("lamina")
local support = require("spec.support")

local lines, refuses, value = helper.lines, helper.refuses, helper.value

local USERS = [[
  CREATE TABLE users (id bigint PRIMARY KEY AUTOINCREMENT, email string UNIQUE, visits int DEFAULT 0);
  INSERT INTO users (email) VALUES ('a'), ('b');
]]

local function numbers(count)
  return "(WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < " .. count .. ") SELECT i FROM n)"
end

describe("SQL for applications:", function()
  local db, scratch

  local function users() return lines(db, "SELECT * FROM users ORDER BY id") end

  before_each(function() db, scratch = helper.open(USERS) end)
  after_each(function()
    local _ <close> = scratch
    assert.are.same({}, db:check())
  end)

  describe("RETURNING", function()
    it("gives new rows in their order, updated ones as they are, and deleted ones as they were", function()
      assert.are.same({ "3|z|0", "4|c|0" },
        lines(db, "INSERT INTO users (email) VALUES ('z'), ('c') RETURNING *"))
      assert.are.same({ "2|b" },
        lines(db, "UPDATE users SET visits = 2 WHERE id = 2 RETURNING visits, EMAIL"))
      assert.are.same({ "B|4" },
        lines(db, "DELETE FROM users u WHERE visits > 0 RETURNING upper(u.email), visits * ? AS twice", 2))
      local commit = db:exec("INSERT INTO users (email) VALUES ('d') RETURNING id")
      assert.are.same({ 1, 5 }, { commit.inserted, commit.returned[1].id })
    end)

    it("has its columns without rows, and many rows", function()
      assert.are.same({ columns = { "next" } },
        db:query("DELETE FROM users WHERE id < 0 RETURNING id + 1 AS next"))
      local rows = db:query("INSERT INTO users (email) SELECT i FROM " .. numbers(3000)
        .. " RETURNING id - email AS d")
      assert.are.same({ 3000, 2, 2 }, { #rows, rows[1].d, rows[3000].d })
      rows = db:query("UPDATE users SET visits = id RETURNING email, visits")
      assert.are.same({ email = "3000", visits = 3002 }, rows[3002])
    end)

    it("undoes its statement if it fails", function()
      db:exec("BEGIN")
      refuses(db, "DELETE FROM users RETURNING CAST(email AS int)", "invalid")
      refuses(db, "DELETE FROM users RETURNING nothing", "invalid", "no such column")
      refuses(db, "DELETE FROM users RETURNING count(*)", "invalid", "RETURNING")
      assert.is_false(db:exec("COMMIT").changed)
    end)
  end)

  it("a write in a transaction gives its counts", function()
    local tx <close> = db:begin()
    assert.are.same({ inserted = 0, updated = 2, deleted = 0 }, tx:exec("UPDATE users SET visits = 1"))
    assert.are.same({ inserted = 0, updated = 0, deleted = 0 },
      tx:exec("UPDATE users SET visits = 1 WHERE id = 9"))
    assert.are.same({ inserted = 1, updated = 0, deleted = 2 },
      tx:exec("INSERT OVERWRITE users VALUES (7, 'x', 0)"))
    tx:rollback()
    assert.is_nil(db:exec("BEGIN; DELETE FROM users; ROLLBACK"))
  end)

  describe("ON CONFLICT", function()
    it("DO NOTHING drops the rows that would fail if each were inserted in turn", function()
      db:exec("CREATE TABLE t (a bigint PRIMARY KEY, b bigint UNIQUE, c bigint)")
      local in_turn = db:create_table("in_turn", db:table("t"):definition())
      math.randomseed(support.seed())
      for round = 1, 20 do
        local rows = {}
        for index = 1, 6 do
          local row = { a = math.random(3 * round), c = round * 10 + index }
          row.b = math.random(5) > 1 and math.random(3 * round) or nil
          rows[index] = ("(%d, %s, %d)"):format(row.a, row.b or "NULL", row.c)
          pcall(in_turn.insert, in_turn, row)
        end
        db:exec("INSERT INTO t VALUES " .. table.concat(rows, ", ") .. " ON CONFLICT DO NOTHING")
      end
      assert.are.same(support.rows(in_turn, "a"), support.rows(db:table("t"), "a"))
    end)

    it("DO NOTHING also knows the keys that do not fit its memory", function()
      db:exec("CREATE TABLE t (k string PRIMARY KEY, n bigint UNIQUE)")
      db:exec([[INSERT INTO t SELECT printf('%4000d', i % 1500), CASE WHEN i <> 1400 THEN i ELSE 1300 END
        FROM ]] .. numbers(3200) .. " WHERE true ON CONFLICT DO NOTHING")
      assert.are.same({ "1500|1|2900" }, lines(db, "SELECT count(*), sum(n > 1500), max(n) FROM t"))
    end)

    it("DO UPDATE reads the stored row and the excluded one", function()
      local count = [[INSERT INTO users (email, visits) VALUES (:email, :n), ('c', DEFAULT)
        ON CONFLICT (email) DO UPDATE SET visits = visits + excluded.visits
        WHERE users.email <> 'c' RETURNING id]]
      assert.are.same({ "2", "3" }, lines(db, count, { email = "b", n = 5 }))
      assert.are.same({ "2" }, lines(db, count, { email = "b", n = 2 }))
      db:exec([[INSERT INTO users AS u SELECT x.* FROM users x, (SELECT 1)
        ON CONFLICT (id) DO UPDATE SET visits = u.visits + 1]])
      assert.are.same({ "1|a|1", "2|b|8", "3|c|1" }, users())
    end)

    it("is only about the constraint that it names, and changes no row twice", function()
      local insert = "INSERT INTO users (id, email) VALUES "
      refuses(db, insert .. "(9, 'a') ON CONFLICT (id) DO NOTHING", "constraint", "users_email_index")
      refuses(db, insert .. "(9, 'a') ON CONFLICT (visits) DO NOTHING", "invalid", "(visits)")
      refuses(db, insert .. "(9, 'a') ON CONFLICT DO UPDATE SET visits = 1", "invalid", "needs the columns")
      refuses(db, insert .. "(1, 'x'), (1, 'y') ON CONFLICT (id) DO UPDATE SET visits = 1", "constraint")
      assert.are.same({ "1|a|0", "2|b|0" }, users())
    end)

    it("takes a long VALUES", function()
      local rows = ("(1, 'a long address that makes the statement long', :n),"):rep(1000) .. "(8, 'h', :m)"
      assert.are.equal(1,
        db:exec("INSERT INTO users VALUES " .. rows .. " ON CONFLICT DO NOTHING", { n = 1, m = 2 }).inserted)
      assert.are.equal("8|h|2", users()[3])
    end)
  end)

  it("UPDATE ... FROM and DELETE ... USING read other tables", function()
    db:exec("CREATE TABLE hits (email string, n int); INSERT INTO hits VALUES ('a', 1), ('a', 2), ('x', 4)")
    refuses(db, "UPDATE users SET visits = n FROM hits WHERE hits.email = users.email", "constraint",
      "UPDATE found more than one source row for one row of 'users', that with id = 1")
    refuses(db, "UPDATE hits SET n = id FROM users WHERE n = 4", "constraint", "that with ROW__ID = ")
    refuses(db, "MERGE INTO users USING hits ON hits.email = users.email WHEN MATCHED THEN DELETE",
      "constraint", "MERGE found more than one source row for one row of 'users', that with id = 1")
    refuses(db, "UPDATE users SET email = 'b' FROM hits WHERE n = id AND n = 1", "constraint", "unique index")
    db:exec([[UPDATE users u SET visits = total
      FROM (SELECT email, sum(n) AS total FROM hits GROUP BY email) h WHERE h.email = u.email]])
    assert.are.same({ "1|a|3", "2|b|0" }, users())
    assert.are.equal(1, db:exec("DELETE FROM users USING hits WHERE hits.email = users.email").deleted)
    assert.are.same({ "2|b|0" }, users())
  end)

  it("parameters have names, and none may be left out", function()
    assert.are.same({ "1|2|1|NULL" },
      lines(db, "SELECT :a, :b, :a, :c", { a = 1, b = 2, c = lamina.null, d = 4 }))
    assert.are.same({ "1|2|1" }, lines(db, "SELECT :a, :b, :a", 1, 2))
    for id = 1, 2 do
      assert.are.equal(id, value(db, "SELECT id FROM users WHERE id = :id", { id = id }))
    end
    db:exec("UPDATE users SET visits = :n WHERE id = 1; DELETE FROM users WHERE id = :n", { n = 2 })
    assert.are.same({ "1|a|2" }, users())
    support.raises("invalid", function() db:exec("DELETE FROM users WHERE id = :id", {}) end, ":id")
    refuses(db, "SELECT :a, ?", "invalid", "with and without names")
  end)

  it("a query that has run before reads whatever its names mean now", function()
    local by_email <close> = db:prepare("SELECT visits FROM users WHERE email = :email")
    local function visits() return (by_email:query { email = "a" }[1] or {}).visits end

    assert.are.same({ 0, 0 }, { visits(), visits() })
    db:exec("BEGIN; UPDATE users SET visits = 1")
    assert.are.equal(1, visits())
    db:exec("ROLLBACK")
    assert.are.equal(0, visits())
    db:exec("ALTER TABLE users RENAME TO former")
    support.raises("not_found", visits)
    db:exec("CREATE VIEW users AS SELECT email, 2 AS visits FROM former")
    assert.are.same({ 2, 2 }, { visits(), visits() })
    db:exec("CREATE OR REPLACE VIEW users AS SELECT email, json_extract(email, '$') AS visits FROM former")
    for _ = 1, 2 do
      support.raises("invalid", visits, "JSON")
    end
    db:exec("DROP VIEW users; ALTER TABLE former RENAME TO users; DELETE FROM users WHERE id = 1")
    assert.are.same({}, { visits(), visits() })
    assert.are.equal(0, db:table("users"):history()[1].readers)
  end)

  describe("CREATE OR REPLACE TABLE", function()
    it("makes a new version of the same table, which it may read", function()
      db:exec("CREATE OR REPLACE TABLE t AS SELECT 1 AS a, 'x' AS b")
      local t, first = db:table("t"), db:version()
      db:exec("CREATE OR REPLACE TABLE t AS SELECT 2.5e0 AS c, b, a || '!' AS a FROM t")
      assert.are.same({ { a = "1!", b = "x", c = 2.5 } }, support.rows(t, "a"))
      assert.are.same({ "2.5|x|1!" }, lines(db, "SELECT * FROM t"))
      assert.are.same({ "1|x" }, lines(db, "SELECT * FROM t VERSION AS OF ?", first))
      assert.are.equal(2, #t:history())
      t:restore(first)
      assert.are.same({ "1|x" }, lines(db, "SELECT * FROM t"))
    end)

    it("goes on above all that a column has held when it makes that automatic", function()
      local function next_id() return value(db, "INSERT INTO t (v) VALUES (0) RETURNING id") end

      db:exec([[CREATE TABLE t (id bigint PRIMARY KEY, v int); INSERT INTO t VALUES (70, 0);
        INSERT OVERWRITE t VALUES (5, 0), (9, 0); DELETE FROM t WHERE id = 9]])
      local id = db:table("t").id
      db:exec("CREATE OR REPLACE TABLE t (id bigint PRIMARY KEY AUTOINCREMENT, v int)")
      assert.are.same({ id, 71 }, { db:table("t").id, next_id() })

      local automatic = db:version()
      db:exec("CREATE OR REPLACE TABLE t (id bigint PRIMARY KEY, v int); INSERT INTO t VALUES (200, 0)")
      db:exec("RESTORE TABLE t TO VERSION AS OF ?", automatic)
      assert.are.equal(201, next_id())

      db:exec([[DROP TABLE t; BEGIN; CREATE TABLE t (id int, v int); INSERT INTO t VALUES (NULL, 0), (30, 0);
        CREATE OR REPLACE TABLE t (id bigint GENERATED BY DEFAULT AS IDENTITY, v int); COMMIT]])
      assert.are.equal(31, next_id())
    end)

    it("does not miss the numbers of a concurrent write when it makes a column automatic", function()
      db:exec("CREATE TABLE t (id bigint PRIMARY KEY, v int)")
      db:transaction(function(tx)
        tx:exec("INSERT INTO t VALUES (40, 0)")
        if not db:table("t"):schema()[1].auto then
          db:exec("CREATE OR REPLACE TABLE t (id bigint PRIMARY KEY AUTOINCREMENT, v int)")
        end
      end)
      assert.are.equal(41, value(db, "INSERT INTO t (v) VALUES (0) RETURNING id"))
    end)

    it("leaves the table if it fails, and conflicts with a concurrent write", function()
      db:exec("CREATE TABLE t AS SELECT 'x' AS a; BEGIN")
      refuses(db, "CREATE OR REPLACE TABLE users AS SELECT CAST(email AS int) AS n FROM users", "invalid")
      refuses(db, "CREATE OR REPLACE TABLE t AS SELECT CAST(a AS int) AS n FROM t", "invalid")
      assert.are.same({ "1|a|0", "2|b|0" }, users())
      assert.is_false(db:exec("COMMIT").changed)
      local tx <close> = db:begin()
      tx:exec("CREATE OR REPLACE TABLE t (b int)")
      db:exec("INSERT INTO t VALUES ('y')")
      support.raises("conflict", function() tx:commit() end)
    end)
  end)

  describe("a view", function()
    before_each(function()
      db:exec("CREATE VIEW v AS SELECT id, upper(email) AS loud FROM users WHERE visits = 0")
    end)

    it("is read like a table, and follows its replacement", function()
      local by_id <close> = db:prepare("SELECT loud FROM v WHERE id = ?")
      db:exec("CREATE VIEW w (n) AS SELECT count(*) FROM v a JOIN v b USING (id)")
      assert.are.same({ "B", 2 },
        { by_id:query(2)[1].loud, value(db, "WITH users AS (SELECT 1) SELECT n FROM w") })
      db:exec("CREATE OR REPLACE VIEW v AS SELECT id, email AS loud FROM users")
      assert.are.same({ "b", "b" }, { by_id:query(2)[1].loud, by_id:query(2)[1].loud })
      db:exec("CREATE OR REPLACE VIEW v AS SELECT id, email AS loud FROM users WHERE id = 1")
      assert.is_nil(by_id:query(2)[1])
      assert.are.same({ { "users" }, { "v", "w" } }, { db:tables(), lines(db, "SHOW VIEWS") })
      db:exec("DROP VIEW v; DROP VIEW IF EXISTS v")
      refuses(db, "SELECT * FROM w", "not_found", "view 'w'", "'v'")
    end)

    it("is versioned with its tables, and survives cleaning", function()
      local before = db:version()
      db:exec("DELETE FROM users WHERE id = 1; CREATE OR REPLACE VIEW v AS SELECT email FROM users")
      local past <close> = db:at { version = before }
      assert.are.same({ "1|A", "2|B" }, lines(past, "SELECT * FROM v"))
      assert.are.same({ "1|A", "2|B" }, lines(db, "SELECT * FROM v VERSION AS OF ?", before))
      db:exec("VACUUM")
      db:compact()
      assert.are.same({ "b" }, lines(db, "SELECT * FROM v"))
      assert.are.equal("CREATE VIEW v AS SELECT email FROM users", value(db, "SHOW CREATE VIEW v"))
    end)

    it("says which column is missing", function()
      db:exec("CREATE VIEW everything AS SELECT * FROM users; ALTER TABLE users DROP COLUMN visits")
      refuses(db, "SELECT id FROM v", "invalid", "view 'v'", "no such column: visits")
      refuses(db, "SELECT id FROM everything", "invalid", "view 'everything'", "no such column: visits")
    end)

    it("is no table, and has no parameters or circles", function()
      for _, text in ipairs { "DELETE FROM v", "DROP TABLE IF EXISTS v", "ALTER TABLE v DROP id" } do
        refuses(db, text, "not_found", "is a view")
      end
      support.raises("not_found", function() db:table("v") end, "is a view")
      support.raises("exists", function() db:load("v", scratch.dir:write("v.csv", "id\n1\n")) end, "view")
      refuses(db, "DROP VIEW users", "not_found", "is a table")
      refuses(db, "CREATE TABLE v (a int)", "exists", "view")
      refuses(db, "CREATE OR REPLACE VIEW users AS SELECT 1", "exists")
      refuses(db, "CREATE OR REPLACE VIEW v AS SELECT * FROM v", "invalid", "reads itself")
      support.raises("invalid", function() db:exec("CREATE VIEW p AS SELECT ?", 1) end, "parameters")
    end)
  end)

  it("indexes and constraints are made, shown and dropped", function()
    db:exec([[CREATE INDEX by_visits ON users (visits DESC, email);
      CREATE INDEX IF NOT EXISTS by_visits ON users (id);
      ALTER TABLE users ADD CONSTRAINT few CHECK (visits < 9);
      ALTER TABLE users ADD seen timestamp DEFAULT CURRENT_TIMESTAMP]])
    assert.are.same({ "users_email_index|email|true", "by_visits|visits, email|false" },
      lines(db, "SHOW INDEXES users"))
    refuses(db, "CREATE UNIQUE INDEX one ON users (visits)", "constraint", "'one'")
    refuses(db, "CREATE INDEX by_visits ON users (id)", "exists")
    refuses(db, "CREATE INDEX part ON users (id) WHERE id > 1", "invalid", "not supported")
    local copy, _ <close> = helper.open(value(db, "SHOW CREATE TABLE users"))
    assert.are.same(db:table("users"):definition(), copy:table("users"):definition())
    db:exec("CREATE TABLE t (a int, b int, CONSTRAINT by_visits UNIQUE (a, b))")
    refuses(db, "DROP INDEX by_visits", "invalid", "both")
    db:exec([[DROP INDEX by_visits ON t; DROP INDEX by_visits; DROP INDEX IF EXISTS by_visits;
      ALTER TABLE users DROP CONSTRAINT few; ALTER TABLE users DROP CONSTRAINT users_email_index;
      UPDATE users SET email = 'same', visits = 10]])
    refuses(db, "DROP INDEX by_visits", "not_found")
  end)

  it("defaults and NOT NULL are set and dropped", function()
    db:exec([[ALTER TABLE users ALTER COLUMN visits SET DEFAULT 7; INSERT INTO users (email) VALUES (NULL);
      ALTER TABLE users ALTER visits DROP DEFAULT; INSERT INTO users (email) VALUES ('d')]])
    assert.are.same({ "1|a|0", "2|b|0", "3|NULL|7", "4|d|NULL" }, users())
    refuses(db, "ALTER TABLE users ALTER email SET NOT NULL", "constraint", "'email'")
    db:exec("DELETE FROM users WHERE id = 3; ALTER TABLE users ALTER email SET NOT NULL")
    refuses(db, "INSERT INTO users DEFAULT VALUES", "constraint", "'email'")
    db:exec("ALTER TABLE users ALTER email DROP NOT NULL; INSERT INTO users DEFAULT VALUES")
  end)

  it("CURRENT_TIMESTAMP as a default is the time of each write", function()
    db:exec([[CREATE TABLE log (n int GENERATED BY DEFAULT AS IDENTITY,
      at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
      day date DEFAULT CURRENT_DATE, text string DEFAULT (CURRENT_TIMESTAMP))]])
    local function now() return value(db, "SELECT CURRENT_TIMESTAMP") end
    for n, write in ipairs {
      function() db:exec("INSERT INTO log DEFAULT VALUES") end,
      function() db:table("log"):insert { {} } end,
      function() db:load("log", scratch.dir:write("log.csv", "n\n3\n")) end,
    } do
      local before = now()
      write()
      local test = [[SELECT count(*) FROM log
        WHERE n = ? AND at BETWEEN ? AND ? AND day = date(at) AND text = at]]
      assert.are.equal(1, value(db, test, n, before, now()))
    end
    refuses(db, "CREATE TABLE t (a int DEFAULT CURRENT_TIMESTAMP)", "invalid", "'a'")
  end)
end)
