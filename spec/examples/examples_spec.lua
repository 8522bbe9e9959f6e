local Shop = require("spec.cli.shop")
local lamina = require("lamina")
local lfs = require("lfs")
local support = require("spec.support")

local function example(path)
  return support.quote(lfs.currentdir() .. "/examples/" .. path)
end

describe("the example #slow", function()
  it("of a to-do list undoes step by step, and tells who did what", function()
    local shop <close> = Shop.empty()
    local function todo(user, words)
      return shop:ok(("USER=%s lamina-lua %s todo.db %s"):format(user, example("undo/todo.lua"), words))
    end
    todo("clerk", "add tea")
    todo("cook", "done 1")
    assert.are.equal("1 [x] tea\n", todo("clerk", "list"))
    todo("clerk", "undo")
    todo("cook", "add jam")
    assert.are.equal("1 [ ] tea\n2 [ ] jam\n", todo("clerk", "list"))
    todo("clerk", "undo")
    todo("clerk", "undo")
    assert.are.equal("nothing to undo\n", todo("clerk", "undo"))
    assert.are.equal([[
clerk: nothing -> 1 [ ] tea
cook: 1 [ ] tea -> 1 [x] tea
clerk, undoing: 1 [x] tea -> 1 [ ] tea
cook: nothing -> 2 [ ] jam
clerk, undoing: 2 [ ] jam -> nothing
clerk, undoing: 1 [ ] tea -> nothing
]], (todo("clerk", "audit"):gsub("%d+%-%d+%-%d+ %d+:%d+:%d+ ", "")))
  end)

  it("of an issue tracker numbers, pages and refuses", function()
    local shop <close> = Shop.empty()
    local said = {}
    for words in ([[open bo@example.org crash bug urgent; open al@example.org typo;
      open bo@example.org slow bug; open bo@example.org ugly; open nobody spam; vote 3; unvote 2; close 1;
      close 9; list bo@example.org; list bo@example.org 3; top;]]):gmatch("%s*(.-);") do
      said[#said + 1] = shop:ok(("lamina-lua %s tracker.db %s"):format(example("tracker/tracker.lua"), words))
    end
    assert.are.equal([[
opened 1
opened 2
opened 3
opened 4
refused: the check 'is_an_address' of table 'people' fails for a row with email = 'nobody'
votes: 1
refused: the check 'has_votes' of table 'issues' fails for a row with votes = -1
closed
no such issue
4 ugly []
3 slow [bug]
1 crash [bug urgent]
3 slow, by bo@example.org: 1
2 typo, by al@example.org: 0
]], table.concat(said))
  end)

  it("of a nightly load leaves the running report its version", function()
    local shop <close> = Shop.empty()
    assert.are.equal([[
monday: loaded as version 2
report: stock at version 2
tuesday: loaded as version 3
tuesday: already loaded as version 3
stock 2 1 keep being read
stock 3 1 keep the latest
report: 100000 units at version 2; the latest is 3
stock 3 1 keep the latest
]], (shop:ok(example("nightly/run")):gsub(" +", " ")))
  end)

  it("of four workers does each job once, though the holder is killed", function()
    local shop <close> = Shop.empty()
    local result = shop:shell(example("workers/run"))
    assert.are.equal(0, result.status, result.stderr)
    assert.are.equal([[
2025-03-03: 20 invoices, for 100 in all
2025-03-04: 40 invoices, for 200 in all
2025-03-04: 40 invoices, for 200 in all
ok
]], result.stdout)
  end)

  it("for cron thins old versions and backs up, while an application holds the database", function()
    local shop <close> = Shop.empty()
    local db <close> = lamina.open(shop.dir:file("shop.db"), { maintenance_interval = false })
    local t = db:create_table("t", { columns = { { name = "n", type = "int" } } }, { time = "2025-01-01" })
    local times = { "2025-01-01 09:00:00", "2025-01-01 17:00:00", "2025-01-02", os.time() - 9, os.time() - 8 }
    for n, time in ipairs(times) do
      t:insert({ n = n }, { time = time })
    end
    local printed = shop:ok("mkdir backups && lamina run shop.db " .. example("cron/tidy.lua") .. " backups")
    assert.are.equal("t: dropped 1, 2\n", printed)
    assert.are.same({ 3, 4, 5, 6 }, support.versions(t))
    assert.are.equal("n\n1\n2\n", shop:ok("lamina export backups/*.db t --at 2025-01-01T23:00:00"))
  end)

  it("of specs for policies passes", function()
    local shop <close> = Shop.empty()
    local busted = 'lamina-lua "$(command -v busted)" -o plainTerminal'
    local report = shop:ok("cd " .. example("policies") .. " && " .. busted)
    support.contains(report, "12 successes / 0 failures / 0 errors")
  end)

  it("in C with Lua inside streams rows from C, and reports Lamina's errors", function()
    local shop <close> = Shop.empty()
    shop:ok(("cc -Wall -Werror %s -o embed $(pkg-config --cflags --libs lua5.4)")
      :format(example("c/embed.c")))
    local embed = "env -u LUA_PATH_5_4 -u LUA_CPATH_5_4 ./embed " .. support.quote(support.program(".."))
    assert.are.equal("most time went to /search: 30000 ms\n", shop:ok(embed .. " visits.db"))
    assert.are.equal("most time went to /search: 60000 ms\n", shop:ok(embed .. " visits.db"))
    local refused = shop:shell(embed .. " items.csv")
    assert.are.equal(1, refused.status)
    assert.matches("^embed: .*items.csv", refused.stderr)
  end)

  it("in C with the header alone reads both its versions", function()
    local shop <close> = Shop.empty()
    local libraries = support.quote(support.program("../lib"))
    shop:ok(("cc -std=c11 -Wall -Wpedantic -Werror %s -o readings -I%s -L%s -llamina")
      :format(example("c/readings.c"), example("../engine/include"), libraries))
    assert.are.equal([[
version 1: harbour 11.5
version 1: summit 40.0
version 2: harbour 11.5
version 2: summit 4.0
]], shop:ok(("LD_LIBRARY_PATH=%s ./readings readings.db | sort"):format(libraries)))
    assert.are.equal("ok\n", shop:ok("lamina check readings.db"))
  end)
end)
