local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

local ADDRESSED = { columns = { "id", "n", "ROW__ID" } }

for _, size in ipairs { 4, 2 * support.LARGE } do
  local first_half, second_half = { id = { le = size // 2 } }, { id = { gt = size // 2 } }

  describe(("with %d rows,"):format(size), function()
    local t, original
    before_each(function()
      t = scratch:counters("t", size) -- Versions 1 and 2.
      original = support.rows(t, "id", ADDRESSED)
    end)

    it("restore is a new commit with the old rows under their old ids, and history stays", function()
      t:update { set = { n = 1 }, where = first_half }
      t:delete { where = second_half }
      t:insert { id = size, n = 2 }
      local commit = t:restore({ version = 2 }, { message = "undo" })

      assert.are.equal(6, commit.version)
      assert.are.same({ size // 2, size // 2, 1 }, { commit.inserted, commit.updated, commit.deleted })
      assert.are.same(original, support.rows(t, "id", ADDRESSED))
      assert.are.same({}, support.collect(t:diff { from = 2 }))
      assert.are.equal(size // 2 + 1, #support.rows_at(t, 5))
      assert.are.equal("undo", t:history()[6].message)
      t:insert { id = 0 }
      assert.are.equal(size + 2, support.rows(t, "id", ADDRESSED)[1].ROW__ID)
    end)

    it("restore in a transaction replaces its earlier writes, and later ones build on it", function()
      t:delete { where = second_half }
      local commit = db:transaction(function(tx)
        local mine = tx:table("t")
        mine:overwrite(support.generate(1, size, function(id) return { id = -id } end))
        mine:add_column { name = "extra", type = "int" }
        support.raises("not_found", function() mine:restore { version = 0 } end)
        support.raises("invalid", function() mine:revert(3) end, "first write")
        assert.is_truthy(mine:get(-1))
        mine:restore { version = 2 }
        assert.are.same(original, support.rows(mine, "id", ADDRESSED))
        mine:delete { where = { id = 1 } }
      end)

      assert.are.same({ size // 2, 0, 1 }, { commit.inserted, commit.updated, commit.deleted })
      assert.are.same({ "insert", "delete", "restore" }, t:history()[4].operations)
      table.remove(original, 1)
      assert.are.same(original, support.rows(t, "id", ADDRESSED))
      assert.are.same({}, db:check())
    end)

    it("restore reaches across an overwrite, and outlives the version that it came from", function()
      t:overwrite { id = 1, n = 9 }
      db:tag("replaced")
      t:restore { version = 2 }
      t:expire { 1, 2 }
      db:clean()
      assert.are.same(original, support.rows(t, "id", ADDRESSED))
      t:restore { tag = "replaced" }
      assert.are.same({ { id = 1, n = 9 } }, support.rows(t))
    end)

    it("restore brings back a dropped column with its values, in rows that have changed since too", function()
      local schema = t:schema()
      t:drop_column("n")
      t:add_column { name = "n", type = "string" }
      local later_id = t:schema()[2].id
      t:update { set = { n = "later" }, where = first_half }
      db:compact()
      t:restore { version = 2 }
      assert.are.same(schema, t:schema())
      assert.are.same(original, support.rows(t, "id", ADDRESSED))

      t:add_column { name = "m", type = "string" }
      assert.are_not.equal(later_id, t:schema()[3].id)
      assert.are.equal(size, t:count { where = { m = { is_null = true } } })
    end)

    it("restore takes back a type change, which can then go another way", function()
      t:change_type("n", "string")
      local text = t:update { set = { n = "word" }, where = first_half }
      t:restore { version = 2 }
      assert.are.same(original, support.rows(t, "id", ADDRESSED))
      t:change_type("n", "decimal(12,2)")
      for _ = 1, 2 do
        assert.are.equal(size, t:count { where = { n = "0.00" } })
        local rows = support.rows_at(t, text.version, "id")
        assert.are.same({ "word", "0" }, { rows[1].n, rows[size].n })
        db:compact()
      end
    end)

    it("a dropped table keeps its history, and can be restored", function()
      local dropped = db:drop_table("t")
      assert.are.same({ 3, {} }, { dropped.version, db:tables() })
      support.raises("not_found", function() t:count() end)
      db = scratch:reopen()
      db:clean()
      do
        local before <close> = db:at { version = 2 }
        assert.are.equal(size, before:table("t"):count())
      end
      db:restore_table("t", 2)
      t = db:table("t")
      assert.are.same(original, support.rows(t, "id", ADDRESSED))
      assert.are.same({ 1, 2, 3, 4 }, support.versions(t))
      support.raises("not_found", function() support.rows_at(t, 3) end)
      support.raises("constraint", function() t:insert { id = 1 } end)
    end)

    it("revert undoes one commit, and keeps the later ones", function()
      local mistake = db:transaction(function(tx)
        tx:table("t"):update { set = { n = 1 }, where = first_half }
        tx:table("t"):delete { where = second_half }
        tx:table("t"):insert { id = -1 }
      end)
      t:insert { id = size + 1, n = 7 }
      db:compact()
      local undo = t:revert(mistake.version)

      assert.are.same({ size // 2, size // 2, 1 }, { undo.inserted, undo.updated, undo.deleted })
      table.insert(original, { id = size + 1, n = 7, ROW__ID = size + 2 })
      assert.are.same(original, support.rows(t, "id", ADDRESSED))
      support.raises("conflict", function() t:revert(mistake.version) end)
      t:revert(undo.version)
      assert.are.equal(size // 2 + 2, t:count())
    end)

    it("revert undoes an overwrite", function()
      t:revert(t:overwrite { id = 1, n = 9 }.version)
      assert.are.same(original, support.rows(t, "id", ADDRESSED))
    end)

    it("revert conflicts if one of the rows has changed since, or its key is taken", function()
      local updated = t:update { set = { n = 1 }, where = first_half }
      local deleted = t:delete { where = second_half }
      t:update { set = { n = 2 }, where = { id = 1 } }
      local last = t:insert { id = size }
      for _, version in ipairs { 2, updated.version, deleted.version } do
        support.raises("conflict", function() t:revert(version) end)
      end
      assert.are.equal(last.version, db:version())
    end)
  end)
end

describe("restore", function()
  it("keeps the table's name and properties", function()
    scratch:counters("t", 1):set { ["retention.policy"] = "last_n", ["retention.keep"] = "9" }
    db:rename_table("t", "u")
    db:table("u"):restore { version = 1 }
    assert.are.same({ { "u" }, 0 }, { db:tables(), db:table("u"):count() })
    assert.are.equal("9", db:table("u"):properties()["retention.keep"])
  end)

  it("refuses a version that is dropped or not there, and a point that is left out", function()
    local t = scratch:counters("t", 1)
    t:insert { id = 2 }
    t:expire { 2 }
    support.raises("expired", function() t:restore { version = 2 } end)
    support.raises("not_found", function() t:restore { version = 9 } end)
    support.raises("not_found", function() t:restore { version = 0 } end)
    support.raises("invalid", function() t:restore {} end)
    support.raises("not_found", function() db:restore_table("never", 1) end, "never")
    assert.are.equal(3, db:version())
  end)

  it("refuses a table that its own transaction has created or dropped", function()
    scratch:counters("t", 1)
    local tx <close> = db:begin()
    local new = tx:create_table("new", { columns = { { name = "id", type = "int" } } })
    support.raises("not_found", function() new:restore { version = 2 } end, "did not exist")
    tx:drop_table("t")
    support.raises("invalid", function() tx:restore_table("t") end, "dropped by this")
  end)

  it("brings a dropped table back over another of its name only from a given point", function()
    scratch:counters("t", 1)
    db:drop_table("t")
    scratch:create("t", { "word string" }):insert { word = "mine" }
    support.raises("exists", function() db:restore_table("t") end)
    db:restore_table("t", 2)
    assert.are.same({ { id = 1, n = 0 } }, support.rows(db:table("t")))
    assert.are.same({ { word = "mine" } }, support.rows_at(db:table("t"), 5))
  end)
end)

describe("revert", function()
  it("keeps the current columns", function()
    local t = scratch:counters("t", 2)
    local deleted = t:delete { where = { id = 1 } }
    t:rename_column("n", "m")
    t:change_type("m", "string")
    t:add_column { name = "extra", type = "int", default = 3 }
    t:revert(deleted.version)
    assert.are.same({ id = 1, m = "0", extra = 3 }, t:get(1))
  end)

  it("does not bring back a row that a new NOT NULL column would leave empty", function()
    local t = scratch:counters("t", 1)
    local deleted = t:delete { all = true }
    t:add_column { name = "must", type = "int", not_null = true }
    assert.has_error(function() t:revert(deleted.version) end)
    assert.are.equal(0, t:count())
  end)

  it("refuses a version that is no commit to this table, or that needs a dropped one", function()
    local t = scratch:counters("t", 1)
    scratch:counters("other", 1)
    local updated = t:update { set = { n = 1 }, all = true }
    support.raises("not_found", function() t:revert(4) end)
    support.raises("not_found", function() t:revert(99) end)
    t:expire { 2 }
    support.raises("expired", function() t:revert(updated.version) end)
    assert.are.equal(1, t:get(1).n)
  end)
end)
