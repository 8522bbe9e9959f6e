local support = require("spec.support")

local raises = support.raises

local function fill(db, count)
  local items = db:create_table("items", {
    columns = { { name = "id", type = "bigint" }, { name = "name", type = "string" } },
    key = { "id" },
  })
  items:insert(support.generate(1, count, function(id) return { id = id, name = ("x"):rep(50) .. id } end))
  return items
end

local function permutations(count, visit, chosen)
  chosen = chosen or support.generate(1, count, function(i) return i end)
  if count == 1 then
    return visit(chosen)
  end
  for i = 1, count do
    chosen[i], chosen[count] = chosen[count], chosen[i]
    permutations(count - 1, visit, chosen)
    chosen[i], chosen[count] = chosen[count], chosen[i]
  end
end

describe("handles", function()
  local dir, db, items

  before_each(function()
    dir = support.temp_dir()
    db = support.open(dir)
    items = fill(db, 20)
    collectgarbage("stop") -- What is released here is released by the code, not by the collector.
  end)

  after_each(function()
    collectgarbage("restart")
    db:close()
    dir:close()
  end)

  local function readers()
    return db:stats().readers
  end

  it("work or raise `closed`, in every order of closing", function()
    permutations(5, function(order)
      local other = support.open(dir)
      local tx, view = other:begin(), other:at {}
      local written, pinned = tx:table("items"), other:table("items"):at {}
      written:insert { id = 100 }
      local next_row, _, _, scan = written:scan()
      local handles = { other, tx, view, pinned, scan }
      local uses = {
        function() return other:version() end,
        function() return written:get(100) end,
        function() return view:table("items"):count() end,
        function() return pinned:get(1) end,
      }
      local closed = {}
      for _, index in ipairs(order) do
        handles[index]:close()
        handles[index]:close()
        closed[index] = true
        for used, use in ipairs(uses) do
          if closed[used] or closed[1] then
            raises("closed", use)
          else
            assert.is_not_nil(use())
          end
        end
        if closed[5] then
          assert.is_nil(next_row())
        elseif closed[1] or closed[2] then
          raises("closed", next_row)
        else
          assert.is_table(next_row())
        end
      end
      assert.are.equal(0, readers())
    end)
    assert.is_nil(items:get(100))
  end)

  it("let go of the directory when the database closes, whatever is still open", function()
    local tx, pinned, next_row = db:begin(), items:at {}, items:scan()
    db:close()
    local script = ("print(require('lamina').open(%q):version())"):format(dir:file("db"))
    assert.are.equal("2\n", support.run("lamina-lua", { "-e", script }).stdout)
    raises("closed", function() tx:commit() end, "database")
    raises("closed", function() pinned:count() end, "database")
    raises("closed", next_row)
  end)

  it("keep their database open when nothing else refers to it", function()
    local kept = support.open(dir, { maintenance_interval = 60 }):table("items")
    local next_row = support.open(dir):table("items"):scan()
    collectgarbage()
    collectgarbage()
    assert.are.equal(20, kept:count())
    assert.are.equal(20, #support.collect(next_row))
    kept = nil -- luacheck: ignore
    collectgarbage()
  end)

  it("are released by the collector, which rolls back", function()
    do
      db:begin():table("items"):insert { id = 100 }
      items:at {}
      items:scan()()
      items:changes()()
    end
    assert.are.equal(4, readers())
    collectgarbage()
    assert.are.equal(0, readers())
    assert.is_nil(items:get(100))
  end)

  it("are released when a loop ends, breaks, fails or reaches its limit", function()
    for _, open in ipairs { items.scan, items.changes, items.diff } do
      for _ in open(items) do -- luacheck: ignore
        assert.are.equal(1, readers())
        break
      end
      assert.has_error(function()
        for _ in open(items) do error("stop") end
      end, "stop")
      local step = open(items)
      repeat until not step()
      assert.is_nil(step())
      assert.are.equal(0, readers())
    end
    assert.is_table(items:scan { limit = 1 } ())
    assert.is_nil(items:scan { limit = 0 } ())
    assert.are.equal(0, readers())
  end)

  it("are released when a call fails halfway", function()
    raises("invalid", function() items:scan { columns = { "missing" } } end)
    raises("not_found", function() items:at(0) end)
    raises("not_found", function() items:changes { to = 0 } end)
    raises("not_found", function() items:diff { from = 1, to = 99 } end)
    raises("constraint", function() items:insert { id = 1 } end)
    assert.are.equal(0, readers())
  end)

  it("follow a table through a rename, and not to another table of its name", function()
    db:rename_table("items", "goods")
    fill(db, 1)
    assert.are.equal("goods", items:name())
    assert.are.equal(20, items:count())
    db:drop_table("goods")
    raises("not_found", function() items:count() end)
    db:restore_table("goods")
    assert.are.equal(20, items:count())
  end)

  describe("in a callback", function()
    -- Each runs one statement, and calls `interfere` in the middle of it.
    local statements = {
      insert = function(target, interfere)
        local id = 100
        target:insert(function()
          id = id + 1
          if id == 103 then interfere() end
          return id < 105 and { id = id } or nil
        end)
      end,
      update = function(target, interfere)
        target:update {
          all = true,
          set = function(row)
            if row.id == 3 then interfere() end
            return { name = "changed" }
          end,
        }
      end,
      delete = function(target, interfere)
        target:delete { where = function(row) return row.id ~= 3 or interfere() end }
      end,
    }

    for name, statement in pairs(statements) do
      it("pass an error through " .. name .. ", which leaves nothing behind", function()
        local own = {}
        local function fail() error(own) end
        assert.are.equal(own, select(2, pcall(statement, items, fail)))
        local commit = db:transaction(function(tx)
          assert.are.equal(own, select(2, pcall(statement, tx:table("items"), fail)))
        end)
        assert.is_false(commit.changed)
        assert.are.equal(0, readers())
      end)

      it("may be closed under " .. name, function()
        local tx, other = db:begin(), support.open(dir)
        raises("closed", function() statement(tx:table("items"), function() tx:rollback() end) end)
        raises("closed", function() statement(other:table("items"), function() other:close() end) end)
        assert.are.equal(2, db:version())
      end)

      it("cannot commit half of " .. name, function()
        local tx <close> = db:begin()
        raises("invalid", function() statement(tx:table("items"), function() tx:commit() end) end)
        assert.are.equal(2, db:version())
      end)

      it("may yield in " .. name .. ", and be resumed, closed or forgotten", function()
        local function start()
          local thread = coroutine.create(statement)
          assert(coroutine.resume(thread, items, coroutine.yield))
          return thread
        end
        coroutine.close(start())
        assert.are.equal(0, readers())
        start()
        collectgarbage()
        assert.are.equal(0, readers())
        assert(coroutine.resume(start()))
        assert.are.equal(3, db:version())
      end)
    end
  end)

  it("survive a finalizer that closes the database at any moment", function()
    db:close()
    local run = support.run("lamina-lua", { "spec/lua/closing_finalizer.lua", dir:file("db") })
    assert.are.same({ status = 0, stdout = "interrupted, then 67\n", stderr = "" }, run)
  end)

  describe("that are open when the program ends", function()
    local endings = {
      ["by returning"] = { "", 0 },
      ["by os.exit"] = { "os.exit(3)", 3 },
      ["by os.exit that closes the state"] = { "os.exit(3, true)", 3 },
      ["by an error"] = { "error('stop')", 1 },
      ["in a callback"] = { "items:delete { where = function() os.exit(3, true) end }", 3 },
      ["in a coroutine"] = { "coroutine.wrap(function() os.exit(3, true) end)()", 3 },
      ["with a finalizer that uses them"] = { "late = setmetatable({}, { __gc = use })", 0 },
    }

    for name, ending in pairs(endings) do
      it("lose no commit and make none, " .. name, function()
        db:close()
        local script = dir:write("exit.lua", ([[
          local lamina = require("lamina")
          local items
          local function use() pcall(items.get, items, 1) end
          early = setmetatable({}, { __gc = use })
          local db = lamina.open(%q, { maintenance_interval = 0.001 })
          items = db:table("items")
          items:insert { id = 100 }
          local tx, pinned, scan = db:begin(), items:at {}, items:scan()
          tx:table("items"):insert { id = 101 }
          scan()
          %s
        ]]):format(dir:file("db"), ending[1]))
        local run = support.run("lamina-lua", { script })
        assert.are.equal(ending[2], run.status, run.stderr)
        assert.is_nil(run.stderr:find("Sanitizer"), run.stderr)
        db = support.open(dir)
        local added = support.rows(db:table("items"), "id", { where = { id = { gt = 20 } } })
        assert.are.same({ { id = 100 } }, added)
      end)
    end
  end)
end)
