local Fixture = require("spec.policies.fixture")
local support = require("spec.support")

-- A table that was created in 2020, as version 1, and has one more version for each time.
local function backfilled(properties, times, open)
  local f = Fixture.new { properties = properties, created = "2020-01-01", open = open }
  for _, time in ipairs(times) do
    f:append(1, type(time) == "table" and time or { time = time })
  end
  return f
end

local function policy(name, keep)
  return { ["retention.policy"] = name, ["retention.keep"] = keep }
end

describe("retention", function()
  it("keeps everything by default", function()
    local f <close> = backfilled(nil, { "2020-01-02", "2020-01-03" })
    assert.are.same({ dropped = {}, rolled_back = 0 }, f.db:clean())
    assert.are.same({ 1, 2, 3 }, f:versions())
  end)

  it("by age keeps every moment within the span readable", function()
    local f <close> = backfilled(policy("age", "7 days"), { "2020-01-02", "2020-03-01", "2020-03-20" })
    assert.are.same({ t = { 1 } }, f.db:clean { now = "2020-03-07 23:59:59.999999" }.dropped)
    local week_ago <close> = f.t:at { time = "2020-02-29 23:59:59.999999" }
    assert.are.equal(1, week_ago:count())
    week_ago:close()
    assert.are.same({ t = { 2 } }, f.db:clean { now = "2020-03-08" }.dropped)
    support.raises("expired", function() return f.t:at { version = 2 } end)
  end)

  it("by age keeps 7 days unless it is told", function()
    local f <close> = backfilled(policy("age"), { "2020-01-02", "2020-01-04" })
    assert.are.same({ t = { 1 } }, f.db:clean { now = "2020-01-10" }.dropped)
  end)

  it("of unreferenced versions waits for a scan, a pin and a transaction", function()
    local f <close> = Fixture.new { properties = policy("unreferenced") }
    f:commit(1)
    local pin <close> = f.db:at {}
    f:commit(1)
    local tx <close> = f.db:begin()
    f:commit(1)
    for row in f.t:scan() do
      if row.id == 1 then f:commit(1) end
      f.db:clean()
      assert.are.same({ 2, 3, 4, 5 }, f:versions())
    end
    tx:rollback()
    assert.are.same({ t = { 3, 4 } }, f.db:clean().dropped)
    pin:close()
    assert.are.same({ t = { 2 } }, f.db:clean().dropped)
  end)

  it("by last_n counts the table's own versions", function()
    local f <close> = Fixture.new { properties = policy("last_n", "3") }
    local other = f:create("other")
    for id = 1, 4 do
      f:commit(1)
      other:insert { id = id }
    end
    assert.are.same({ t = { 1, 3 } }, f.db:clean().dropped)
    assert.are.same({ 5, 7, 9 }, f:versions())
  end)

  it("by tiers keeps the last version of each period", function()
    local f <close> = backfilled(policy("tiered", "2 hourly, 2 daily, 3 monthly"), {
      "2020-01-31 23:59:59", -- 2: in the fourth month back
      "2020-02-01 00:00:00",
      "2020-02-20 00:00:00", -- 4: monthly
      "2020-04-30 12:00:00", -- 5: monthly, as March has no version
      "2020-05-01 12:00:00",
      "2020-05-02 08:00:00",
      "2020-05-02 09:00:00", -- 8: daily
      "2020-05-03 09:10:00",
      "2020-05-03 10:10:00",
      "2020-05-03 10:59:59.5", -- 11: hourly
      "2020-05-03 11:00:00",
      "2020-05-03 11:30:00", -- 13: the latest
    })
    f.db:clean { now = "2020-05-03 12:00:00" }
    assert.are.same({ 4, 5, 8, 11, 13 }, f:versions())
  end)

  it("by tiers starts a week on Monday, also across New Year", function()
    local times = { "2020-12-27", "2020-12-28", "2021-01-03", "2021-01-04" }
    local f <close> = backfilled(policy("tiered", "3 weekly"), times)
    f.db:clean()
    assert.are.same({ 2, 4, 5 }, f:versions())
  end)

  it("drops nothing under last_n or tiered until retention.keep is set", function()
    for _, name in ipairs { "last_n", "tiered" } do
      local f <close> = backfilled(policy(name), { "2020-01-02" })
      support.raises("policy", function() f.db:clean() end, "set retention.keep")
      assert.are.same({ 1, 2 }, f:versions())
    end
  end)

  it("goes on for a table that was dropped", function()
    local f <close> = Fixture.new { properties = policy("last_n", "2") }
    f:commit(2)
    f.db:drop_table("t")
    assert.are.same({ t = { 1, 2 } }, f.db:clean { table = "T" }.dropped)
    f.db:restore_table("t", 3)
    assert.are.equal(2, f.db:table("t"):count())
  end)

  it("by the example quarter_ends keeps those and audits", function()
    local f <close> = backfilled(policy("quarter_ends"), {
      "2020-02-01",
      "2020-03-15", -- 3: stands on 31 March
      "2020-04-01",
      { time = "2020-05-01", message = "Yearly Audit" }, -- 5
      "2020-06-01",
      "2020-06-30 23:59:59", -- 7
      "2020-10-01", -- 8 and 9: the current quarter
      "2020-10-02",
    }, { policy_path = "examples/policies" })
    f.db:clean { now = "2020-11-01" }
    assert.are.same({ 3, 5, 7, 8, 9 }, f:versions())
  end)
end)

