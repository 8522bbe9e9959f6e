-- Specs of the two policies here. From the directory above: lamina-lua "$(command -v busted)"
local testing = require("lamina.testing")

local HERE = { policy_path = "." }

describe("quarter_ends", function()
  local quarter_ends = testing.policy("retention", "quarter_ends", HERE)

  it("keeps the end of a quarter, an audit, and the current quarter", function()
    local versions = {
      { time = "2025-01-10" },
      { time = "2025-02-10", message = "Audit" },
      { time = "2025-03-10" },
      { time = "2025-04-10" },
      { time = "2025-04-20" },
    }
    assert.are.same({ 1 }, quarter_ends(versions, { now = "2025-05-01" }))
  end)
end)

describe("no_drops", function()
  it("refuses a drop beside a delete, but not the other way round", function()
    local no_drops = testing.policy("conflict", "no_drops", HERE)
    assert.is_false((no_drops({ kind = "drop", column = "price" }, "delete")))
    assert.is_true(no_drops("delete", { kind = "drop", column = "price" }))
  end)

  it("stops a real commit", function()
    local scratch <close> = testing.scratch(HERE)
    scratch.db:exec [[
      CREATE TABLE items (id int, price int) TBLPROPERTIES ('conflict.policy' = 'no_drops');
      INSERT INTO items VALUES (1, 3)
    ]]
    local tx <close> = scratch.db:begin()
    tx:table("items"):drop_column("price")
    scratch.db:exec("DELETE FROM items")
    local _, problem = pcall(tx.commit, tx)
    assert.are.equal("schema_conflict", problem.code)
  end)
end)
