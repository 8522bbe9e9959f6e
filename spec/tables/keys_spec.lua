local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

local function rows(first, last)
  return support.generate(first, last, function(id) return { id = id, n = id } end)
end

describe("a primary key", function()
  for _, stored in ipairs { 3, support.LARGE } do
    for _, written in ipairs { 3, support.LARGE } do
      it(("refuses a duplicate of one of %d rows among %d new ones"):format(stored, written), function()
        local t = scratch:counters("t", stored)
        local version, batch = db:version(), rows(10001, 10000 + written)
        table.insert(batch, 2, { id = stored })
        support.raises("constraint", function() t:insert(batch) end, tostring(stored))
        assert.are.equal(stored, t:count())
        assert.are.equal(version, db:version())
      end)
    end

    it(("refuses two rows with one key in a statement of %d"):format(stored), function()
      local t = scratch:counters("t", 1)
      for _, id in ipairs { 1, 2 } do
        local batch = rows(1, stored)
        table.insert(batch, { id = id })
        support.raises("constraint", function() t:upsert(batch) end)
        support.raises("constraint", function() t:overwrite(batch) end)
      end
      local batch = rows(2, stored)
      table.insert(batch, { id = 2 })
      support.raises("constraint", function() t:insert(batch) end)
      assert.are.same({ { id = 1, n = 0 } }, support.rows(t))
    end)

    it(("can be updated in all of %d rows at once, since a statement counts whole"):format(stored), function()
      local t = scratch:counters("t", stored)
      t:update { set = function(row) return { id = row.id + 1, n = row.id } end, all = true }
      assert.is_nil(t:get(1))
      assert.are.same({ id = 2, n = 1 }, t:get(2))
      assert.are.same({ id = stored + 1, n = stored }, t:get(stored + 1))
      support.raises("constraint", function() t:update { set = { id = 3 }, where = { id = 2 } } end)
      support.raises("constraint", function() t:update { set = { id = -1 }, all = true } end)
      assert.are.equal(stored, t:count())
    end)
  end

  it("is free again after a delete, for a row with a new row id", function()
    local t = scratch:counters("t", 1)
    t:delete { where = { id = 1 } }
    assert.is_nil(t:get(1))
    t:insert { id = 1, n = 5 }
    assert.are.same({ { ROW__ID = 2, n = 5 } }, support.rows(t, nil, { columns = { "ROW__ID", "n" } }))
  end)

  it("cannot be NULL or left out", function()
    local t = scratch:counters("t", 1)
    support.raises("constraint", function() t:insert { id = lamina.null, n = 1 } end, "id")
    support.raises("constraint", function() t:insert { n = 1 } end, "id")
    support.raises("constraint", function() t:upsert { n = 1 } end, "id")
    support.raises("constraint", function() t:update { set = { id = lamina.null }, all = true } end, "id")
  end)

  it("keeps apart composite keys whose parts run together alike", function()
    local t = scratch:create("t", { "a string", "b string", "n int" }, { key = { "a", "b" } })
    local keys = { { "ab", "" }, { "a", "b" }, { "", "ab" }, { "a\0", "b" }, { "a", "\0b" } }
    t:insert(support.generate(1, #keys, function(n) return { a = keys[n][1], b = keys[n][2], n = n } end))
    for _ = 1, 2 do
      for n, key in ipairs(keys) do
        assert.are.equal(n, t:get(key[1], key[2]).n)
      end
      assert.is_nil(t:get("a", ""))
      db:compact()
    end
  end)

  it("is found by any spelling of its value", function()
    for index, case in ipairs {
      { "decimal(6,2)", "1.50", 1.5 },
      { "timestamp", "2020-01-01 00:00:00", "2020-01-01T01:00:00+01:00" },
      { "bigint", 3, 3.0 },
      { "double", 0.0, -0.0 },
      { "double", 0 / 0, -(0 / 0) },
      { "boolean", false, false },
    } do
      local t = scratch:create("t" .. index, { "k " .. case[1], "n int" }, { key = { "k" } })
      t:insert { k = case[2], n = 1 }
      assert.are.equal(1, t:get(case[3]).n)
      support.raises("constraint", function() t:insert { k = case[3] } end)
    end
  end)

  it("is unique across partitions", function()
    local t = scratch:create("t", { "id int", "p string" }, { key = { "id" }, partition_by = { "p" } })
    t:insert { id = 1, p = "a" }
    support.raises("constraint", function() t:insert { id = 1, p = "b" } end)
    support.raises("constraint", function() t:overwrite({ id = 1 }, { partition = { p = "b" } }) end)
  end)

  it("has a limit on its size", function()
    local t = scratch:create("t", { "k string" }, { key = { "k" } })
    t:insert { k = ("k"):rep(8000) }
    support.raises("limit", function() t:insert { k = ("k"):rep(9000) } end)
  end)
end)

describe("get", function()
  it("refuses a key of the wrong length or type, and a table without one", function()
    local t = scratch:counters("t", 1)
    support.raises("invalid", function() t:get() end)
    support.raises("invalid", function() t:get(1, 2) end)
    support.raises("invalid", function() t:get("one") end)
    support.raises("invalid", function() scratch:create("log", { "id int" }):get(1) end, "key")
  end)
end)

describe("upsert", function()
  it("keeps the columns that it leaves out, and gives new rows their defaults", function()
    local t = scratch:create("t", {
      "id int",
      "name string",
      { name = "stock", type = "int", default = 10 },
    }, { key = { "id" } })
    t:insert { { id = 1, name = "tea", stock = 1 }, { id = 2, name = "jam", stock = 2 } }
    local commit = t:upsert { { id = 1, name = "mate" }, { id = 2, name = lamina.null }, { id = 3 } }

    assert.are.same({ 1, 2, 0 }, { commit.inserted, commit.updated, commit.deleted })
    assert.are.same(
      { { id = 1, name = "mate", stock = 1 }, { id = 2, stock = 2 }, { id = 3, stock = 10 } },
      support.rows(t, "id")
    )
  end)

  it("needs a key", function()
    support.raises("invalid", function() scratch:create("log", { "id int" }):upsert { id = 1 } end, "key")
  end)
end)
