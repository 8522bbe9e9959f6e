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

  it("gives a commit policy the facts that a database gives it", function()
    local policy, dir <close> = own("commit", [[return function(commit)
      local facts = { commit.message, commit.inserted, commit.updated, commit.deleted, commit.before:count(),
        commit.after:get(2).n, commit:table("u"):count { where = { x = { gt = 1 } } },
          tostring(commit:table("v")) }
      for _, operation in ipairs(commit.operations) do facts[#facts + 1] = operation.kind end
      for change in commit:changes() do facts[#facts + 1] = change.op .. change.after.n end
      return false, table.concat(facts, " ")
    end]])
    local scratch <close> = testing.scratch { policy_path = dir.path }
    scratch.db:exec [[CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 5);
      CREATE TABLE u (x int); INSERT INTO u VALUES (1), (2)]]
    local t, old, new, added = scratch.db:table("t"), { id = 1, n = 5 }, { id = 1, n = 6 }, { id = 2, n = 7 }
    t:set { ["commit.policy"] = "own" }

    local admitted, reason = policy {
      message = "hello",
      changes = { { before = old, after = new }, { after = added } },
      before = t,
      after = { new, added },
      tables = { u = { { x = 1 }, { x = 2 } } },
    }
    assert.are.same({ false, "hello 1 1 0 1 7 1 nil insert update update6 insert7" }, { admitted, reason })
    support.raises("constraint", function() t:upsert({ new, added }, { message = "hello" }) end, reason)
  end)

  it("asks merge and expiry policies, and shows the rows that would expire", function()
    local merged = testing.policy("merge", "columns")({ a = 1, b = 1 }, { a = 2, b = 1 }, { a = 1, b = 3 })
    assert.are.same({ a = 2, b = 3 }, merged)
    local ttl = testing.policy("expiry", "ttl")
    local context = { now = 100, properties = { ["expiry.column"] = "at", ["expiry.after"] = "1 minute" } }
    assert.are.same({ at = { lt = 40 } }, ttl(context))
    assert.are.same({ { at = 39 } }, select(2, ttl(context, { { at = 39 }, { at = 40 } })))
    assert.is_nil(testing.policy("expiry", "none")())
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
    for kind, case in pairs {
      commit = { "return function() return 'yes' end", "true or false" },
      merge = { "return function() return { 1 } end", "not a row" },
      expiry = { "return function() return { id = { about = 1 } } end", "about" },
    } do
      local policy, _ <close> = own(kind, case[1])
      support.raises("policy", function() policy({}, {}, {}) end, case[2])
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
