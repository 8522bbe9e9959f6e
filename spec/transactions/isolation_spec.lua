local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

local LARGE = support.LARGE

local function rows(first, count)
  return support.generate(first, first + count - 1, function(id) return { id = id, n = 0 } end)
end

-- `size` rows that end at `last`, or start at `first`: ranges that meet in one row or not at all.
local function up_to(last, size) return { id = { gt = last - size, le = last } } end
local function from(first, size) return { id = { ge = first, lt = first + size } } end

local function total(t) return t:aggregate { select = { total = "sum(n)" } }[1].total end

local MIDDLE, BEYOND = LARGE, 10 * LARGE

for _, sizes in ipairs { { 1, 1 }, { 1, LARGE }, { LARGE, 1 }, { LARGE, LARGE } } do
  local theirs, mine = sizes[1], sizes[2]

  describe(("a write of %d rows after a concurrent one of %d"):format(mine, theirs), function()
    local t, tx
    before_each(function()
      t = scratch:counters("counters", 2 * LARGE, { ["retention.policy"] = "unreferenced" })
      tx = db:begin()
    end)

    local function assert_conflict()
      local version, sum, count = db:version(), total(t), t:count()
      support.raises("conflict", function() tx:commit() end, "counters")
      assert.are.same({ version, sum, count }, { db:version(), total(t), t:count() })
    end

    for _, pair in ipairs {
      { "update", "update" },
      { "update", "delete" },
      { "delete", "update" },
      { "delete", "delete" },
    } do
      it(("conflicts when its %s meets their %s in one row"):format(pair[1], pair[2]), function()
        local function change(target, method, where)
          target[method](target, { where = where, set = method == "update" and { n = 1 } or nil })
        end
        change(tx:table("counters"), pair[1], from(MIDDLE, mine))
        change(t, pair[2], up_to(MIDDLE, theirs))
        assert_conflict()
      end)
    end

    it("commits when the rows differ, even in one block that has been merged since", function()
      tx:table("counters"):update { set = { n = 1 }, where = from(MIDDLE + 1, mine) }
      t:update { set = { n = 1 }, where = up_to(MIDDLE, theirs) }
      db:compact()
      tx:commit()
      assert.are.same({ mine + theirs, 2 * LARGE }, { total(t), t:count() })
    end)

    it("conflicts when both create one key", function()
      tx:table("counters"):upsert(rows(BEYOND, mine))
      t:insert(rows(BEYOND - theirs + 1, theirs))
      assert_conflict()
    end)

    it("commits when the new keys differ, with row ids of its own", function()
      tx:table("counters"):insert(rows(BEYOND + 1, mine))
      t:insert(rows(BEYOND - theirs + 1, theirs))
      tx:commit()
      local row_ids = support.pluck(support.rows(t, "ROW__ID", { columns = { "ROW__ID" } }), "ROW__ID")
      assert.are.same(support.generate(1, 2 * LARGE + mine + theirs, function(i) return i end), row_ids)
    end)

    it("conflicts although cleaning and compaction have passed over the other commit", function()
      tx:table("counters"):update { set = { n = 1 }, where = from(MIDDLE, mine) }
      local other = t:delete { where = up_to(MIDDLE, theirs) }
      t:insert { id = BEYOND }
      assert.are.same({ 1, other.version }, db:clean().dropped.counters)
      db:compact()
      db:clean()
      assert_conflict()
    end)

    it("fails as an overwrite, which would lose the other", function()
      tx:table("counters"):overwrite(rows(1, mine))
      t:insert(rows(BEYOND, theirs))
      assert_conflict()
    end)

    it("lands as an append on top of an overwrite", function()
      tx:table("counters"):insert(rows(BEYOND, mine))
      t:overwrite(rows(1, theirs))
      tx:commit()
      assert.are.equal(mine + theirs, t:count())
    end)

    it("conflicts as an append with an overwrite that took its key", function()
      tx:table("counters"):insert(rows(BEYOND, mine))
      t:overwrite(rows(BEYOND, theirs))
      assert_conflict()
    end)

    it("conflicts as an update with an overwrite", function()
      tx:table("counters"):update { set = { n = 1 }, where = from(1, mine) }
      t:overwrite(rows(1, theirs))
      assert_conflict()
    end)

    for _, isolation in ipairs { "snapshot", "serializable" } do
      local verb = isolation == "serializable" and "refuses" or "allows"
      local function finish()
        if isolation == "serializable" then
          assert_conflict()
        else
          assert.is_true(tx:commit().changed)
        end
      end

      it(("%s write skew under %s"):format(verb, isolation), function()
        tx = db:begin { isolation = isolation }
        assert.are.equal(0, tx:table("counters"):get(MIDDLE).n)
        tx:table("counters"):update { set = { n = 1 }, where = from(MIDDLE + 1, mine) }
        t:update { set = { n = 1 }, where = up_to(MIDDLE, theirs) }
        finish()
      end)

      it(("%s a phantom under %s"):format(verb, isolation), function()
        tx = db:begin { isolation = isolation }
        assert.are.equal(0, tx:table("counters"):count { where = { id = { ge = BEYOND } } })
        tx:table("counters"):insert(rows(-LARGE, mine))
        t:insert(rows(BEYOND - theirs + 1, theirs))
        finish()
      end)
    end
  end)
