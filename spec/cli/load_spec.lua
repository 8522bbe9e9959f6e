local Shop = require("spec.cli.shop")

describe("lamina load", function()
  local shop
  before_each(function()
    shop = Shop.empty()
  end)
  after_each(function()
    shop.dir:close()
  end)

  local function types_of(name)
    local code = "for _, column in ipairs(db:table(%q):schema()) do io.write(column.type, ' ') end"
    return shop:script(code:format(name))
  end

  local function created(name)
    return ("created %s (id bigint, name string, price double)\n"):format(name)
  end

  it("prints the columns of a table that it creates, without control characters", function()
    local printed = shop:ok("lamina load shop.db odd -", "a\27b,sum\n2021-03-04,$1\n")
    assert.are.equal("created odd (a\\x1bb date, sum decimal(18,2))\nversion 1: 1 inserted\n", printed)
    assert.are.equal("version 2: 1 inserted\n", shop:ok("lamina load shop.db ODD -", "sum\n2\n"))
  end)

  it("rounds, and reads local times, on request", function()
    local command, text = "lamina load shop.db t - --types 'n=decimal(3,1)'", "n,at\n1.25,2021-07-01 12:00\n"
    shop.dir:write("local.csv", text)
    shop:fails(1, command .. " <local.csv", "1.25", "exact")
    shop:ok(command .. " --no-exact --timezone America/New_York", text)
    assert.are.equal("n,at\n1.3,2021-07-01 16:00:00\n", shop:rows("t"))
  end)

  it("fails, and is not killed, at a limit on the size of files", function()
    shop:ok("lamina load shop.db items items.csv")
    shop:fails(1, "ulimit -f 400; yes 1 2>&- | lamina load shop.db ones -", "File too large")
    assert.are.same({ 1 }, shop:versions())
  end)

  it("reads a file, a compressed file and a pipe alike", function()
    assert.are.equal(created("plain") .. "version 1: 3 inserted\n",
      shop:ok("lamina load shop.db plain items.csv"))
    shop:ok("xz -k items.csv && lamina load shop.db packed items.csv.xz")
    shop:ok("cat items.csv | lamina load shop.db piped -")
    shop:ok("mkfifo queue; cat items.csv >queue & lamina load shop.db queued queue")
    for _, name in ipairs { "plain", "packed", "piped", "queued" } do
      assert.are.equal(Shop.ITEMS, shop:ok("lamina export shop.db " .. name))
    end
  end)

  it("reads JSON Lines from a pipe, with its format named or not", function()
    shop:ok("lamina load shop.db items items.csv && lamina export shop.db items --format jsonl >lines")
    shop:ok("cat lines | lamina load shop.db named - --format jsonl")
    shop:ok("cat lines | lamina load shop.db found -")
    assert.are.equal(Shop.ITEMS, shop:rows("named"))
    assert.are.equal(Shop.ITEMS, shop:rows("found"))
  end)

  it("takes a wrong value of an option for wrong usage, and makes no database", function()
    local wrong = { "--delimiter ab", "--decimal x", "--workers 0", "--time noon", "--types id=x" }
    for _, option in ipairs(wrong) do
      shop:fails(2, "lamina load shop.db items items.csv " .. option)
    end
    shop:ok("test ! -e shop.db")
  end)

  it("never takes one of the database's files for a closed standard stream", function()
    shop:fails(1, "lamina load shop.db items - <&-", "cannot read standard input")
    shop.dir:write("print.lua", [[
      db:load("items", "items.csv")
      assert(not io.stderr:write("noise") and not (io.stdout:write("noise") and io.stdout:flush()))
      os.exit(0)
    ]])
    shop:ok("lamina run shop.db print.lua <&- >&- 2>&-")
    assert.are.equal(Shop.ITEMS, shop:rows("items"))
  end)

  it("loads nothing from a compressed file that is cut short", function()
    shop:ok("(echo n; seq 50000) | xz | head -c 5000 >cut.csv.xz")
    shop:fails(1, "lamina load shop.db numbers cut.csv.xz", "cut.csv.xz")
    assert.are.same({}, shop:versions())
  end)

  it("upserts, syncs and overwrites", function()
    shop:ok("lamina load shop.db items items.csv --key id")
    local upserted = shop:ok("lamina load shop.db items - --mode upsert", "id,price\n1,4.5\n")
    assert.are.equal("version 2: 1 updated\n", upserted)
    local sync = "lamina load shop.db items later.csv --mode sync"
    assert.are.equal("version 3: 1 inserted, 1 deleted\n", shop:ok(sync))
    assert.are.equal("nothing changed, still version 3\n", shop:ok(sync))
    shop:ok("lamina load shop.db items items.csv --mode overwrite")
    assert.are.equal(Shop.ITEMS, shop:rows("items"))
    assert.are.equal(Shop.LATER_ITEMS, shop:rows("items --at 3"))
  end)

  it("replaces rows with an empty file only when told to", function()
    shop:ok("lamina load shop.db items items.csv && head -n 1 items.csv >none.csv")
    shop:shell("lamina load shop.db items none.csv --mode overwrite")
    assert.are.equal(Shop.ITEMS, shop:rows("items"))
    shop:ok("lamina load shop.db items none.csv --mode overwrite --allow-empty")
    assert.are.equal("id,name,price\n", shop:rows("items"))
  end)

  it("takes the options that say how to read a file", function()
    shop.dir:write("odd.txt", "Sales of the week\n1;03/04/2021;1,5;caf\xE9\n2;NA;-;x;extra\n")
    shop:ok("lamina load shop.db sales odd.txt --skip 1 --no-header --columns 'id, day' "
      .. "--columns amount,place --delimiter ';' --decimal , --date-order dmy --null NA --null - "
      .. "--ragged fit --encoding latin1 --types 'id=int,amount=decimal(10,2)' --workers 2")
    assert.are.equal("id,day,amount,place\n1,2021-04-03,1.50,café\n2,,,x\n", shop:rows("sales"))
    assert.are.equal("int date decimal(10,2) string ", types_of("sales"))

    shop:ok([[lamina load shop.db tabs - --delimiter tab --header false --columns 'a\,b,c']], "1\t2\n")
    assert.are.equal('"a,b",c\n1,2\n', shop:rows("tabs"))
  end)

  it("follows a file whose columns change", function()
    shop:ok("lamina load shop.db items items.csv --key id")
    shop.dir:write("new.csv", "id,title,stock\n1,tea,7\n")
    shop:fails(1, "lamina load shop.db items new.csv --mode sync", "title")
    shop:ok("lamina load shop.db items new.csv --mode sync --evolve --rename name=title")
    assert.are.equal("id,title,stock\n1,tea,7\n", shop:rows("items"))
  end)

  it("overwrites only the partitions that it names or writes", function()
    shop:ok("lamina load shop.db sales - --partition month", "sold,month\n10,1\n20,2\n30,3\n")
    shop:ok("lamina load shop.db sales - --mode overwrite --partition month=1", "sold\n11\n")
    shop:ok("lamina load shop.db sales - --mode overwrite --partition month", "sold,month\n33,3\n")
    assert.are.equal("sold,month\n11,1\n20,2\n33,3\n", shop:rows("sales"))
  end)

  it("does a job once, and describes the commit as JSON", function()
    local command = "lamina load shop.db items items.csv --job nightly --time 2025-01-01T01:00:00+01:00"
    assert.are.same({
      version = 1,
      time = "2025-01-01 00:00:00",
      inserted = 3,
      updated = 0,
      deleted = 0,
      changed = true,
      replayed = false,
    }, shop:json(command .. " --json"))
    assert.are.equal("this job was already done, in version 1\n", shop:ok(command))
    assert.are.equal(Shop.ITEMS, shop:rows("items"))
  end)

  it("names the file and line of a broken row, and keeps the table as it was", function()
    shop:ok("lamina load shop.db items items.csv")
    shop.dir:write("bad.csv", "id,name,price\n7,ale,1.5\n8,gin,cheap\n")
    local result = shop:fails(1, "lamina load shop.db items bad.csv", "bad.csv", "3", "price", "cheap")
    assert.are.equal("", result.stdout)
    assert.are.equal(Shop.ITEMS, shop:rows("items"))
  end)

  describe("with several files", function()
    local MORE = "7,ale,1.5\n"
    before_each(function()
      shop.dir:write("more.csv", "id,name,price\n" .. MORE)
    end)

    it("makes one commit of them all, or none", function()
      shop:fails(1, "lamina load shop.db items items.csv more.csv later.csv --key id", "key")
      assert.are.same({}, shop:versions())
      local command = "lamina load shop.db items items.csv more.csv --key id --job both"
      assert.are.equal(created("items") .. "version 1: 4 inserted\n",
      shop:ok(command))
      assert.are.equal("this job was already done, in version 1\n", shop:ok(command))
      assert.are.equal(Shop.ITEMS .. MORE, shop:rows("items"))
    end)

    it("does not cut a later file's cells to fit the types of the first", function()
      shop.dir:write("west.csv", "zip\n94110\n")
      shop.dir:write("east.csv", "zip\n02134\n")
      local command = "lamina load shop.db zips west.csv east.csv"
      shop:fails(1, command, "east.csv, line 2, column 'zip': '02134'")
      shop:fails(1, command .. " --key zip --evolve", "'02134'")
      assert.are.same({}, shop:versions())
      shop:ok(command .. " --types zip=string")
      assert.are.equal("94110\n02134\n", (shop:ok("lamina export shop.db zips"):gsub("^zip\n", "")))
    end)

    it("overwrites the table with all of them together", function()
      shop:ok("lamina load shop.db items items.csv")
      shop:ok("lamina load shop.db items later.csv more.csv --mode overwrite")
      assert.are.equal(Shop.LATER_ITEMS .. MORE, shop:rows("items"))
      shop:fails(2, "lamina load shop.db items later.csv more.csv --mode overwrite --partition id", "value")
    end)

    it("makes a version of each where a file is the whole table", function()
      local command = "lamina load shop.db items items.csv later.csv --key id --mode sync"
      shop:fails(2, command .. " --job both", "one file")
      local said = shop:ok(command)
      assert.are.equal(created("items")
      .. "version 1: 3 inserted\nversion 2: 1 inserted, 1 updated, 1 deleted\n", said)

      shop:script([[db:table("items"):set { ["insert.mode"] = "replace" }]])
      shop:ok("lamina load shop.db ITEMS items.csv later.csv")
      assert.are.equal(Shop.ITEMS, shop:rows("items --at 4"))
      assert.are.equal(Shop.LATER_ITEMS, shop:rows("items --at 5"))
    end)
  end)
end)
