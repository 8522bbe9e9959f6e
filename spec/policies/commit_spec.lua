local Fixture = require("spec.policies.fixture")
local lamina = require("lamina")
local support = require("spec.support")
local workers = require("spec.threads.workers")

-- A table `t` with the rows 1 to 3, and after them the commit policy `mine`, whose function has this body.
local function guarded(body)
  return Fixture.under("commit", "return function(commit, context)\n" .. body .. "\nend", 3)
end

-- The message with which the policy refuses.
local function told(action)
  return (support.raises("constraint", action).message:gsub(" %(the commit policy.*", ""))
end

describe("a commit policy", function()
  it("is asked on every route, and its refusal changes nothing", function()
    local f <close> = guarded("return false, 'closed for stocktaking'")
    local db, t, path = f.db, f.t, f.dir:file("db")
    local csv = f.dir:write("more.csv", "id,note\n9,nine\n")
    local stage <close> = lamina.stage(path, "t")
    stage:insert { id = 9 }
    local receipt, version = stage:finish(), db:version()
    local function attached(action)
      local other <close> = lamina.attach(path, f.open_options)
      action(other)
    end
    for route, action in pairs {
      insert = function() t:insert { id = 9 } end,
      upsert = function() t:upsert { id = 1, note = "x" } end,
      overwrite = function() t:overwrite {} end,
      update = function() t:update { set = { note = "x" }, all = true } end,
      delete = function() t:delete { all = true } end,
      large = function() f:append(support.LARGE) end,
      sql = function() db:exec("INSERT INTO t SELECT id + 10, note FROM t") end,
      sql_transaction = function() db:exec("BEGIN; DELETE FROM t; COMMIT") end,
      transaction = function() db:transaction(function(tx) tx:table("t"):insert { id = 9 } end) end,
      load = function() db:load("t", csv) end,
      sync = function() db:load("t", csv, { mode = "sync" }) end,
      publish = function() t:publish(receipt) end,
      restore = function() t:restore { version = 1 } end,
      revert = function() t:revert(2) end,
      drop_column = function() t:drop_column("note") end,
      drop_table = function() db:drop_table("t") end,
      rename_table = function() db:rename_table("t", "u") end,
      reset = function() t:reset("commit.policy") end,
      replace = function()
        db:transaction(function(tx)
          tx:drop_table("t")
          tx:create_table("t", { columns = { { name = "id", type = "int" } } })
        end)
      end,
      attached_load = function() attached(function(other) other:load("t", csv) end) end,
      attached_publish = function() attached(function(other) other:table("t"):publish(receipt) end) end,
    } do
      assert.are.equal("closed for stocktaking", told(action), route)
    end
    local command = support.run("lamina", { "load", path, "t", csv },
      { env = { LAMINA_POLICY_PATH = f.open_options.policy_path } })
    assert.are.equal(1, command.status)
    support.contains(command.stderr, "closed for stocktaking")
    assert.are.equal(version, db:version())
    assert.are.same({}, db:check())

    f:write_policy("commit/mine", "return function() return true end")
    assert.are.equal(1, t:publish(receipt).inserted)
  end)

  it("keeps the other tables of a refused transaction unchanged too", function()
    local f <close> = guarded("return false")
    local other = f:create("other")
    support.raises("constraint", function()
      f.db:transaction(function(tx)
        tx:table("other"):insert { id = 1 }
        tx:table("t"):insert { id = 9 }
      end)
    end, "mine", "table t")
    assert.are.equal(0, other:count())
    assert.are.equal(1, other:insert { id = 1 }.inserted)
  end)

  it("is not asked about what changes nothing, or about a job that is done", function()
    local f <close> = guarded("return commit.job == 'once' and commit.inserted == 1")
    assert.is_false(f.t:delete { where = { id = 99 } }.changed)
    f.t:insert({ id = 9 }, { job = "once" })
    assert.is_true(f.t:insert({ { id = 10 }, { id = 11 } }, { job = "once" }).replayed)
  end)

  it("judges neither the commit that sets it, nor the creation of its table", function()
    local f <close> = Fixture.new {
      policies = { ["commit/never"] = "return function() return false end" },
      properties = { ["commit.policy"] = "never" },
    }
    support.raises("constraint", function() f:append(1) end)
  end)

  it("is one of several, which must all admit", function()
    local f <close> = Fixture.new { properties = { ["commit.policy"] = "append_only, message_matches" } }
    support.raises("constraint", function() f:append(1) end, "needs a message")
    f:append(1, { message = "first" })
    support.raises("constraint", function() f.t:delete { all = true, message = "out" } end, "append-only")
    for _, names in ipairs { "append_only,nothing", "append_only,", "../x" } do
      support.raises("invalid", function() f.t:set { ["commit.policy"] = names } end, "commit policy")
    end
    f.t:set({ ["commit.policy"] = "none" }, { message = "free" })
    assert.are.equal(1, f.t:delete { all = true }.deleted)
  end)

  it("guards a reopened database, also from a program that lacks it, until a stand-in admits", function()
    local f <close> = guarded("return false")
    f.db:close()
    f.db = support.open(f.dir)
    support.raises("policy", function() f.db:table("t"):reset("commit.policy") end, "mine")
    f.db:close()
    f.dir:write("rescue/commit/mine.lua", "return function() return true end")
    f.db = support.open(f.dir, { policy_path = f.dir:file("rescue") .. ":" .. f.open_options.policy_path })
    assert.is_true(f.db:table("t"):reset("commit.policy").changed)
  end)

  it("makes the database one that a format 1 build refuses, which the other new kinds do not", function()
    local f <close> = Fixture.new { properties = { ["merge.policy"] = "columns", ["expiry.policy"] = "ttl" } }
    assert.are.equal("lamina 1\n", support.read_file(f.dir:file("db/FORMAT")))
    f.t:set { ["commit.policy"] = "append_only" }
    assert.are.equal("lamina 2\n", support.read_file(f.dir:file("db/FORMAT")))
  end)

  it("prints to standard error", function()
    local f <close> = guarded("print('rows', commit.inserted) return true")
    f.db:close()
    local result = support.run("lamina", { "sql", f.dir:file("db"), "INSERT INTO t VALUES (9, 'x')" },
      { env = { LAMINA_POLICY_PATH = f.open_options.policy_path } })
    support.contains(result.stderr, "rows\t1\n")
    assert.is_nil(result.stdout:find("rows\t"))
  end)
end)