describe("clean", function()
  it("can be kept to one table", function()
    local f <close> = Fixture.new { properties = policy("unreferenced") }
    f:create("other", policy("unreferenced")):insert { id = 1 }
    f:commit(1)
    assert.are.same({ other = { 2 } }, f.db:clean { table = "OTHER" }.dropped)
    assert.are.same({ 1, 4 }, f:versions())
    support.raises("not_found", function() f.db:clean { table = "missing" } end, "missing")
  end)

  it("takes another policy by name, file or function, and leaves the table's own in place", function()
    local f <close> = Fixture.new()
    f:commit(4)
    local file = f.dir:write("first.lua", "return function(versions) return { versions[1].version } end")
    assert.are.same({ t = { 1 } }, f.db:clean { policy = file, dry_run = true }.dropped)
    assert.are.same({ t = { 1 } }, f.db:clean { policy_file = file }.dropped)
    local function second(versions) return { versions[2].version } end
    assert.are.same({ t = { 3 } }, f.db:clean { policy = second }.dropped)
    assert.are.same({}, f.db:clean().dropped)
    assert.are.same({ t = { 2, 4 } }, f.db:clean { policy = "unreferenced" }.dropped)
  end)

  it("says what stays and why", function()
    local f <close> = Fixture.new { properties = policy("last_n", "2") }
    f:commit(4)
    f.db:tag("start", 1)
    local _ <close> = f.db:at { version = 3 }
    assert.are.same({
      { version = 1, reason = "tagged", tags = { "start" }, readers = 0 },
      { version = 3, reason = "read", tags = {}, readers = 1 },
      { version = 4, reason = "policy", tags = {}, readers = 0 },
      { version = 5, reason = "latest", tags = {}, readers = 0 },
    }, f.db:clean { explain = true }.kept.t)
  end)

  it("refuses wrong options", function()
    local f <close> = Fixture.new { properties = policy("unreferenced") }
    f:commit(1)
    for _, options in ipairs {
      { dryrun = true }, { dry_run = "no" }, { now = "soon" }, { policy = "../age" }, { table = 1 }, "t",
    } do
      support.raises("invalid", function() f.db:clean(options) end)
    end
    support.raises("policy", function() f.db:clean { policy = "missing" } end, "missing")
    support.raises("policy", function() f.db:clean { policy_file = f.dir:file("no.lua") } end, "no.lua")
    support.raises("policy", function() f.db:clean { policy_file = f.dir.path } end, f.dir.path)
    support.raises("policy", function() f.db:clean { policy = function() error("oops") end } end, "oops")
    assert.are.same({ 1, 2 }, f:versions())
  end)
end)
