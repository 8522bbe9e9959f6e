local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

describe("after SQL's BEGIN, the Lua calls of that database", function()
  local scratch, db, t, outside
  before_each(function()
    scratch = new_scratch()
    db, t = scratch.db, scratch:counters("t", 2)
    outside = support.open(scratch.dir)
    db:exec("BEGIN")
  end)
  after_each(function()
    outside:close()
    scratch:close()
  end)

  local function write()
    assert.are.same({ inserted = 1, updated = 0, deleted = 0 }, t:insert { id = 3, n = 0 })
    t:update { set = { n = 5 }, where = { id = 1 } }
    db:table("t"):delete { where = { id = 2 } }
    db:load("loaded", scratch.dir:write("rows.csv", "id\n1\n"))
    return scratch:create("made", { "id int" })
  end

  it("are rolled back with it", function()
    write()
    db:exec("ROLLBACK")
    assert.are.same({ { id = 1, n = 0 }, { id = 2, n = 0 } }, support.rows(t, "id"))
    assert.are.same({ { "t" }, 2, 0 }, { db:tables(), db:version(), db:stats().readers })
    assert.are.equal(3, t:insert { id = 3 }.version)
  end)

  it("are one commit with it, and their tables outlast it", function()
    local made = write()
    assert.are.same({ "t" }, outside:tables())
    local commit = db:exec("COMMIT")
    assert.are.same({ 3, 2, 1, 1 }, { commit.version, commit.inserted, commit.updated, commit.deleted })
    assert.are.equal(4, made:insert { id = 1 }.version)
  end)

  it("read its version and its writes", function()
    outside:table("t"):insert { id = 9 }
    db:exec("UPDATE t SET n = 7 WHERE id = 1")
    t:insert { id = 3, n = 1 }
    assert.are.same({ 7, 3, 3, 2 }, { t:get(1).n, t:count(), #support.rows(t), db:version() })
    assert.are.equal(8, db:query("SELECT sum(n) AS n FROM t")[1].n)
    assert.are.equal(1, db:query("SELECT n FROM t WHERE id = ?", 3)[1].n)
  end)

  it("are refused if they cannot be part of it", function()
    support.raises("invalid", function() db:begin() end, "BEGIN")
    support.raises("invalid", function() db:transaction(function() end) end, "BEGIN")
    support.raises("invalid", function() t:insert({ id = 3 }, { job = "j" }) end, "job")
    for _, call in ipairs { "tag", "untag" } do
      support.raises("invalid", function() db[call](db, "name") end, "transaction")
    end
    for _, call in ipairs { "clean", "compact" } do
      support.raises("invalid", function() db[call](db) end, "transaction")
    end
    assert.is_false(db:exec("COMMIT").changed)
  end)

  it("commit on their own again once its COMMIT has failed", function()
    t:delete { where = { id = 1 } }
    outside:table("t"):delete { where = { id = 1 } }
    support.raises("conflict", function() db:exec("COMMIT") end)
    assert.are.equal(4, t:insert { id = 3 }.version)
  end)
end)