describe("what a commit policy sees", function()
  local CHANGES = [[
    local function show(row) return row and row.id .. "=" .. tostring(row.note) or "-" end
    local lines = {}
    for change in commit:changes() do
      lines[#lines + 1] = ("%s %s %s"):format(change.op, show(change.before), show(change.after))
    end
    return context.properties.open == "yes", table.concat(lines, "; ")]]

  it("is the message, the job, the counts and the operations", function()
    local f <close> = guarded [[
      local facts = { commit.message, commit.job, commit.inserted, commit.updated, commit.deleted }
      for _, o in ipairs(commit.operations) do
        facts[#facts + 1] = o.column and ("%s:%s:%d"):format(o.kind, o.column, o.column_id) or o.kind
      end
      return false, table.concat(facts, " ")]]
    assert.are.equal("hello nightly 1 0 2 rename_table rename:note:2 insert delete", told(function()
      f.db:transaction(function(tx)
        local t = tx:table("t")
        t:insert { { id = 8 }, { id = 9 } }
        t:delete { where = { id = { any_of = { 1, 2, 8 } } } }
        t:rename_column("note", "remark")
        tx:rename_table("t", "u")
      end, { message = "hello", job = "nightly" })
    end))
  end)

  it("is the net change of each row", function()
    local f <close> = guarded(CHANGES)
    assert.are.equal("update 1=row 1 1=b; delete 2=row 2 -; insert - 9=nil", told(function()
      f.db:transaction(function(tx)
        local t = tx:table("t")
        t:upsert { { id = 1, note = "a" }, { id = 3, note = "row 3" }, { id = 8 }, { id = 9 } }
        t:update { set = { note = "b" }, where = { id = 1 } }
        t:delete { where = { id = { any_of = { 2, 8 } } } }
      end)
    end))
    local emptied = "delete 1=row 1 -; delete 2=row 2 -; delete 3=row 3 -"
    assert.are.equal(emptied .. "; insert - 1=new",
      told(function() f.t:overwrite { id = 1, note = "new" } end))
    assert.are.equal(emptied, told(function() f.db:drop_table("t") end))
    assert.are.equal(emptied, told(function() f.t:restore { version = 1 } end))
  end)

  it("is what a diff shows afterwards, for any mix of small and large statements #slow", function()
    local DIGEST = [[
      local digest, count = 0, 0
      for change in changes do
        local before, after = change.before or { id = 0 }, change.after or { id = 0 }
        digest, count = digest * 31 + #change.op + before.id * 7 + after.id + #(after.note or ""), count + 1
      end
      local summary = digest .. "/" .. count]]
    local f <close> = guarded("local changes = commit:changes()\n" .. DIGEST .. [[
      return commit.message == summary, summary]])
    local digest_of = load("local changes = ...\n" .. DIGEST .. " return summary")
    support.seed()
    for _ = 1, 12 do
      local steps = support.generate(1, math.random(3), function()
        local size = math.random(2) == 1 and 5 or support.LARGE
        return { math.random(4), math.random(3000), size, math.random(9) }
      end)
      local function work(tx)
        local t = tx:table("t")
        for _, step in ipairs(steps) do
          local kind, first, size, length = table.unpack(step)
          local note = ("x"):rep(length)
          local rows = support.generate(first, first + size, function(id) return { id = id, note = note } end)
          if kind == 1 then
            t:delete { where = { id = { ge = first, le = first + size } } }
          else
            t[kind == 2 and "overwrite" or "upsert"](t, rows)
          end
        end
      end
      local from = f.db:version()
      local admitted, refusal = pcall(f.db.transaction, f.db, work)
      if not admitted then
        local summary = assert(refusal.message:match("^%-?%d+/%d+"), refusal.message)
        f.db:transaction(work, { message = summary })
        assert.are.equal(summary, digest_of((f.t:diff { from = { version = from } })))
      end
    end
    assert.is_true(f.db:version() > 6)
  end)

  it("is the table before and after, and the others as the commit leaves them", function()
    local f <close> = guarded [[
      local function show(t)
        if not t then return "none" end
        local ids = {}
        for row in t:scan { columns = { "id" }, where = { id = { gt = 1 } }, limit = 2 } do
          ids[#ids + 1] = row.id
        end
        return ("%d %s %s %d %d"):format(t:count(),
          table.concat(ids, "+"), (t:get(2) or {}).note, #t:schema(),
          t:aggregate { select = { n = "sum(id)" }, where = function(row) return row.id % 2 == 1 end }[1].n)
      end
      return commit.message == "go",
        table.concat({ show(commit.before), show(commit.after), show(commit:table("OTHER")) }, " | ")]]
    assert.are.equal("3 2+3 row 2 2 4 | 3 3+5 nil 3 9 | 1 7 nil 2 7", told(function()
      f.db:transaction(function(tx)
        tx:exec("DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (5, 'x'); ALTER TABLE t ADD COLUMN n int")
        tx:exec("CREATE TABLE other (id int PRIMARY KEY, note string); INSERT INTO other VALUES (7, NULL)")
      end)
    end))
    assert.are.equal("3 2+3 row 2 2 4 | none | none", told(function() f.db:drop_table("t") end))
    f.db:drop_table("t", { message = "go" })
    assert.are.equal("none | 3 2+3 row 2 2 4 | none", told(function() f.db:restore_table("t") end))
  end)

  it("may be a value larger than its base budget of memory #slow", function()
    local f <close> = guarded("for change in commit:changes() do return false, '' .. #change.after.note end")
    assert.are.equal("67108864", told(function() f.t:insert { id = 9, note = ("x"):rep(64 << 20) } end))
  end)

  it("may be the first row of ever more scans", function()
    local f <close> = guarded [[
      local seen = 0
      for _ in commit:changes() do seen = seen + commit.before:scan()().id end
      return false, "" .. seen]]
    assert.are.equal("500", told(function() f:append(500) end))
  end)

  it("may be its changes several times at once", function()
    local f <close> = guarded [[
      local pairs_seen = {}
      for outer in commit:changes() do
        for inner in commit:changes() do
          pairs_seen[#pairs_seen + 1] = ("%s>%s"):format(outer.row_id ~= nil, inner.after.id)
        end
      end
      return false, table.concat(pairs_seen, " ")]]
    assert.are.equal("true>1 true>9 false>1 false>9", told(function()
      f.t:upsert { { id = 1, note = "new" }, { id = 9 } }
    end))
  end)

  it("adds to its budget", function()
    local f <close> = guarded("for _ in commit:changes() do for _ = 1, 5000 do end end return true")
    assert.are.equal(5000, f:append(5000).inserted)
  end)
end)

describe("a commit policy that is broken", function()
  for name, case in pairs {
    raises = { "error('oops')", "commit/mine.lua:2: oops" },
    loops = { "while true do end", "budget" },
    ["reads for ever"] = { "while true do for _ in commit.after:scan() do end end", "budget" },
    ["reads its changes for ever"] = { "while true do for _ in commit:changes() do end end", "budget" },
    ["answers nothing"] = { "", "true or false" },
    ["answers a number"] = { "return 1", "true or false" },
    ["writes"] = { "commit.after:insert { id = 7 } return true", "insert" },
    ["names no column"] = { "commit.after:count { where = { nope = 1 } }", "commit/mine.lua:2: ", "nope" },
    ["gives no key"] = { "commit.after:get(nil)", "commit/mine.lua:2: ", "nil" },
    ["forgets the colon"] = { "commit.table('t')", "commit:table" },
    ["nests a condition in itself"] = { "local w = {} w.id = w commit.after:count { where = w }", "nested" },
  } do
    it("changes nothing if it " .. name, function()
      local f <close> = guarded(case[1])
      local version = f.db:version()
      support.raises("policy", function() f:append(1) end, table.unpack(case, 2))
      assert.are.equal(version, f.db:version())
      assert.are.equal(0, f.db:stats().readers)
    end)
  end

  it("cannot use a table or a scan from an earlier call", function()
    for _, kept in ipairs { "function() return after:count() end", "commit:changes()" } do
      local f <close> = guarded(([[local after = commit.after
        if KEPT then KEPT() end
        KEPT = %s return true]]):format(kept))
      f:append(1)
      support.raises("policy", function() f:append(1) end, "earlier call")
    end
  end)
end)

describe("concurrent commits under a commit policy", function()
  local function begin(f, statement, options)
    local tx = f.db:begin(options)
    tx:exec(statement)
    return tx
  end

  for rule, case in pairs {
    ["a count"] = {
      "return commit.after:count() >= 2", "DELETE FROM t WHERE id = 1", "DELETE FROM t WHERE id = 2",
    },
    ["a filter"] = {
      "return commit.after:count { where = { note = 'boss' } } <= 1",
      "INSERT INTO t VALUES (8, 'boss')", "UPDATE t SET note = 'boss' WHERE id = 1",
    },
    ["an absent key"] = {
      "return not (commit.after:get(8) and commit.after:get(9))",
      "INSERT INTO t VALUES (8, '')", "INSERT INTO t VALUES (9, '')",
    },
    ["a sum"] = {
      "return commit.after:aggregate { select = { n = 'sum(id)' } }[1].n < 20",
      "INSERT INTO t VALUES (8, '')", "INSERT INTO t VALUES (9, '')",
    },
    ["the columns"] = {
      "return #commit.after:schema() <= 3",
        "ALTER TABLE t ADD COLUMN a int", "ALTER TABLE t ADD COLUMN b int",
    },
  } do
    for _, isolation in ipairs { "snapshot", "serializable" } do
      it(("cannot together break a rule about %s, under %s"):format(rule, isolation), function()
        local f <close> = guarded(case[1])
        local first <close> = begin(f, case[2], { isolation = isolation })
        local second <close> = begin(f, case[3], { isolation = isolation })
        first:commit()
        support.raises("conflict", function() second:commit() end)
        support.raises("constraint", function() f.db:exec(case[3]) end)
      end)
    end
  end

  it("never sell more than there is, though four threads race and merge #threads", function()
    local f <close> = Fixture.new { policies = { ["commit/stock"] = [[return function(commit)
      return commit.after:aggregate { select = { n = "sum(n)" } }[1].n >= 0
    end]] } }
    f.t:add_column { name = "n", type = "int" }
    f.t:insert { { id = 1, n = 50 }, { id = 2, n = 50 } }
    f.t:set { ["commit.policy"] = "stock", ["merge.policy"] = "counters", ["merge.counters"] = "n" }
    local group <close> = workers.on(f.dir)
    for _ = 1, 4 do
      group:start(function(db, number)
        local path = db.connection.path
        local options = { policy_path = path .. "/../policies", busy_timeout = 120 }
        local own <close> = require("lamina").open(path, options)
        local sale = { set = function(row) return { n = row.n - 1 } end, where = { id = number % 2 + 1 } }
        for sold = 0, 100 do
          local succeeded, problem = pcall(own:table("t").update, own:table("t"), sale)
          if not succeeded then return assert(problem.code == "constraint" and sold, problem) end
        end
      end)
    end
    local sold = group:results()
    assert.are.equal(100, sold[1] + sold[2] + sold[3] + sold[4])
    assert.are.equal(0, f.t:get(1).n + f.t:get(2).n)
  end)

  it("both stand if neither changes what the other's policy reads", function()
    local f <close> = guarded [[
      for change in commit:changes() do assert(commit.after:get(change.after.id)) end
      return commit.after:count { where = { note = "boss" } } == 0]]
    local slow <close> = begin(f, "INSERT INTO t VALUES (8, '')")
    f.db:exec("INSERT INTO t VALUES (9, ''); UPDATE t SET note = 'x' WHERE id = 1")
    slow:commit()
    assert.are.equal(5, f.t:count())
  end)

  it("meet the policy and the settings that were set after they began", function()
    local f <close> = Fixture.new()
    f:append(4)
    local deleting <close> = begin(f, "DELETE FROM t WHERE id = 1")
    local deleting_too <close> = begin(f, "DELETE FROM t WHERE id = 2")
    local last <close> = begin(f, "DELETE FROM t WHERE id = 3")
    f.t:set { ["commit.policy"] = "bounded_loss", ["commit.max_loss"] = "10%" }
    support.raises("constraint", function() deleting:commit() end, "from 4 rows to 3")
    f.t:set { ["commit.max_loss"] = "0.25" }
    deleting_too:commit()
    f.t:reset("commit.policy")
    last:commit()
  end)

  it("keep the conflict policy's answer, and pass an added column if no row was read", function()
    local f <close> = Fixture.new { properties = { ["commit.policy"] = "append_only" } }
    local first <close>, second = f:writer(), f:writer()
    f.t:add_column { name = "n", type = "int" }
    first:commit()
    f.t:drop_column("note")
    support.raises("schema_conflict", function() second:commit() end, "cannot evolution")
  end)
end)

describe("the shipped commit policy", function()
  local function under(name, properties)
    local f = Fixture.new()
    f:append(10)
    properties = properties or {}
    properties["commit.policy"] = name
    f.t:set(properties)
    return f
  end

  local function refuses(f, ...)
    for _, statement in ipairs { ... } do
      support.raises("constraint", function() f.db:exec(statement) end)
    end
  end

  it("append_only admits only new rows", function()
    local f <close> = under("append_only")
    refuses(f, "UPDATE t SET note = ''", "DELETE FROM t WHERE id = 1", "DROP TABLE t")
    support.raises("constraint", function() f.t:overwrite { id = 1 } end, "deletes 10")
    assert.are.equal(1, f.t:upsert { id = 11 }.inserted)
  end)

  it("compatible_schema admits only new columns and comments", function()
    local f <close> = under("compatible_schema")
    refuses(f, "ALTER TABLE t DROP COLUMN note", "ALTER TABLE t RENAME COLUMN note TO n", "DROP TABLE t",
      "ALTER TABLE t RENAME TO u")
    support.raises("constraint", function() f.t:change_type("id", "bigint") end,
      "column id cannot be retyped")
    f.t:add_column { name = "n", type = "int" }
    f.t:change_comment("n", "new")
    support.raises("constraint", function() f.t:restore { version = 2 } end, "column n cannot be dropped")
  end)

  it("message_matches wants its pattern, which is checked when it is set", function()
    local f <close> = under("message_matches", { ["commit.message_pattern"] = "^OPS%-%d+" })
    support.raises("constraint", function() f:append(1, { message = "see OPS-1" }) end, "^OPS%-%d+")
    local options = { message = "OPS-1 a]b (c) aa" }
    f:append(1, options)
    for pattern in ("x[a x% x(a x) x%1 x(%1) x%b( x%fa x[] x[^] x[a%]"):gmatch("%S+") do
      support.raises("invalid", function() f.t:set({ ["commit.message_pattern"] = pattern }, options) end)
    end
    for _, pattern in ipairs { "[]]", "[^]]", "[%]]b", "%b()", "%f[%w]OPS", "(a)%1", "()", "%(c%)", "" } do
      f.t:set({ ["commit.message_pattern"] = pattern }, options)
      f:append(1, options)
    end
  end)

  it("bounded_loss admits a loss up to its share", function()
    local f <close> = under("bounded_loss", { ["commit.max_loss"] = "0.3" })
    refuses(f, "DELETE FROM t WHERE id <= 4", "DROP TABLE t")
    assert.are.equal(3, f.t:delete { where = { id = { le = 3 } } }.deleted)
    assert.are.equal(7, f.t:overwrite(support.generate(1, 5, function(id) return { id = id } end)).deleted)
    for _, share in ipairs { "1.5", "-1", "half", "101%" } do
      support.raises("invalid", function() f.t:set { ["commit.max_loss"] = share } end, "share")
    end
  end)
end)
