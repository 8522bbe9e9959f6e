local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

-- Runs two changes to the table "t" in transactions that begin together, commits the first, and returns a
-- function that commits the second.
local function race(first, second)
  local late = db:begin()
  second(late:table("t"), late)
  db:transaction(function(tx) first(tx:table("t"), tx) end)
  return function() return late:commit() end
end

local function add(name, type, fields)
  local column = fields or {}
  column.name, column.type = name, type
  return function(t) t:add_column(column) end
end

local function call(method, ...)
  local arguments = table.pack(...)
  return function(t) t[method](t, table.unpack(arguments, 1, arguments.n)) end
end

for _, policy in ipairs { "hudi", "anything" } do
  describe("concurrent DDL under the policy `" .. policy .. "`", function()
    local t
    before_each(function()
      scratch:policy("conflict", "anything", "return function() return true end")
      t = scratch:create("t", { "a int", "b int" }, { properties = { ["conflict.policy"] = policy } })
    end)

    local function assert_refused(first, second, ...)
      local commit_second = race(first, second)
      local version, schema, rows = db:version(), t:schema(), support.rows(t)
      support.raises("schema_conflict", commit_second, ...)
      assert.are.same({ version, schema, rows }, { db:version(), t:schema(), support.rows(t) })
    end

    it("ends two type changes at the wider type, in either order", function()
      t:insert { a = 1, b = 2 }
      race(call("change_type", "a", "bigint"), call("change_type", "a", "string"))()
      race(call("change_type", "b", "string"), call("change_type", "b", "bigint"))()
      assert.are.same({ "a string", "b string" }, support.columns(t))
      assert.are.same({ { a = "1", b = "2" } }, support.rows(t))
    end)

    it("refuses two type changes of which neither widens to the other", function()
      assert_refused(call("change_type", "a", "bigint"), call("change_type", "a", "double"))
    end)

    it("makes one column of two equal adds, with the values that both wrote", function()
      local function add_and_fill(value)
        return function(mine)
          mine:add_column { name = "c", type = "int", default = 0 }
          mine:insert { a = value, c = value }
        end
      end
      race(add_and_fill(1), add_and_fill(2))()
      assert.are.same({ "a int", "b int", "c int" }, support.columns(t))
      assert.are.same({ { a = 1, c = 1 }, { a = 2, c = 2 } }, support.rows(t, "a"))
    end)

    for _, size in ipairs { 1, support.LARGE } do
      it(("keeps apart two new columns, each filled in %d rows"):format(size), function()
        local function add_and_fill(name, type, value)
          return function(mine)
            mine:add_column { name = name, type = type }
            mine:insert(support.generate(1, size, function() return { [name] = value } end))
          end
        end
        race(add_and_fill("c", "int", 7), add_and_fill("d", "string", "seven"))()
        for _ = 1, 2 do
          assert.are.equal(size, t:count { where = { c = 7, d = lamina.null } })
          assert.are.equal(size, t:count { where = { c = lamina.null, d = "seven" } })
          db:compact()
        end
      end)
    end

    it("refuses two adds of one name that differ", function()
      assert_refused(add("colour", "int"), add("colour", "string"), "colour")
      assert_refused(add("size", "int", { default = 1 }), add("size", "int", { default = 2 }), "size")
    end)

    it("refuses a name that would be used twice", function()
      assert_refused(add("total", "int"), call("rename_column", "a", "TOTAL"))
      assert_refused(call("rename_column", "a", "sum"), add("sum", "int"), "sum")
      assert_refused(call("rename_column", "sum", "same"), call("rename_column", "b", "same"), "same")
    end)

    it("refuses drops that would leave no column", function()
      assert_refused(call("drop_column", "a"), call("drop_column", "b"))
    end)

    it("refuses a row without a value for a new NOT NULL column", function()
      assert_refused(add("needed", "int", { not_null = true }), call("insert", { a = 1 }), "needed")
    end)

    it("refuses a new NOT NULL column for a row without a value", function()
      assert_refused(call("insert", { a = 1 }), add("needed", "int", { not_null = true }), "needed")
    end)

    it("does not take a new column for the dropped one whose name it has", function()
      assert_refused(function(theirs)
        theirs:drop_column("a")
        theirs:add_column { name = "a", type = "int" }
      end, call("change_comment", "a", "the old one"))
    end)

    it("refuses a write or a change to a table that is gone", function()
      local commit = race(function(_, tx) tx:drop_table("t") end, call("insert", { a = 1 }))
      local successor = scratch:create("t", { "a int", "b int" })
      support.raises("schema_conflict", commit)
      assert.are.equal(0, successor:count())
    end)

    it("follows a table that was renamed", function()
      local late <close> = db:begin()
      late:table("t"):insert { a = 1 }
      db:rename_table("t", "u")
      local successor = scratch:create("t", { "a int" })
      late:commit()
      assert.are.same({ 1, 0 }, { db:table("u"):count(), successor:count() })
    end)

    it("does not drop a table that has changed, or create one whose name has been taken", function()
      support.raises("conflict", race(call("insert", { a = 1 }), function(_, tx) tx:drop_table("t") end))
      local function create(_, tx) tx:create_table("u", { columns = { { name = "n", type = "int" } } }) end
      support.raises("conflict", race(create, create))
      assert.are.same({ "t", "u" }, db:tables())
    end)

    it("keeps both of two changes to the properties", function()
      race(call("set", { owner = "sales", tier = "gold" }), call("set", { region = "eu", tier = "tin" }))()
      local expected = { ["conflict.policy"] = policy, owner = "sales", region = "eu", tier = "tin" }
      assert.are.same(expected, t:properties())
    end)
  end)
