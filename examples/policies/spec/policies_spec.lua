-- Specs of the policies here. From the directory above: lamina-lua "$(command -v busted)"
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

-- Returns the code of the error that a call raises.
local function code_of(...)
  local succeeded, problem = pcall(...)
  return not succeeded and problem.code
end

describe("ticket_for_drops", function()
  it("wants a ticket for a drop, and for nothing else", function()
    local policy = testing.policy("commit", "ticket_for_drops", HERE)
    local drop = { kind = "drop", column = "price" }
    assert.is_false((policy { operations = { drop }, message = "tidy up" }))
    assert.is_false((policy { operations = { "drop_table" } }))
    assert.is_true(policy { operations = { drop }, message = "OPS-7: tidy up" })
    assert.is_true(policy { deleted = 5 })
  end)
end)

describe("weekday_ddl", function()
  it("lets only rows change at the weekend", function()
    local policy = testing.policy("commit", "weekday_ddl", HERE)
    local friday, saturday, sunday = { now = "2025-05-02" }, { now = "2025-05-03" }, { now = "2025-05-04" }
    local add = { operations = { { kind = "add", column = "colour" } } }
    assert.is_true(policy(add, friday))
    assert.is_false((policy(add, saturday)))
    assert.is_false((policy({ operations = { "rename_table" } }, sunday)))
    assert.is_true(policy({ inserted = 1 }, sunday))
  end)
end)

describe("no_negative_stock", function()
  it("names the item that would run out", function()
    local policy = testing.policy("commit", "no_negative_stock", HERE)
    local sold_out, oversold = { after = { id = 1, stock = 0 } }, { after = { id = 2, stock = -1 } }
    assert.is_true(policy { changes = { sold_out, { before = { id = 3, stock = -5 } } } })
    assert.are.same({ false, "item 2 would have a stock of -1" },
      { policy { changes = { sold_out, oversold } } })
  end)
end)

describe("no_halving", function()
  it("refuses a load of half the rows", function()
    local scratch <close> = testing.scratch(HERE)
    local function load(text)
      local file <close> = assert(io.tmpfile())
      file:write(text):seek("set")
      return scratch.db:load("prices", file, { mode = "overwrite" })
    end
    load("id,price\n1,5\n2,6\n3,7\n4,8\n")
    scratch.db:table("prices"):set { ["commit.policy"] = "no_halving" }
    assert.are.equal("constraint", code_of(load, "id,price\n1,5\n2,6\n"))
    assert.are.equal(3, load("id,price\n1,5\n2,6\n3,7\n").inserted)
  end)
end)

describe("known_customer", function()
  local scratch, customers, orders

  before_each(function()
    scratch = testing.scratch(HERE)
    local id, guarded = { name = "id", type = "int" }, { ["commit.policy"] = "known_customer" }
    customers = scratch.db:create_table("customers", { columns = { id }, key = "id", properties = guarded })
    orders = scratch.db:create_table("orders",
      { columns = { id, { name = "customer", type = "int" } }, key = "id", properties = guarded })
    customers:insert { id = 1 }
  end)
  after_each(function() scratch:close() end)

  it("guards both tables", function()
    assert.are.equal("constraint", code_of(orders.insert, orders, { id = 1, customer = 2 }))
    orders:insert { id = 1, customer = 1 }
    assert.are.equal("constraint", code_of(customers.delete, customers, { all = true }))
    assert.are.equal("constraint", code_of(scratch.db.drop_table, scratch.db, "customers"))
    assert.are.equal("constraint", code_of(scratch.db.rename_table, scratch.db, "customers", "clients"))
    assert.are.equal("constraint", code_of(orders.rename_column, orders, "customer", "client"))
  end)

  it("lets no order and the deletion of its customer both commit", function()
    local ordering <close> = scratch.db:begin()
    ordering:table("orders"):insert { id = 1, customer = 1 }
    customers:delete { all = true }
    assert.are.equal("conflict", code_of(ordering.commit, ordering))
  end)
end)

describe("overdrafts", function()
  it("keeps the versions with a negative balance", function()
    local policy = testing.policy("retention", "overdrafts", HERE)
    local solvent, overdrawn = { { balance = 5 } }, { { balance = 5 }, { balance = -1 } }
    assert.are.same({ 1, 3 }, policy { { rows = solvent }, { rows = overdrawn }, { rows = solvent } })
  end)
end)

describe("ninety_days", function()
  it("deletes old rows that are not on hold", function()
    local scratch <close> = testing.scratch(HERE)
    local events = scratch.db:create_table("events", {
      columns = {
        { name = "created", type = "timestamp" },
        { name = "on_hold", type = "boolean", default = false },
      },
      properties = { ["expiry.policy"] = "ninety_days" },
    })
    events:insert { { created = "2025-01-01" }, { created = "2025-01-03" } }
    events:insert { created = "2025-01-01", on_hold = true }
    assert.are.same({ events = 1 }, scratch.db:clean { now = "2025-04-02" }.expired)
    assert.are.equal(2, events:count())
  end)
end)

describe("both_count", function()
  it("counts two concurrent visits", function()
    local scratch <close> = testing.scratch(HERE)
    scratch.db:exec [[
      CREATE TABLE pages (page string PRIMARY KEY, visits int, seen date)
        TBLPROPERTIES ('merge.policy' = 'both_count');
      INSERT INTO pages VALUES ('home', 10, '2025-01-01')
    ]]
    local tx <close> = scratch.db:begin()
    tx:exec("UPDATE pages SET visits = visits + 1, seen = '2025-01-02'")
    scratch.db:exec("UPDATE pages SET visits = visits + 1, seen = '2025-01-03'")
    tx:commit()
    assert.are.same({ page = "home", visits = 12, seen = "2025-01-03" },
      scratch.db:table("pages"):get("home"))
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
