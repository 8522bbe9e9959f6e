local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local scratch, db
before_each(function()
  scratch = new_scratch()
  db = scratch.db
end)
after_each(function() scratch:close() end)

describe("a new table", function()
  it("shows its columns, each with an id of its own", function()
    local items = scratch:create("items", {
      "id bigint",
      { name = "name", type = "string", not_null = true },
      { name = "price", type = "decimal(10,2)", default = "0", comment = "in euros" },
    }, { key = { "id" } })

    local schema = items:schema()
    assert.are.same({ "id bigint", "name string", "price decimal(10,2)" }, support.columns(items))
    assert.are.same({ true, true, false }, support.pluck(schema, "not_null"))
    assert.are.equal("0.00", schema[3].default)
    assert.are.equal("in euros", schema[3].comment)
    assert.is_true(schema[1].id ~= schema[2].id and schema[2].id ~= schema[3].id)
    assert.are.same(schema, scratch:reopen():table("items"):schema())
  end)

  it("is listed in order", function()
    for _, name in ipairs { "orders", "accounts", "items" } do
      scratch:create(name, { "id int" })
    end
    assert.are.same({ "accounts", "items", "orders" }, db:tables())
  end)

  it("cannot take a name that is in use, in any case", function()
    scratch:create("Items", { "id int" })
    support.raises("exists", function() scratch:create("ITEMS", { "id int" }) end)
    support.raises("not_found", function() db:table("orders") end, "orders")
  end)

  it("is refused whole when its definition is wrong", function()
    local id = { name = "id", type = "int" }
    for _, case in ipairs {
      { "column", { columns = {} } },
      { "already", { columns = { id, { name = "ID", type = "int" } } } },
      { "nokey", { columns = { id }, key = { "nokey" } } },
      { "id", { columns = { id }, key = { "id", "id" } } },
      { "nopart", { columns = { id }, partition_by = { "nopart" } } },
      { "ROW__ID", { columns = { { name = "ROW__ID", type = "int" } } } },
      { "size", { columns = { { name = "size", type = "int", default = "large" } } } },
      { "nullable", { columns = { { name = "id", type = "int", nullable = true } } } },
      { "primary_key", { columns = { id }, primary_key = { "id" } } },
      { "mood", { columns = { id }, versioned_on = "mood" } },
    } do
      support.raises("invalid", function() db:create_table("t", case[2]) end, case[1])
    end
    support.raises("invalid", function() db:create_table("", { columns = { id } }) end)
    support.raises("limit", function() db:create_table(("t"):rep(256), { columns = { id } }) end)
    assert.are.equal(0, db:version())
  end)
end)

describe("names", function()
  it("ignore ASCII case and keep their spelling", function()
    scratch:create("Items", { "Id int", "unitPrice int" }, { key = { "ID" } })
    local items = db:table("ITEMS")
    items:insert { ID = 1, UNITPRICE = 5 }
    items:update { set = { unitprice = 6 }, where = { id = 1 } }

    assert.are.same({ "Items" }, db:tables())
    assert.are.same({ Id = 1, unitPrice = 6 }, items:get(1))
    assert.are.same({ { unitPrice = 6 } }, support.rows(items, nil, { columns = { "UnitPrice" } }))
  end)

  it("may hold spaces, quotes, slashes and any letters", function()
    local name, column = [[../my "table"]], "größe in m² (net)"
    scratch:create(name, { { name = column, type = "int" } }):insert { [column] = 3 }
    assert.are.same({ { [column] = 3 } }, support.rows(scratch:reopen():table(name)))
  end)

  it("cannot give one column two values in a row", function()
    local t = scratch:create("t", { "id int" })
    support.raises("invalid", function() t:insert { id = 1, ID = 2 } end)
  end)
end)

describe("defaults and NOT NULL", function()
  local items
  before_each(function()
    items = scratch:create("items", {
      { name = "name", type = "string", not_null = true },
      { name = "stock", type = "int", default = 10 },
      { name = "sold", type = "boolean", default = false },
    })
  end)

  it("fill a column that is left out, and not one that is written as NULL", function()
    items:insert { { name = "jam" }, { name = "tea", stock = lamina.null } }
    assert.are.same(
      { { name = "jam", stock = 10, sold = false }, { name = "tea", sold = false } },
      support.rows(items, "name")
    )
  end)

  it("refuse a NULL in an insert or an update", function()
    items:insert { name = "tea" }
    support.raises("constraint", function() items:insert { { name = "jam" }, { stock = 1 } } end, "name")
    support.raises("constraint", function() items:insert { name = lamina.null } end, "name")
    support.raises("constraint", function()
      items:update { set = { name = lamina.null }, all = true }
    end, "name")
    assert.are.same({ "tea" }, support.pluck(support.rows(items), "name"))
  end)
end)

describe("properties", function()
  it("hold any text of the user's, through set, reset and reopening", function()
    local t = scratch:create("t", { "id int" }, { properties = { owner = "sales", tier = "gold" } })
    local before = t:set { owner = "finance", region = "eu" }
    assert.is_true(t:reset { "tier" }.changed)

    t = scratch:reopen():table("t")
    assert.are.same({ owner = "finance", region = "eu" }, t:properties())
    local earlier <close> = t:at { version = before.version }
    assert.are.equal("gold", earlier:properties().tier)
  end)

  it("are checked when they are Lamina's own", function()
    local t = scratch:create("t", { "id int" })
    for _, properties in ipairs {
      { ["insert.mode"] = "sometimes" },
      { ["retention.policy"] = "../../etc/passwd" },
      { ["conflict.policy"] = "return true" },
      { ["retention.policy"] = "age", ["retention.keep"] = "7 dayz" },
      { ["retention.policy"] = "last_n", ["retention.keep"] = "-1" },
      { ["failed_writes.timeout"] = "soon" },
    } do
      support.raises("invalid", function() t:set(properties) end)
      support.raises("invalid", function() scratch:create("u", { "id int" }, { properties = properties }) end)
    end
    assert.are.same({}, t:properties())
    assert.are.equal(1, db:version())
  end)
end)