end

describe("an update beside a restore that brings a column back", function()
  for _, policy in ipairs { "hudi", "relaxed" } do
    it("never loses the row's value in it, under " .. policy, function()
      local t = scratch:create("t", { "a int", "b int" }, { properties = { ["conflict.policy"] = policy } })
      local whole = t:insert { a = 1, b = 2 }
      t:drop_column("b")
      local commit = race(call("restore", whole.version), call("update", { set = { a = 5 }, all = true }))
      local committed, failure = pcall(commit)
      assert.is_true(committed or failure.code == "schema_conflict" or failure.code == "conflict")
      assert.are.same({ { a = committed and 5 or 1, b = 2 } }, support.rows(t))
    end)
  end
end)

describe("the default policy", function()
  local function rename(t) t:rename_column("n", "m") end

  for name, write in pairs {
    ["a load"] = function(_, tx) tx:load("t", scratch.dir:write("more.csv", "id,n\n5,5\n")) end,
    ["an overwrite"] = call("overwrite", { id = 5 }),
    ["an upsert that inserts"] = call("upsert", { id = 5 }),
    ["an upsert that updates"] = call("upsert", { id = 1, n = 1 }),
  } do
    it("refuses " .. name .. " beside a rename", function()
      scratch:counters("t", 1)
      support.raises("schema_conflict", race(rename, write), "actions such as rename")
    end)
  end

  it("looks at every commit since the snapshot, even one that has been cleaned away", function()
    local t = scratch:counters("t", 1, { ["retention.policy"] = "unreferenced" })
    local commit = race(rename, call("insert", { id = 5 }))
    local renamed = db:version()
    t:rename_column("m", "n")
    t:insert { id = 6 }
    db:clean()
    db:compact()
    support.raises("schema_conflict", commit, "version " .. renamed)
  end)

  it("has no say about other tables", function()
    scratch:counters("t", 1)
    scratch:counters("u", 1)
    assert.is_true(race(rename, function(_, tx) tx:table("u"):insert { id = 2 } end)().changed)
  end)
end)

describe("a policy", function()
  it("is asked once about each distinct pair, and never about two writes", function()
    scratch:policy("conflict", "once", [[
      local asked = {}
      return function(mine, theirs, context)
        local pair = ("%s %s, %s %s"):format(mine.kind, mine.column, theirs.kind, theirs.column)
        if asked[pair] or (mine.column == nil and theirs.column == nil) then
          return false, "asked about " .. pair
        end
        asked[pair] = true
        return context.table == "t" and theirs.version ~= nil
      end
    ]])
    local t = scratch:counters("t", 1, { ["conflict.policy"] = "once" })
    local late <close> = db:begin()
    late:table("t"):insert { id = 100 }
    late:table("t"):insert { id = 101 }
    for id = 2, 6 do
      t:change_comment("n", "draft " .. id)
      t:insert { id = id }
    end
    assert.are.equal(2, late:commit().inserted)
  end)

  it("that allows everything cannot waive the engine's checks", function()
    scratch:policy("conflict", "anything", "return function() return true end")
    scratch:counters("t", 1, { ["conflict.policy"] = "anything" })
    local update = call("update", { set = { n = 1 }, where = { id = 1 } })
    support.raises("conflict", race(update, update))
    support.raises("conflict", race(call("insert", { id = 2 }), call("insert", { id = 2 })))
  end)

  it("that is broken fails the commit, and changes nothing", function()
    for name, source in pairs {
      raises = "return function()\n  error('no')\nend",
      loops = "return function()\n  while true do end\nend",
      babbles = "return function()\n  return 'perhaps'\nend",
    } do
      scratch:policy("conflict", name, source)
      local t = scratch:counters("t", 1, { ["conflict.policy"] = name })
      support.raises("policy", race(add("m", "int"), call("insert", { id = 2 })), name)
      assert.are.equal(1, t:count())
      db:drop_table("t")
    end
  end)
end)

describe("a write under `relaxed`", function()
  for _, size in ipairs { 1, support.LARGE } do
    it(("of %d rows lands by column id, through renames, widenings and a drop"):format(size), function()
      local t = scratch:create("t", { "id int", "a int", "b int", "c int" }, {
        key = { "id" },
        properties = { ["conflict.policy"] = "relaxed" },
      })
      local rows = support.generate(1, size, function(id) return { id = id, a = 1, b = 2, c = 3 } end)
      race(function(theirs)
        theirs:rename_column("a", "spare")
        theirs:rename_column("b", "a")
        theirs:rename_column("spare", "b")
        theirs:change_type("id", "bigint")
        theirs:change_type("a", "decimal(12,2)")
        theirs:change_type("a", "string")
        theirs:drop_column("c")
        theirs:add_column { name = "c", type = "int" }
      end, call("insert", rows))()
      assert.are.same({ id = 1, a = "2.00", b = 1 }, t:get(1))
      assert.are.equal(size, t:count { where = { a = "2.00", c = lamina.null } })
    end)
  end
end)
