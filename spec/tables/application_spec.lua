local lamina = require("lamina")
local support = require("spec.support")

local LARGE = support.LARGE
local ITEMS = {
  columns = {
    { name = "id", type = "bigint", auto = true },
    { name = "name", type = "string" },
    { name = "stock", type = "int", default = 1 },
  },
  key = { "id" },
}
local IN_STOCK = { name = "in_stock", expression = "stock >= 0" }

local function many(count, last)
  return support.generate(1, count, function(n) return n == count and last or { name = "n" .. n } end)
end

describe("a table for applications:", function()
  local dir, db, items

  local function reopen()
    db:close()
    db = support.open(dir)
    items = db:table("items")
  end

  local function next_id(source)
    return (source or items):insert({ name = "next" }, { returning = "id" }).returned[1].id
  end

  local function unchanged_by(code, action, ...)
    local version = db:version()
    support.raises(code, action, ...)
    assert.are.equal(version, db:version())
  end

  before_each(function()
    dir = support.temp_dir()
    db = support.open(dir)
    items = db:create_table("items", ITEMS)
    items:insert { { name = "tea" }, { name = "jam" } }
  end)

  after_each(function()
    local _ <close>, problems = dir, db:check()
    db:close()
    assert.are.same({}, problems)
  end)

  it("a write by key changes one row, and refuses a key that is not whole", function()
    assert.are.equal(1, items:update { key = { 1 }, set = { stock = 5 } }.updated)
    local function more(row) return { stock = row.stock + 1 } end
    assert.are.equal(1, items:update { key = { ID = 2 }, set = more }.updated)
    assert.are.equal(0, items:delete { key = 9 }.deleted)
    for _, key in ipairs { {}, { lamina.null }, { 1, 2 }, { name = "tea" }, { id = 1, name = "tea" },
      { { gt = 0 } } } do
      unchanged_by("invalid", function() items:delete { key = key } end, "key")
    end
    unchanged_by("invalid", function() items:delete { key = { 1 }, all = true } end, "only one")
    local pairs = db:create_table("pairs", { columns = ITEMS.columns, key = { "id", "name" } })
    unchanged_by("invalid", function() pairs:delete { key = { nil, "x" } } end, "'id'")
    assert.are.same({ 5, 2 }, support.pluck(support.rows(items, "id"), "stock"))
  end)

  it("a transaction's writes give their counts, and it gives its function's results", function()
    local commit, first, second, third = db:transaction(function(tx)
      local own = tx:table("items")
      assert.are.same({ inserted = 1, updated = 1, deleted = 0, returned = { { id = 3 }, { id = 1 } } },
        own:upsert({ { name = "oil" }, { id = 1, stock = 0 } }, { returning = { "ID" } }))
      assert.are.same({ inserted = 0, updated = 0, deleted = 1, returned = { { name = "oil" } } },
        own:delete { key = { 3 }, returning = { "name" } })
      assert.are.equal(2, tx:load("items", dir:write("more.csv", "name\nrye\noat\n")).inserted)
      return own:update { key = { 9 }, set = { stock = 1 } }.updated, nil, "done"
    end)
    assert.are.same({ 2, 0, nil, "done" }, { commit.inserted, first, second, third })
    unchanged_by("invalid", function() items:delete { all = true, returning = "size" } end, "'size'")
  end)

  it("an update and a delete also take `returning` in their last argument", function()
    assert.are.same({ { stock = 4 } },
      items:update({ key = { 1 }, set = { stock = 4 } }, { returning = "stock" }).returned)
    assert.are.same({ { name = "jam" } },
      items:delete({ key = { 2 } }, { returning = { "name" }, message = "sold" }).returned)
    assert.are.equal("sold", items:history { newest_first = true }[1].message)
    unchanged_by("invalid", function() items:delete({ key = 1, returning = "id" }, { returning = "id" }) end,
      "twice")
  end)

  describe("an automatic column", function()
    it("is above every number that it has held, also once those are gone", function()
      items:insert { { id = 50 }, { name = "after" } }
      assert.are.equal("after", items:get(51).name)
      items:update { key = { 51 }, set = { id = 70 } }
      items:restore(2)
      items:overwrite {}
      items:set { ["retention.policy"] = "last_n", ["retention.keep"] = 1 }
      db:clean()
      local path = db.session.connection.path
      db:close()
      assert(os.remove(path .. "/NUMBERS"))
      reopen()
      assert.are.equal(71, next_id())
    end)

    it("numbers large, loaded and staged rows in their order", function()
      items:insert(many(LARGE))
      db:load("items", dir:write("more.csv", "id,name\n" .. (",x\n"):rep(LARGE) .. "90000,y\n,z\n"),
        { workers = 2 })
      assert.are.same({ "n" .. LARGE, "x", "z" },
        { items:get(LARGE + 2).name, items:get(2 * LARGE + 2).name, items:get(90001).name })
      local stage = lamina.stage(db.session.connection.path, "items")
      stage:insert { name = "staged" }
      assert.are.equal(90003, next_id())
      items:publish(stage:finish())
      assert.are.equal("staged", items:get(90002).name)
    end)

    it("makes no conflict among transactions, of this process or of another", function()
      local one <close>, other = db:begin(), db:begin()
      local ids = { next_id(one:table("items")), next_id(other:table("items")) }
      local script = dir:write("insert.lua", [[
        local tx = require("lamina").open(arg[1]):begin()
        local rows = { { name = "far" }, { id = 40 } }
        print(tx:table("items"):insert(rows, { returning = "id" }).returned[1].id)
        tx:commit()]])
      local result = support.run("lamina-lua", { script, db.session.connection.path })
      ids[3] = tonumber(result.stdout) or result.stderr
      other:commit()
      one:commit()
      assert.are.same({ 3, 4, 5, 41 }, { ids[1], ids[2], ids[3], next_id() })
    end)

    it("is one integer, made with its table, and ends with its type", function()
      local function define(...) db:create_table("t", { columns = { ... } }) end
      local small = { name = "a", type = "int", auto = true }
      unchanged_by("invalid", function() define { name = "a", type = "string", auto = true } end, "'a'")
      unchanged_by("invalid", function() define(small, { name = "b", type = "int", auto = true }) end,
        "second")
      unchanged_by("invalid", function() items:add_column(small) end, "'a'")
      unchanged_by("invalid", function() items:change_default("id", 1) end, "'id'")
      define(small)
      db:table("t"):insert { a = 0x7fffffff }
      unchanged_by("limit", function() db:table("t"):insert { {} } end, "no number left")
    end)
  end)

  it("a new default leaves the rows that exist, also those stored without the column", function()
    items:insert(many(LARGE))
    items:add_column { name = "size", type = "int", default = 3 }
    items:create_index { columns = "size" }
    items:change_default("size", 4)
    items:insert { name = "new" }
    items:change_type("size", "string")
    items:change_default("size", nil)
    items:insert { name = "newer" }
    for _ = 1, 2 do
      assert.are.same({ { n = 1 }, { size = "3", n = LARGE + 2 }, { size = "4", n = 1 } },
        items:aggregate { group_by = "size", select = { n = "count(*)" } })
      assert.are.equal(LARGE + 2, items:count { where = { size = "3" } })
      db:compact()
      reopen()
    end
  end)

  for name, rule in pairs {
    ["NOT NULL"] = {
      add = function(source) return source:change_not_null("stock", true) end,
      bad = lamina.null,
      words = "'stock'",
    },
    ["a check"] = {
      add = function(source) return source:add_check(IN_STOCK) end,
      bad = -1,
      words = "'in_stock'",
    },
  } do
    local function refused(action) unchanged_by("constraint", action, rule.words) end

    describe(name, function()
      it("is refused over a row that breaks it, but not over one that did", function()
        items:insert(many(LARGE, { id = 99999, stock = rule.bad }))
        refused(function() rule.add(items) end)
        items:delete { key = 99999 }
        rule.add(items)
      end)

      it("holds on every route", function()
        items:insert(many(LARGE))
        items:update { key = 1, set = { stock = rule.bad } }
        local mended = items:update { key = 1, set = { stock = 1 } }
        local stage = lamina.stage(db.session.connection.path, "items")
        stage:insert { stock = rule.bad }
        local receipt = stage:finish()
        rule.add(items)
        reopen()
        local cell = rule.bad == lamina.null and "" or rule.bad
        local file = dir:write("bad.csv", "name,stock\n" .. ("x,1\n"):rep(LARGE) .. "y," .. cell .. "\n")
        refused(function() items:insert { stock = rule.bad } end)
        refused(function() items:overwrite(many(LARGE, { stock = rule.bad })) end)
        refused(function() items:upsert { id = 1, stock = rule.bad } end)
        refused(function() db:exec("UPDATE items SET stock = iif(id = ?, ?, 2)", LARGE + 2, rule.bad) end)
        refused(function() db:load("items", file, { workers = 2 }) end)
        refused(function() items:publish(receipt) end)
        refused(function() items:revert(mended.version) end)
        items:restore(mended.version - 1)
        items:insert { stock = rule.bad }
      end)

      for _, rule_first in ipairs { true, false } do
        it("holds when it commits " .. (rule_first and "before" or "after") .. " a concurrent row", function()
          local function race(stock)
            local adding <close>, writing = db:begin(), db:begin()
            rule.add(adding:table("items"))
            writing:table("items"):insert { id = 9, stock = stock }
            ; (rule_first and adding or writing):commit()
            ; (rule_first and writing or adding):commit()
          end
          support.raises("conflict", function() race(rule.bad) end, rule.words)
          items:restore(2)
          race(0)
          assert.are.equal(3, items:count())
          refused(function() items:insert { stock = rule.bad } end)
        end)
      end
    end)
  end

  describe("a check", function()
    it("holds for a merged row", function()
      items:set { ["merge.policy"] = "counters", ["merge.counters"] = "stock" }
      for _, is_concurrent in ipairs { true, false } do
        items:update { key = 1, set = { stock = 1 } }
        local tx <close> = db:begin()
        tx:table("items"):update { key = 1, set = { stock = 0 } }
        items:update { key = 1, set = { stock = 0 } }
        local _ = is_concurrent and items:add_check(IN_STOCK)
        support.raises(is_concurrent and "conflict" or "constraint", function() tx:commit() end)
        assert.are.equal(0, items:get(1).stock)
      end
    end)

    it("passes NULL, shows the values, and follows a rename", function()
      items:add_check {
        expression = "items.stock * 1.5 < 30 AND (name LIKE '%a%' OR length(name) IN (1, 2)) -- why",
      }
      items:insert { { name = "xy" }, { stock = lamina.null } }
      unchanged_by("constraint", function() items:insert { name = "oil" } end, "'items_check'",
        "stock = 1, name = 'oil'")
      items:rename_column("name", "a label")
      local expression = [[stock * 1.5 < 30 AND ("a label" LIKE '%a%' OR length("a label") IN (1, 2))]]
      assert.are.same({ { name = "items_check", expression = expression } }, items:definition().checks)
      local copy = db:create_table("copy", items:definition())
      unchanged_by("constraint", function() copy:insert { stock = 20 } end, "stock = 20")
      unchanged_by("invalid", function() items:drop_column("stock") end, "'items_check'")
      unchanged_by("invalid", function() items:change_type("stock", "bigint") end, "'items_check'")
      items:drop_check("items_check")
      items:insert { stock = 20 }
    end)

    it("agrees with the same expression in a query, for every type", function()
      db:exec([[CREATE TABLE t (b boolean, f float, d double, m decimal(9,2), w decimal(30,5), s string,
        x binary, day date, at timestamp, doc json);
        INSERT INTO t VALUES (true, 0.1, 1e300, 2.50, 1e20, 'é', X'00FF', '2024-02-29',
        '2024-02-29 10:00:00.5', '{"n": 3, "tags": ["a"]}')]])
      for expression in ([[b; b = false; f = 0.1; d < 9e999; d > 1e300; m = 2.5; m * 3 BETWEEN 7 AND 7.49;
        w > 99999999999999999999.5; w + m < 1e20; s = 'é'; upper(s) <> s; x = X'00FF'; day > '2024-02-29';
        at > day; day + INTERVAL 1 YEAR = '2025-02-28'; s REGEXP '^.$'; s IS NULL; 0; m;
        CASE WHEN b THEN m ELSE 0 END > 3; coalesce(NULL, s) NOT IN ('a', 'b');
        json_valid(s); json_valid(doc); s GLOB '?'; s NOT GLOB '[a-z]*'; glob('??', s); typeof(m) = 'text';
        date(at) = day; date(at, '+1 day') = day; strftime('%Y', day) = '2024'; sqrt(m) < 1.5; pow(m, 2) > 6;
        doc ->> 'n' = 3; doc ->> '$.n' > 3; json_extract(doc, '$.tags[0]') IN ('a', 'b'); hex(x) = '00FF';
        json_type(doc) = 'array'; json_array_length(doc, '$.tags') = 1; doc -> 'tags' = '["a"]';
        json_array(doc) ->> '$[0].n' IS 3; unicode(s) < 128; printf('%d', m) = '2';]]):gmatch("%s*(.-);") do
        local passes = db:query("SELECT 1 FROM t WHERE " .. expression)[1] ~= nil
        local added, problem = pcall(db.exec, db, "ALTER TABLE t ADD CHECK (" .. expression .. ")")
        assert.are.same({ expression, passes or "constraint" }, { expression, added or problem.code })
      end
    end)

    it("may call the functions that SQLite computes, but never learns the time from one", function()
      db:exec([[CREATE TABLE t (id int PRIMARY KEY, due string CHECK (date(due) > '2020-01-01'),
        doc json CONSTRAINT sized CHECK (doc ->> 'size' > 0))]])
      local t, file = db:table("t"), dir:write("t.jsonl", '{"id": 5, "doc": {"size": 0}}')
      t:insert(support.generate(10, 10 + support.LARGE, function(id)
        return { id = id, doc = { size = id } }
      end))
      t:insert { { id = 1, due = "2024-01-01" }, { id = 2, doc = {} } }
      support.raises("constraint", function() t:update { key = 10, set = { doc = { size = -1 } } } end,
        "'sized'")
      support.raises("constraint", function() db:load("t", file) end, "'sized'")
      support.raises("constraint", function() t:insert { id = 3, due = "2019-01-01" } end, "'t_due_check'")
      support.raises("invalid", function() t:insert { id = 3, due = "soon" } end, "'t_due_check'", "'soon'")
      support.raises("invalid", function() t:insert { id = 3, due = "now" } end, "'t_due_check'", "clock")
      t:insert { id = 3, due = "2021-01-01" }
      assert.are.equal(support.LARGE + 4, t:count())
    end)

    it("reads only its own row", function()
      for expression, words in pairs {
        ["size > 0"] = "no such column: size",
        ["ROW__ID > 0"] = "no such column",
        ["stock IN (SELECT 1)"] = "subquery",
        ["sum(stock) > 0"] = "CHECK",
        ["stock > random()"] = "random",
        ["name < CURRENT_TIMESTAMP"] = "clock",
        ["name < date('now')"] = "clock",
        ["name < datetime()"] = "clock",
        ["time(name, 'LocalTime') > '12'"] = "local zone",
        ["name <> sqlite_version()"] = "sqlite_version",
        ["stock > ?"] = "parameters",
        ["stock > 0) OR (1"] = "syntax error",
      } do
        unchanged_by("invalid", function() items:add_check { expression = expression } end, words)
      end
    end)
  end)
end)
