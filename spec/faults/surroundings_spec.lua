-- What other programs and the system's settings do around a database.
local lamina = require("lamina")
local support = require("spec.support")

-- The modes of files do not hold for root until it gives up its capabilities.
local UNPRIVILEGED = support.shell("id -u").stdout == "0\n" and "setpriv --bounding-set=-all" or ""

local dir
before_each(function() dir = support.temp_dir() end)
after_each(function()
  os.execute("chmod -R u+rwx " .. support.quote(dir.path))
  dir:close()
end)

-- Runs a script after a shell's `prefix`, and returns what it prints.
local function run(prefix, source)
  local script = dir:write("script.lua", 'local lamina = require("lamina")\n' .. source)
  local command = ("%s %s %s"):format(prefix, support.quote(support.program("lamina-lua")), script)
  local result = support.shell(command, { cwd = dir.path })
  assert.are.same({ 0, "" }, { result.status, result.stderr })
  return result.stdout
end

describe("a database", function()
  it("is waited for as long as busy_timeout says, however many signals arrive", function()
    local _ <close> = support.open(dir)
    assert.are.equal("locked\n", run("", [[
      local uv = require("luv")
      uv.new_signal():start("sigusr1", function() end)
      local sender = io.popen(("echo $$; while kill -USR1 %d; do :; done"):format(uv.os_getpid()))
      local pid = sender:read("n")
      local started = uv.hrtime()
      local _, raised = pcall(lamina.open, "db", { busy_timeout = 0.5, if_held = "wait" })
      local waited = (uv.hrtime() - started) / 1e9
      uv.kill(pid, "sigkill")
      print(waited >= 0.49 and raised.code or waited)
    ]]))
  end)

  it("is created and backed up in a directory that may be entered but not listed", function()
    assert(os.execute(("cd %s && mkdir -p parent/db && chmod 311 parent"):format(support.quote(dir.path))))
    run(UNPRIVILEGED, [[
      assert(not io.open("parent"))
      lamina.open("parent/other"):close()
      local db <close> = lamina.open("parent/db")
      db:exec "CREATE TABLE t (n int); INSERT INTO t VALUES (1)"
      db:backup("parent/copy")
    ]])
    local copy <close> = lamina.open(dir:file("parent/copy"))
    assert.are.same({ { n = 1 } }, support.rows(copy:table("t")))
  end)

  it("is backed up with the rights and the umask of the caller, not the holder", function()
    local db <close> = support.open(dir)
    db:create_table("t", { columns = { { name = "n", type = "int" } } }):insert { n = 1 }
    assert(os.execute("mkdir -m 555 " .. support.quote(dir:file("closed"))))
    assert.are.equal("io\n", run("umask 027; " .. UNPRIVILEGED, [[
      local db <close> = lamina.attach("db")
      db:backup("copy")
      local written, raised = pcall(db.backup, db, "closed/copy")
      print(written or raised.code)
    ]]))
    assert.are.same({}, support.list(dir:file("closed")))
    assert.are.equal("750\n", support.shell("stat -c %a copy", { cwd = dir.path }).stdout)
    local copy <close> = lamina.open(dir:file("copy"))
    assert.are.same({ { n = 1 } }, support.rows(copy:table("t")))
  end)

  it("is held by any user of the group that shares it, and so is its backup", function()
    if UNPRIVILEGED == "" then return pending("only root can give files to another user") end
    run("umask 002;", [[
      local db <close> = lamina.open("db")
      db:exec("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
      db:backup("copy")
      lamina.open("copy"):close()
    ]])
    assert.are.equal(0, support.shell("chown -R 12345 db copy", { cwd = dir.path }).status)
    assert.are.equal("1\tfalse\n1\tfalse\n", run(UNPRIVILEGED, [[
      for _, path in ipairs { "db", "copy" } do
        local db <close> = lamina.attach(path)
        print(db:table("t"):delete({ all = true }).deleted, db:is_attached())
      end
    ]]))
  end)

  it("is followed by a reader that may write nothing", function()
    local db <close> = support.open(dir)
    db:create_table("t", { columns = { { name = "n", type = "int" } } }):insert { n = 1 }
    assert(os.execute("chmod -R a-w " .. support.quote(dir:file("db"))))
    assert.are.equal("1\tread_only\n", run(UNPRIVILEGED, [[
      local db <close> = lamina.attach("db", { busy_timeout = 0 })
      print(db:table("t"):count(), select(2, pcall(db.exec, db, "DELETE FROM t")).code)
    ]]))
    assert(os.execute("chmod -R u+w " .. support.quote(dir.path)))
    assert.are.equal(1, db:table("t"):count())
  end)

  it("is held with more parts than the process may open files #slow", function()
    assert.are.equal("300\t0\n", run("ulimit -n 256;", [[
      local options = { sync = false, maintenance_interval = false }
      local db = lamina.open("db", options)
      for n = 1, 10 do
        db:exec(("CREATE TABLE t%d (n int)"):format(n))
      end
      local receipts = {}
      for index = 0, 299 do
        local name = "t" .. index // 30 + 1
        local stage <close> = lamina.stage("db", name)
        stage:insert { n = index }
        receipts[name] = receipts[name] or {}
        table.insert(receipts[name], stage:finish())
      end
      for name, own in pairs(receipts) do
        db:table(name):publish(own)
      end
      db:backup("copy")
      db:close()
      db = lamina.open("copy", options)
      local rows, own_files = 0, {}
      for name in pairs(receipts) do
        for _ in db:table(name):scan() do rows = rows + 1 end
      end
      for n = 1, 100 do
        own_files[n] = assert(io.open("script.lua"))
      end
      print(rows, #db:check())
    ]]))
  end)
end)
