local Fixture = require("spec.policies.fixture")
local balanced = require("lamina.policies.compaction.balanced")
local support = require("spec.support")

describe("the default compaction policy", function()
  local function parts(megabytes, changes)
    local list = {}
    for id, size in ipairs(megabytes) do
      list[id] = { id = id, open = true, rows = 1000, dead_rows = 0, kills = 0, bytes = size * 2 ^ 20 }
      for field, value in pairs(changes and changes[id] or {}) do
        list[id][field] = value
      end
    end
    return list
  end

  it("merges four open parts of like size, and leaves a large one alone", function()
    assert.are.same({}, balanced(parts { 100, 1, 1, 1 }))
    assert.are.same({ { 2, 3, 4, 5 } }, balanced(parts { 100, 1, 2, 1, 1 }))
    assert.are.same({}, balanced(parts({ 1, 1, 1, 1 }, { [2] = { open = false } })))
  end)

  it("merges a part that is a quarter dead with those that hold kills", function()
    local function with_dead(count)
      return parts({ 100, 9, 1 }, { { dead_rows = count }, {}, { kills = count } })
    end
    assert.are.same({}, balanced(with_dead(249)))
    assert.are.same({ { 1, 3 } }, balanced(with_dead(250)))
  end)

  it("is applied by clean, and keeps a loaded table in order", function()
    local f <close> = Fixture.new()
    for _ = 1, 4 do
      f:append(1100)
    end
    f.db:clean { dry_run = true }
    assert.are.equal(4, f:open_parts())
    f.db:clean()
    assert.are.equal(1, f:open_parts())
    assert.are.same(support.rows(f.t, "id"), support.rows(f.t))
  end)

  it("moves dead rows out of the way of the latest version", function()
    local f <close> = Fixture.new()
    f:append(4000)
    f.t:delete { where = { id = { le = 2000 } } }
    f.db:clean()
    local open_rows = 0
    for _, part in ipairs(f.t:parts()) do
      open_rows = open_rows + (part.open and part.rows or 0)
    end
    assert.are.equal(2000, open_rows)
  end)
end)

describe("a user's compaction policy", function()
  local function with_answer(answer)
    local f = Fixture.new {
      properties = { ["compaction.policy"] = "mine" },
      policies = { ["compaction/mine"] = "return function(parts) return " .. answer .. " end" },
    }
    for _ = 1, 3 do
      f:append(1100)
    end
    return f
  end

  it("chooses the parts", function()
    local f <close> = with_answer("{ { parts[2].id, parts[3].id } }")
    f.db:clean()
    assert.are.same({ 1100, 2200 }, support.pluck(f.t:parts(), "rows"))
  end)

  for _, answer in ipairs {
    "{ parts[1].id, parts[2].id }",
    "{ { parts[1].id, parts[2].id }, { parts[3].id, -1 } }",
    "{ { parts[1].id, parts[2].id }, { parts[2].id, parts[3].id } }",
  } do
    it("merges nothing when it answers " .. answer, function()
      local f <close> = with_answer(answer)
      support.raises("policy", function() f.db:clean() end, "compaction/mine.lua:1")
      assert.are.equal(3, f:open_parts())
    end)
  end
end)
