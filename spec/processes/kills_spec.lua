-- The four steps of a staged insert: write the segments, number them, move them, and publish their headers.
local fixture = require("spec.processes.fixture")
local lamina = require("lamina")
local new_child = require("spec.processes.child")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local TOMORROW = 25 * 3600

describe("a worker that is killed #fault_points", function()
  for _, point in ipairs { "stage.created", "stage.written", "stage.synced" } do
    it("at " .. point .. " leaves the table whole, and its files are reclaimed", function()
      local scratch <close> = new_scratch()
      local t = scratch:counters("t", 1)
      local worker <close> = new_child(scratch.path, { LAMINA_FAULT = point })
      support.raises("died", function()
        worker:run("local stage = lamina.stage(path, 't') stage:insert(rows(2, 9)) stage:finish()")
      end)
      worker:finish()
      t:insert { id = 2 }
      assert.are.equal(1, scratch.db:clean { now = os.time() + TOMORROW }.rolled_back)
      assert.are.same({ 1, 2 }, fixture.ids(t))
      assert.are.same({}, fixture.staged_files(scratch))
    end)
  end
end)

describe("a publisher that is killed #fault_points", function()
  local MOMENTS = {
    { "publish.claimed", "before it numbers the segments" },
    { "publish.linked:2", "as it moves the second" },
    { "commit.checked", "when all have moved" },
    { "publish.committed", "after the headers", committed = true },
  }
  for _, moment in ipairs(MOMENTS) do
    it(moment[2] .. " shows all or nothing, and a repeat publishes once", function()
      local scratch <close> = new_scratch()
      scratch:create("t", { "id bigint", "n int" })
      local receipts = { fixture.stage(scratch, "t", 1, 2), fixture.stage(scratch, "t", 3, 4) }
      scratch.db:close()
      local publisher <close> = new_child(scratch.path, { LAMINA_FAULT = moment[1] })
      publisher:start("lamina.open(path):table('t'):publish(...)", receipts)
      support.raises("died", function() publisher:result() end)
      publisher:finish()

      scratch.db = lamina.attach(scratch.path, { sync = false })
      local t = scratch.db:table("t")
      assert.are.equal(moment.committed and 4 or 0, t:count())
      local commit = t:publish(receipts)
      assert.are.same({ 2, 4 }, { commit.version, commit.inserted })
      assert.are.equal(moment.committed or false, commit.replayed)
      assert.are.same({ 1, 2, 3, 4 }, fixture.ids(t))
      scratch.db:clean()
      assert.are.same({}, fixture.staged_files(scratch))
    end)
  end
end)
