-- What make.lua stored when the format was released. If this fails, users' databases no longer open.
local damage = require("spec.faults.damage")
local describe_database = require("spec.format.describe")
local support = require("spec.support")

describe("the stored database of format 1", function()
  local description = support.read_file("spec/format/1/description.txt")
  local dir

  before_each(function() dir = damage.copy("spec/format/1/db") end)
  after_each(function() dir:close() end)

  it("reads whole, at every version, for a reader and after a holder has merged it", function()
    do
      local reader <close> = support.open(dir, { read_only = true })
      assert.are.same({}, reader:check())
      assert.are.equal(description, describe_database(reader))
    end
    local db <close> = support.open(dir)
    db:compact()
    assert.are.same({}, db:check())
    assert.are.equal(description, describe_database(db))
  end)

  it("finds rows by key and by value", function()
    local db <close> = support.open(dir)
    local samples = db:table("samples")
    local row = samples:get(300)
    assert.are.same({ "1", "10.00", "grün", "sample number 100", "1970-01-11", 7 },
      { row.small, row.price, row.label, row.title, row.day, row.stock })
    assert.are.equal(math.mininteger, samples:get(-1).big)
    assert.is_nil(samples:get(3201))
    assert.are.equal(10, samples:count { where = { label = "changed" } })
    assert.are.equal("north", db:table("visits"):get("visitor 3", 3).region)
  end)

  it("gets indexes, and still reads whole", function()
    do
      local db <close> = support.open(dir)
      db:table("samples"):create_index { columns = "label" }
      db:table("samples"):create_index { columns = { "title", "id" }, unique = true }
    end
    local db <close> = support.open(dir)
    assert.are.same({}, db:check())
    assert.are.equal(description, describe_database(db):sub(1, #description))
    assert.are.equal(10, db:table("samples"):count { where = { label = "changed" } })
    assert.are.equal("lamina 2\n", support.read_file(dir:file("db/FORMAT")))
  end)

  it("remembers its jobs, publishes its waiting segment, and takes commits", function()
    local db <close> = support.open(dir)
    local published, waiting = support.read_file("spec/format/1/receipts.txt"):match("(%S+)%s+(%S+)")
    assert.is_true(db:table("samples"):insert({ id = 1 }, { job = "first load" }).replayed)
    assert.is_true(db:table("visits"):publish { published }.replayed)
    assert.are.equal(3, db:table("visits"):publish { waiting }.inserted)
    db:restore_table("gone", { tag = "before_drop" })
    assert.are.same({ { n = 1 } }, support.rows(db:table("gone")))
    assert.are.same({}, db:check())
  end)
end)
