local Shop = require("spec.cli.shop")

describe("lamina run", function()
  it("gives a script the database and its arguments, options too", function()
    local shop <close> = Shop.stocked()
    shop.dir:write("count.lua", "print(db:table(...):count(), arg[0], table.unpack(arg, 2))")
    local said = shop:ok("lamina run shop.db count.lua items --help -x 'a b'")
    assert.are.equal("3\tcount.lua\t--help\t-x\ta b\n", said)
  end)

  it("reports an error in one line, with the script's own line", function()
    local shop <close> = Shop.stocked()
    shop.dir:write("plain.lua", "print('before')\nerror('two\\nlines')")
    local result = shop:fails(1, "lamina run shop.db plain.lua", "plain.lua:2: two lines")
    assert.are.equal("before\n", result.stdout)
    shop.dir:write("library.lua", "local items = db:table('items')\n\nitems:insert { id = 1 }")
    shop:fails(1, "lamina run shop.db library.lua", "library.lua:3: ", "key")
    shop.dir:write("syntax.lua", "\nif then")
    shop:fails(1, "lamina run shop.db syntax.lua", "syntax.lua:2:")
  end)

  it("keeps what a script committed and no more, however it ends", function()
    local shop <close> = Shop.stocked()
    local result = shop:shell("lamina run shop.db -", [[
      db:table("items"):insert { id = 5, name = "ale" }
      db:begin():table("items"):insert { id = 6, name = "gin" }
      os.exit(7)
    ]])
    assert.are.same({ status = 7, stdout = "", stderr = "" }, result)
    assert.are.equal(Shop.LATER_ITEMS .. "5,ale,\n", shop:rows("items"))
  end)
end)
