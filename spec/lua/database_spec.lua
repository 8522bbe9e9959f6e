local lamina = require("lamina")
local lfs = require("lfs")
local support = require("spec.support")

local DEFINITION = { columns = { { name = "id", type = "int" } } }

describe("a database", function()
  local dir, db

  before_each(function()
    dir = support.temp_dir()
    db = support.open(dir)
  end)

  after_each(function()
    db:close()
    dir:close()
  end)

  it("lists each commit once, with what it did to each table", function()
    local a, b = db:create_table("a", DEFINITION), db:create_table("b", DEFINITION)
    db:transaction(function(tx)
      tx:table("a"):insert { { id = 1 }, { id = 2 } }
      tx:table("b"):insert { id = 3 }
    end, { message = "both" })
    a:delete { where = { id = 1 } }
    db:tag("late")
    db:drop_table("b")

    assert.are.same({ 1, 2, 3, 4, 5 }, support.pluck(db:history(), "version"))
    local both, late = table.unpack(db:history { from = 3, limit = 2 })
    assert.are.same({ "both", 3, { "insert" } }, { both.message, both.inserted, both.operations })
    assert.are.same({ "a", "b" }, support.pluck(both.tables, "name"))
    assert.are.same({ 2, 1 }, support.pluck(both.tables, "inserted"))
    assert.are.same({ {}, { "late" } }, { both.tags, late.tags })
    assert.are.same({ {}, { "late" }, {} }, support.pluck(b:history(), "tags"))
    assert.are.same({ 3, 4 }, support.pluck(db:history { from = { time = both.time }, to = 4 }, "version"))
  end)

  it("restores, of several tables that had one name, the one that existed then", function()
    local versions = {}
    for id = 1, 2 do
      versions[id] = db:create_table("t", DEFINITION):insert { id = id }.version
      db:drop_table("t")
    end
    db:restore_table("T", versions[1])
    assert.are.same({ { id = 1 } }, support.rows(db:table("t")))
    support.raises("exists", function() db:restore_table("t") end)
    db:restore_table("t", versions[2])
    assert.are.same({ { id = 2 } }, support.rows(db:table("t")))
    db:restore_table("t", versions[1])
    db:drop_table("t")
    db:restore_table("t")
    assert.are.same({ { id = 1 } }, support.rows(db:table("t")))
    support.raises("not_found", function() db:restore_table("t", 0) end, "version 0")
    support.raises("not_found", function() db:restore_table("other") end, "other")
  end)

  it("finds by each name, at each version, the table that had it then", function()
    support.seed()
    local NAMES = { "a", "ab", "b", "_", "é" }
    local function any_name()
      local name = NAMES[math.random(#NAMES)]
      return name, math.random(2) == 1 and name:upper() or name
    end
    local owners, owners_at = {}, {}
    for round = 1, 40 do
      local tx <close> = db:begin()
      for step = 1, math.random(3) do
        local name, spelling = any_name()
        local other, other_spelling = any_name()
        if not owners[name] then
          owners[name] = round .. "." .. step
          tx:create_table(spelling, { columns = DEFINITION.columns, properties = { owner = owners[name] } })
        elseif owners[other] then
          tx:drop_table(spelling)
          owners[name] = nil
        else
          tx:rename_table(spelling, other_spelling)
          owners[name], owners[other] = nil, owners[name]
        end
      end
      local now = support.generate(1, #NAMES, function(i) return owners[NAMES[i]] or false end)
      owners_at[tx:commit().version] = now
    end

    local function compare()
      for version, expected in pairs(owners_at) do
        local past <close> = db:at { version = version }
        for index, name in ipairs(NAMES) do
          if expected[index] then
            assert.are.equal(expected[index], past:table(name):properties().owner)
          else
            support.raises("not_found", function() past:table(name) end)
          end
        end
      end
    end
    compare()
    db:close()
    db = support.open(dir)
    compare()
  end)

  it("is not created if the caller says so", function()
    support.raises("not_found", function() lamina.open(dir:file("other"), { create = false }) end)
    assert.is_false(support.exists(dir:file("other")))
  end)

  it("keeps its directory and its policies when the program changes its own directory", function()
    dir:write("rules/retention/mine.lua", "return function() return {} end")
    local start = lfs.currentdir()
    lfs.chdir(dir.path)
    finally(function() lfs.chdir(start) end)
    local other <close> = lamina.open("db", { policy_path = "rules" })
    lfs.chdir(start)
    local t = other:create_table("t", DEFINITION)
    assert.is_true(t:set { ["retention.policy"] = "mine" }.changed)
    assert.are.equal(1, t:insert(coroutine.wrap(function() coroutine.yield { id = 1 } end)).inserted)
  end)
end)