end

describe("a transaction", function()
  for _, size in ipairs { 1, LARGE } do
    it(("shows nobody its %d uncommitted rows"):format(size), function()
      local t = scratch:counters("t", size)
      local writer <close> = db:begin()
      writer:table("t"):update { set = { n = 1 }, all = true }
      writer:table("t"):insert(rows(size + 1, size))
      local reader <close> = db:begin()
      assert.are.same({ 0, size }, { total(t), t:count() })
      writer:commit()
      assert.are.same({ 0, size }, { total(reader:table("t")), reader:table("t"):count() })
      assert.are.same({ size, 2 * size }, { total(t), t:count() })
    end)

    it(("reads all tables at one version, while %d rows move between them"):format(size), function()
      scratch:counters("debit", size)
      scratch:counters("credit", size)
      local reader <close> = db:begin()
      local view <close> = db:at {}
      assert.are.equal(0, total(reader:table("debit")))
      db:transaction(function(tx)
        tx:table("debit"):update { set = { n = -1 }, all = true }
        tx:table("credit"):update { set = { n = 1 }, all = true }
      end)
      db:compact()
      assert.are.same({ 0, 0 }, { total(reader:table("credit")), total(view:table("credit")) })
    end)
  end

  it("that overwrites a partition conflicts only with changes to that partition", function()
    local t = scratch:create("t", { "n int", "p string" }, { partition_by = { "p" } })
    t:insert { { n = 1, p = "a" }, { n = 2, p = "b" } }
    local function overwrite_beside(change)
      local tx <close> = db:begin()
      tx:table("t"):overwrite({ n = 10 }, { partition = { p = "a" } })
      change()
      tx:commit()
    end
    overwrite_beside(function() t:insert { n = 3, p = "b" } end)
    overwrite_beside(function() t:overwrite({ n = 4 }, { partition = { p = "b" } }) end)
    support.raises("conflict", function() overwrite_beside(function() t:insert { n = 5, p = "a" } end) end)
    assert.are.same({ 4, 5, 10 }, support.pluck(support.rows(t, "n"), "n"))
  end)

  it("conflicts when it moves a row to a key that another has created", function()
    local t = scratch:counters("t", 1)
    local tx <close> = db:begin()
    tx:table("t"):update { set = { id = 2 }, where = { id = 1 } }
    t:insert { id = 2 }
    support.raises("conflict", function() tx:commit() end)
  end)

  it("conflicts on a row that a restore has changed", function()
    local t = scratch:counters("t", 1)
    t:update { set = { n = 1 }, all = true }
    local tx <close> = db:begin()
    tx:table("t"):update { set = { n = 2 }, all = true }
    t:restore { version = 2 }
    support.raises("conflict", function() tx:commit() end)
  end)

  it("does not restore over a change since its snapshot", function()
    local t = scratch:counters("t", 1)
    t:update { set = { n = 1 }, all = true }
    local tx <close> = db:begin()
    tx:table("t"):restore { version = 2 }
    t:insert { id = 2 }
    support.raises("conflict", function() tx:commit() end)
  end)
end)

