-- Reading and undoing history while another process holds the database.
local new_child = require("spec.processes.child")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

describe("a process that does not hold the database #threads", function()
  local scratch, holder, db, t

  before_each(function()
    scratch = new_scratch()
    scratch:counters("t", 2)
    scratch.db:close()
    holder = new_child(scratch.path)
    holder:run("db = lamina.open(path, { sync = false, maintenance_interval = false }) t = db:table('t')")
    db = scratch:reopen()
    t = db:table("t")
  end)

  after_each(function()
    local _ <close> = scratch
    holder:kill()
  end)

  it("reverts a job in part, and reads a row's history", function()
    local function job()
      return t:update({ set = { n = 1 }, all = true }, { job = "ones", message = "ones" })
    end
    local first = job()
    holder:run("t:update { set = { n = 2 }, where = { id = 2 } }")
    local undo = db:revert(first.version, { changed = "skip", message = "back" })
    assert.are.same({ 1, 1, undo.version }, { undo.updated, undo.skipped, job().reverted })
    assert.are.same({ [2] = "ones", [3] = "back" }, support.pluck(t:row_history(1), "message"))
  end)

  it("reads on while the holder takes a dropped column off the disk", function()
    t:drop_column("n")
    local next_row, _, _, scan <close> = t:scan()
    holder:run("db:clean { policy = 'unreferenced' }")
    assert.are.same({ id = 1 }, next_row())
    scan:close()
    assert.are.same({ { id = 1 }, { id = 2 } }, support.rows(t, "id"))
  end)
end)
