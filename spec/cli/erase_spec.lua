local Shop = require("spec.cli.shop")
local lamina = require("lamina")
local support = require("spec.support")
local traces = require("spec.history.traces")

local ERASE = "lamina erase shop.db items --where "

describe("lamina erase", function()
  it("counts, erases from every version and file, and shows in the log", function()
    local shop <close> = Shop.stocked()
    shop:script(("db:table('items'):update { key = { 1 }, set = { name = %q } }"):format(traces.MARKER))
    assert.is_not_nil(traces.find(shop.dir:file("shop.db")).marker)
    local erase = ERASE .. support.quote(("name = '%s' OR price = 2.25"):format(traces.MARKER))
    assert.are.equal("would erase 2 rows (dry run: nothing has changed)\n", shop:ok(erase .. " --dry-run"))
    assert.are.equal("version 4: 2 rows erased\n", shop:ok(erase .. " -m Request"))
    assert.are.same({}, traces.find(shop.dir:file("shop.db")))
    assert.are.equal("id,name,price\n3,rye,4.75\n", shop:rows("items --at 1"))
    assert.are.equal(0, shop:json(erase .. " --dry-run --format json").erased)
    assert.are.equal("nothing changed, still version 4\n", shop:ok(erase))

    for _, log in ipairs { "lamina log shop.db", "lamina log shop.db items" } do
      local entry = shop:json(log .. " --format json")[4]
      assert.are.same({ 2, 1, "Request" }, { entry.erased, entry.deleted, entry.message })
      support.contains(shop:ok(log), "erase (2 rows)")
    end
    assert.are.equal('+ id=4 name="oil" price=NULL\n1 inserted\n', shop:ok("lamina diff shop.db items 1 4"))
    assert.are.same({}, shop:json("lamina log shop.db items --key 1 --format json"))
    assert.are.equal("ok\n", shop:ok("lamina check shop.db"))
  end)

  it("asks first on a terminal", function()
    local shop <close> = Shop.stocked()
    local command = "SHELL=/bin/sh script -qec " .. support.quote(ERASE .. "'id < 3'") .. " /dev/null"
    local refused = shop:shell(command, "\n")
    support.contains(refused.stdout, "Erase 2 rows from every version of items, for good? [y/N]")
    assert.are.equal(1, refused.status)
    assert.are.equal(Shop.ITEMS, shop:rows("items --at 1"))
    support.contains(shop:ok(command, "y\n"), "version 3: 2 rows erased")
    support.contains(shop:on_terminal(ERASE .. "'id = 3' --yes"), "version 4: 1 row erased")
  end)

  it("takes one condition, and nothing else", function()
    local shop <close> = Shop.stocked()
    shop:fails(2, "lamina erase shop.db items", "--where")
    for _, condition in ipairs { "", "id = 1; DROP TABLE items", "id = 1 DRY RUN", "id = ?", "nme = 1" } do
      shop:fails(1, ERASE .. support.quote(condition))
    end
    shop:fails(1, "lamina erase shop.db itms --where 'id = 1'", "items")
    assert.are.equal(Shop.ITEMS, shop:rows("items --at 1"))
  end)

  for way, erase in pairs {
    ["the command"] = ERASE .. "'id = 1'",
    SQL = "lamina sql shop.db --format csv 'ERASE FROM items WHERE id = 1'",
  } do
    it("fails while an earlier reader keeps the files, by " .. way, function()
      local shop <close> = Shop.stocked()
      local db <close> = lamina.open(shop.dir:file("shop.db"))
      local scan, _, _, _ <close> = db:table("items"):scan()
      assert.is_not_nil(scan())
      shop:fails(1, erase .. " --busy-timeout 0.1", "earlier readers")
      assert.is_nil(db:table("items"):get(1))
    end)
  end

  it("names what it cannot reach", function()
    local shop <close> = Shop.stocked()
    local result = shop:shell("mkdir shop.db/damaged-abcdef && " .. ERASE .. "'id = 1'")
    assert.are.equal(0, result.status)
    support.contains(result.stderr, "damaged-abcdef")
  end)
end)
