local Fixture = require("spec.policies.fixture")
local core = require("lamina.core")
local support = require("spec.support")

local UNREFERENCED = { ["retention.policy"] = "unreferenced" }
local OFTEN = { maintenance_interval = 0.005 }

local function eventually(condition)
  local deadline = os.time() + 60
  while not condition() do
    assert(os.time() < deadline, "the background thread never got there")
    core.sleep(2000)
  end
end

local function eventually_has(f, versions)
  eventually(function() return table.concat(f:versions(), " ") == versions end)
end

local function background_threads()
  local count = 0
  for _, task in ipairs(support.list("/proc/self/task")) do
    local file <close> = io.open("/proc/self/task/" .. task .. "/comm")
    count = count + (file and file:read("l") == "lamina-policies" and 1 or 0)
  end
  return count
end

describe("the background thread #threads", function()
  it("starts a round early for a busy writer #slow", function()
    local f <close> = Fixture.new { properties = UNREFERENCED, open = { maintenance_interval = 3600 } }
    f:commit(4096 - f.db:version())
    eventually_has(f, "4096")
  end)

  it("drops a version only after its last reader has gone", function()
    local f <close> = Fixture.new { properties = UNREFERENCED, open = OFTEN }
    f:commit(1)
    local first <close> = f.t:at {}
    local second <close> = f.db:begin()
    f:commit(2)
    eventually_has(f, "2 4")

    first:close()
    f:commit(1)
    eventually_has(f, "2 5") -- So a round has run since the first reader left.
    assert.are.equal(1, second:table("t"):count())

    second:rollback()
    eventually_has(f, "5")
    assert.are.same({}, f.db:stats().background_errors)
  end)

  it("gives the space of small parts back to the disk", function()
    local f <close> = Fixture.new { open = OFTEN }
    local function noise(id)
      return { id = id, note = ("%x%x%x"):format(math.random(0), math.random(0), math.random(0)) }
    end
    for _ = 1, 8 do
      f.t:overwrite(support.generate(1, 2000, noise))
    end
    local full = f.db:stats().disk_bytes
    f.t:set(UNREFERENCED)
    eventually(function() return f.db:stats().disk_bytes < full / 2 end)
  end)

  it("is no reader in a history, and does not hold a version back from clean", function()
    local f <close> = Fixture.new {
      properties = { ["retention.policy"] = "slow" },
      policies = { ["retention/slow"] = "return function() for _ = 1, 5e6 do end return {} end" },
      open = OFTEN,
    }
    for version = 1, 3 do
      eventually(function() return f.db:stats().readers > 0 end)
      assert.are.equal(0, f.t:history()[1].readers)
      f:commit(1)
      assert.are.same({ t = { version } }, f.db:clean { policy = "unreferenced" }.dropped)
    end
  end)

  it("applies the compaction and failed-writes policies", function()
    local f <close> = Fixture.new {
      properties = { ["failed_writes.policy"] = "at_clean" },
      policies = {
        ["failed_writes/at_clean"] = [[
          return function(writes, context)
            return context.event == "clean" and writes[1].job == "doomed" and { writes[1].id } or {}
          end]],
      },
      open = OFTEN,
    }
    for _ = 1, 4 do
      f:append(1100)
    end
    eventually(function() return f:open_parts() == 1 end)

    local writer <close> = f.db:begin { job = "doomed" }
    local t, id = writer:table("t"), 0
    eventually(function()
      id = id - 1
      return not pcall(t.insert, t, { id = id })
    end)
    support.raises("rolled_back", function() writer:commit() end)
    assert.are.equal(4400, f.t:count())
  end)

  it("reports a broken policy in stats until it is mended, and goes on with other tables", function()
    local f <close> = Fixture.new {
      properties = { ["retention.policy"] = "mine" },
      policies = { ["retention/mine"] = "return function()\nerror('oops') end" },
      open = OFTEN,
    }
    f:commit(1)
    f:create("later", UNREFERENCED):insert { id = 1 }
    eventually(function() return #f:versions("later") == 1 and #f.db:stats().background_errors > 0 end)
    assert.are.same(
      { "the retention policy of table t failed: retention/mine.lua:2: oops" },
      f.db:stats().background_errors
    )
    assert.are.same({ 1, 2 }, f:versions())

    f:write_policy("retention/mine", "return function() return { 1 } end")
    eventually(function() return #f.db:stats().background_errors == 0 end)
    eventually_has(f, "2")
  end)

  it("is shared by all who open the database, and ends with the last", function()
    collectgarbage()
    local before = background_threads()
    local f <close> = Fixture.new { properties = UNREFERENCED, open = OFTEN }
    local first = f.db
    f.db = support.open(f.dir, OFTEN)
    assert.are.equal(before + 1, background_threads())

    first:close()
    f.db:table("t"):insert { id = 1 }
    eventually_has(f, "2")
    f.db:close()
    eventually(function() return background_threads() == before end)
  end)

  it("is not started when it is turned off, or for a reader", function()
    collectgarbage()
    local before = background_threads()
    local f <close> = Fixture.new()
    local _ <close> = support.open(f.dir, { read_only = true, maintenance_interval = 0.005 })
    assert.are.equal(before, background_threads())
  end)

  -- Without the stop, the first would sleep for a day, and the second spin through 800 budgets.
  for situation, setup in pairs {
    asleep = "86400, 1",
    ["in a policy that loops"] = "0.001, 800",
  } do
    for ending, code in pairs { close = "db:close()", exit = "os.exit(0)", ["the script's end"] = "" } do
      it(("stops at %s while it is %s"):format(ending, situation), function()
        local dir <close> = support.temp_dir()
        dir:write("retention/spin.lua", "return function() while true do end end")
        local script = dir:write("script.lua", ([[
          local interval, tables = %s
          local options = { sync = false, maintenance_interval = interval, policy_path = "." }
          local db = require("lamina").open("db", options)
          local definition = {
            columns = { { name = "x", type = "int" } },
            properties = { ["retention.policy"] = "spin" },
          }
          db:transaction(function(tx)
            for number = 1, tables do
              tx:create_table("t" .. number, definition)
            end
          end)
          require("lamina.core").sleep(50000)
          %s]]):format(setup, code))
        local command = ("timeout 60 %s %s"):format(support.quote(support.program("lamina-lua")), script)
        assert.are.same({ status = 0, stdout = "", stderr = "" }, support.shell(command, { cwd = dir.path }))
      end)
    end
  end
end)

describe("a round among many tables", function()
  it("takes those that have changed, and the rest in turns", function()
    local f <close> = Fixture.new {}
    local TABLES = 150
    for number = 1, TABLES do
      local columns = { { name = "n", type = "int" } }
      f.db:create_table("t" .. number, { columns = columns, properties = UNREFERENCED })
    end
    local reader <close> = f.db:at {}
    f.db:transaction(function(tx)
      for number = 1, TABLES do tx:table("t" .. number):insert { n = number } end
    end)
    local round = require("lamina.policy.rounds")(f.db.connection.db, "")
    local asked = spy.on(require("lamina.policy.retention"), "decide")
    finally(function() asked:revert() end)
    local function tables_in_a_round()
      asked:clear()
      assert.are.equal("", round())
      return #asked.calls
    end
    assert.are.equal(TABLES + 1, tables_in_a_round())
    assert.are.equal(64 + 1, tables_in_a_round())

    reader:close()
    f.db:table("t150"):insert { n = 0 }
    assert.are.equal(1 + 65 + 1, tables_in_a_round())
    assert.are.equal(1, #f.db:table("t150"):history())
    tables_in_a_round()
    tables_in_a_round()
    for number = 1, TABLES do assert.are.equal(1, #f.db:table("t" .. number):history()) end
  end)
end)
