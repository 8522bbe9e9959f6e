local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

-- Cleaning gives space back, and takes none from under those who still need it.
local ROWS, ROW_BYTES = 3000, 512
local TABLE_BYTES = ROWS * ROW_BYTES

local random_bytes
setup(function() random_bytes = assert(io.open("/dev/urandom", "rb")) end)
teardown(function() random_bytes:close() end)

-- Only the size matters, and that it does not compress.
local function noise() return random_bytes:read(ROW_BYTES) end

local function rows(first, round)
  return support.generate(first, first + ROWS - 1, function(id)
    return { id = id, round = round, body = noise() }
  end)
end

local REWRITES = {
  overwrites = function(t, round) t:overwrite(rows(1, round)) end,
  updates = function(t, round)
    t:update { set = function() return { round = round, body = noise() } end, all = true }
  end,
  ["small updates"] = function(t, round)
    local batch = rows(1, round)
    for first = 1, ROWS, 500 do
      t:upsert(table.move(batch, first, first + 499, 1, {}))
    end
  end,
}

describe("cleaning", function()
  local t
  before_each(function()
    t = scratch:create("t", { "id int", "round int", "body binary" }, {
      key = { "id" },
      properties = { ["retention.policy"] = "unreferenced" },
    })
    t:insert(rows(1, 0))
  end)

  local function assert_holds_about(copies)
    local held = support.size(scratch.path) / TABLE_BYTES
    assert.is_true(held >= copies and held < copies + 0.3, ("%.2f copies, not %d"):format(held, copies))
  end

  for name, rewrite in pairs(REWRITES) do
    it("after " .. name .. " frees all but the latest version and a tagged one among them", function()
      for round = 1, 5 do
        rewrite(t, round)
        if round == 2 then
          db:tag("kept")
        end
      end
      local kept = support.rows_at(t, { tag = "kept" }, "id")
      db:clean()
      assert_holds_about(2)
      assert.are.same(kept, support.rows_at(t, { tag = "kept" }, "id"))
      db:untag("kept")
      db:clean()
      assert_holds_about(1)
    end)

    it("after " .. name .. " leaves a running scan its rows, and frees them when it ends", function()
      local expected, seen = support.rows(t), {}
      for row in t:scan() do
        seen[#seen + 1] = row
        if #seen == 1 then
          rewrite(t, 1)
          rewrite(t, 2)
          db:compact()
          db:clean()
        end
      end
      assert.are.same(expected, seen)
      db:clean()
      assert_holds_about(1)
    end)
  end

  it("leaves an unfinished writer its staged rows, and the rows that it builds on", function()
    local tx <close> = db:begin()
    local added = rows(ROWS + 1, 1)
    tx:table("t"):insert(added)
    tx:table("t"):update { set = { round = 1 }, where = { id = 1 } }
    t:delete { where = { id = { gt = 1 } } }
    db:compact()
    db:clean()
    assert.are.equal(2 * ROWS, tx:table("t"):count())
    tx:commit()
    assert.are.equal(1, t:get(1).round)
    assert.are.same(added, support.rows(t, "id", { where = { id = { gt = 1 } } }))
  end)

  it("frees deleted rows and dropped tables", function()
    local u = scratch:create("u", support.columns(t), { properties = t:properties() })
    u:insert(rows(1, 0))
    t:delete { all = true }
    db:clean()
    assert_holds_about(1)
    db:drop_table("u")
    db:clean()
    assert_holds_about(0)
  end)
end)
