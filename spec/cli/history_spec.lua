local Shop = require("spec.cli.shop")
local support = require("spec.support")

describe("the history commands:", function()
  local shop
  before_each(function()
    shop = Shop.stocked()
  end)
  after_each(function()
    shop.dir:close()
  end)

  describe("export", function()
    it("reads the version that a number, a time or a tag names", function()
      shop:ok("lamina tag shop.db 2025-q1 1")
      for _, at in ipairs {
        "1", "2025-01-31", "'2025-02-01 11:59:59'", "2025-02-01T12:30:00+01:00", "2025-q1",
      } do
        assert.are.equal(Shop.ITEMS, shop:rows("items --at " .. at))
      end
      assert.are.equal(Shop.LATER_ITEMS, shop:rows("items"))
      assert.are.equal("", shop:fails(1, "lamina export shop.db items --at nowhere", "nowhere").stdout)
    end)

    it("writes the chosen columns in each format", function()
      local command = "lamina export shop.db items --at 1 --columns name,id --format "
      assert.are.equal("name\tid\ntea\t1\njam\t2\nrye\t3\n", shop:ok(command .. "tsv"))
      assert.are.same({ name = "tea", id = 1 }, shop:json(command .. "jsonl | head -n 1"))
    end)

    it("finds an old version under the table's present name or the one it had", function()
      shop:script([[db:rename_table("items", "goods")]])
      assert.are.equal(Shop.ITEMS, shop:rows("goods --at 1"))
      shop:script([[db:drop_table("goods")]])
      assert.are.equal(Shop.ITEMS, shop:rows("items --at 1"))
      shop:fails(1, "lamina export shop.db goods", "goods")
    end)
  end)

  describe("log", function()
    it("shows a table's counts, tags and messages", function()
      shop:ok("lamina tag shop.db b 1 && lamina tag shop.db a 1")
      assert.are.equal([[
version  time                 operations              inserted  updated  deleted  rows  tags  message
-------  -------------------  ----------------------  --------  -------  -------  ----  ----  -------------
      1  2025-01-01 00:00:00  create_table, insert           3        0        0     3  a, b  Opening stock
      2  2025-02-01 12:00:00  insert, update, delete         1        1        1     3
]], shop:ok("lamina log shop.db items"))
    end)

    it("shows the commits to all tables, or a range of them", function()
      shop:ok("lamina load shop.db others items.csv -m 'A \"copy\", of sorts' --time 2025-03-01")
      assert.are.same({ { "items" }, { "items" }, { "others" } },
        support.pluck(shop:json("lamina log shop.db --format json"), "tables"))
      assert.are.equal("version,time,tables,operations,inserted,updated,deleted,tags,message\n"
        .. '3,2025-03-01 00:00:00,others,"create_table, insert",3,0,0,"","A ""copy"", of sorts"\n',
        shop:ok("lamina log shop.db --last 1 --format csv"))
      assert.are.same({ 1, 2 }, shop:versions("items"))
      assert.are.same({ 2 }, shop:versions("--from 2025-01-15 --to 2"))
    end)
  end)

  describe("diff", function()
    it("shows whole rows that came or went, and only the cells that changed", function()
      assert.are.equal([[
~ id=1  price: 3.5 -> 4.5
- id=2 name="jam" price=2.25
+ id=4 name="oil" price=NULL
1 inserted, 1 updated, 1 deleted
]], shop:ok("lamina diff shop.db items 1"))
      support.contains(shop:ok("lamina diff shop.db items 2 1"), "price: 4.5 -> 3.5")
      support.contains(shop:ok("lamina diff shop.db items 0 1"), "\n3 inserted\n")
      assert.are.equal("no rows changed\n", shop:ok("lamina diff shop.db items 2"))
    end)

    it("gives a script both sides of each row", function()
      local changes = shop:json("lamina diff shop.db items 1 2 --format json")
      assert.are.same({ "update", "delete", "insert" }, support.pluck(changes, "op"))
      assert.are.same({
        op = "update",
        row_id = 1,
        version = 2,
        changed = { "price" },
        before = { id = 1, name = "tea", price = 3.5 },
        after = { id = 1, name = "tea", price = 4.5 },
      }, changes[1])
    end)

    it("shows what happened to the columns", function()
      shop:script([[
        local items = db:table("items")
        items:rename_column("name", "title")
        items:drop_column("price")
        items:add_column { name = "stock", type = "int" }
      ]])
      assert.are.equal(
        "- column price double\n~ column: name string -> title string\n+ column stock int\nno rows changed\n",
        shop:ok("lamina diff shop.db items 2"))
    end)

    it("tells apart values that look alike, in a table without a key", function()
      shop:script([[
        local t = db:create_table("t", { columns = {
          { name = "s", type = "string" }, { name = "nan", type = "double" }, { name = "d", type = "double" },
          { name = "b", type = "binary" }, { name = "ok", type = "boolean" },
        } })
        t:insert { nan = 0 / 0, d = 0.3, b = "a" }
        t:update { set = { s = "NULL", d = 0.1 + 0.2, b = "\xFF", ok = false }, all = true }
      ]])
      assert.are.equal('~ ROW__ID=1  s: NULL -> "NULL"  d: 0.3 -> 0.30000000000000004  b: \\x61 -> \\xff  '
        .. "ok: NULL -> false\n1 updated\n", shop:ok("lamina diff shop.db t 4"))
      assert.are.same({ s = "NULL", nan = "NaN", d = 0.1 + 0.2, b = "\\xff", ok = false },
        shop:json("lamina diff shop.db t 4 --format json")[1].after)
    end)
  end)

  describe("tag", function()
    it("adds, lists and removes tags", function()
      assert.are.equal("version 2 is tagged now\n", shop:ok("lamina tag shop.db now"))
      assert.are.equal("version 1 is tagged then\n", shop:ok("lamina tag shop.db then 2025-01-15"))
      assert.are.equal("tag,version\nthen,1\nnow,2\n", shop:ok("lamina tag shop.db --format csv"))
      assert.are.equal("version 2 is no longer tagged now\n", shop:ok("lamina tag shop.db now --delete"))
      assert.are.same({ { tag = "then", version = 1 } }, shop:json("lamina tag shop.db --format json"))
    end)

    it("refuses a name that is taken or looks like a version, and a version to come", function()
      shop:ok("lamina tag shop.db now")
      shop:fails(1, "lamina tag shop.db now 1", "now")
      shop:fails(1, "lamina tag shop.db 12", "12")
      shop:fails(1, "lamina tag shop.db soon 3", "3")
      shop:fails(1, "lamina tag shop.db never --delete", "never")
    end)
  end)

  it("log --key lists the changes to one row", function()
    local lines = shop:ok("lamina log shop.db items --key 1")
    support.contains(lines, "version 1  2025-01-01 00:00:00")
    support.contains(lines, "  ~ id=1  price: 3.5 -> 4.5")
    local last = shop:json("lamina log shop.db items --key 1 --last 1 --format json")
    assert.are.same({ 1, 2, { "price" } }, { #last, last[1].version, last[1].changed })
    assert.are.equal(1, #shop:json("lamina log shop.db items --key 1 --from 2 --format json"))
    shop:fails(2, "lamina log shop.db --key 1", "TABLE")
  end)

  it("revert undoes a commit, or what has not changed since", function()
    shop:ok("lamina sql shop.db 'UPDATE items SET price = 9 WHERE id = 1'")
    shop:fails(1, "lamina revert shop.db 2", "1 row has changed since (id = 1)")
    assert.are.equal("version 4: 1 inserted, 1 deleted; 1 row skipped\n",
      shop:ok("lamina revert shop.db 2 items --skip-changed"))
  end)

  describe("restore", function()
    it("brings back a version as a new commit", function()
      local said = shop:ok("lamina restore shop.db items 1 -m Undo")
      assert.are.equal("version 3: 1 inserted, 1 updated, 1 deleted\n", said)
      assert.are.equal(Shop.ITEMS, shop:rows("items"))
      assert.are.equal(Shop.LATER_ITEMS, shop:rows("items --at 2"))
      assert.are.equal("Undo", shop:json("lamina log shop.db --format json")[3].message)
    end)

    it("brings back a dropped table, whose log and diffs still show", function()
      local difference = shop:ok("lamina diff shop.db items 1 2")
      shop:script([[db:drop_table("items")]])
      assert.are.same({ "drop_table" }, shop:json("lamina log shop.db items --format json")[3].operations)
      assert.are.equal(difference, shop:ok("lamina diff shop.db items 1 2"))
      assert.are.equal(4, shop:json("lamina restore shop.db items 2025-02-02 --format json").version)
      assert.are.equal(Shop.LATER_ITEMS, shop:rows("items"))
    end)
  end)
end)
