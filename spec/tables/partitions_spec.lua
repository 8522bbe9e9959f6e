local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

describe("a partitioned table", function()
  local sales
  local function contents()
    local found = {}
    for index, row in ipairs(support.rows(sales, "id")) do
      found[index] = ("%d %s %s"):format(row.id, row.region, row.year)
    end
    return found
  end

  before_each(function()
    sales = scratch:create("sales", { "region string", "id int", "year int" }, {
      partition_by = { "region", "year" },
    })
    sales:insert {
      { id = 1, region = "eu", year = 2023 },
      { id = 2, region = "eu", year = 2024 },
      { id = 3, region = "us", year = 2024 },
    }
  end)

  it("has its partition columns last, also after a column is added", function()
    sales:add_column { name = "note", type = "string" }
    assert.are.same({ "id int", "note string", "region string", "year int" }, support.columns(sales))
  end)

  it("does not let them be updated, retyped or dropped", function()
    support.raises("invalid", function() sales:update { set = { year = 1 }, all = true } end, "year")
    support.raises("invalid", function()
      sales:update { set = function() return { region = "asia" } end, all = true }
    end, "region")
    support.raises("invalid", function() sales:change_type("year", "bigint") end, "year")
    support.raises("invalid", function() sales:drop_column("region") end, "region")
    assert.are.same({ "1 eu 2023", "2 eu 2024", "3 us 2024" }, contents())
  end)

  it("does not let an upsert move a row to another partition", function()
    local t = scratch:create("t", { "id int", "p string" }, { key = { "id" }, partition_by = { "p" } })
    t:insert { id = 1, p = "a" }
    assert.has_error(function() t:upsert { id = 1, p = "b" } end)
    assert.are.same({ { id = 1, p = "a" } }, support.rows(t))
  end)

  it("replaces only the named partition in an overwrite", function()
    local commit = sales:overwrite({ { id = 4 } }, { partition = { region = "eu", year = 2024 } })
    assert.are.same({ 1, 1 }, { commit.inserted, commit.deleted })
    assert.are.same({ "1 eu 2023", "3 us 2024", "4 eu 2024" }, contents())
  end)

  it("replaces only the partitions that it writes when the rows give their values", function()
    sales:overwrite({ { id = 4, year = 2024 }, { id = 5, year = 2025 } }, {
      partition = { "year", region = "eu" },
    })
    assert.are.same({ "1 eu 2023", "3 us 2024", "4 eu 2024", "5 eu 2025" }, contents())
    sales:overwrite({ { id = 6, region = "us", year = 2024 } }, { partition = { "region", "year" } })
    assert.are.same({ "1 eu 2023", "4 eu 2024", "5 eu 2025", "6 us 2024" }, contents())
  end)

  it("empties a named partition that is overwritten with no rows", function()
    sales:overwrite({}, { partition = { region = "eu", year = 2024 } })
    assert.are.same({ "1 eu 2023", "3 us 2024" }, contents())
  end)

  it("replaces everything in an overwrite that names no partition", function()
    sales:overwrite { { id = 4, region = "eu", year = 2024 } }
    assert.are.same({ "4 eu 2024" }, contents())
  end)

  it("refuses a row of another partition than the named one, and a column that is none", function()
    support.raises("invalid", function()
      sales:overwrite({ { id = 4, region = "us" } }, { partition = { region = "eu", year = 2024 } })
    end, "region")
    support.raises("invalid", function() sales:overwrite({}, { partition = { id = 1 } }) end, "id")
    assert.are.equal(3, sales:count())
  end)

  it("keeps NULL and empty text as partitions of their own", function()
    sales:insert { { id = 4, region = "", year = 2024 }, { id = 5, year = 2024 } }
    db:compact()
    sales:overwrite({ { id = 6 } }, { partition = { region = lamina.null, year = 2024 } })
    assert.are.same({ "1 eu 2023", "2 eu 2024", "3 us 2024", "4  2024", "6 nil 2024" }, contents())
  end)

  it("skips the blocks of other partitions, and scans each in the order written", function()
    sales:overwrite(support.generate(1, 4000, function(id)
      return { id = id, region = "r" .. id % 8, year = 2024 }
    end))
    local before = db:stats()
    local ids = support.pluck(support.rows(sales, nil, { where = { region = "r3" } }), "id")
    local after = db:stats()

    assert.are.same(support.generate(0, 499, function(i) return 8 * i + 3 end), ids)
    assert.are.equal(1, after.blocks_read - before.blocks_read)
    assert.are.equal(7, after.blocks_skipped - before.blocks_skipped)
  end)
end)
