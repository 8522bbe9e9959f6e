local Shop = require("spec.cli.shop")
local support = require("spec.support")

describe("lamina clean", function()
  local shop
  before_each(function()
    shop = Shop.stocked()
    shop:script([[
      local items = db:table("items")
      for price = 3, 6 do
        items:update { set = { price = price }, where = { id = 1 } }
      end
      items:set { ["retention.policy"] = "last_n", ["retention.keep"] = "2" }
      db:tag("audited", 3)
    ]])
  end)
  after_each(function()
    shop.dir:close()
  end)

  local PLAN = [[
table  versions  count  fate  why
-----  --------  -----  ----  -----------------
items  1-2           2  drop  policy last_n (2)
items  3             1  keep  tagged audited
items  4-5           2  drop  policy last_n (2)
items  6             1  keep  policy last_n (2)
items  7             1  keep  the latest

]]

  it("says what goes, what stays and why, and in a dry run only says it", function()
    local said = shop:ok("lamina clean shop.db --dry-run")
    assert.are.equal(PLAN .. "would drop 4 versions (dry run: nothing has changed)\n", said)
    assert.are.equal(7, #shop:versions())
    assert.are.equal(PLAN .. "dropped 4 versions\n", shop:ok("lamina clean shop.db"))
    assert.are.same({ 3, 6, 7 }, shop:versions())
    shop:fails(1, "lamina export shop.db items --at 2", "2")
  end)

  it("takes a policy from a file, or by its name", function()
    shop.dir:write("odd.lua", "return function() return { 1, 3, 7 } end")
    local result = shop:json("lamina clean shop.db items --policy odd.lua --format json")
    assert.are.same({ items = { 1 } }, result.dropped)
    assert.are.same({ version = 3, reason = "tagged", tags = { "audited" } }, result.kept.items[2])
    shop:ok("lamina clean shop.db --policy unreferenced")
    assert.are.same({ 3, 7 }, shop:versions())
  end)

  it("drops nothing if the policy is broken or missing", function()
    shop.dir:write("broken.lua", "return function()\n  error('out of ideas')\nend")
    shop:fails(1, "lamina clean shop.db --policy broken.lua", "broken.lua:2", "out of ideas")
    shop:fails(1, "lamina clean shop.db --policy missing.lua", "missing.lua")
    assert.are.equal(7, #shop:versions())
  end)
end)

describe("lamina compact", function()
  it("leaves one part, and every version as it was", function()
    local shop <close> = Shop.empty()
    for _ = 1, 2 do
      shop:ok("(echo n; seq 2000) | lamina load shop.db numbers -")
    end
    local before = { shop:rows("numbers --at 1"), shop:rows("numbers") }
    local report = shop:json("lamina compact shop.db --format json")[1]
    assert.are.same({ "numbers", 2, 1 }, { report.table, report.parts_before, report.parts_after })
    assert.are.same(before, { shop:rows("numbers --at 1"), shop:rows("numbers") })
  end)
end)

describe("lamina check", function()
  it("passes a sound database, and fails one with a damaged file", function()
    local shop <close> = Shop.empty()
    shop:script([[
      local left = 200000
      db:create_table("noise", { columns = { { name = "n", type = "bigint" } } }):insert(function()
        left = left - 1
        return left > 0 and { n = math.random(0) } or nil
      end)
    ]])
    assert.are.equal("ok\n", shop:ok("lamina check shop.db"))
    assert.are.equal("[]\n", shop:ok("lamina check shop.db --format json"))

    local largest = shop.dir:file(shop:ok("ls -S shop.db/store/*.sst"):match("[^\n]+"))
    local bytes = support.read_file(largest)
    support.write_file(largest, bytes:sub(1, #bytes // 2) .. "damaged!" .. bytes:sub(#bytes // 2 + 9))
    support.contains(shop:fails(1, "lamina check shop.db", "problem").stdout, "noise")
  end)
end)
