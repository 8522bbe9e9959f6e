local fixture = require("spec.processes.fixture")
local json = require("dkjson")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local function shell(scratch, script)
  local path = support.program(""):sub(1, -2) .. ":" .. os.getenv("PATH")
  return support.shell("set -e\n" .. script, { cwd = scratch.dir.path, env = { PATH = path } })
end

local function ok(scratch, script)
  local result = shell(scratch, script)
  assert.are.same({ 0, "" }, { result.status, result.stderr })
  return result.stdout
end

describe("while an application holds the database, the command line", function()
  it("stages, publishes and discards", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    fixture.csv(scratch, 2, 3)
    ok(scratch, [[
      lamina stage db t 2-3.csv --job j >a &
      echo 4 | lamina stage db t - --no-header --columns id >b
      wait
    ]])
    support.contains(shell(scratch, 'lamina publish db t "$(cat a)" ""').stderr, "empty")
    assert.are.equal("version 3: 3 inserted\n", ok(scratch, "cat a b | lamina publish db t -"))
    assert.is_true(json.decode(ok(scratch, "lamina publish db t $(cat a b) --format json")).replayed)
    assert.are.equal("discarded 1 of 2 segments\n",
      ok(scratch, "lamina discard db $(cat a) " .. fixture.stage(scratch, "t", 5, 5)))
    assert.are.same({ 1, 2, 3, 4 }, fixture.ids(t))
    assert.are.same({}, fixture.staged_files(scratch))
  end)

  it("follows the log", function()
    local scratch <close> = new_scratch()
    scratch:counters("t", 1)
    local printed = ok(scratch, [[
      mkfifo lines
      lamina log db t --follow --last 1 --format json >lines &
      follower=$!
      exec <lines
      for id in 2 3; do
        read -r line && echo "$line"
        lamina sql db "CREATE TABLE other$id (n int); INSERT INTO t (id) VALUES ($id)" >/dev/null
      done
      read -r line && echo "$line"
      kill $follower
    ]])
    local versions = {}
    for line in printed:gmatch("[^\n]+") do
      table.insert(versions, json.decode(line).version)
    end
    assert.are.same({ 2, 4, 6 }, versions)
    assert.are.equal(2, shell(scratch, "lamina log db --follow --to 1").status)
  end)

  it("waits for a stopped holder as long as --busy-timeout says #slow", function()
    local scratch <close> = new_scratch()
    scratch:counters("t", 1)
    scratch.db:close()
    local result = shell(scratch, [[
      mkfifo ready
      lamina-lua -e 'local db = require("lamina").open("db") print() io.flush() db:wait(2, 120)' >ready &
      holder=$!
      read -r _ <ready
      kill -STOP $holder
      lamina sql db "INSERT INTO t (id) VALUES (2)" --busy-timeout 0 || echo refused
      (sleep 6 && kill -CONT $holder) &
      lamina sql db "INSERT INTO t (id) VALUES (3)" --busy-timeout 120 >/dev/null
      wait
      lamina sql db "SELECT id FROM t ORDER BY id" --format csv
    ]])
    scratch:reopen()
    assert.are.equal("refused\nid\n1\n3\n", result.stdout)
    support.contains(result.stderr, "does not answer")
  end)

  it("reads a store that has more files than its soft limit on open files #slow", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    t:publish(support.generate(2, 31, function(id) return fixture.stage(scratch, "t", id, id) end))
    local script = "ulimit -Sn 30; lamina check db; lamina sql db 'SELECT sum(id) AS n FROM t' --format csv"
    assert.are.equal("ok\nn\n496\n", ok(scratch, script))
  end)

  it("stages files that the umask lets others of the group publish", function()
    local scratch <close> = new_scratch()
    scratch:counters("t", 1)
    fixture.csv(scratch, 2, 3)
    local script = "umask 002; TMPDIR= lamina stage db t 2-3.csv >receipt; stat -c %a db/staging/*"
    assert.are.equal("664\n664\n", ok(scratch, script))
  end)

  it("loads, tags, cleans, compacts, backs up and runs scripts", function()
    local scratch <close> = new_scratch()
    local t = scratch:counters("t", 1)
    fixture.csv(scratch, 2, 3)
    fixture.csv(scratch, 4, 4)
    scratch.dir:write("oldest.lua", "return function(versions) return { versions[1].version } end")
    ok(scratch, [[
      lamina load db t 2-3.csv 4-4.csv --mode overwrite
      lamina export db t | lamina load db u -
      lamina tag db loaded
      lamina clean db t --policy oldest.lua
      lamina compact db
      lamina backup db copy
    ]])
    assert.are.same({ 2, 3 }, support.versions(t))
    assert.are.same({ 2, 3, 4 }, fixture.ids(scratch.db:table("u")))
    assert.are.equal("3\n", ok(scratch, [[echo 'print(db:table("t"):count())' | lamina run db -]]))
    assert.are.equal("ok\n", ok(scratch, "lamina check copy"))
  end)
end)

describe("several files, beside a holder,", function()
  it("create or change their table in one commit, or not at all", function()
    local scratch <close> = new_scratch()
    fixture.csv(scratch, 1, 2)
    scratch.dir:write("wider.tsv", "id\tn\tnote\n3\t0\ta, b\n")
    scratch.dir:write("bad.csv", "id,n\n4,0\nfive,0\n")
    support.contains(shell(scratch, "lamina load db t 1-2.csv bad.csv").stderr, "bad.csv, line 3")
    assert.matches("^created t .*\nversion 1: 3 inserted\n$",
      ok(scratch, "lamina load db t 1-2.csv wider.tsv --evolve"))
    assert.are.equal("version 2: 3 inserted, 3 deleted\n",
      ok(scratch, "gzip wider.tsv; lamina load db t wider.tsv.gz - --evolve --mode overwrite <1-2.csv"))
    assert.are.same({ { id = 3, n = 0, note = "a, b" }, { id = 1, n = 0 }, { id = 2, n = 0 } },
      support.rows(scratch.db:table("t")))
    assert.are.same({}, fixture.staged_files(scratch))
  end)
end)

describe("loads that start at once on a missing database", function()
  it("all land", function()
    local scratch <close> = new_scratch()
    fixture.csv(scratch, 1, 10)
    assert.are.equal("n,versions\n40,4\n", ok(scratch, [[
      for each in 1 2 3 4; do lamina load new t 1-10.csv >/dev/null & done
      wait
      lamina sql new 'SELECT count(*) AS n, count(DISTINCT VERSION__ID) AS versions FROM t' --format csv
    ]]))
  end)
end)
