-- What the planner does, as EXPLAIN shows it, and the answers that it must not change.
local helper = require("spec.sql.helper")
local support = require("spec.support")

local lines, plan = helper.lines, helper.plan

local SETUP = [[
  CREATE TABLE shops (shop int PRIMARY KEY, city string);
  CREATE TABLE sales (id bigint PRIMARY KEY, shop int, amount decimal(8,2), kind string, cell string);
  INSERT INTO sales WITH RECURSIVE n(i) AS (VALUES (0) UNION ALL SELECT i + 1 FROM n WHERE i < 1999)
    SELECT i, i % 100, i * 0.25, iif(i % 2, 'number', 'word'), iif(i % 2, i, 'none') FROM n;
  INSERT INTO shops SELECT DISTINCT shop, 'c' || (shop % 10) FROM sales
]]

describe("the planner", function()
  local db, scratch

  setup(function()
    db, scratch = helper.open(SETUP)
  end)

  teardown(function()
    local _ <close> = scratch
  end)

  local function gives(expected, text, ...)
    for _, pushdown in ipairs { "false", "true" } do
      db:exec("SET lamina.pushdown = " .. pushdown)
      assert.same(expected, lines(db, text, ...), pushdown)
    end
  end

  for step, condition in pairs {
    ["SEMI JOIN"] = "EXISTS (SELECT 1 FROM sales WHERE shop = s.shop AND amount > 499)",
    ["ANTI JOIN"] = "NOT EXISTS (SELECT 1 FROM sales WHERE shop = s.shop AND amount BETWEEN 474.9 AND 499)",
    ["SEMI JOIN ON"] = "shop IN (SELECT shop FROM sales WHERE amount > 499)",
    ["group by (shop)"] = "(SELECT max(amount) FROM sales WHERE shop = s.shop) > 499",
  } do
    it("makes a join of " .. condition, function()
      local text = "SELECT shop FROM shops s WHERE " .. condition .. " ORDER BY 1"
      gives({ "97", "98", "99" }, text)
      support.contains(plan(db, text), step)
      assert.is_nil(plan(db, text):find("SUBQUERY"))
    end)
  end

  it("counts no rows as 0 for a row without a group", function()
    gives({ "0|97", "1|3" }, [[SELECT (SELECT count(*) FROM sales WHERE shop = s.shop AND amount > 499),
      count(*) FROM shops s GROUP BY 1]])
  end)

  it("keeps the order of the rows that a correlated aggregate reads", function()
    gives({ "100" }, [[SELECT count(*) FROM shops s WHERE (shop + 200) || ',' || (shop + 100) || ',' || shop =
      (SELECT group_concat(id) FROM (SELECT id FROM sales WHERE shop = s.shop AND id < 300
        ORDER BY id DESC))]])
  end)

  it("groups only the rows of the few keys that many outer rows share", function()
    local text = [[SELECT count(*) FROM sales a WHERE shop IN (3, 50, 97)
      AND amount > (SELECT avg(amount) FROM sales WHERE shop = a.shop)]]
    gives({ "30" }, text)
    support.contains(table.concat(lines(db, "EXPLAIN ANALYZE " .. text)), "group by (shop) (rows: 3,")
  end)

  it("finds the key of a join in each branch of an OR", function()
    local text = [[SELECT count(*) FROM sales a, shops b
      WHERE a.shop = b.shop AND city = 'c1' AND id < 100 OR a.shop = b.shop AND city = 'c2' AND id > 1899]]
    gives({ "20" }, text)
    support.contains(plan(db, text), "HASH INNER JOIN")
  end)

  it("converts text only in the rows that the other tests leave", function()
    gives({ "2" }, "SELECT count(*) FROM sales WHERE CAST(cell AS int) > 1995 AND kind = 'number'")
    gives({ "20" }, "SELECT count(*) FROM sales JOIN shops USING (shop) WHERE cell < 200 AND city = 'c1'")
    gives({ "0" }, "SELECT count(*) FROM sales WHERE ?1 <> 'all' AND id = ?1", "all")
    gives({ "1000" }, [[SELECT count(*) FROM sales a
      WHERE EXISTS (SELECT 1 FROM sales b WHERE a.kind = 'number' AND b.id = CAST(a.cell AS bigint))]])
  end)

  it("hashes a key that it has to convert, and still shows text that does not convert", function()
    local numbers = "(SELECT kind, cell FROM sales WHERE id % 2 = 1)"
    for text, expected in pairs {
      ["sales a JOIN %s b ON a.kind = b.kind AND a.id = b.cell"] = "1000",
      ["sales a LEFT JOIN %s b ON a.kind = b.kind AND CAST(b.cell AS int) = a.id"] = "2000",
      ["sales a WHERE NOT EXISTS (SELECT 1 FROM %s b WHERE a.id = b.cell)"] = "1000",
      ["sales a WHERE (SELECT count(*) FROM %s b WHERE a.id = b.cell) = 1"] = "1000",
    } do
      text = "SELECT count(*) FROM " .. text
      gives({ expected }, text:format(numbers))
      assert.matches("HASH [^\n]*cell", plan(db, text:format(numbers)))
      helper.refuses(db, text:format("sales"), "invalid", "none")
    end
    gives({ "100" }, [[SELECT count(*) FROM (SELECT * FROM sales WHERE kind = 'number' AND id < 200) a
      JOIN sales b ON a.kind = b.kind AND a.id = b.cell]])
  end)

  it("tries only the least and the greatest of a group for an inequality", function()
    for test, expected in pairs { ["b.amount > a.amount + 499"] = "2", ["a.cell <> b.cell"] = "1000" } do
      local text = ("SELECT count(*) FROM sales a WHERE EXISTS (SELECT 1 FROM sales b WHERE %s AND %s)")
        :format("b.kind = a.kind", test)
      gives({ expected }, text)
      support.contains(plan(db, text), "group by (kind)")
    end
  end)

  it("hashes the values of a correlated NOT IN, which a NULL leaves open", function()
    local text = "SELECT count(*) FROM sales a WHERE %s NOT IN (SELECT %s FROM sales b WHERE b.kind = a.kind)"
    gives({ "1900" }, text:format("id", "shop"))
    gives({ "950" }, text:format("id", "nullif(shop, 3)"))
    gives({ "1899" }, text:format("nullif(id, 500)", "shop"))
    support.contains(plan(db, text:format("id", "shop")), "group by (kind)")
  end)

  it("answers a subquery anew when the row around its reader changes", function()
    gives({ "0|2000", "1|1000", "2|0" }, [[SELECT shop, (SELECT count(*) FROM sales a
      WHERE (SELECT kind FROM sales b WHERE b.id >= a.shop % 2 + s.shop ORDER BY id LIMIT 1) IS NOT NULL
        AND (SELECT max(id) FROM sales b WHERE b.id < a.shop % 2 + 2 - s.shop) >= s.shop)
      FROM shops s WHERE shop < 3 ORDER BY 1]])
  end)

  it("gives each row the members of its own IN", function()
    gives({ "1996", "1997", "1998", "1999" }, [[SELECT id FROM sales a
      WHERE id IN (SELECT id FROM sales b WHERE b.kind = a.kind ORDER BY amount DESC LIMIT 2) ORDER BY id]])
  end)

  it("slides a frame, and gives what adding each one up anew gives", function()
    for _, call in ipairs { "sum(amount)", "avg(id * 0.1)", "stddev(shop)", "median(amount)", "max(cell)" } do
      local text = [[SELECT %s OVER (PARTITION BY kind ORDER BY shop, id ROWS BETWEEN 9 PRECEDING AND %s)
        FROM sales WHERE id < 300 ORDER BY id]]
      local anew = lines(db, text:format(call, "CURRENT ROW EXCLUDE CURRENT ROW"))
      gives(anew, text:format(call, "1 PRECEDING"))
    end
  end)

  it("filters the rows of a moving frame before it takes their least", function()
    gives({ "1", "1", "3", "3", "NULL" }, [[SELECT min(id) FILTER (WHERE id % 2)
      OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)
      FROM sales WHERE id < 5 ORDER BY id]])
    gives({ "0", "1" }, [[SELECT sum(CAST(cell AS int)) FILTER (WHERE kind = 'number') OVER (ORDER BY id)
      IS NOT NULL FROM sales WHERE id < 2 ORDER BY id]])
  end)

  it("works a volatile value out once for each row", function()
    gives({ "2000" }, "SELECT count(*) FROM (SELECT random() AS r FROM sales) WHERE r = r")
    gives({ "2000" }, [[WITH c AS (SELECT id, random() AS r FROM sales)
      SELECT count(*) FROM c a JOIN c b USING (id, r)]])
  end)

  it("shows the rows and the time of each step after ANALYZE, and changes nothing", function()
    local version = db:version()
    local shown = plan(db, "ANALYZE DELETE FROM sales WHERE id < 100 AND id % 2 = 0")
    assert.matches("FILTER [^\n]*%(rows: 50, expected about %d+; %d+%.%d%d%d ms%)", shown)
    assert.matches("SCAN [^\n]*%(rows: 100,", shown)
    assert.equal(version, db:version())
  end)

  it("keeps a prepared join right when a table has grown", function()
    db:exec("CREATE TABLE grown (shop int)")
    local count <close> = db:prepare("SELECT count(*) AS n FROM shops JOIN grown USING (shop)")
    assert.equal(0, count:query()[1].n)
    db:exec("INSERT INTO grown SELECT shop FROM sales")
    assert.equal(2000, count:query()[1].n)
  end)
end)
