local lamina = require("lamina")
local support = require("spec.support")

local LARGE = support.LARGE
local COLUMNS = {
  { name = "id", type = "bigint" },
  { name = "email", type = "string" },
  { name = "team", type = "int" },
}
local BY_EMAIL = { name = "by_email", columns = { "email" }, unique = true }

local function people(first, last)
  return support.generate(first, last, function(n)
    return { id = n, email = n .. "@example.org", team = n % 7 }
  end)
end

describe("an index", function()
  local dir, db, users

  local function ids(source, where)
    return support.pluck(support.rows(source, "id", { where = where }), "id")
  end

  local function duplicate(action, value)
    local version = db:version()
    support.raises("constraint", action, "'by_email'", value)
    assert.are.equal(version, db:version())
  end

  local function blocks_read(source, where)
    local before = db:stats().blocks_read
    source:count { where = where }
    return db:stats().blocks_read - before
  end

  local function reopen()
    db:close()
    db = support.open(dir)
    users = db:table("users")
  end

  before_each(function()
    dir = support.temp_dir()
    db = support.open(dir)
    users = db:create_table("users",
      { columns = COLUMNS, key = "id", properties = { ["conflict.policy"] = "relaxed" } })
  end)

  after_each(function()
    local problems = db:check()
    db:close()
    dir:close()
    assert.are.same({}, problems)
  end)

  it("is part of the schema, and has its versions", function()
    local without = db:version()
    users:create_index(BY_EMAIL)
    users:create_index { columns = { "TEAM", "email" } }
    users:rename_column("team", "group")
    local unnamed = { name = "users_team_email_index", columns = { "group", "email" }, unique = false }
    local both = { BY_EMAIL, unnamed }
    local with = db:version()
    assert.are.same(both, db:create_table("copy", users:definition()):indexes())
    users:drop_index("BY_EMAIL")
    reopen()
    assert.are.same({ both[2] }, users:indexes())
    local early <close> = users:at { version = without }
    local late <close> = users:at { version = with }
    assert.are.same({ {}, both }, { early:indexes(), late:indexes() })
    local history = users:history()
    assert.are.same({ "create_index", "drop_index" },
      { history[2].operations[1], history[#history].operations[1] })
  end)

  it("is refused with the cause", function()
    users:create_index(BY_EMAIL)
    support.raises("exists", function() users:create_index { name = "By_Email", columns = "team" } end,
      "By_Email")
    support.raises("invalid", function() users:create_index { columns = "emial" } end, "emial")
    support.raises("invalid", function() users:create_index { name = "empty" } end, "needs a column")
    support.raises("invalid", function() users:create_index { columns = { "id", "id" } } end, "twice")
    support.raises("invalid", function() users:create_index { columns = "id", uniqe = true } end, "uniqe")
    support.raises("not_found", function() users:drop_index("other") end, "other")
    support.raises("invalid", function() users:drop_column("email") end, "by_email")
    support.raises("limit", function()
      db:transaction(function(tx)
        for n = 1, 64 do
          tx:table("users"):create_index { name = "i" .. n, columns = "team" }
        end
      end)
    end, "64")
  end)

  it("spares `where` the scan, rewrites no part, and outlasts merges and changes of type #slow", function()
    users:insert(support.generate(1, 30000, function(n)
      return { id = n, email = ("user.number.%d@example.org"):format(n), team = n * 7919 % 30011 }
    end))
    local one, few = { email = "user.number.77@example.org" }, { team = { ge = 7919, lt = 7920 } }
    local parts = users:parts()
    assert.are.same({ 4, 4 }, { blocks_read(users, one), blocks_read(users, few) })
    users:create_index(BY_EMAIL)
    users:create_index { columns = "team" }
    assert.are.same(parts, users:parts())
    local version = db:version()

    local function is_indexed(source)
      assert.are.same({ 1, 1 }, { blocks_read(source, one), blocks_read(source, few) })
      assert.are.same({ { 77 }, { 1 } }, { ids(source, one), ids(source, few) })
    end
    is_indexed(users)
    reopen()
    is_indexed(users)
    users:delete { where = { id = { gt = 29000 } } }
    users:insert { id = 0, email = "zero" }
    db:compact()
    is_indexed(users)
    do
      local past <close> = users:at { version = version }
      is_indexed(past)
    end
    users:change_type("team", "double")
    is_indexed(users)
    users:drop_index("by_email")
    assert.are.equal(4, blocks_read(users, one))
  end)

  it("finds values that only start to repeat after many that do not", function()
    users:create_index { columns = "email" }
    users:create_index { name = "by_team", columns = { "team", "email" }, unique = true }
    users:insert(support.generate(1, 3000, function(n)
      return { id = n, team = n // 300, email = ("somebody%03d"):format(n % 300) }
    end))
    reopen()
    for _, n in ipairs { 1, 129, 299, 300, 301, 1024, 1025, 3000 } do
      assert.are.same({ n }, ids(users, { team = n // 300, email = ("somebody%03d"):format(n % 300) }))
    end
    assert.are.same(support.generate(0, 9, function(n) return 300 * n + 7 end),
      ids(users, { email = "somebody007" }))
  end)

  it("finds the default in rows that are older than its column", function()
    users:insert(people(1, LARGE))
    db:transaction(function(tx)
      local mine = tx:table("users")
      mine:add_column { name = "plan", type = "string", default = "free" }
      mine:create_index { columns = { "plan", "id" } }
      mine:insert { id = 0, plan = "paid" }
    end)
    assert.are.same({ 1, 2 }, ids(users, { plan = "free", id = { lt = 3 } }))
    assert.are.same({ 0 }, ids(users, { plan = "paid" }))
    support.raises("constraint", function() users:create_index { columns = "plan", unique = true } end,
      "free")
  end)

  describe("that is unique", function()
    it("cannot be made over duplicates, and then leaves nothing behind", function()
      -- So little text needs no format 2 by itself.
      users:insert(support.generate(1, LARGE, function(n) return { id = n, email = n .. "@a.org" } end))
      users:insert { id = 0, email = "9@a.org" }
      duplicate(function() users:create_index(BY_EMAIL) end, "9@a.org")
      assert.are.same({}, users:indexes())
      assert.are.equal("lamina 1\n", support.read_file(dir:file("db/FORMAT")))
      users:delete { where = { id = 9 } }
      users:create_index(BY_EMAIL)
    end)

    it("names the least duplicate, wherever the keys are shared out #threads", function()
      local function email(n)
        return ("%06d"):format(n)
      end
      users:insert(support.generate(0, 65535, function(n) return { id = n, email = email(n) } end))
      local twice = { 0, 32767, 32768, 65535 }
      users:insert(support.generate(1, #twice, function(i) return { id = -i, email = email(twice[i]) } end))
      for i, n in ipairs(twice) do
        duplicate(function() users:create_index(BY_EMAIL) end, email(n))
        users:delete { key = -i }
      end
      users:create_index(BY_EMAIL)
    end)

    it("lets NULLs repeat, also beside other values", function()
      users:create_index { name = "by_email", columns = { "team", "email" }, unique = true }
      users:insert { { id = 1 }, { id = 2 }, { id = 3, team = 1 }, { id = 4, team = 1 } }
      users:insert { id = 5, email = "a\0" }
      users:insert(support.generate(6, LARGE, function(n) return { id = n, team = 1 } end))
      users:insert { { id = -1, team = 1, email = "a\0" }, { id = -2, team = 1, email = "a" } }
      duplicate(function() users:insert { id = 0, team = 1, email = "a" } end, "team = 1, email = ")
    end)

    for _, count in ipairs { 3, LARGE } do
      describe(("among %d rows"):format(count), function()
        before_each(function()
          users:create_index(BY_EMAIL)
          users:insert(people(1, count))
        end)

        it("refuses a duplicate from every kind of write", function()
          local clash, twins = people(count + 1, 2 * count), people(count + 1, 2 * count)
          clash[2].email, twins[2].email = "3@example.org", twins[1].email
          for _, method in ipairs { "insert", "upsert" } do
            duplicate(function() users[method](users, clash) end, "3@example.org")
            duplicate(function() users[method](users, twins) end, twins[1].email)
          end
          duplicate(function() users:overwrite(twins) end, twins[1].email)
          duplicate(function() users:update { set = { email = "3@example.org" }, where = { id = 1 } } end,
            "3@")
          duplicate(function() users:update { set = { email = "same" }, all = true } end, "same")
          duplicate(function() db:exec("INSERT INTO users SELECT -id, email, team FROM users") end, "@")
          local file = dir:write("more.csv", "id,email\n0,2@example.org\n2,2@example.org\n")
          duplicate(function() db:load("users", file, { mode = "sync" }) end, "2@example.org")
          users:overwrite(clash)
        end)

        it("lets rows exchange their values, and take those of deleted rows", function()
          db:exec(("UPDATE users SET email = (%d - id) || '@example.org'"):format(count + 1))
          assert.are.same({ count }, ids(users, { email = "1@example.org" }))
          db:transaction(function(tx)
            local mine = tx:table("users")
            mine:delete { all = true }
            mine:insert(people(1, count))
            duplicate(function() mine:insert { id = 0, email = "1@example.org" } end, "1@example.org")
          end)
        end)

        it("refuses staged duplicates, also of a stage that is older than the index", function()
          local function stage(rows)
            local staged <close> = lamina.stage(dir:file("db"), "users")
            staged:insert(rows)
            return staged:finish()
          end
          users:drop_index("by_email")
          local old = stage { { id = -1, email = "1@example.org" } }
          local new = stage { { id = -2, email = "new" } }
          users:create_index(BY_EMAIL)
          duplicate(function() users:publish(old) end, "1@example.org")
          duplicate(function() users:publish { new, stage { { id = -3, email = "new" } } } end, "new")
          users:publish(new)
          assert.are.same({ -2 }, ids(users, { email = "new" }))
        end)

        it("refuses a revert that brings a duplicate back", function()
          local deletion = users:delete { all = true }
          users:insert { id = 0, email = "2@example.org" }
          duplicate(function() users:revert(deletion.version) end, "2@example.org")
        end)

        it("is restored with the rows", function()
          local with = db:version()
          users:drop_index("by_email")
          local without = users:insert { id = 0, email = "1@example.org" }.version
          users:restore { version = with }
          duplicate(function() users:insert { id = 0, email = "1@example.org" } end, "1@example.org")
          users:restore { version = without }
          assert.are.same({ {}, { 0, 1 } }, { users:indexes(), ids(users, { email = "1@example.org" }) })
        end)

        -- Each pair is harmless alone, and makes a duplicate together.
        local function write(rows) return function(source) source:insert(rows) end end
        local function index(source) source:create_index(BY_EMAIL) end
        local function widen_and_index(source)
          source:add_column { name = "note", type = "string" }
          index(source)
        end
        local function widen_and_write(source)
          source:add_column { name = "other", type = "int" }
          source:insert { id = 0, email = "1@example.org" }
        end
        local many = people(count + 1, 2 * count)
        local RACES = {
          ["two inserts"] = { write(many), write { id = 0, email = many[2].email } },
          ["an insert and an update"] = {
            write { id = 0, email = "new" },
            function(source) source:update { set = { email = "new" }, where = { id = 1 } } end,
          },
          ["a new index and a copy of an old row"] =
          { index, write { id = 0, email = "1@example.org" }, new = true },
          ["a new index and two new rows"] =
          { index, write { { id = 0, email = "x" }, { id = -1, email = "x" } }, new = true },
          ["a new index and a write that both add a column"] =
          { widen_and_index, widen_and_write, new = true },
        }
        for name, race in pairs(RACES) do
          for first = 1, 2 do
            it(("lets only the first commit of %s (%d)"):format(name, first), function()
              if race.new then
                users:drop_index("by_email")
              end
              local winner <close> = db:begin()
              local loser <close> = db:begin()
              race[first](winner:table("users"))
              race[3 - first](loser:table("users"))
              winner:commit()
              db:compact()
              support.raises("conflict", function() loser:commit() end)
              support.raises("constraint", function()
                db:transaction(function(tx) race[3 - first](tx:table("users")) end)
              end, "by_email")
            end)
          end
        end

        it("is made beside a writer that has no duplicate", function()
          users:drop_index("by_email")
          local creation <close> = db:begin()
          local late <close> = db:begin()
          index(creation:table("users"))
          late:table("users"):insert(people(-count, -1))
          users:insert(many)
          creation:commit()
          late:commit()
          assert.are.same({ -2, count + 2 },
            ids(users, { email = { any_of = { "-2@example.org", many[2].email } } }))
          duplicate(function() users:insert { id = 0, email = "-1@example.org" } end, "-1@")
        end)
      end)
    end

    it("holds for a merged row", function()
      users:set { ["merge.policy"] = "columns" }
      users:create_index { name = "by_email", columns = { "email", "team" }, unique = true }
      users:insert { { id = 1, email = "a", team = 1 }, { id = 2, email = "b", team = 2 } }
      local function race(email, team)
        local tx <close> = db:begin()
        tx:table("users"):update { set = { email = email }, where = { id = 1 } }
        users:update { set = { team = team }, where = { id = 1 } }
        return tx:commit()
      end
      support.raises("constraint", function() race("b", 2) end, "by_email")
      race("c", 3)
      race("c", 4)
      assert.are.same({ id = 1, email = "c", team = 4 }, users:get(1))
    end)
  end)

  it("conflicts with a concurrent drop of its column, and with another index of its name", function()
    local dropping <close> = db:begin()
    local naming <close> = db:begin()
    dropping:table("users"):drop_column("email")
    naming:table("users"):create_index { name = "by_email", columns = "team" }
    users:create_index(BY_EMAIL)
    support.raises("schema_conflict", function() dropping:commit() end, "by_email")
    support.raises("schema_conflict", function() naming:commit() end, "by_email")
  end)
end)
