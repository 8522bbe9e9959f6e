local support = require("spec.support")

describe("SQL on a table with indexes", function()
  local dir, db

  -- `plain` has the same rows, and neither a key nor an index.
  setup(function()
    dir = support.temp_dir()
    db = support.open(dir)
    local columns = {
      { name = "id", type = "bigint" },
      { name = "email", type = "string" },
      { name = "owner", type = "int" },
      { name = "cost", type = "decimal(30,1)" },
    }
    local indexes = {
      { name = "by_email", columns = "email", unique = true },
      { name = "by_owner", columns = "owner" },
      { name = "by_cost", columns = { "cost", "owner" } },
    }
    local rows = support.generate(1, 20000, function(n)
      return { id = n, email = "user.number." .. n, owner = n % 11 > 0 and n % 500 or nil, cost = n % 9 }
    end)
    for name, definition in pairs { issues = { key = "id", indexes = indexes }, plain = {} } do
      definition.columns = columns
      db:create_table(name, definition):insert(rows)
      db:exec(("UPDATE %s SET owner = owner + 1 WHERE id %% 10 = 0"):format(name))
      db:exec(("DELETE FROM %s WHERE id %% 97 = 0 OR id = 20000"):format(name))
    end
  end)

  teardown(function()
    db:close()
    dir:close()
  end)

  local function explained(query, ...)
    local lines = {}
    for _, row in ipairs(db:query("EXPLAIN " .. query, ...)) do
      lines[#lines + 1] = select(2, next(row))
    end
    return table.concat(lines, "\n")
  end

  local function agrees(query, ...)
    assert.are.same(db:query(query:gsub("issues", "plain") .. "", ...), db:query(query, ...), query)
  end

  for _, case in ipairs {
    { "WHERE email = ?", "by index by_email", 1, "user.number.77" },
    { "ORDER BY id DESC LIMIT 5", "by key, in order (id DESC)", 1 },
    { "WHERE id > ? ORDER BY id LIMIT 5 OFFSET 2", "by key, in order (id)", 1, 9000 },
    { "WHERE owner = ? ORDER BY id DESC LIMIT 3", "by index by_owner, in order (id DESC)", 1, 7 },
    { "WHERE (owner, id) > (?, ?) ORDER BY owner, id LIMIT 3", "in order (owner, id) from (", 1, 7, 12000 },
    { "WHERE (cost, owner, id) <= (4, 9, 9000) ORDER BY 4 DESC, 3 DESC, 1 DESC LIMIT 1", "by_cost", 2 },
  } do
    it("reads little for " .. case[1], function()
      local query = "SELECT * FROM issues " .. case[1]
      local plan = explained(query, table.unpack(case, 4))
      support.contains(plan, case[2])
      assert.is_nil(plan:find("SORT"), plan)
      agrees(query, table.unpack(case, 4))
      local before = db:stats().blocks_read
      db:query(query, table.unpack(case, 4))
      assert.is_true(db:stats().blocks_read - before <= case[3])
    end)
  end

  it("gives the answers of a table without them", function()
    for _, rest in ipairs {
      "ORDER BY owner, id LIMIT 5",
      "ORDER BY owner NULLS LAST, id LIMIT 5",
      "ORDER BY owner DESC NULLS FIRST, id LIMIT 5",
      "ORDER BY owner DESC, email LIMIT 70",
      "ORDER BY id LIMIT -1 OFFSET 19700",
      "ORDER BY id LIMIT 0",
      "WHERE owner IN (3, 1, NULL) ORDER BY owner DESC, id DESC LIMIT 50",
      "WHERE owner IS NULL ORDER BY id DESC LIMIT 4",
      "WHERE owner IS NOT 1 ORDER BY id LIMIT 14",
      "WHERE email LIKE '%999' ORDER BY id DESC LIMIT 5",
      "WHERE cost = 3 AND owner > 490 ORDER BY id LIMIT 20",
      "WHERE email <> '' AND cost > 7.5 AND owner > 480 ORDER BY email DESC LIMIT 60",
      "WHERE (owner, id) > (7.5, 12000) ORDER BY owner, id LIMIT 3",
      "WHERE (owner, id) > (7, NULL) ORDER BY owner, id LIMIT 3",
      "WHERE (owner, id) > (7, 12000) ORDER BY owner DESC, id DESC LIMIT 3",
      "WHERE (owner, id) > (7, 12000) ORDER BY owner, id DESC LIMIT 30",
      "WHERE (7, 12000) > (owner, id) ORDER BY owner DESC, id DESC LIMIT 30",
      "WHERE cost = 2 AND (owner, id) > (7, 12000) ORDER BY cost, owner, id LIMIT 9",
      "WHERE NOT (owner, id) > (1, 12000) ORDER BY id",
      "WHERE CASE WHEN NOT (owner = 3) IS TRUE THEN owner > 497 ELSE id > 0 END ORDER BY owner, id LIMIT 50",
    } do
      agrees("SELECT id, email, owner + 1 AS next, cost FROM issues " .. rest)
    end
    agrees([[SELECT id, (SELECT id FROM issues WHERE owner = o.owner ORDER BY id DESC LIMIT 1) AS latest
      FROM issues o WHERE id < 40 ORDER BY id]])
    agrees("SELECT count(*) AS n, sum(id) AS total FROM (SELECT id FROM issues ORDER BY email LIMIT 15000)")
    agrees("SELECT b.id FROM issues a JOIN issues b ON a.email = b.email WHERE a.id < 5 ORDER BY 1")
  end)

  it("changes the rows that an ordered scan chooses", function()
    local tx <close> = db:begin()
    tx:exec("DELETE FROM issues WHERE id IN (SELECT id FROM issues WHERE owner = 7 ORDER BY id LIMIT 2)")
    tx:exec("UPDATE issues SET owner = 7 WHERE email = 'user.number.2'")
    assert.are.same({ 2, 1007 },
      support.pluck(tx:query("SELECT id FROM issues WHERE owner = 7 ORDER BY id LIMIT 2"), "id"))
  end)
end)
