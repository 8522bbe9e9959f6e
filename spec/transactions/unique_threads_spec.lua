local luv = require("luv")
local support = require("spec.support")

local THREADS, ADDRESSES = 3, 150

-- Claims every address under its own ids, and reads each back through the index.
local WORKER = [[
  local path, thread, addresses = ...
  local db <close> = require("lamina").open(path,
    { sync = false, maintenance_interval = false, busy_timeout = 60 })
  local users = db:table("users")
  for n = 1, addresses do
    local email = ("%d@example.org"):format(n)
    local ok, problem = pcall(users.insert, users, { id = thread * 1000 + n, email = email })
    assert(ok or problem.code == "constraint", problem)
    assert(users:count { where = { email = email } } == 1, email)
    assert(users:scan { order_by = "email", after = { email = ("%d"):format(n) }, limit = 1 }())
  end
]]

describe("a unique index under #threads", function()
  it("lets one writer have each value, while parts are merged and another index comes and goes", function()
    local dir <close> = support.temp_dir()
    local db <close> = support.open(dir, { busy_timeout = 60 })
    local users = db:create_table("users", {
      columns = { { name = "id", type = "int" }, { name = "email", type = "string" } },
      key = "id",
      indexes = { { columns = "email", unique = true } },
    })
    users:insert(support.generate(1, support.LARGE, function(n) return { id = -n, email = "old" .. n } end))

    local threads = support.generate(1, THREADS, function(thread)
      return luv.new_thread(function(source, outcome, ...)
        local ok, problem = pcall(load(source), ...)
        require("spec.support").write_file(outcome, ok and "" or tostring(problem))
      end, WORKER, dir:file("outcome" .. thread), dir:file("db"), thread, ADDRESSES)
    end)
    for _ = 1, 10 do
      users:create_index { name = "both", columns = { "email", "id" }, unique = true }
      db:compact()
      users:drop_index("both")
    end
    for number, thread in ipairs(threads) do
      thread:join()
      assert.are.equal("", support.read_file(dir:file("outcome" .. number)))
    end
    assert.are.equal(support.LARGE + ADDRESSES, users:count())
    assert.are.same({}, db:check())
  end)
end)
