local lamina = require("lamina")
local support = require("spec.support")

local DEFINITION = { columns = { { name = "n", type = "int" } } }

describe("opening", function()
  local dir
  before_each(function() dir = support.temp_dir() end)
  after_each(function() dir:close() end)

  it("makes an empty database in a missing or empty directory", function()
    local missing <close> = lamina.open(dir:file("new.db"))
    assert.are.same({ 0, {} }, { missing:version(), missing:tables() })
    local other <close> = support.temp_dir()
    local empty <close> = lamina.open(other.path)
    assert.are.same({}, empty:check())
  end)

  it("gathers no files from openings that only read", function()
    local path, most = dir:file("db"), 0
    for round = 1, 40 do
      local db <close> = lamina.open(path, { sync = false, maintenance_interval = false })
      if round == 1 then db:create_table("t", DEFINITION):insert { n = 7 } end
      assert.are.same({ { { n = 7 } }, {} }, { support.rows(db:table("t")), db:check() })
      most = math.max(most, #support.list(path .. "/store"))
    end
    assert.is_true(most < 30, most)
  end)

  it("refuses a file, and leaves it alone", function()
    local path = dir:write("notes.txt", "my notes")
    support.raises("invalid", function() lamina.open(path) end, "notes.txt")
    assert.are.equal("my notes", support.read_file(path))
  end)

  it("refuses a directory with other files in it, and adds none", function()
    dir:write("photos/cat.jpg", "meow")
    support.raises("invalid", function() lamina.open(dir:file("photos")) end, "photos")
    assert.are.same({ "cat.jpg" }, support.list(dir:file("photos")))
  end)

  it("refuses a newer format, and opens it again once it is understood", function()
    do
      local db <close> = support.open(dir)
      db:create_table("t", DEFINITION):insert { n = 1 }
    end
    local format = support.read_file(dir:file("db/FORMAT"))
    dir:write("db/FORMAT", "lamina 999\n")
    support.raises("invalid", function() support.open(dir) end, "999")
    dir:write("db/FORMAT", format)
    local db <close> = support.open(dir)
    assert.are.equal(1, db:table("t"):count())
  end)

  it("does not take a database that has lost its store for an empty one", function()
    do
      local db <close> = support.open(dir)
      db:create_table("t", DEFINITION)
    end
    assert(os.rename(dir:file("db/store"), dir:file("elsewhere")))
    assert.has_error(function() support.open(dir):close() end)
  end)

  it("refuses an unknown option or a wrong value, and creates nothing", function()
    support.raises("invalid", function() support.open(dir, { cache = 10 }) end, "cache")
    support.raises("invalid", function() support.open(dir, { busy_timeout = "long" }) end, "busy_timeout")
    support.raises("invalid", function() lamina.open(nil) end)
    assert.are.same({}, support.list(dir.path))
  end)

  it("shares one database among the spellings of its path", function()
    local first <close> = support.open(dir)
    local second <close> = lamina.open(dir:file("db/../db/"))
    first:create_table("t", DEFINITION):insert { n = 1 }
    first:close()
    assert.are.equal(3, second:table("t"):insert { n = 2 }.version)
  end)

  it("read-only creates nothing and writes nothing", function()
    support.raises("not_found", function() support.open(dir, { read_only = true }) end)
    assert.are.same({}, support.list(dir.path))
    do
      local db <close> = support.open(dir)
      db:create_table("t", DEFINITION):insert { n = 1 }
    end
    local db <close> = support.open(dir, { read_only = true })
    local t = db:table("t")
    for _, write in ipairs {
      function() t:insert { n = 2 } end,
      function() t:add_column { name = "m", type = "int" } end,
      function() t:expire { 1 } end,
      function() db:drop_table("t") end,
      function() db:tag("mine", 1) end,
      function() db:compact() end,
    } do
      support.raises("read_only", write)
    end
    assert.are.same({ { n = 1 } }, support.rows(t))
  end)

  it("in a second process is `locked` while the first holds the database, if it must hold it", function()
    local script = dir:write("second.lua", [[
      local opened, failure = pcall(require("lamina").open, ..., { busy_timeout = 0, if_held = "wait" })
      io.write(opened and "opened" or failure.code)
    ]])
    local db <close> = support.open(dir)
    assert.are.equal("locked", support.run("lamina-lua", { script, dir:file("db") }).stdout)
    db:close()
    assert.are.equal("opened", support.run("lamina-lua", { script, dir:file("db") }).stdout)
  end)

  it("after a killed process finds its commits, and nothing of its open transaction", function()
    local script = dir:write("killed.lua", [[
      local db = require("lamina").open(...)
      local t = db:create_table("t", { columns = { { name = "n", type = "bigint" } } })
      local rows = {}
      for i = 1, 150000 do
        rows[i] = { n = math.random(0) }
      end
      t:insert(rows)
      t:insert { n = 1 }
      local unfinished = db:begin()
      unfinished:table("t"):insert(rows)
      local reader = t:at { version = 2 }
      os.execute("kill -KILL $PPID")
      return unfinished, reader
    ]])
    assert.are.equal(128 + 9, support.run("lamina-lua", { script, dir:file("db") }).status)

    local db <close> = support.open(dir)
    assert.are.equal(150001, db:table("t"):count())
    assert.are.same({ 2 }, db:table("t"):expire { 2 })
    db:clean()
    assert.is_true(support.size(dir:file("db")) < 1.5 * 150000 * 8, "the unfinished rows are still on disk")
    assert.are.same({}, db:check())
  end)
end)
