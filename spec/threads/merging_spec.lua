-- The merges that the engine starts by itself, on threads of its own.
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")
local workers = require("spec.threads.workers")

local ROWS = 1030 -- Just enough for a part.

local scratch
before_each(function() scratch = new_scratch() end)
after_each(function() scratch:close() end)

local function append(t, round)
  t:insert(support.generate(round * ROWS + 1, (round + 1) * ROWS, function(id) return { id = id, n = 0 } end))
end

local function assert_in_order(t, count)
  local seen = 0
  for row in t:scan { columns = { "id" } } do
    seen = seen + 1
    if row.id ~= seen then error(("row %d has the id %d"):format(seen, row.id)) end
  end
  assert.are.equal(count, seen)
end

describe("overdue merges #threads", function()
  it("are done before the database is closed", function()
    local t = scratch:counters("t", ROWS)
    for round = 1, 32 do
      append(t, round)
    end
    t = scratch:reopen():table("t")
    assert.are.equal(30, #t:parts())
    assert_in_order(t, 33 * ROWS)
  end)

  it("are awaited by a list of the parts", function()
    local t = scratch:counters("t", 1)
    for round = 1, 5 do
      append(t, round)
      assert.are.equal(2 * round, #t:parts())
      t:insert { id = -round }
    end
    assert.are.equal(5, scratch.db:stats().merges)
  end)

  it("go on beside long merges, and lose nothing #slow", function()
    local t = scratch:counters("t", 40 * ROWS)
    local group <close> = workers.on(scratch.dir)
    group:start(function(mine)
      local deadline = os.time() + 100
      while mine:table("t"):count() < 100 * 1030 and os.time() < deadline do
        mine:compact()
      end
    end)
    for round = 40, 99 do
      append(t, round)
      t:insert { id = -round }
      t:delete { key = -round }
    end
    group:results()
    assert.is_nil(scratch.db:stats().merge_error)
    assert.are.equal(100 * ROWS, t:count { where = { n = 0, id = { gt = 0 } } })
    assert.are.equal(100 * ROWS, scratch:reopen():table("t"):count())
  end)
end)

describe("programs that exit without closing the database #slow", function()
  it("leave it whole, and come to wait for its merges", function()
    scratch:counters("t", ROWS)
    scratch.db:close()
    local program = scratch.dir:write("append.lua", [[
      local t, rows = require("lamina").open(arg[1], { sync = false }):table("t"), {}
      for _ = 1, 12 do
        local count = t:count()
        for index = 1, 1030 do rows[index] = { id = count + index } end
        t:insert(rows)
      end
      os.exit(0)
    ]])
    for _ = 1, 12 do
      local result = support.run("lamina-lua", { program, scratch.path })
      assert.are.equal(0, result.status, result.stderr)
    end
    local t = scratch:reopen():table("t")
    assert.is_true(#t:parts() < 120)
    assert_in_order(t, 145 * ROWS)
  end)
end)
