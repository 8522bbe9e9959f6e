local await = require("spec.processes.fixture").await
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

-- Nothing in it repeats, so that compression leaves its first copy in a chunk as it is.
local SECRET = "q7Zx9Kp2Wm5Ry8Ct"

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

local function is_in(path)
  return support.shell(("grep -rqsa %s %s"):format(SECRET, support.quote(path))).status == 0
end

local function fill(size, definition)
  local t = scratch:create("t", { "secret string", "id bigint", "n int" }, definition)
  t:insert(support.generate(1, size, function(id) return { id = id, n = id, secret = SECRET } end))
  return t
end

for _, size in ipairs { 3, 8192 + 5 } do
  describe(("a dropped column of %d rows #threads"):format(size), function()
    it("leaves the disk with the last version that had it", function()
      local t = fill(size, { key = { "id" }, indexes = { { name = "by_secret", columns = { "secret" } } } })
      t:update { set = { n = 0 }, where = { id = 1 } }
      db:tag("before")
      t:drop_index("by_secret")
      t:drop_column("secret")
      db:tag("after")
      t:delete { where = { id = 2 } }
      local after = support.rows_at(t, { tag = "after" }, "id")
      t:overwrite { id = 1, n = 1 }

      db:clean { policy = "unreferenced" }
      assert.are.equal(SECRET, support.rows_at(t, { tag = "before" }, "id")[size].secret)
      assert.is_true(is_in(scratch.path))

      db:untag("before")
      db:clean { policy = "unreferenced" }
      db:backup(scratch.dir:file("copy"))
      assert.is_false(is_in(scratch.path))
      assert.is_false(is_in(scratch.dir:file("copy")))
      local reopened <close> = scratch:reopen():table("t"):at { tag = "after" }
      assert.are.same(after, support.rows(reopened, "id"))
      assert.are.equal(size, reopened:get(size).n)
    end)

    for how, after_the_drop in pairs {
      ["its rows stay"] = function() end,
      ["its rows have been replaced"] = function(t) t:overwrite { id = 1 } end,
    } do
      it("leaves the disk in the background too, where " .. how, function()
        db = scratch:reopen { maintenance_interval = 0.01 }
        local t = fill(size)
        t:drop_column("secret")
        after_the_drop(t)
        assert.is_true(is_in(scratch.path))
        t:set { ["retention.policy"] = "unreferenced" }
        await(function() return not is_in(scratch.path) end)
      end)
    end

    it("leaves the disk in the background once a scan of its parts has ended", function()
      db = scratch:reopen { maintenance_interval = 0.01 }
      local t = fill(size)
      t:drop_column("secret")
      local next_row, _, _, scan <close> = t:scan()
      next_row()
      local merges = db:stats().merges
      await(function()
        t:expire { 1, 2 } -- A round that is still reading one of them keeps it.
        return db:stats().merges > merges
      end)
      db:clean()
      scan:close()
      await(function() return not is_in(scratch.path) end)
    end)

    it("may be the last that its rows were written with", function()
      local t = fill(size)
      t:add_column { name = "later", type = "int", default = 7 }
      for _, name in ipairs { "secret", "id", "n" } do
        t:drop_column(name)
      end
      db:clean { policy = "unreferenced" }
      assert.is_false(is_in(scratch.path))
      t = scratch:reopen():table("t")
      assert.are.equal(size, t:count { where = { later = 7 } })
      assert.are.equal(size, t:update { set = { later = 8 }, all = true }.updated)
      scratch.db:compact()
      assert.are.same({ later = 8 }, support.rows(t, "later")[size])
    end)
  end)
end

it("a column that a restore has brought back keeps its values", function()
  local t = fill(3)
  t:drop_column("secret")
  t:restore(2)
  db:clean { policy = "unreferenced" }
  assert.are.equal(3, t:count { where = { secret = SECRET } })
end)

it("a restore fails if its columns' values go before it commits", function()
  local t = fill(3)
  t:drop_column("secret")
  local tx <close> = db:begin()
  tx:table("t"):restore(2)
  db:clean { policy = "unreferenced" }
  support.raises("expired", function() tx:commit() end, "column 'secret'")
end)

it("a restore never reads a column whose values have gone", function()
  local t = fill(3)
  t:drop_column("secret")
  local tx <close> = db:begin()
  local restored = tx:table("t")
  restored:restore(2)
  local next_row, _, _, _ <close> = restored:scan()
  db:clean { policy = "unreferenced" }
  assert.are.equal(SECRET, next_row().secret)
  support.raises("expired", function() support.rows(restored) end, "column 'secret'")
end)
