-- What holds for every shipped policy of a kind. A new file in policies/ is picked up by itself.
local Fixture = require("spec.policies.fixture")
local support = require("spec.support")

-- Runs `check(properties, policies)` for each policy, and for a copy of its file under a user's name.
local function for_each(kind, promise, check)
  for _, name in ipairs(Fixture.shipped(kind)) do
    it(("%s %s"):format(name, promise), function()
      check(name, { [kind .. ".policy"] = name })
    end)
    it(("a copy of %s %s"):format(name, promise), function()
      local text = support.read_file(("policies/%s/%s.lua"):format(kind, name))
      check(name, { [kind .. ".policy"] = "copy" }, { [kind .. "/copy"] = text })
    end)
  end
end

describe("the retention policy", function()
  local KEEP = { age = "0 seconds", last_n = "1", tiered = "1 yearly" }

  for_each("retention", "spares what is in use, and changes no kept version",
    function(name, properties, policies)
      properties["retention.keep"] = KEEP[name]
      local f <close> = Fixture.new { properties = properties, policies = policies }
      assert.are.same({}, f.db:clean().dropped)
      f:commit(7)
      f.db:tag("release", 3)
      local reader <close> = f.t:at { version = 5 }

      local planned = f.db:clean { dry_run = true }
      assert.are.same({ 1, 2, 3, 4, 5, 6, 7, 8 }, f:versions())
      assert.are.same(planned, f.db:clean())
      assert.are.same(name == "keep_all" and { 1, 2, 3, 4, 5, 6, 7, 8 } or { 3, 5, 8 }, f:versions())
      assert.are.same({}, f.db:clean().dropped)

      assert.are.equal(4, reader:count())
      for _, version in ipairs(f:versions()) do
        local past <close> = f.t:at { version = version }
        assert.are.equal(version - 1, past:count())
      end
      assert.are.equal(8, f.db:version())
      assert.are.same({}, f.db:check())
    end)
end)

describe("the conflict policy", function()
  local KINDS = "add rename change_type change_comment drop insert update delete set reset"

  for _, name in ipairs(Fixture.shipped("conflict")) do
    it(name .. " answers every pair of operations, and gives a reason when it refuses", function()
      local policy = require("lamina.policies.conflict." .. name)
      for mine in KINDS:gmatch("%S+") do
        for theirs in KINDS:gmatch("%S+") do
          for column_id = 1, 2 do
            local admitted, reason = policy(
              { kind = mine, column = "a", column_id = 1 },
              { kind = theirs, column = "b", column_id = column_id, version = 2 },
              { now = 0, table = "t", properties = {} }
            )
            assert.is_boolean(admitted)
            assert.are.equal(admitted and "nil" or "string", type(reason))
          end
        end
      end
    end)
  end

  for_each("conflict", "lets a write commit beside a change of properties", function(_, properties, policies)
    local f <close> = Fixture.new { properties = properties, policies = policies }
    local writer <close> = f:writer()
    f.t:set { owner = "sales" }
    writer:commit()
    assert.are.equal(1, f.t:count())
  end)
end)

describe("the failed-writes policy", function()
  for_each("failed_writes", "leaves a live writer alone in a cleaning", function(_, properties, policies)
    local f <close> = Fixture.new { properties = properties, policies = policies }
    local writer <close> = f:writer()
    assert.are.equal(0, f.db:clean().rolled_back)
    assert.are.equal(0, f.db:clean { now = os.time() + 86400 * 30 }.rolled_back)
    assert.are.equal(1, writer:commit().inserted)
  end)

  for _, name in ipairs(Fixture.shipped("failed_writes")) do
    it(name .. " gives up on a silent write and on a stage that nobody publishes", function()
      local policy = require("lamina.policies.failed_writes." .. name)
      local now = 1e6
      local writes = {
        { id = 1, heartbeat_at = now - 119, finished = false },
        { id = 2, heartbeat_at = now - 121, finished = false },
        { id = 3, heartbeat_at = now - 86399, finished = true },
        { id = 4, heartbeat_at = now - 86401, finished = true },
      }
      assert.are.same({ 2, 4 }, policy(writes, { now = now, event = "clean", properties = {} }))
      local properties = { ["failed_writes.timeout"] = "1 min", ["failed_writes.staged_timeout"] = "2d" }
      assert.are.same({ 1, 2 }, policy(writes, { now = now, event = "clean", properties = properties }))
    end)
  end
end)

describe("the compaction policy", function()
  for_each("compaction", "changes no answer, and comes to rest", function(_, properties, policies)
    local f <close> = Fixture.new { properties = properties, policies = policies }
    for _ = 1, 5 do
      f:append(1500)
    end
    local loaded = f.db:version()
    f.t:delete { where = { id = { le = 1200 } } }
    local rows = support.rows(f.t, "id")

    f.db:clean()
    f.db:clean()
    local parts = f.t:parts()
    f.db:clean()
    assert.are.same(parts, f.t:parts())
    assert.are.same(rows, support.rows(f.t, "id"))
    local before <close> = f.t:at { version = loaded }
    assert.are.equal(7500, before:count())
    assert.are.same({}, f.db:check())
  end)
end)

describe("the commit policy", function()
  for_each("commit", "admits a described insert, and its own removal", function(_, properties, policies)
    local f <close> = Fixture.new { properties = properties, policies = policies }
    assert.are.equal(3, f:append(3, { message = "three" }).inserted)
    f.t:reset("commit.policy", { message = "enough" })
    assert.is_true(f.db:drop_table("t").changed)
  end)

  for_each("commit", "refuses a silent drop of the table, with a reason", function(_, properties, policies)
    local f <close> = Fixture.new { properties = properties, policies = policies }
    f:append(3, { message = "three" })
    local refusal = support.raises("constraint", function() f.db:drop_table("t") end)
    assert.is_nil(refusal.message:find("^the commit is refused"))
    assert.are.equal(3, f.t:count())
  end)
end)

describe("the merge policy", function()
  for_each("merge", "loses neither update", function(name, properties, policies)
    local f <close> = Fixture.new { properties = properties, policies = policies }
    f.t:add_column { name = "n", type = "int", default = 0 }
    f:append(1)
    for _, case in ipairs { { "note = 'mine'", name == "none" and 2 or 1 }, { "n = n + 1", 2 } } do
      local attempts = 0
      f.db:transaction(function(tx)
        attempts = attempts + 1
        tx:exec("UPDATE t SET " .. case[1])
        if attempts == 1 then f.db:exec("UPDATE t SET n = n + 1") end
      end)
      assert.are.equal(case[2], attempts)
    end
    assert.are.same({ id = 1, note = "mine", n = 3 }, f.t:get(1))
  end)
end)

describe("the expiry policy", function()
  for_each("expiry", "spares young rows, and comes to rest", function(name, properties, policies)
    properties["expiry.column"], properties["expiry.after"] = "at", "1 day"
    local f <close> = Fixture.new { properties = properties, policies = policies }
    f.t:add_column { name = "at", type = "timestamp" }
    f.t:insert { { id = 1, at = "2020-01-01" }, { id = 2, at = os.time() } }
    assert.are.same(f.db:clean { dry_run = true }, f.db:clean())
    local version = f.db:version()
    f.db:clean()
    assert.are.equal(version, f.db:version())
    assert.are.same(name == "none" and { 1, 2 } or { 2 }, support.pluck(support.rows(f.t, "id"), "id"))
  end)
end)
