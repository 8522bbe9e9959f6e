local Shop = require("spec.cli.shop")
local lamina = require("lamina")
local page = require("spec.manual.page")
local support = require("spec.support")

local PAGES = { "README.md", "examples/README.md" }
for _, name in ipairs(support.list("docs")) do
  PAGES[#PAGES + 1] = name:find("%.md$") and "docs/" .. name or nil
end

-- What a page takes for granted, beyond items.csv, later.csv and an empty database in the global `db`.
local GIVEN = {}

GIVEN["docs/sql.md"] = function(shop)
  shop.dir:write("march.csv", "id,item,count\n9,1,4\n")
end

GIVEN["docs/loading.md"] = function(shop)
  shop.dir:write("flights.csv", "carrier,delay\nUA,2\n")
  shop.dir:write("prices.csv", "sku,price\nA1,2.5\n")
  shop:ok("xz -k flights.csv")
end

GIVEN["docs/history.md"] = function(shop, globals)
  shop.dir:write("2025-03.csv", "sku,price\nA1,2.5\n")
  globals.db:load("items", shop.dir:file("items.csv"), { key = { "id" }, time = "2025-01-01" })
  globals.db:tag("q1")
  globals.items = globals.db:table("items")
end

GIVEN["docs/policies.md"] = function(shop)
  shop:ok("lamina load shop.db items items.csv -m draft && lamina load shop.db items later.csv")
end

local function prose_of(path)
  return (support.read_file(path):gsub("```.-```", ""))
end

-- The anchors that a page's headings get.
local function anchors_of(path)
  local anchors = {}
  for heading in ("\n" .. prose_of(path)):gmatch("\n#+ ([^\n]+)") do
    anchors[heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return anchors
end

describe("the manual", function()
  for _, path in ipairs(PAGES) do
    it(("has examples in %s that do what it says #slow"):format(path), function()
      local shop <close> = Shop.empty()
      local db <close> = support.open(shop.dir)
      local globals = { db = db, lamina = lamina, assert = assert }
      if GIVEN[path] then
        GIVEN[path](shop, globals)
      end
      page.run(path, shop, globals)
    end)

    it(("has links in %s that lead somewhere in the project"):format(path), function()
      for file, anchor in prose_of(path):gmatch("%]%(([^#)]*)#?([^)]*)%)") do
        if not file:find("^https://") then
          local target = file == "" and path or path:gsub("[^/]*$", "") .. file
          assert.is_true(support.exists(target), target)
          assert.is_true(anchor == "" or anchors_of(target)[anchor] ~= nil, target .. "#" .. anchor)
        end
      end
      assert.not_matches("../shared", support.read_file(path), 1, true)
    end)
  end

  it("lists every page in the README", function()
    for index = 2, #PAGES do
      support.contains(support.read_file("README.md"), "](" .. PAGES[index] .. ")")
    end
  end)

  it("lists every command", function()
    for _, name in ipairs(require("lamina.cli.syntax").COMMANDS) do
      assert.matches("\n| %[?`" .. name .. " DB", support.read_file("docs/command-line.md"))
    end
  end)

  it("promises only calls of lamina.core that its definition file has", function()
    local definitions, promised = support.read_file("bindings/lua/core.meta.lua"), 0
    local listing = support.read_file("docs/core.md"):match("## What is promised(.*)")
    for owners, calls in listing:gmatch("\n| (`[^|]+)|([^|]+)") do
      for owner in owners:gmatch("`(%a+)`") do
        for call in calls:gmatch("`([%w_]+)`") do
          local is_field = owner == "core" and definitions:find("@field " .. call .. " ")
          assert.is_truthy(is_field or definitions:find(("function %s[.:]%s%%("):format(owner, call)), call)
          assert.is_true(owner ~= "core" or require("lamina.core")[call] ~= nil, call)
          promised = promised + 1
        end
      end
    end
    assert.is_true(promised > 0)
  end)
end)
