-- Indexes that one process makes, uses or drops while another holds the database.
local new_child = require("spec.processes.child")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local raises = support.raises

local ROWS = 100000

describe("in a process that does not hold the database, an index #threads", function()
  local scratch, holder, db, t

  local function scattered(first, last)
    return support.generate(first, last, function(id) return { id = id, n = id * 7919 % 1000003 } end)
  end

  local function look_up(id, source)
    local before = db:stats().blocks_read
    local found = support.rows(source or t, "id", { where = { n = id * 7919 % 1000003 } })
    assert.are.same({ id }, support.pluck(found, "id"))
    return db:stats().blocks_read - before
  end

  before_each(function()
    scratch = new_scratch()
    scratch:counters("t", 1)
    scratch.db:close()
    holder = new_child(scratch.path)
    holder:run("db = lamina.open(path, { sync = false, maintenance_interval = false }) t = db:table('t')")
    db = scratch:reopen()
    t = db:table("t")
    t:insert(scattered(2, ROWS))
  end)

  after_each(function()
    local _ <close> = scratch
    holder:kill()
  end)

  it("is made, filled and used, also after the holder has died", function()
    local unindexed = look_up(5000)
    t:create_index { name = "by_n", columns = { "n" }, unique = true }
    assert.is_true(look_up(5000) < unindexed / 2)
    t:insert(scattered(ROWS + 1, 2 * ROWS))
    assert.is_true(look_up(ROWS + 5000) < unindexed / 2)
    raises("constraint", function() holder:run("t:insert { id = 0, n = 7919 * 2 }") end)
    local tx <close> = db:begin()
    tx:table("t"):insert(scattered(2 * ROWS + 1, 3 * ROWS))
    holder:kill()
    tx:commit()
    assert.is_true(look_up(2 * ROWS + 5000) < unindexed / 2)
  end)

  it("keeps two processes from making a duplicate together", function()
    holder:run("t:create_index { name = 'by_n', columns = { 'n' }, unique = true }")
    local tx <close> = db:begin()
    tx:table("t"):insert { id = -1, n = -1 }
    holder:run("t:insert { id = -2, n = -1 } tx = db:begin() tx:table('t'):insert { id = -3, n = -3 }")
    raises("conflict", function() tx:commit() end)
    t:insert { id = -4, n = -3 }
    raises("conflict", function() holder:run("tx:commit()") end)
  end)

  it("still answers for a view after the holder has dropped it and merged", function()
    holder:run("t:create_index { name = 'by_n', columns = { 'n' } }")
    local view <close> = t:at {}
    look_up(2, view)
    holder:run("t:drop_index('by_n') t:delete { where = { id = 70000 } } db:clean()")
    look_up(40000, view)
    holder:run("db:compact() db:clean()")
    look_up(70000, view)
  end)
end)
