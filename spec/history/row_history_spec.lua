local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

local function brief(changes)
  local lines = {}
  for index, change in ipairs(changes) do
    local function side(row) return row and row.id .. "/" .. row.n or "-" end
    lines[index] = ("%s %s %s %s"):format(change.version, change.op, side(change.before), side(change.after))
  end
  return lines
end

local function having(test, ...)
  local chosen = {}
  for _, change in ipairs(support.collect(...)) do
    if change.before and test(change.before) or change.after and test(change.after) then
      chosen[#chosen + 1] = change
    end
  end
  return chosen
end

describe("row_history", function()
  local t
  before_each(function()
    t = scratch:counters("t", 3) -- Versions 1 and 2.
    t:update({ set = { n = 1 }, where = { id = 1 } }, { message = "first" })
    t:update { set = { n = 2 }, where = { id = 1 } }
    t:delete({ where = { id = 1 } }, { message = "gone" })
    t:insert { id = 1, n = 7 }
  end)

  it("lists one key's changes with their messages", function()
    local changes = t:row_history(1)
    assert.are.same(
      { "2 insert - 1/0", "3 update 1/0 1/1", "4 update 1/1 1/2", "5 delete 1/2 -", "6 insert - 1/7" },
      brief(changes))
    assert.are.same({ [2] = "first", [4] = "gone" }, support.pluck(changes, "message"))
    assert.are.same({}, t:row_history(9))
    local past <close> = t:at(3)
    assert.are.equal(2, #past:row_history(1))
  end)

  it("leaves gaps for dropped versions, the same before and after their rows are reclaimed", function()
    t:expire { 3 }
    local expected = { "2 insert - 1/0", "4 update - 1/2", "5 delete 1/2 -", "6 insert - 1/7" }
    assert.are.same(expected, brief(t:row_history(1)))
    db:clean()
    assert.are.same(expected, brief(scratch:reopen():table("t"):row_history(1)))
    support.raises("expired", function() scratch.db:table("t"):changes { where = { id = 1 } } end)
  end)

  it("keeps the change of the only version that is left", function()
    t:update({ set = { n = 8 }, key = { 1 } }, { message = "last" })
    db:clean { policy = "unreferenced" }
    assert.are.same({ "7 update - 1/8" }, brief(t:row_history(1)))
    assert.are.equal("last", t:row_history(1)[1].message)
    local log = ("%s log %s t --key 1"):format(support.program("lamina"), support.quote(scratch.path))
    support.contains(support.shell(log).stdout, "last\n  ~ id=1 n=8\n")
    support.contains(support.shell(log .. " --format json").stdout, '"changed":null,"before":null')
  end)

  it("tells the inserts of a commit after a gap from its updates, or else leaves them out", function()
    t:insert { id = 4, n = 0 }
    t:update { set = { n = 1 }, key = { 2 } }
    db:exec [[BEGIN; INSERT INTO t VALUES (5, 0), (6, 0), (7, 0); DELETE FROM t WHERE id = 6;
      UPDATE t SET n = 2 WHERE id IN (2, 4); COMMIT]]
    t:expire { 7, 8 }
    for _ = 1, 2 do
      assert.are.same({ "2 insert - 2/0", "9 update - 2/2" }, brief(t:row_history(2)))
      assert.are.same({ "9 insert - 7/0" }, brief(t:row_history(7)))
      assert.are.same({ {}, {} }, { t:row_history(4), t:row_history(5) })
      db:clean()
    end
  end)

  it("refuses what is not a key", function()
    support.raises("invalid", function() t:row_history(1, 2) end, "1 column, not 2")
    support.raises("invalid", function() t:row_history(nil) end, "NULL")
    local plain = scratch:create("plain", { "a int" })
    support.raises("invalid", function() plain:row_history(1) end, "primary key")
  end)

  it("is also table_changes with a filter, which has _message when asked", function()
    local sql = "SELECT _op, n, _message FROM table_changes('t', 0) WHERE id = ? AND n = 1"
    local rows = db:query(sql, 1)
    assert.are.same({ "update_after", "update_before" }, support.pluck(rows, "_op"))
    assert.are.same({ "first" }, support.pluck(rows, "_message"))
    assert.are.equal(0, #db:query(sql, nil))
    assert.are.equal(2, #db:query("SELECT * FROM table_changes('t', 0) WHERE id IN (2, 3, NULL)"))
    local plan = db:query("EXPLAIN SELECT * FROM table_changes('t', 0) WHERE id = 1")
    support.contains(table.concat(support.pluck(plan, plan.columns[1]), "\n"), "pushed down: filter id = 1")
  end)

  describe("is also table_changes from a cursor in a table,", function()
    local function versions(sql) return support.pluck(db:query(sql), "_version") end
    before_each(function() db:exec("CREATE TABLE place AS SELECT 4 AS seen") end)

    it("which moves on with the consumer's transaction", function()
      local feed = "table_changes('t', (SELECT seen FROM place))"
      assert.are.same({ 5, 6 }, versions("SELECT _version FROM " .. feed))
      db:exec(("BEGIN; UPDATE place SET seen = (SELECT min(_version) FROM %s)"):format(feed))
      assert.are.same({ 6 }, versions("SELECT _version FROM " .. feed))
      db:exec("ROLLBACK")
    end)

    it("or in a WITH, which hides a table of its name", function()
      assert.are.same({ 6 }, versions [[WITH place AS (SELECT 5 AS seen)
        SELECT _version FROM table_changes('t', (SELECT seen FROM place))]])
      assert.are.same({ 5, 6 }, versions [[
        WITH place AS (SELECT _version FROM table_changes('t', (SELECT seen FROM place)))
        SELECT * FROM place]])
      assert.are.same({ 2 }, versions [[WITH a AS (SELECT seen - 1 AS v FROM place) SELECT * FROM (
        WITH b AS (SELECT v + 1 AS v FROM a)
        SELECT n AS _version FROM t VERSION AS OF (SELECT v FROM b) WHERE id = 1)]])
    end)

    it("which a past version of a view reads as it was then", function()
      db:exec [[CREATE VIEW due AS SELECT _version FROM table_changes('t', (SELECT seen FROM place));
        CREATE VIEW seen AS SELECT n AS _version FROM t VERSION AS OF (SELECT seen FROM place) WHERE id = 1]]
      db:exec("UPDATE place SET seen = 6; INSERT INTO t VALUES (9, 9)")
      assert.are.same({ { 11 }, { 7 } }, { versions("SELECT * FROM due"), versions("SELECT * FROM seen") })
      assert.are.same({ 5, 6 }, versions("SELECT * FROM due VERSION AS OF 9"))
      assert.are.same({ 2 }, versions("SELECT * FROM seen VERSION AS OF 9"))
    end)
  end)

  it("has a counterpart for commits, newest first", function()
    assert.are.same({ 6, 5 }, support.pluck(t:history { newest_first = true, limit = 2 }, "version"))
    scratch:counters("u", 1)
    assert.are.same({ 6 }, support.pluck(t:history { newest_first = true, limit = 1 }, "version"))
    assert.are.same({ 4, 3 }, support.pluck(t:history { newest_first = true, from = 3, to = 4 }, "version"))
    assert.are.same({ 8, 7, 6 }, support.pluck(db:history { newest_first = true, limit = 3 }, "version"))
    assert.are.same({}, t:history { newest_first = true, limit = 0 })
  end)
end)

-- Some steps go to tails, and some to parts.
local function random_step(t, size)
  local id, n, choice = math.random(8), math.random(4), math.random(20)
  local where = math.random(5) == 1 and { id = { ge = id } } or { id = id }
  if choice <= 7 then
    t:update { set = { n = n }, where = where }
  elseif choice <= 11 then
    t:upsert { { id = id, n = n }, { id = id + 1, n = n } }
  elseif choice <= 14 then
    t:delete { where = { id = id } }
  elseif choice <= 18 then
    local other = math.random(8)
    return not t:get(other) and t:update { set = { id = other }, where = { id = id } }
  else
    t:overwrite(support.generate(1, size, function(each) return { id = each, n = n } end))
  end
end

for _, size in ipairs { 6, support.LARGE } do
  describe(("with %d rows,"):format(size), function()
    local t
    before_each(function()
      support.seed()
      t = scratch:counters("t", size)
      for step = 1, size == 6 and 80 or 16 do
        random_step(t, size)
        if step % 7 == 0 then
          db:compact()
        elseif step % 11 == 0 then
          t:restore(math.random(2, db:version()))
        end
      end
    end)

    it("a feed with a filter is the whole feed's changes that pass before or after", function()
      local cases = {
        { { id = 3 }, function(row) return row.id == 3 end },
        { { id = { any_of = { 1, 5 } } }, function(row) return row.id == 1 or row.id == 5 end },
        { { id = 2, n = 1 }, function(row) return row.id == 2 and row.n == 1 end },
        { { id = { lt = 4 } }, function(row) return row.id < 4 end },
      }
      for _, case in ipairs(cases) do
        local from, to = math.random(0, db:version() // 2), math.random(db:version() // 2, db:version())
        local asks = { { "changes", from, to }, { "diff", from, to }, { "diff", to, math.max(from, 1) } }
        for _, ask in ipairs(asks) do
          local function feed(where) return t[ask[1]](t, { from = ask[2], to = ask[3], where = where }) end
          local expected = having(case[2], feed())
          assert.are.same(expected, support.collect(feed(case[1])))
          assert.are.same(expected, support.collect(feed(case[2])))
        end
      end
      assert.are.same(having(cases[1][2], t:changes()), t:row_history(3))
    end)

    it("a row's history with gaps has only true changes, and the same once they are reclaimed", function()
      local whole, dropped, listed = {}, {}, {}
      for change in t:changes { where = { id = { le = 9 } } } do
        whole[change.version .. " " .. change.row_id] = change
      end
      for _, entry in ipairs(t:history()) do
        dropped[#dropped + 1] = math.random(2) == 1 and entry.version or nil
      end
      t:expire(dropped)
      for id = 1, 8 do
        listed[id] = t:row_history(id)
        for _, change in ipairs(listed[id]) do
          local truth = whole[change.version .. " " .. change.row_id]
          assert.are.same({ truth.op, truth.after }, { change.op, change.after })
          assert.are.same(truth.before, change.before or change.op == "update" and truth.before or nil)
        end
      end
      db:clean()
      assert.are.same(listed, support.generate(1, 8, function(id) return t:row_history(id) end))
    end)

    it("a diff in a transaction is the one after its commit", function()
      for _ = 1, size == 6 and 25 or 3 do
        local tx <close> = db:begin()
        local from, where = math.random(0, db:version()), math.random(2) == 1 and { id = 2 } or nil
        for _ = 1, math.random(0, 4) do
          random_step(tx:table("t"), size)
        end
        local function sides(source)
          local list = {}
          for change in source:diff { from = from, where = where } do
            assert.are.equal(change.version == nil, change.time == nil)
            change.version = 0
            list[#list + 1] = change
          end
          list = brief(list)
          table.sort(list)
          return table.concat(list, "\n")
        end
        local expected = sides(tx:table("t"))
        tx:commit()
        assert.are.equal(expected, sides(t))
      end
    end)
  end)
end

it("a diff shows the rows of a table that the transaction has made", function()
  local tx <close> = db:begin()
  tx:exec("CREATE TABLE t (id int, n int)")
  local t = tx:table("t")
  t:insert { id = 1, n = 2 }
  assert.are.same({ "nil insert - 1/2" }, brief(support.collect(t:diff())))
end)
