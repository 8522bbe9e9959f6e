local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

describe("an unfinished write", function()
  local function begin_insert(name, first, count)
    local tx = db:begin()
    tx:table(name):insert(support.generate(first, first + count - 1, function(id) return { id = id } end))
    return tx
  end

  for _, size in ipairs { 1, support.LARGE } do
    it(("of %d rows commits beside another under `lazy`, the default"):format(size), function()
      local t = scratch:counters("t", 1)
      local tx <close> = begin_insert("t", 10, size)
      t:insert { id = 2 }
      assert.are.equal(0, db:clean().rolled_back)
      tx:commit()
      assert.are.equal(size + 2, t:count())
    end)

    it(("of %d rows is rolled back by another's commit under `eager`"):format(size), function()
      local t = scratch:counters("t", 1, { ["failed_writes.policy"] = "eager" })
      local other = scratch:counters("other", 1)
      local tx <close> = begin_insert("t", 10, size)
      tx:table("other"):insert { id = 2 }
      t:insert { id = 2 }
      support.raises("rolled_back", function() tx:table("t"):insert { id = 3 } end)
      support.raises("rolled_back", function() tx:commit() end)
      assert.are.same({ 2, 1 }, { t:count(), other:count() })
    end)
  end

  it("is left alone by `eager` when it is on another table, or has only read", function()
    local t = scratch:counters("t", 1, { ["failed_writes.policy"] = "eager" })
    scratch:counters("other", 1)
    local elsewhere <close> = begin_insert("other", 2, 1)
    local reader <close> = db:begin()
    reader:table("t"):count()
    t:insert { id = 2 }
    reader:table("t"):insert { id = 3 }
    assert.is_true(elsewhere:commit().changed)
    assert.is_true(reader:commit().changed)
  end)

  it("obeys Hudi's spelling of the property", function()
    local t = scratch:counters("t", 1)
    t:set { ["hoodie.cleaner.policy.failed.writes"] = "EAGER" }
    assert.are.equal("eager", t:properties()["failed_writes.policy"])
    local tx <close> = begin_insert("t", 10, 1)
    t:insert { id = 2 }
    support.raises("rolled_back", function() tx:commit() end)
  end)

  it("is never too old for `lazy` while its writer lives", function()
    scratch:counters("t", 1, { ["failed_writes.timeout"] = "1 second" })
    local tx <close> = begin_insert("t", 10, 1)
    assert.are.equal(0, db:clean { now = os.time() + 3600 }.rolled_back)
    assert.is_true(tx:commit().changed)
  end)

  it("is rolled back by a cleaning whose policy names it, but not by a dry run", function()
    scratch:policy("failed_writes", "impatient", [[
      return function(writes, context)
        return context.event == "clean" and { writes[1].id } or {}
      end
    ]])
    local t = scratch:counters("t", 1, { ["failed_writes.policy"] = "impatient" })
    local tx <close> = begin_insert("t", 10, 1)
    assert.are.equal(1, db:clean { dry_run = true }.rolled_back)
    tx:table("t"):insert { id = 11 }
    assert.are.equal(1, db:clean().rolled_back)
    support.raises("rolled_back", function() tx:commit() end)
    assert.are.equal(1, t:count())
  end)
end)
