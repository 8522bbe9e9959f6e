local support = require("spec.support")
local testing = require("lamina.testing")
local workers = require("spec.threads.workers")

describe("a merge policy", function()
  local dir, db, t

  local function create(properties, key, partition_by)
    t = db:create_table("t", {
      columns = {
        { name = "id", type = "int" },
        { name = "n", type = "int", not_null = true, default = 0 },
        { name = "money", type = "decimal(10,2)", default = "1.00" },
        { name = "note", type = "string" },
        { name = "p", type = "int", default = 1 },
      },
      key = key ~= false and "id" or nil,
      partition_by = partition_by,
    })
    t:insert { { id = 1, note = "one" }, { id = 2 } }
    t:set(properties or { ["merge.policy"] = "counters", ["merge.counters"] = "N, money" })
  end

  local function create_own(body)
    dir:write("policies/merge/mine.lua", "return function(base, mine, theirs, context) " .. body .. " end")
    create { ["merge.policy"] = "mine" }
  end

  -- Commits `theirs` between the statements `mine` and their commit.
  local function race(mine, theirs, options)
    local tx <close> = db:begin(options)
    tx:exec(mine)
    db:exec(theirs)
    return tx:commit()
  end

  local BUMP = "UPDATE t SET n = n + 1 WHERE id = 1"

  before_each(function()
    dir = support.temp_dir()
    db = support.open(dir, { policy_path = dir:file("policies") })
  end)
  after_each(function()
    assert.are.same({}, db:check())
    db:close()
    dir:close()
  end)

  it("gets the three rows, and its row is an ordinary update", function()
    create_own [[return { id = 1, n = 7,
      note = table.concat({ base.note, mine.note, theirs.note, context.table }) }]]
    local commit = race("UPDATE t SET note = 'M' WHERE id = 1",
      "UPDATE t SET note = 'X'; UPDATE t SET note = 'T'")
    assert.are.same({ 0, 1, 0 }, { commit.inserted, commit.updated, commit.deleted })
    local changes = support.collect(t:changes { from = { version = commit.version - 1 } })
    assert.are.same({ 1, "update", "T" }, { #changes, changes[1].op, changes[1].before.note })
    db:close()
    db = support.open(dir)
    assert.are.same({ id = 1, n = 7, note = "oneMTt" }, db:table("t"):get(1))
  end)

  it("leaves a conflict by default, and when it answers false", function()
    create_own("return false")
    support.raises("conflict", function() race(BUMP, BUMP) end, "changed a row")
    t:reset("merge.policy")
    support.raises("conflict", function() race(BUMP, BUMP) end, "changed a row")
    assert.are.equal(2, t:get(1).n)
  end)

  it("is never asked about deletes, keys, overwrites, changed columns or when serializable", function()
    create_own("error('asked')")
    local DELETE, REKEY = "DELETE FROM t WHERE id = 1", "UPDATE t SET id = 5 WHERE id = 1"
    local INSERT, OTHER = "INSERT INTO t (id) VALUES (9)", "UPDATE t SET n = 5 WHERE id = 2; "
    for _, case in ipairs {
      { BUMP, DELETE }, { DELETE, BUMP }, { OTHER .. DELETE, BUMP }, { OTHER .. INSERT, INSERT },
      { BUMP, REKEY }, { REKEY, BUMP }, { REKEY, REKEY },
      { BUMP, DELETE .. "; INSERT INTO t (id) VALUES (1)" },
      { BUMP, "INSERT OVERWRITE TABLE t SELECT * FROM t" },
      { BUMP, BUMP, { isolation = "serializable" } },
      { BUMP, "ALTER TABLE t ADD COLUMN extra int; UPDATE t SET extra = 1" },
    } do
      t:overwrite { { id = 1 }, { id = 2 } }
      support.raises("conflict", function() race(table.unpack(case)) end)
    end
  end)

  for name, case in pairs {
    raises = { "policy", "error('oops')", "oops" },
    loops = { "policy", "while true do end", "budget" },
    ["answers true"] = { "policy", "return true", "a row or false" },
    ["answers nothing"] = { "policy", "", "a row or false" },
    ["invents a column"] = { "policy", "mine.nope = 1 return mine", "nope" },
    ["gives a wrong type"] = { "policy", "mine.n = 'many' return mine", "column 'n'" },
    ["gives a table"] = { "policy", "mine.n = {} return mine", "not a row" },
    ["changes the key"] = { "policy", "mine.id = 2 return mine", "key" },
    ["breaks NOT NULL"] = { "constraint", "mine.n = nil return mine", "cannot be NULL" },
  } do
    it("changes nothing if it " .. name, function()
      create_own(case[2])
      support.raises(case[1], function() race("UPDATE t SET note = 'M'", BUMP) end, case[3])
      assert.are.same({ 1, "one" }, { t:get(1).n, t:get(1).note })
      assert.are.equal(0, db:stats().readers)
    end)
  end

  it("has its row judged by the commit policies, which see the other commit too", function()
    dir:write("policies/commit/limit.lua", [[return function(commit)
      local change = commit:changes()()
      if change.op == "insert" then return true end
      return change.after.n <= 5, ("%d %d %d %d %d"):format(change.before.n, change.after.n,
        commit.before:get(1).n, commit.after:get(1).n, commit.after:count { where = { n = { ge = 0 } } })
    end]])
    create { ["merge.policy"] = "counters", ["merge.counters"] = "n", ["commit.policy"] = "limit" }
    race(BUMP, BUMP)
    assert.are.equal(2, t:get(1).n)
    local TWO = "UPDATE t SET n = n + 2 WHERE id = 1"
    support.raises("constraint", function() race(TWO, TWO .. "; INSERT INTO t (id) VALUES (3)") end,
      "4 6 4 6 3")
  end)

  for shape, arguments in pairs { keyed = {}, keyless = { false }, partitioned = { nil, "p" } } do
    it(("merges some rows of a large transaction on a %s table, past a cleaning"):format(shape), function()
      create(nil, arguments[1], arguments[2])
      t:set { ["retention.policy"] = "unreferenced" }
      t:insert(support.generate(3, 3000, function(id) return { id = id, p = id % 3 } end))
      local tx <close> = db:begin()
      tx:exec [[UPDATE t SET n = n + 1 WHERE id <= 2000; DELETE FROM t WHERE id > 2900;
        INSERT INTO t (id, n) VALUES (5000, 7); CREATE TABLE other (id int); INSERT INTO other VALUES (1)]]
      db:exec [[UPDATE t SET n = n + 10, note = 'x' WHERE id > 500 AND id <= 2500;
        UPDATE t SET n = n + 100 WHERE id = 600; DELETE FROM t WHERE id = 2600]]
      db:compact()
      db:clean()
      local commit = tx:commit()
      assert.are.same({ 2, 2000, 100 }, { commit.inserted, commit.updated, commit.deleted })
      assert.are.same({ { rows = 2900, n = 22107, notes = 2001 } },
        t:aggregate { select = { rows = "count(*)", n = "sum(n)", notes = "count(note)" } })
      assert.are.equal(1, t:count { where = { id = 600, n = 111 } })
    end)
  end

  it("counts every one of many overlapping transactions on two tables", function()
    create()
    db:exec [[CREATE TABLE u (id int PRIMARY KEY, n int) TBLPROPERTIES ('merge.policy' = 'counters',
      'merge.counters' = 'n', 'commit.policy' = 'compatible_schema'); INSERT INTO u VALUES (1, 0), (2, 0)]]
    support.seed()
    local open, expected = {}, { t = { 0, 0 }, u = { 0, 0 } }
    for step = 1, 150 do
      local tx = db:begin()
      for _ = 1, math.random(3) do
        local name, id, amount = math.random(2) == 1 and "t" or "u", math.random(2), math.random(-9, 9)
        tx:table(name):update { set = function(row) return { n = row.n + amount } end, where = { id = id } }
        expected[name][id] = expected[name][id] + amount
      end
      open[#open + 1] = tx
      while #open > (step < 150 and math.random(6) or 0) do
        table.remove(open, math.random(#open)):commit()
      end
      if step % 50 == 0 then db:compact() end
    end
    for name, sums in pairs(expected) do
      assert.are.same(sums, support.pluck(support.rows(db:table(name), "id"), "n"))
    end
  end)

  it("lets four threads increment one counter without a retry #threads", function()
    create()
    t:set { ["commit.policy"] = "compatible_schema" }
    local group <close> = workers.on(dir)
    for _ = 1, 4 do
      group:start(function(own)
        for _ = 1, 100 do
          local tx <close> = own:begin()
          tx:table("t"):update { set = function(row) return { n = row.n + 1 } end, where = { id = 1 } }
          tx:commit()
        end
        return 100
      end)
    end
    assert.are.same({ 100, 100, 100, 100 }, group:results())
    assert.are.equal(400, t:get(1).n)
  end)

  it("counters adds decimals exactly, and takes the other columns as `columns` does", function()
    create()
    race("UPDATE t SET money = '0.10', note = NULL, n = 3 WHERE id = 1",
      "UPDATE t SET money = '0.25', n = 3, p = 2")
    assert.are.same({ id = 1, n = 6, money = "-0.65", p = 2 }, t:get(1))
  end)
end)

describe("the shipped merge policy", function()
  local columns, counters = testing.policy("merge", "columns"), testing.policy("merge", "counters")
  local function count(base, mine, theirs)
    local merged = counters({ n = base }, { n = mine }, { n = theirs },
      { properties = { ["merge.counters"] = "n" } })
    return merged and merged.n
  end

  it("columns keeps changes to different columns, from and to NULL too", function()
    assert.are.same({ b = 2, c = false },
      columns({ a = 1, c = true }, { c = true, b = 2 }, { a = 1, c = false }))
    assert.are.equal(2, columns({ x = 0 / 0, a = 1 }, { x = 0 / 0, a = 2 }, { x = 0 / 0, a = 1 }).a)
  end)

  it("columns refuses two changes to one column, even equal ones", function()
    assert.is_false(columns({ a = 1 }, { a = 2 }, { a = 3 }))
    assert.is_false(columns({ a = 1 }, { a = 2 }, { a = 2 }))
    assert.is_false(columns({}, { a = 2 }, { a = 3 }))
  end)

  it("counters adds both differences", function()
    assert.are.equal(7, count(5, 6, 6))
    assert.are.equal(2.0, count(1.5, 1.0, 2.5))
    assert.are.equal("100.00", count("99.98", "99.99", "99.99"))
    assert.are.equal("0.00", count("0.10", "0.05", "0.05"))
    assert.are.equal("-3", count("-1", "-2", "-2"))
    assert.are.equal("1" .. ("0"):rep(30) .. ".1", count("0.0", ("9"):rep(30) .. ".9", "0.2"))
    assert.are.equal(math.maxinteger, count(0, math.maxinteger - 1, 1))
  end)

  it("counters leaves a conflict where there is no sum", function()
    assert.is_false(count(nil, 1, 1))
    assert.is_false(count(1, nil, 2))
    assert.is_false(count(0, math.maxinteger, 1))
    assert.is_false(count(0, math.mininteger, -1))
  end)
end)
