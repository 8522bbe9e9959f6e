local support = require("spec.support")
local testing = require("lamina.testing")

-- A user's policy, with the directory that it is in.
local function own(kind, source)
  local dir = support.temp_dir()
  dir:write(kind .. "/own.lua", source)
  return testing.policy(kind, "own", { policy_path = dir.path }), dir
end

describe("lamina.testing", function()
  it("gives a retention policy the facts that a database gives it", function()
    local TELL = [[return function(versions, context)
      local facts = { context.now, context.table, context.properties.limit }
      for _, v in ipairs(versions) do
        facts[#facts + 1] = ("%s %s %s %s %s %s %s"):format(
          v.version, v.time, v.superseded_at, v.latest, v.readers, table.concat(v.tags), v.message)
      end
      error(table.concat(facts, "|"))
    end]]
    local policy, dir <close> = own("retention", TELL)
    local scratch <close> = testing.scratch { policy_path = dir.path }
    local t = scratch.db:create_table("t", {
      columns = { { name = "n", type = "int" } },
      properties = { limit = 3, ["retention.policy"] = "own" },
    }, { time = "2025-01-01" })
    scratch.db:tag("kept", t:insert({ n = 1 }, { time = "2025-01-02", message = "second" }).version)

    local real = support.raises("policy", function() scratch.db:clean { now = "2025-02-01" } end)
    support.contains(real.message, "kept second")
    assert.are.equal(real.message, support.raises("policy", function()
      policy({ { time = "2025-01-01" }, { time = "2025-01-02", message = "second", tags = { "kept" } } },
        { now = "2025-02-01", properties = { limit = 3 } })
    end).message)
  end)

  it("asks shipped policies of every kind, with the rest filled in", function()
    local keep_two = { properties = { ["retention.keep"] = 2 } }
    local last_n = testing.policy("retention", "last_n")
    assert.are.same({ 1, 5 }, last_n({ {}, { version = 5 }, {}, {} }, keep_two))
    assert.are.same({ 1 }, testing.policy("retention", "age") { { time = 0 }, { time = 1 }, {} })

    local hudi = testing.policy("conflict", "hudi")
    local drop = { kind = "drop", column = "a" }
    assert.is_true(hudi(drop, { kind = "drop", column = "b" }))
    assert.is_false((hudi(drop, drop)))
    support.contains(select(2, hudi("insert", drop)), "cannot evolution schema")

    local writes = { {}, { heartbeat_at = "2025-01-01" } }
    assert.are.same({ 2 }, testing.policy("failed_writes", "eager")(writes))
    assert.are.same({ 1, 2 }, testing.policy("failed_writes", "eager")(writes, { event = "commit" }))
    assert.are.same({ { 1, 2, 3, 4 } }, testing.policy("compaction", "balanced") { {}, {}, {}, {} })
  end)

  it("fails a policy that a database would fail", function()
    for _, case in ipairs {
      { "retention", "return function() return { io.read() } end", "retention/own.lua:1" },
      { "retention", "return function() while true do end end", "budget" },
      { "retention", "return function() return { 2 } end", "no version" },
      { "retention", "return function(versions) table.remove(versions) end", "read-only" },
      { "failed_writes", "return function() return { 2 } end", "not the id" },
      { "compaction", "return function() return { { 1, 1 } } end", "twice" },
    } do
      local policy, _ <close> = own(case[1], case[2])
      support.raises("policy", function() policy { {} } end, case[3])
    end
    support.raises("policy", function() testing.policy("retention", "missing") { {} } end, "missing")
  end)

  it("refuses a mistyped fact", function()
    local age, hudi = testing.policy("retention", "age"), testing.policy("conflict", "hudi")
    support.raises("invalid", function() testing.policy("retension", "age") end, "retension")
    support.raises("invalid", function() age { { mesage = "a" } } end, "mesage")
    support.raises("invalid", function() hudi("insert", "truncate") end, "truncate")
    support.raises("invalid", function() hudi("insert") end, "kind")
  end)

  it("removes a scratch database when it is closed", function()
    local scratch = testing.scratch()
    assert.is_true(support.exists(scratch.path .. "/FORMAT"))
    scratch:close()
    assert.is_false(support.exists(scratch.path))
  end)
end)
