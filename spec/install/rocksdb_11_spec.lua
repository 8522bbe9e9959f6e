-- Runs under `./dev test --rocksdb-11`, which also makes the ordinary build.
local lfs = require("lfs")
local support = require("spec.support")

local BUILDS = { system = lfs.currentdir() .. "/build/bin/", eleven = support.program("") }

-- Adds a part in a file of its own, a small part, tail entries and a tag, and drops a version.
local WRITE = [[
  local round = tonumber((...))
  db:exec("CREATE TABLE IF NOT EXISTS t (id bigint PRIMARY KEY, round int, text string)")
  local t, id = db:table("t"), round * 1000000
  for _, count in ipairs { 60000, 2000, 3 } do
    local last = id + count
    t:insert(function()
      id = id + 1
      return id <= last and { id = id, round = round, text = ("%x"):format(id * 0x9E3779B97F4A7C15) } or nil
    end)
  end
  local updated = t:update { set = { text = "changed" }, where = { id = 1000000 + round } }
  t:delete { where = { id = 1000100 + round } }
  db:tag("round_" .. round)
  t:expire { updated.version }
  if select(2, ...) == "crash" then os.execute("kill -KILL $PPID") end
]]

local DESCRIBE = [[
  assert(#db:check() == 0)
  for _, commit in ipairs(db:table("t"):history()) do
    local row = db:query(("SELECT count(*) AS n, sum(id) AS ids, max(text) AS text FROM t VERSION AS OF %d")
      :format(commit.version))[1]
    print(commit.version, row.n, row.ids, row.text)
  end
]]

local function lamina(build, dir, words, stdin)
  local program = support.quote(BUILDS[build] .. "lamina")
  return support.shell(program .. " " .. words, { cwd = dir.path, stdin = stdin })
end

local function ok(...)
  local result = lamina(...)
  assert.are.equal(0, result.status, result.stderr)
  return result.stdout
end

describe("the builds on RocksDB 11 and on the system's", function()
  it("really use different libraries", function()
    local function library(build)
      local linked = support.shell("ldd " .. support.quote(BUILDS[build] .. "../lib/liblamina.so")).stdout
      return linked:match("librocksdb%.so%.(%d+)%S* => /")
    end
    assert.are.equal("11", library("eleven"))
    assert.are_not.equal("11", assert(library("system")))
  end)

  for first, second in pairs { system = "eleven", eleven = "system" } do
    it(("take turns on a database that the %s build created, also after a crash"):format(first), function()
      local dir <close> = support.temp_dir()
      local writer, reader = first, second
      for round, ending in ipairs { "close", "close", "crash", "crash" } do
        local written = lamina(writer, dir, ("run db - %d %s"):format(round, ending), WRITE)
        assert.are.equal(ending == "crash" and 137 or 0, written.status, written.stderr)
        local counted = ok(reader, dir, "sql db 'SELECT count(*) AS n FROM t' --format csv")
        assert.are.equal(("n\n%d\n"):format(round * 62002), counted)
        assert.are.equal(ok(reader, dir, "run db -", DESCRIBE), ok(writer, dir, "run db -", DESCRIBE))
        writer, reader = reader, writer
      end
      local before = ok(first, dir, "run db -", DESCRIBE)
      ok(first, dir, "compact db")
      ok(first, dir, "backup db copy")
      assert.are.equal(before, ok(second, dir, "run copy -", DESCRIBE))
    end)

    it(("publish with the %s build what the other has staged"):format(first), function()
      local dir <close> = support.temp_dir()
      ok(first, dir, "load db t -", "n\n1\n")
      ok(first, dir, "publish db t -", ok(second, dir, "stage db t -", "n\n2\n"))
      assert.are.equal("n\n1\n2\n", ok(second, dir, "export db t"))
    end)
  end
end)
