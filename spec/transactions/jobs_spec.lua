local Shop = require("spec.cli.shop")
local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

describe("a job that is done", function()
  local scratch, db, file
  local JOB = { job = "nightly" }
  before_each(function()
    scratch = new_scratch()
    db, file = scratch.db, scratch.dir:write("rows.csv", "id,n\n9,9\n")
    scratch:counters("a", 1, { ["retention.policy"] = "unreferenced" })
    scratch:counters("b", 1)
  end)
  after_each(function() scratch:close() end)

  it("is refused for another table by every write, also after cleaning and reopening", function()
    db:load("a", file, JOB)
    db:table("a"):delete { all = true }
    db:clean()
    db = scratch:reopen()
    local b, version = db:table("b"), db:version()
    for _, write in ipairs {
      function() db:load("b", file, JOB) end,
      function() db:load("new", file, JOB) end,
      function() b:insert({ id = 2 }, JOB) end,
      function() b:delete({ all = true }, JOB) end,
      function() b:drop_column("n", JOB) end,
      function() b:set({ owner = "x" }, JOB) end,
      function() b:restore(3, JOB) end,
      function() b:revert(4, JOB) end,
      function() db:create_table("new", b:definition(), JOB) end,
      function() db:drop_table("b", JOB) end,
      function() db:rename_table("b", "c", JOB) end,
      function() db:restore_table("b", 3, JOB) end,
      function()
        local tx <close> = db:begin(JOB)
        tx:exec("DELETE FROM a; DELETE FROM b")
      end,
      function()
        local txn <close> = db.session.connection.db:begin(JOB)
        txn:write(b.id, { mode = "append" })
      end,
    } do
      support.raises("exists", write, "job 'nightly'", "table 'a'")
    end
    assert.is_true(db:load("A", file, JOB).replayed)
    assert.are.equal(version, db:version())
  end)

  it("is refused for another table though it changed nothing", function()
    assert.is_false(db:table("a"):insert({}, JOB).changed)
    support.raises("exists", function() db:load("b", file, JOB) end)
  end)

  it("is refused for another table if a segment named it", function()
    local stage <close> = lamina.stage(scratch.path, "a", JOB)
    stage:load(file)
    db:table("a"):publish(stage:finish())
    support.raises("exists", function() db:load("b", file, JOB) end)
    assert.is_true(db:load("a", file, JOB).replayed)
  end)

  it("is refused to a transaction on another table that began before it was done", function()
    local same <close>, other = db:begin(JOB), db:begin(JOB)
    same:load("a", file)
    other:load("b", file)
    db:load("a", file, JOB)
    support.raises("exists", function() other:commit() end)
    assert.is_true(same:commit().replayed)
  end)

  it("replays for its table under the old name or the new, and after a drop", function()
    db:load("a", file, JOB)
    db:rename_table("a", "c")
    assert.is_true(db:load("a", file, JOB).replayed)
    assert.is_true(db:load("c", file, JOB).replayed)
    db:drop_table("c")
    assert.is_true(db:load("a", file, JOB).replayed)
  end)

  it("replays a transaction whose names came and went", function()
    for run = 1, 2 do
      local tx <close> = db:begin(JOB)
      tx:exec("DROP TABLE IF EXISTS absent")
      tx:load("fresh", file)
      tx:exec("ALTER TABLE fresh RENAME TO spare; DROP TABLE a; ALTER TABLE spare RENAME TO a")
      assert.are.equal(run == 2, tx:commit().replayed)
    end
  end)

  it("fails the command that loads another table, whoever holds the database", function()
    local shop <close> = Shop.empty()
    local function load(name)
      return shop:shell(("lamina load %s %s items.csv --job nightly"):format(scratch.path, name))
    end
    assert.are.equal(0, load("first").status)
    for _ = 1, 2 do
      local second = load("second")
      assert.are.equal(1, second.status)
      support.contains(second.stderr, "has been done for table 'first'")
      assert.are.equal(0, load("first").status)
      db:close()
    end
    scratch:reopen()
  end)
end)
