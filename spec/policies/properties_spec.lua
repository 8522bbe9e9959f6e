local Fixture = require("spec.policies.fixture")
local duration = require("lamina.policies.duration")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

describe("a duration", function()
  it("is read in the usual spellings", function()
    for text, seconds in pairs {
      ["7 days"] = 604800, ["1 day"] = 86400, [" 1.5 Hours "] = 5400, ["30s"] = 30, ["2 min"] = 120,
      ["500 ms"] = 0.5, ["0 seconds"] = 0, ["2 weeks"] = 1209600, ["5 mins"] = 300, ["2 hrs"] = 7200,
    } do
      assert.are.equal(seconds, duration.seconds(text))
    end
  end)

  it("does not wrap around, however long", function()
    assert.is_true(duration.seconds("9223372036854775807 weeks") > 1e24)
  end)
end)

describe("a policy's property", function()
  local WRONG = {
    { ["retention.policy"] = "agee" },
    { ["retention.policy"] = "AGE" },
    { ["retention.policy"] = "" },
    { ["retention.policy"] = "../conflict/hudi" },
    { ["retention.policy"] = "age\0" },
    { ["conflict.policy"] = "age" },
    { ["failed_writes.policy"] = "lazy.lua" },
    { ["compaction.policy"] = "/etc/none" },
    { ["retention.keep"] = "a while" },
    { ["retention.policy"] = "age", ["retention.keep"] = "7" },
    { ["retention.policy"] = "age", ["retention.keep"] = "-7 days" },
    { ["retention.policy"] = "age", ["retention.keep"] = "7 m" },
    { ["retention.policy"] = "age", ["retention.keep"] = "1.2.3 days" },
    { ["retention.policy"] = "last_n", ["retention.keep"] = "0" },
    { ["retention.policy"] = "last_n", ["retention.keep"] = "2.5" },
    { ["retention.policy"] = "last_n", ["retention.keep"] = "7 days" },
    { ["retention.policy"] = "tiered", ["retention.keep"] = "7 daily, 3 dialy" },
    { ["retention.policy"] = "tiered", ["retention.keep"] = "7 daily, 3 daily" },
    { ["retention.policy"] = "tiered", ["retention.keep"] = "" },
    { ["failed_writes.timeout"] = "soon" },
    { ["failed_writes.staged_timeout"] = "24" },
    { ["hoodie.cleaner.policy.failed.writes"] = "NEVER" },
    { ["hoodie.cleaner.policy.failed.writes"] = "EAGER", ["failed_writes.policy"] = "lazy" },
    { ["insert.mode"] = "overwrite" },
  }

  it("is refused when it is set wrong, on a new table too", function()
    local f <close> = Fixture.new()
    for _, properties in ipairs(WRONG) do
      support.raises("invalid", function() f.t:set(properties) end)
      support.raises("invalid", function() f:create("new", properties) end)
    end
    assert.are.equal(1, f.db:version())
  end)

  it("is refused with a message that says what is wrong", function()
    local f <close> = Fixture.new()
    local function set(properties) return function() f.t:set(properties) end end
    support.raises("invalid", set { ["retention.policy"] = "agee" }, "retention/agee.lua", f.dir.path)
    support.raises("invalid", set { ["failed_writes.timeout"] = "soon" }, "failed_writes.timeout: 'soon'")
  end)

  it("is checked together with the ones that the table has", function()
    local f <close> = Fixture.new()
    f.t:set { ["retention.policy"] = "last_n", ["retention.keep"] = "5" }
    support.raises("invalid", function() f.t:set { ["retention.keep"] = "7 days" } end, "last_n")
    support.raises("invalid", function() f.t:set { ["retention.policy"] = "age" } end, "'5'")
    f.t:set { ["retention.policy"] = "age", ["retention.keep"] = "7 days" }
    assert.are.equal("age", f.t:properties()["retention.policy"])
  end)

  it("may hold anything for a policy of the user's", function()
    local f <close> = Fixture.new { policies = { ["retention/mine"] = "return function() return {} end" } }
    f.t:set { ["retention.policy"] = "mine", ["retention.keep"] = "moons" }
    f.t:set { ["retention.policy"] = "keep_all" }
    assert.are.same({ ["retention.policy"] = "keep_all", ["retention.keep"] = "moons" }, f.t:properties())
  end)

  it("is set and reset under Hudi's spelling", function()
    local f <close> = Fixture.new { properties = { ["hoodie.cleaner.policy.failed.writes"] = "EAGER" } }
    assert.are.same({ ["failed_writes.policy"] = "eager" }, f.t:properties())
    f.t:reset { "hoodie.cleaner.policy.failed.writes" }
    assert.are.same({}, f.t:properties())
  end)
end)

describe("a near miss of one of Lamina's properties", function()
  it("is refused on every route, with the name that was meant", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    for slip, meant in pairs {
      ["retention.kep"] = "retention.keep",
      ["Retention.Keep"] = "retention.keep",
      ["retention_keep "] = "retention.keep",
      ["commit.policies"] = "commit.policy",
      ["retention.kepe"] = "retention.keep",
      ["retnetion.polcy"] = "retention.policy",
      ["failed-writes.staged-timeout"] = "failed_writes.staged_timeout",
      ["hoodie.cleaner.policy.failed.write"] = "hoodie.cleaner.policy.failed.writes",
    } do
      for _, route in ipairs {
        function() t:set { [slip] = "365 days" } end,
        function() t:reset { slip } end,
        function() scratch:counters("u", 1, { [slip] = "365 days" }) end,
        function() scratch.db:exec(("ALTER TABLE t SET TBLPROPERTIES ('%s' = '1')"):format(slip)) end,
      } do
        support.raises("invalid", route, slip, ("did you mean '%s'?"):format(meant))
      end
    end
    t:set { ["retention.owner"] = "legal", ["retention.keep_tags"] = "all", policy = "none" }
    t:set { ["commit.max_rows"] = "100", ["commit.max_cost"] = "5", ["retention.step"] = "2" }
  end)

  it("can be reset where it has been stored", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    local txn <close> = scratch.db.session.connection.db:begin()
    txn:alter_table(t.id, { { kind = "set", name = "retention.kep", text = "1" } })
    txn:commit()
    t:set { owner = "sales" }
    t:reset { "retention.kep" }
    assert.are.same({ owner = "sales" }, t:properties())
  end)
end)
