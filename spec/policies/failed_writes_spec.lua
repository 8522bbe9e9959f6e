local Fixture = require("spec.policies.fixture")
local support = require("spec.support")

local EAGER = { ["failed_writes.policy"] = "eager" }

local function with_policy(text)
  return Fixture.new {
    properties = { ["failed_writes.policy"] = "mine" },
    policies = { ["failed_writes/mine"] = text },
  }
end

describe("lazy", function()
  it("lets two concurrent writers commit, however short its timeout", function()
    local f <close> = Fixture.new { properties = { ["failed_writes.timeout"] = "0 seconds" } }
    local first <close>, second = f:writer(), f:writer()
    second:commit()
    first:commit()
    assert.are.equal(2, f.t:count())
  end)
end)

describe("eager", function()
  it("rolls back a concurrent writer", function()
    local f <close> = Fixture.new { properties = EAGER }
    local loser <close>, winner = f:writer(), f:writer()
    winner:commit()
    support.raises("rolled_back", function() loser:commit() end)
    assert.are.same({ { id = 2 } }, support.rows(f.t))
    assert.are.same({}, f.db:check())
  end)

  it("spares readers, and writers of other tables", function()
    local f <close> = Fixture.new { properties = EAGER }
    f:create("other", EAGER)
    local tx <close> = f.db:begin()
    assert.are.equal(0, tx:table("t"):count())
    tx:table("other"):insert { id = 1 }
    f:commit(1)
    assert.are.equal(1, tx:commit().inserted)
  end)

  it("rolls nobody back for a commit that is refused", function()
    local f <close> = Fixture.new { properties = EAGER }
    local refused <close> = f.db:begin()
    f:commit(1)
    refused:table("t"):insert { id = 1 }
    local bystander <close> = f:writer()
    support.raises("conflict", function() refused:commit() end)
    assert.are.equal(1, bystander:commit().inserted)
  end)

  it("does not let a writer that was rolled back take another with it", function()
    local f <close> = Fixture.new { properties = EAGER }
    local loser <close> = f:writer()
    f:commit(1)
    local later <close> = f:writer()
    support.raises("rolled_back", function() loser:commit() end)
    assert.are.equal(1, later:commit().inserted)
  end)
end)

describe("a user's failed-writes policy", function()
  local BY_JOB = [[
    return function(writes, context)
      local failed = {}
      for _, write in ipairs(writes) do
        assert(write.finished == false and write.started_at <= write.heartbeat_at)
        assert(math.abs(write.started_at - os.time()) < 600)
        if write.job == context.event then failed[#failed + 1] = write.id end
      end
      return failed
    end]]

  it("is told of the writes and the event", function()
    local f <close> = with_policy(BY_JOB)
    local at_commit <close> = f:writer { job = "commit" }
    local at_clean <close> = f:writer { job = "clean" }
    local spared <close> = f:writer()
    assert.are.equal(1, f.db:clean { dry_run = true }.rolled_back)
    assert.are.equal(1, f.db:clean().rolled_back)
    assert.are.equal(0, f.db:clean().rolled_back)
    spared:commit()
    support.raises("rolled_back", function() at_commit:commit() end)
    support.raises("rolled_back", function() at_clean:commit() end)
    assert.are.equal(1, f.t:count())
  end)

  it("rolls nothing back in a dry run", function()
    local f <close> = with_policy(BY_JOB)
    local writer <close> = f:writer { job = "clean" }
    f.db:clean { dry_run = true }
    assert.are.equal(1, writer:commit().inserted)
  end)

  it("that names a write it was not given fails the commit, and rolls back none", function()
    local f <close> = with_policy("return function(writes) return { writes[1].id, writes[1].id + 1 } end")
    local other <close> = f:writer()
    support.raises("policy", function() f:commit(1) end, "failed_writes/mine.lua:1")
    other:commit()
    assert.are.same({ { id = 1 } }, support.rows(f.t))
  end)
end)
