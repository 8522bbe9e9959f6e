local Fixture = require("spec.policies.fixture")
local support = require("spec.support")

local function with_policy(text)
  return Fixture.new {
    properties = { ["conflict.policy"] = "mine" },
    policies = { ["conflict/mine"] = text },
  }
end

describe("a user's conflict policy", function()
  it("is told both operations, and its refusal names the table, the column and the other version", function()
    local f <close> = with_policy [[
      return function(mine, theirs, context)
        local facts = { mine.kind, theirs.kind, theirs.column, theirs.column_id, theirs.version }
        facts[#facts + 1] = context.table
        return false, "100% " .. table.concat(facts, " ") .. " " .. context.properties["conflict.policy"]
      end]]
    local writer <close> = f:writer()
    f.t:change_comment("note", "free text")
    local refusal = support.raises("schema_conflict", function() writer:commit() end)
    assert.are.equal(
      ("100%% insert change_comment note %d 2 t mine "):format(f.t:schema()[2].id)
      .. "(table t: this commit's insert, and the change_comment of column note in version 2)",
      refusal.message
    )
  end)

  for _, answer in ipairs { "", "nil, 'no'", "'yes'", "1", "{}", "false, {}", "error('oops')" } do
    it(("fails the commit when it returns `%s`"):format(answer), function()
      local f <close> = with_policy("\nreturn function() return " .. answer .. " end")
      local writer <close> = f:writer()
      f.t:add_column { name = "extra", type = "int" }
      support.raises("policy", function() writer:commit() end, "conflict/mine.lua:2")
      assert.are.equal(0, f.t:count())
      assert.are.equal(2, f.db:version())
    end)
  end
end)

describe("the example no_drops", function()
  local function open()
    return Fixture.new {
      properties = { ["conflict.policy"] = "no_drops" },
      open = { policy_path = "examples/policies" },
    }
  end

  it("forbids a drop that the default would admit", function()
    local f <close> = open()
    local tx <close> = f.db:begin()
    tx:table("t"):drop_column("note")
    f.t:add_column { name = "extra", type = "int" }
    support.raises("schema_conflict", function() tx:commit() end, "note cannot be dropped")
    assert.are.same({ "id", "note", "extra" }, support.pluck(f.t:schema(), "name"))
  end)

  it("leaves the rest to the default", function()
    local f <close> = open()
    local admitted <close>, refused = f:writer(), f:writer()
    f.t:add_column { name = "extra", type = "int" }
    admitted:commit()
    f.t:rename_column("note", "remark")
    support.raises("schema_conflict", function() refused:commit() end, "cannot evolution schema implicitly")
  end)
end)
