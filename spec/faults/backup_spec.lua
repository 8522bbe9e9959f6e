local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")
local workers = require("spec.threads.workers")

describe("a backup", function()
  it("under live writers, merges and cleaning shows one whole commit #threads", function()
    local scratch <close> = new_scratch()
    local db = scratch.db
    scratch:counters("accounts", 2, { ["retention.policy"] = "unreferenced" })
    scratch:create("transfers", { "worker int" })
    scratch:create("stop", { "now boolean" })

    local group <close> = workers.on(scratch.dir)
    for _ = 1, 2 do
      group:start(function(mine, number)
        repeat
          mine:transaction(function(tx)
            local accounts = tx:table("accounts")
            accounts:update { set = { n = accounts:get(number).n + 1 }, where = { id = number } }
            tx:table("transfers"):insert { worker = number }
          end)
          if number == 1 and mine:version() % 8 == 0 then
            mine:compact()
            mine:clean()
          end
        until mine:table("stop"):count() > 0
      end)
    end
    local _ <close> = setmetatable({}, { __close = function() db:table("stop"):insert { now = true } end })

    for round = 1, support.LONG and 100 or 4 do
      local path, before = scratch.dir:file("backup-" .. round), db:version()
      local deadline = os.time() + 120
      while db:version() < before + 5 do
        assert(os.time() < deadline, "the writers have stopped")
        require("luv").sleep(1)
      end
      db:backup(path)
      local copy <close> = lamina.open(path, { read_only = round % 2 == 0, maintenance_interval = false })
      assert.is_true(copy:version() >= before + 5 and copy:version() <= db:version())
      assert.are.same({}, copy:check())
      for number = 1, 2 do
        local transfers = copy:table("transfers"):count { where = { worker = number } }
        assert.are.equal(transfers, copy:table("accounts"):get(number).n)
      end
    end
    db:table("stop"):insert { now = true }
    group:results()
  end)

  it("shares no file with the database, and keeps its history and tags", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", support.LARGE)
    scratch.db:tag("full")
    t:delete { where = { id = { gt = 1 } } }
    local path = scratch.dir:file("backup")
    scratch:reopen():backup(path)
    assert.are.equal("", support.shell("find . -type f -links +1", { cwd = path }).stdout)
    local copy <close> = lamina.open(path, { read_only = true })
    assert.are.same(scratch.db:table("t"):history(), copy:table("t"):history())
    assert.are.equal(support.LARGE, #support.rows_at(copy:table("t"), { tag = "full" }))
  end)

  it("overwrites nothing", function()
    local scratch <close> = new_scratch()
    local file = scratch.dir:write("taken/file", "mine")
    for _, path in ipairs { scratch.dir:file("taken"), file, scratch.path } do
      support.raises("exists", function() scratch.db:backup(path) end)
    end
    assert.are.equal("mine", support.read_file(file))
  end)

  it("can be checked without room in `staging/`, even if its keys overflow a sort's memory #slow", function()
    local scratch <close> = new_scratch()
    local t = scratch:create("t", { "name string" }, { key = { "name" } })
    t:insert(support.generate(1, 4500, function(i) return { name = i .. ("x"):rep(8000) } end))
    local path = scratch.dir:file("copy")
    scratch.db:backup(path)
    assert(os.remove(path .. "/staging"))
    local copy <close> = lamina.open(path, { read_only = true })
    assert.are.same({}, copy:check())
  end)
end)
