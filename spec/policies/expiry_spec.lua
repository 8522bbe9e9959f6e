local Fixture = require("spec.policies.fixture")
local luv = require("luv")
local support = require("spec.support")

-- A table `t` with the rows 1 to 4, and an expiry policy whose function has this body.
local function expiring(body, open)
  return Fixture.under("expiry", "return function(context) " .. body .. " end", 4, open)
end

local function ids(source)
  return support.pluck(support.rows(source, "id"), "id")
end

describe("an expiry policy", function()
  it("has its rows deleted by clean in one ordinary commit, and only counted by a dry run", function()
    local f <close> = expiring("return { id = { le = 2 } }")
    local version = f.db:version()
    assert.are.same({ t = 2 }, f.db:clean { dry_run = true }.expired)
    assert.are.equal(version, f.db:version())
    assert.are.same({ t = 2 }, f.db:clean().expired)
    assert.are.same({ t = 0 }, f.db:clean().expired)
    local history = f.t:history { from = { version = version + 1 } }
    assert.are.same({ 1, "expiry", 2 }, { #history, history[1].message, history[1].deleted })
    assert.are.same({ 3, 4 }, ids(f.t))
    assert.are.equal(4, #support.rows_at(f.t, { version = version }))
  end)

  it("may answer nil, or a function of the row", function()
    local f <close> = expiring("return context.now > 9 and function(row) return row.id % 2 == 0 end or nil")
    assert.are.same({ t = 0 }, f.db:clean { now = 9 }.expired)
    f.db:clean()
    assert.are.same({ 1, 3 }, ids(f.t))
  end)

  it("comes before retention, so one cleaning removes the rows from the history too", function()
    local f <close> = expiring("return { id = 1 }")
    f.t:set { ["retention.policy"] = "unreferenced" }
    f.db:clean()
    assert.are.same({ f.db:version() }, f:versions())
    assert.are.equal(3, f.t:count())
  end)

  it("is subject to the commit policies", function()
    local f <close> = expiring("return { id = 1 }")
    f.t:set { ["commit.policy"] = "append_only" }
    support.raises("constraint", function() f.db:clean() end, "append-only")
    assert.are.equal(4, f.t:count())
  end)

  it("leaves the only writer of an `eager` table alone", function()
    local f <close> = expiring("return { id = 1 }")
    f.t:set { ["failed_writes.policy"] = "eager" }
    local writer <close> = f:writer()
    f.db:clean()
    writer:commit()
    assert.are.same({ 2, 3, 4, 5 }, ids(f.t))
  end)

  it("is applied in the background #threads", function()
    local f <close> = expiring("return { id = { le = 3 } }", { maintenance_interval = 0.01 })
    for _ = 1, 6000 do
      if f.t:count() == 1 then break end
      luv.sleep(10)
    end
    assert.are.same({ 4 }, ids(f.t))
  end)

  it("is reported by the command", function()
    local f <close> = expiring("return { id = 1 }")
    f.db:close()
    local env = { env = { LAMINA_POLICY_PATH = f.open_options.policy_path } }
    local planned = support.run("lamina", { "clean", f.dir:file("db"), "--dry-run", "--format", "json" }, env)
    support.contains(planned.stdout, '"expired":{"t":1}')
    support.contains(support.run("lamina", { "clean", f.dir:file("db") }, env).stdout,
      "deleted 1 expired row of t")
  end)

  for name, case in pairs {
    raises = { "error('oops')", "oops" },
    loops = { "return function() while true do end end", "budget" },
    ["answers true"] = { "return true", "a where or nil" },
    ["answers an empty where"] = { "return { id = context.nothing }", "empty" },
    ["answers an empty condition"] = { "return { id = { lt = context.nothing } }", "empty" },
    ["names no column"] = { "return { nope = 1 }", "nope" },
    ["gives a wrong type"] = { "return { id = 'old' }", "old" },
  } do
    it("changes nothing, in any table, if it " .. name, function()
      local f <close> = expiring("return { id = 1 }")
      f:write_policy("expiry/broken", "return function(context) " .. case[1] .. " end")
      f:create("later", { ["expiry.policy"] = "broken" }):insert { id = 1 }
      local version = f.db:version()
      support.raises("policy", function() f.db:clean() end, "expiry/broken.lua", case[2])
      assert.are.equal(version, f.db:version())
    end)
  end
end)

describe("the expiry policy ttl", function()
  for type, values in pairs {
    timestamp = { "2025-01-10 11:59:59.999999", "2025-01-10 12:00:00" },
    date = { "2025-01-09", "2025-01-10" },
    bigint = { 1736510399, 1736510400 },
  } do
    it("deletes by a column of the type " .. type .. ", never early, and no NULL", function()
      local f <close> = Fixture.new()
      f.t:add_column { name = "at", type = type }
      f.t:insert { { id = 1, at = values[1] }, { id = 2, at = values[2] }, { id = 3 } }
      f.t:set { ["expiry.policy"] = "ttl", ["expiry.column"] = "AT", ["expiry.after"] = "10 days" }
      f.db:clean { now = "2025-01-20 12:00:00" }
      assert.are.same({ 2, 3 }, ids(f.t))
    end)
  end

  it("says what is wrong with its settings", function()
    local f <close> = Fixture.new { properties = { ["expiry.policy"] = "ttl" } }
    f:append(1)
    support.raises("policy", function() f.db:clean() end, "expiry.column")
    support.raises("invalid", function() f.t:set { ["expiry.after"] = "90" } end, "duration")
    f.t:set { ["expiry.after"] = "90 days", ["expiry.column"] = "note" }
    support.raises("policy", function() f.db:clean() end, "note")
  end)
end)

describe("a retention policy that reads rows", function()
  local EVEN = [[return function(versions)
    local dropped = {}
    for _, version in ipairs(versions) do
      local t = version:table()
      local first = t and t:scan()()
      if not first or t:count() % 2 == 0 then dropped[#dropped + 1] = version.version end
    end
    return dropped
  end]]

  it("finds no table in a version that was dropped meanwhile, and keeps the one that it reads", function()
    local f <close> = Fixture.new()
    f:commit(3)
    f.db:clean { policy = function(versions)
      local read, other = versions[2]:table(), versions[3]
      assert.are.same({ 3 }, f.t:expire { 2, 3 })
      assert.are.equal(1, read:count())
      assert.is_nil(other:table())
      return {}
    end }
  end)

  for form, policy in pairs { ["in its sandbox"] = "even", ["as a function"] = load(EVEN)() } do
    it("sees each version as it was, and holds none afterwards, " .. form, function()
      local f <close> = Fixture.new { policies = { ["retention/even"] = EVEN } }
      f:commit(4)
      f.db:drop_table("t")
      f.db:restore_table("t")
      assert.are.same({ t = { 1, 3, 5, 6 } }, f.db:clean { policy = policy }.dropped)
      assert.are.equal(0, f.db:stats().readers)
    end)
  end
end)
