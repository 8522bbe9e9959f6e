local Shop = require("spec.cli.shop")
local lamina = require("lamina")
local support = require("spec.support")

local COMMANDS = require("lamina.cli.syntax").COMMANDS

describe("the command line", function()
  it("prints its version, and lists its commands", function()
    local shop <close> = Shop.empty()
    assert.are.equal("lamina " .. lamina.version .. "\n", shop:ok("lamina --version"))
    local help = shop:ok("lamina --help")
    assert.are.equal(help, shop:ok("lamina help"))
    assert.are.equal(shop:ok("lamina diff --help"), shop:ok("lamina help diff"))
    for _, name in ipairs(COMMANDS) do
      assert.matches("\n +" .. name .. " +%u", help)
    end
  end)

  for _, name in ipairs(COMMANDS) do
    it("has examples that work in the help of " .. name .. " #slow", function()
      local shop <close> = Shop.stocked()
      shop.dir:write("sales.tsv", "id\tsold\n1\t20\n")
      shop.dir:write("report.lua", "print(...)")
      shop.dir:write("nightly.sql", "DELETE FROM items WHERE price IS NULL;")
      shop.dir:write("monday.csv", "id,sold\n1,5\n")
      if name == "stage" or name == "publish" or name == "discard" then
        shop:ok("lamina load shop.db sales sales.tsv && lamina stage shop.db sales monday.csv >receipts.txt")
      end
      shop:ok("xz <later.csv >latest.csv.xz && lamina tag shop.db year_end 1")
      if name == "load" then
        shop:ok("rm -r shop.db")
      end
      local examples = shop:ok("lamina " .. name .. " --help"):match("\nExamples:\n(.+)$")
      support.contains(examples, "lamina " .. name)
      shop:ok("set -e\n" .. examples)
    end)
  end

  it("exits with 2 on wrong usage, before it touches anything", function()
    local shop <close> = Shop.empty()
    shop:fails(2, "lamina", "a command is required", "lamina --help")
    shop:fails(2, "lamina laod shop.db", "did you mean 'load'?")
    shop:fails(2, "lamina help nothing", "unknown command 'nothing'")
    shop:fails(2, "lamina load shop.db items", "FILE", "lamina load --help")
    shop:fails(2, "lamina load shop.db items items.csv --evolv", "did you mean '--evolve'?")
    shop:fails(2, "lamina load shop.db items items.csv --mode merge", "'upsert'")
    shop:fails(2, "lamina load shop.db items items.csv --skip -", "whole number")
    shop:fails(2, "lamina load shop.db items items.csv --key id,", "empty item")
    shop:fails(2, "lamina load shop.db items items.csv --types price", "NAME=VALUE")
    shop:fails(2, "lamina load shop.db items - -", "only be loaded once")
    shop:fails(2, "lamina diff shop.db items 99999999999999999999", "whole number")
    shop:fails(2, "lamina tag shop.db --delete", "name of a tag")
    assert.are.same({ "items.csv", "later.csv" }, support.list(shop.dir.path))
  end)

  it("creates a database only to put something in it", function()
    local shop <close> = Shop.empty()
    shop:ok("mkdir empty.db")
    for _, command in ipairs {
      "export %s items", "log %s", "diff %s items 1", "tag %s", "tag %s first", "restore %s items 1",
      "clean %s", "compact %s", "check %s",
    } do
      shop:fails(1, "lamina " .. command:format("shop.db"), "shop.db")
      shop:fails(1, "lamina " .. command:format("empty.db"), "empty.db")
    end
    shop:fails(1, "lamina load shop.db items items.csv missing.csv", "missing.csv")
    shop:fails(1, "lamina run shop.db missing.lua", "missing.lua")
    assert.are.same({ "empty.db", "items.csv", "later.csv" }, support.list(shop.dir.path))
    assert.are.same({}, support.list(shop.dir:file("empty.db")))
  end)

  it("suggests the right name for a mistyped table, column or tag #slow", function()
    local shop <close> = Shop.stocked()
    for _, command in ipairs {
      "export shop.db itmes", "export shop.db itmes --at 1", "log shop.db item", "diff shop.db Itens 1",
      "restore shop.db itmes 1", "clean shop.db itmes", "compact shop.db itmes",
      "stage shop.db itmes items.csv", "publish shop.db itmes receipt", "sql shop.db 'SELECT * FROM itmes'",
      "sql shop.db 'DELETE FROM itmes'", "sql shop.db 'DESCRIBE itmes'",
    } do
      shop:fails(1, "lamina " .. command, "did you mean 'items'?")
    end
    shop.dir:write("typo.csv", "id,prise\n7,1\n")
    shop.dir:write("typo.lua", "db:table('items'):count { where = { prise = 1 } }")
    for _, command in ipairs {
      "export shop.db items --columns id,prise", "load shop.db items typo.csv", "run shop.db typo.lua",
      "load shop.db other items.csv --key prise", "load shop.db other items.csv --types prise=int",
      "sql shop.db 'SELECT prise FROM items'", "sql shop.db 'SELECT i.prise FROM items AS i'",
      "sql shop.db 'UPDATE items SET prise = 1'", "sql shop.db 'ALTER TABLE items DROP COLUMN prise'",
    } do
      shop:fails(1, "lamina " .. command, "prise", "did you mean 'price'?")
    end
    shop:ok("lamina tag shop.db opening 1")
    shop:fails(1, "lamina export shop.db items --at openign", "did you mean 'opening'?")
    assert.not_matches("did you mean", shop:fails(1, "lamina log shop.db orders", "orders").stderr)
    assert.not_matches("did you mean", shop:fails(1, "lamina export shop.db items --at 9", "9").stderr)
  end)

  it("prints JSON for a script, from every command that has a result #slow", function()
    local shop <close> = Shop.stocked()
    for _, command in ipairs {
      "log shop.db", "diff shop.db items 1", "tag shop.db", "tag shop.db first 1", "clean shop.db",
      "compact shop.db", "check shop.db", "restore shop.db items 1",
      "sql shop.db 'SELECT * FROM items'",
    } do
      assert.is_table(shop:json("lamina " .. command .. " --format json"))
    end
    assert.are.same({ { name = "tea" }, { name = "jam" }, { name = "rye" } },
      shop:json("lamina export shop.db items --at 1 --columns NAME --format json"))
    assert.are.same({ id = 1, name = "tea", price = 3.5 },
      shop:json("lamina export shop.db items --at 1 --format json")[1])
    assert.are.same({ destination = "copy.db" }, shop:json("lamina backup shop.db copy.db --format json"))
    local receipt = shop:ok("lamina stage shop.db items -", "id\n9\n"):match("%S+")
    assert.are.same({ discarded = 1 }, shop:json("lamina discard shop.db --format json " .. receipt))
    assert.are.equal(1, shop:json("echo 'id\n9' | lamina load shop.db items - --json").inserted)
  end)

  it("ends quietly when its reader has gone, and loudly when its output is lost", function()
    local shop <close> = Shop.empty()
    shop:ok("(echo n; seq 100000) | lamina load shop.db numbers -")
    for _, command in ipairs {
      "lamina export shop.db numbers", "lamina diff shop.db numbers 0",
      "lamina sql shop.db 'SELECT * FROM numbers'",
    } do
      assert.matches("^[^\n]+\n$", shop:ok(command .. " | head -n 1"))
      assert.matches("^[^\n]+\n$", shop:ok("trap '' PIPE; " .. command .. " | head -n 1"))
      shop:fails(1, command .. " >/dev/full", "No space left")
    end
    shop:fails(1, "lamina log shop.db >/dev/full", "No space left")
    assert.are.equal("ok\n", shop:ok("lamina check shop.db"))
  end)

  it("colours only a terminal, and not under NO_COLOR", function()
    local shop <close> = Shop.stocked()
    local diff = "lamina diff shop.db items 1"
    local coloured = shop:on_terminal(diff)
    support.contains(coloured, "price: \27[31m3.5\27[0m -> \27[32m4.5\27[0m")
    assert.are.equal(shop:ok(diff), (coloured:gsub("\27%[%d+m", "")))
    assert.are.equal(shop:ok(diff), shop:on_terminal("NO_COLOR=1 " .. diff))
  end)

  it("shows progress on a terminal, and clears it before the result", function()
    local shop <close> = Shop.empty()
    local shown = shop:on_terminal("lamina load shop.db items items.csv")
    assert.matches("items.csv.*\r\27%[Kcreated items .*version 1: 3 inserted\n$", shown)
    local silent = shop:on_terminal("lamina load shop.db items items.csv --no-progress")
    assert.are.equal("version 2: 3 inserted\n", silent)
  end)

  it("lets no stored text or argument control the terminal", function()
    local shop <close> = Shop.stocked()
    shop:script([[db:table("items"):insert({ id = 9, name = "a\27[2Jb\nc" }, { message = "d\re\u{9b}f" })]])
    support.contains(shop:ok("lamina diff shop.db items 2"), [[name="a\x1b[2Jb\nc"]])
    support.contains(shop:ok("lamina log shop.db"), [[d\re\u{9b}f]])
    shop:fails(1, "lamina load shop.db items '\27[2J.csv'", [[\x1b[2J.csv]])
  end)
end)