describe("a serializable transaction", function()
  local t
  before_each(function()
    t = scratch:counters("t", 3)
    scratch:counters("log", 0)
  end)

  -- Reads `t`, writes another table, and commits after `change`.
  local function read_beside(read, change)
    local tx <close> = db:begin { isolation = "serializable" }
    read(tx:table("t"))
    tx:table("log"):insert { id = db:version() }
    change()
    return tx:commit()
  end

  local function set(id, n)
    return function() t:upsert { id = id, n = n } end
  end

  for name, read in pairs {
    scan = function(mine, where) support.rows(mine, nil, { where = where }) end,
    count = function(mine, where) mine:count { where = where } end,
    aggregate = function(mine, where) mine:aggregate { where = where, select = { n = "count(*)" } } end,
    export = function(mine, where) mine:export(scratch.dir:file("out.csv"), { where = where }) end,
    delete = function(mine, where) mine:delete { where = where } end,
  } do
    it(("conflicts with a row that enters or leaves what its %s matched, only"):format(name), function()
      local function positive(mine) read(mine, { n = { gt = 0 } }) end
      assert.is_true(read_beside(positive, set(1, -1)).changed)
      support.raises("conflict", function() read_beside(positive, set(1, 5)) end)
      support.raises("conflict", function() read_beside(positive, set(1, 0)) end)
    end)
  end

  it("conflicts with the creation of a key that it found missing, and no other", function()
    local function look(mine) assert.is_nil(mine:get(9)) end
    assert.is_true(read_beside(look, set(8, 0)).changed)
    support.raises("conflict", function() read_beside(look, set(9, 0)) end)
  end)

  it("conflicts with a change that matches a filter function", function()
    local function count(mine) mine:count { where = function(row) return row.n > 0 end } end
    support.raises("conflict", function() read_beside(count, set(1, 5)) end)
  end)

  it("conflicts with a change that its feed would have had, unless the feed had an end", function()
    support.raises("conflict", function()
      read_beside(function(mine) support.collect(mine:changes { from = 0 }) end, set(1, 5))
    end)
    read_beside(function(mine) support.collect(mine:diff { from = 0, to = mine:version() }) end, set(1, 6))
  end)

  it("conflicts with an overwrite or a drop of what it read", function()
    local function look(mine) mine:get(1) end
    support.raises("conflict", function() read_beside(look, function() t:overwrite { id = 1, n = 1 } end) end)
    assert.has_error(function() read_beside(look, function() db:drop_table("t") end) end)
    assert.are.equal(0, db:table("log"):count())
  end)

  it("follows its filter's column through a rename and a type change", function()
    support.raises("conflict", function()
      read_beside(function(mine) mine:count { where = { n = 5 } } end, function()
        t:rename_column("n", "m")
        t:change_type("m", "string")
        t:insert { id = 4, m = "5" }
      end)
    end)
  end)

  it("conflicts with a phantom that has been cleaned and merged since", function()
    t:set { ["retention.policy"] = "unreferenced" }
    support.raises("conflict", function()
      read_beside(function(mine) mine:count { where = { n = 5 } } end, function()
        t:insert { id = 4, n = 5 }
        t:insert { id = 5, n = 0 }
        db:compact()
        db:clean()
      end)
    end)
  end)

  it("that only read always commits", function()
    local tx <close> = db:begin { isolation = "serializable" }
    tx:table("t"):count()
    t:delete { all = true }
    assert.is_false(tx:commit().changed)
  end)
end)
