local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local SKIP = { changed = "skip" }

local scratch, db, t
before_each(function()
  scratch = new_scratch()
  db = scratch.db
  t = scratch:counters("t", 5) -- Versions 1 and 2.
end)
after_each(function() scratch:close() end)

local function values(source) return support.pluck(support.rows(source or t, "id"), "n") end

describe("a revert of rows that have changed since", function()
  it("says how many, and shows the first keys", function()
    t:update { set = { n = 1 }, all = true }
    t:update { set = { n = 2 }, where = { id = 2 } }
    support.raises("conflict", function() t:revert(3) end, "1 row has changed since (id = 2)")
    t:delete { where = { id = { ge = 3 } } }
    support.raises("conflict", function() t:revert(3) end,
      "4 rows have changed since (id = 2; id = 3; id = 4; ...)")
  end)

  it("can skip and count them", function()
    t:update { set = { n = 1 }, all = true }
    t:update { set = { n = 2 }, where = { id = 2 } }
    t:delete { where = { id = 5 } }
    local commit = t:revert(3, { changed = "skip", message = "most" })
    assert.are.same({ 3, 2 }, { commit.updated, commit.skipped })
    assert.are.same({ 0, 2, 0, 0 }, values())
  end)

  it("skips a row whose key is taken", function()
    t:delete { where = { id = { le = 2 } } }
    t:insert { id = 1, n = 9 }
    support.raises("conflict", function() t:revert(3) end, "(id = 1)")
    assert.are.equal(1, t:revert(3, SKIP).skipped)
    assert.are.same({ 9, 0, 0, 0, 0 }, values())
  end)

  it("skips the rows that wait for a skipped one to give up its key", function()
    db:exec("UPDATE t SET id = id + 1")
    t:update { set = { n = 9 }, where = { id = 4 } }
    assert.are.equal(3, t:revert(3, SKIP).skipped)
    assert.are.same({ 1, 2, 4, 5, 6 }, support.pluck(support.rows(t, "id"), "id"))
  end)

  it("counts a key of an overwrite once", function()
    t:overwrite(support.generate(1, support.LARGE, function(id) return { id = id, n = 1 } end))
    t:update { set = { n = 9 }, where = { id = 2 } }
    assert.are.equal(1, t:revert(3, SKIP).skipped)
    assert.are.same({ 0, 9, 0, 0, 0 }, values())
  end)
end)

describe("db:revert", function()
  local u, both
  before_each(function()
    u = scratch:counters("u", 1)
    both = db:exec("BEGIN; UPDATE t SET n = 1; UPDATE u SET n = 1; COMMIT").version
  end)

  it("undoes a commit in all its tables, or in none", function()
    u:update { set = { n = 2 }, all = true }
    support.raises("conflict", function() db:revert(both) end, "table 'u'")
    assert.are.same({ 1, 1, 1, 1, 1 }, values())
    assert.are.equal(1, db:exec("REVERT VERSION ? SKIP CHANGED", both).skipped)
    assert.are.same({ { 0, 0, 0, 0, 0 }, { 2 } }, { values(), values(u) })
  end)

  it("is REVERT VERSION, outside transactions", function()
    assert.are.equal(6, db:exec("REVERT VERSION " .. both).updated)
    support.raises("invalid", function() db:exec("BEGIN; REVERT VERSION 2") end, "transaction")
    db:exec("ROLLBACK")
  end)

  it("refuses what it cannot undo whole", function()
    u:insert { id = 2 }
    u:expire { both }
    support.raises("expired", function() db:revert(both) end, "each table by itself")
    local dropped = db:drop_table("u")
    support.raises("invalid", function() db:revert(dropped.version) end, "it dropped table 'u'")
    support.raises("not_found", function() db:revert(0) end)
    support.raises("not_found", function() db:revert(99) end)
  end)

  it("passes over views", function()
    db:exec("CREATE VIEW v AS SELECT * FROM t")
    assert.are.equal(5, db:revert(t:update { set = { n = 5 }, all = true }.version).updated)
  end)

  it("empties a table that the commit made", function()
    local made = db:exec("CREATE TABLE v AS SELECT * FROM t")
    assert.are.equal(5, db:revert(made.version).deleted)
  end)
end)

it("a job says that it was reverted, for as long as the revert stands", function()
  local function job() return scratch.db:table("t"):insert({ id = 9 }, { job = "nine" }) end
  local first = job()
  assert.is_nil(job().reverted)
  local undo = t:revert(first.version)
  assert.are.same({ true, undo.version }, { job().replayed, job().reverted })
  local redo = t:revert(undo.version)
  assert.is_nil(job().reverted)
  db:revert(redo.version)
  db:clean { policy = "unreferenced" }
  scratch:reopen()
  assert.are.equal(undo.version, job().reverted)
end)
