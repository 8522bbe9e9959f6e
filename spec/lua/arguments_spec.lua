local lamina = require("lamina")
local support = require("spec.support")

local raises = support.raises

describe("the Lua interface", function()
  local dir, db, items

  before_each(function()
    dir = support.temp_dir()
    db = support.open(dir)
    items = db:create_table("items", {
      columns = { { name = "id", type = "bigint" }, { name = "Name", type = "string" } },
      key = { "id" },
    })
    items:insert { { id = 1, name = "tea" }, { id = 2 } }
  end)

  after_each(function()
    db:close()
    dir:close()
  end)

  it("raises errors that print and concatenate as their message", function()
    local raised = raises("not_found", function() db:table("missing") end, "missing")
    assert.are.equal(raised.message, tostring(raised))
    assert.are.equal("failed: " .. raised.message, "failed: " .. raised)
  end)

  it("names an unknown option, and those that the call takes", function()
    local typo = { mesage = "x" }
    local calls = {
      function() lamina.open(dir:file("other"), typo) end,
      function() db:begin(typo) end,
      function() db:transaction(print, typo) end,
      function() db:at(typo) end,
      function() db:create_table("t", typo) end,
      function() db:create_table("t", { columns = { typo } }) end,
      function() db:drop_table("items", typo) end,
      function() db:load("items", dir:file("x.csv"), typo) end,
      function() db:compact(typo) end,
      function() db:history(typo) end,
      function() items:insert({ id = 3 }, typo) end,
      function() items:update(typo) end,
      function() items:delete({ all = true }, typo) end,
      function() items:get(1, typo) end,
      function() items:scan(typo) end,
      function() items:count(typo) end,
      function() items:aggregate(typo) end,
      function() items:export(dir:file("x.csv"), typo) end,
      function() items:changes(typo) end,
      function() items:changes { from = typo } end,
      function() items:restore(typo) end,
      function() items:add_column(typo) end,
    }
    for _, call in ipairs(calls) do
      raises("invalid", call, "mesage", "it takes")
    end
    assert.are.equal(2, db:version())
    assert.are.same({ "db" }, support.list(dir.path))
  end)

  it("names an unknown column, even if no row matches", function()
    local function never() return false end
    local calls = {
      function() items:insert { id = 3, nmae = "x" } end,
      function() items:update { set = { nmae = "x" }, where = { id = 9 } } end,
      function() items:update { set = { nmae = "x" }, where = never } end,
      function() items:update { set = function() return { nmae = "x" } end, all = true } end,
      function() items:delete { where = { nmae = "x" } } end,
      function() items:scan { columns = { "nmae" } } end,
      function() items:scan { columns = { "nmae" }, where = never } end,
      function() items:aggregate { group_by = { "nmae" } } end,
      function() items:aggregate { select = { n = "max(nmae)" } } end,
    }
    for _, call in ipairs(calls) do
      raises("invalid", call, "nmae")
    end
  end)

  it("refuses what a stray nil leaves behind", function()
    raises("invalid", function() items:delete { where = { id = nil } } end, "all = true")
    raises("invalid", function() items:delete { where = { id = { gt = nil } } } end, "'id' is empty")
    raises("invalid", function() items:update { set = { name = nil }, all = true } end, "set is empty")
    raises("invalid", function() items:update { set = function() end, all = true } end, "function set")
    raises("invalid", function() items:overwrite({}, { partition = { p = nil } }) end, "partition is empty")
    raises("invalid", function() items:insert { { id = 3 }, nil, { id = 4 } } end, "holes")
    raises("invalid", function() items:count { where = { id = { any_of = { 1, nil, 2 } } } } end, "holes")
    raises("invalid", function() items:restore { version = nil } end, "needs a version")
    raises("invalid", function() items:get(nil) end, "nil")
    assert.are.equal(2, db:version())
  end)

  it("refuses a row that could be read in two ways", function()
    raises("invalid", function() items:insert { id = 3, name = "a", NAME = "b" } end, "twice")
    raises("invalid", function() items:insert { { id = 3 }, message = "x" } end, "named fields")
    raises("invalid", function() items:insert { { 3, "jam" } } end, "column's name")
    raises("invalid", function() items:insert { ["id\0x"] = 3 } end, "zero byte")
    raises("invalid", function() items:insert { id = 3, name = {} } end, "'Name' is a table")
  end)

  it("says which of several rows is wrong", function()
    raises("invalid", function() items:insert { { id = 3 }, { id = 4.5 } } end, "id", "row 2")
  end)

  it("explains a method that is called with a dot", function()
    raises("invalid", function() db.tables() end, "db:tables(...)")
    raises("invalid", function() items.get(1) end, "t:get(...)")
  end)

  it("takes a commit's options beside the statement's or after them, but not both", function()
    items:update { set = { name = "a" }, all = true, message = "beside" }
    items:delete({ all = true }, { message = "after" })
    assert.are.same({ "beside", "after" }, support.pluck(items:history { from = 3 }, "message"))
    raises("invalid", function() items:delete({ all = true, job = "a" }, { job = "b" }) end, "twice")
  end)

  it("refuses a job on one statement of a transaction, which could not honour it", function()
    local tx <close> = db:begin()
    raises("invalid", function() tx:table("items"):insert({ id = 3 }, { job = "j" }) end, "job")
  end)

  it("hands out definitions that the caller may change", function()
    items:schema()[2].name = "changed"
    items:properties().x = "y"
    assert.are.same({ id = 1, Name = "tea" }, items:get(1))
    assert.are.equal("Name", items:schema()[2].name)
    assert.are.same({}, items:properties())
    assert.are.same(items:definition(), db:create_table("copy", items:definition()):definition())
  end)

  it("answers any argument to any method with a result or one of its own errors", function()
    local odd = table.pack(nil, true, -1, 1, 0.5, 0 / 0, math.maxinteger, "", "items", "a\0b", {}, { 1 },
      { {} }, { id = {} }, { where = 1 }, { columns = { 1 } }, lamina.null, coroutine.create(print))
    -- A string would be taken for the name of a file to write.
    local skipped = { new = true, close = true, rollback = true, commit = true, export = true }

    local function sweep(name, make)
      for i = 1, odd.n do
        for j = 1, odd.n do
          local tx <close> = db:begin()
          local subject = make(tx)
          local ok, raised = pcall(subject[name], subject, odd[i], odd[j])
          if not ok and type(raised) ~= "table" then
            error(("%s(%s, %s): %s"):format(name, odd[i], odd[j], raised))
          end
        end
      end
    end

    local makers = {
      function(tx) return tx end,
      function(tx) return tx:table("items") end,
    }
    local probe <close> = db:begin()
    for _, make in ipairs(makers) do
      for name, method in pairs(getmetatable(make(probe))) do
        if type(method) == "function" and not name:find("^__") and not skipped[name] then
          sweep(name, make)
        end
      end
    end
    for _, name in ipairs { "begin", "at", "tag", "untag", "history", "compact", "clean", "transaction" } do
      sweep(name, function() return db end)
    end
    assert.are.same({}, db:check())
  end)
end)
