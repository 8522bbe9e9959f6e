local lamina = require("lamina")
local support = require("spec.support")

describe("a statement that loses a race", function()
  local dir, db, items

  before_each(function()
    dir = support.temp_dir()
    db = support.open(dir)
    items = db:create_table("items", {
      columns = {
        { name = "id", type = "bigint" },
        { name = "n", type = "double", default = 7 },
        { name = "bytes", type = "binary" },
        { name = "flag", type = "boolean" },
      },
      key = { "id" },
    })
    items:insert { id = 1, n = 0 }
  end)

  after_each(function()
    db:close()
    dir:close()
  end)

  local function rival()
    items:update { set = function(row) return { n = row.n + 1 } end, where = { id = 1 } }
  end

  for _, count in ipairs { 5, 3 * support.LARGE } do
    it(("writes each of an iterator's %d rows once, and reads the iterator once"):format(count), function()
      local function expected(id)
        return { id = id, n = id % 2 == 1 and id / 4 or nil, bytes = ("\0\255"):rep(id % 900), flag = id > 2 }
      end
      local calls, reused = 0, {}
      local commit = items:upsert(function()
        calls = calls + 1
        if calls > count then
          rival()
          return nil
        end
        local row = expected(calls)
        reused.ID, reused.n, reused.bytes, reused.flag = row.id, row.n or lamina.null, row.bytes, row.flag
        return reused
      end)
      assert.are.equal(count + 1, calls)
      assert.are.same({ 4, count - 1, 1 }, { commit.version, commit.inserted, commit.updated })
      assert.are.same(support.generate(1, count, expected), support.rows(items, "id"))
    end)
  end

  it("does not commit a transaction without the rows of an iterator that it has used up", function()
    local function upsert_racing(get_iterator)
      local attempts = 0
      return db:transaction(function(tx)
        attempts = attempts + 1
        tx:table("items"):upsert(get_iterator())
        if attempts == 1 then rival() end
      end)
    end
    local function make_iterator()
      local rows = { { id = 1 }, { id = 2 } }
      return function() return table.remove(rows) end
    end
    local once = make_iterator()
    support.raises("conflict", function() upsert_racing(function() return once end) end, "used up")
    assert.are.equal(1, upsert_racing(make_iterator).inserted)
  end)

  describe("and has used up its input", function()
    local function race(work)
      local attempts = 0
      return db:transaction(function(tx)
        attempts = attempts + 1
        tx:table("items"):update { set = { flag = true }, where = { id = 1 } }
        work(tx:table("items"), tx)
        if attempts == 1 then rival() end
      end)
    end

    for way, work in pairs {
      ["behind a new closure"] = function(t, rows)
        t:get(1)
        t:insert(function() return rows() end)
      end,
      ["for an overwrite"] = function(t, rows) t:overwrite(function() return rows() end) end,
      ["under pcall"] = function(t, rows) pcall(t.insert, t, function() return rows() end) end,
      ["for an array"] = function(t, rows) t:insert(support.collect(rows)) end,
      ["in a loop after a read"] = function(t, rows)
        t:get(1)
        for row in rows do t:insert(row) end
      end,
      ["in a loop"] = function(t, rows)
        for row in rows do t:insert(row) end
      end,
    } do
      it("is refused: " .. way, function()
        local rows = db:rows("SELECT 2 AS id UNION ALL SELECT 3")
        support.raises("conflict", function() race(function(t) work(t, rows) end) end, "used up")
        assert.are.same({ { id = 1, n = 1 } }, support.rows(items))
      end)
    end

    for way, work in pairs {
      ["in a loop that reads"] = function(t, rows)
        for row in rows do
          if not t:get(row.id) then t:insert(row) end
        end
      end,
      ["in a loop before a read"] = function(t, rows)
        for row in rows do t:insert(row) end
        t:get(1)
      end,
      ["in part"] = function(t, rows) t:insert { rows(), (rows()) } end,
      ["though the retry writes as much else"] = function(t, rows)
        local n = t:get(1).n
        t:insert(rows)
        for id = 10, 9 + 3 * n do t:insert { id = id } end
      end,
    } do
      it("is refused with an iterator of the program's: " .. way, function()
        local left = { { id = 2 }, { id = 3 }, { id = 4 } }
        local function rows() return table.remove(left) end
        support.raises("conflict", function() race(function(t) work(t, rows) end) end, "used up")
        assert.are.same({ { id = 1, n = 1 } }, support.rows(items))
      end)
    end

    it("is not confused with one that writes less for what it has learned", function()
      local function first_only(t)
        for row in t:scan { limit = 1 } do
          if row.n == 0 then t:insert { { id = 2 }, { id = 3 } } end
        end
      end
      assert.are.equal(0, race(first_only).inserted)
      local commit = race(function(t)
        if pcall(t.insert, t, { id = 4 }) then
          t:insert { id = 5 }
          items:insert { id = 4 }
        end
      end)
      assert.are.same({ 0, 1 }, { commit.inserted, commit.updated })
    end)

    it("is not confused with one whose rows the winner has taken", function()
      local done = db:create_table("done", items:definition())
      for _, rows_of in ipairs {
        function(t) return t:scan { where = { n = 0 } } end,
        function(t) return support.rows(t, nil, { where = { n = 0 } }) end,
        function(_, tx)
          local rows = tx:rows("SELECT * FROM items WHERE n = 0")
          return function() return rows() end
        end,
      } do
        items:upsert { id = 1, n = 0 }
        assert.are.equal(1, race(function(t, tx) tx:table("done"):insert((rows_of(t, tx))) end).updated)
        assert.are.equal(0, done:count())
      end
    end)
  end)

  it("computes its changes again from the winner's rows", function()
    local attempts = 0
    items:update {
      where = { id = 1 },
      set = function(row)
        attempts = attempts + 1
        if attempts <= 3 then rival() end
        return { n = row.n + 100 }
      end,
    }
    assert.are.same({ 4, 103 }, { attempts, items:get(1).n })
  end)

  it("loads a pipe again without reading it again", function()
    local pipe <close> = assert(io.popen("printf 'id,n\\n1,50\\n2,60\\n'"))
    local attempts = 0
    db:load("items", pipe, {
      mode = "upsert",
      progress = function(progress)
        attempts = attempts + (progress.done and 1 or 0)
        if progress.done and attempts == 1 then rival() end
      end,
    })
    assert.are.equal(2, attempts)
    assert.are.same({ 50, 60 }, support.pluck(support.rows(items, "id"), "n"))
  end)

  it("gives up with `conflict` after busy_timeout, and at once if that is 0", function()
    local function attempts_with(busy_timeout)
      local other <close> = support.open(dir, { busy_timeout = busy_timeout })
      local attempts = 0
      support.raises("conflict", function()
        other:transaction(function(tx)
          attempts = attempts + 1
          tx:table("items"):delete { where = { id = 1 } }
          rival()
        end)
      end)
      return attempts
    end
    assert.are.equal(1, attempts_with(0))
    assert.is_true(attempts_with(0.02) > 1)
  end)

  it("leaves the program's random numbers alone", function()
    math.randomseed(1)
    local expected = math.random(1 << 40)
    math.randomseed(1)
    local attempts = 0
    db:transaction(function(tx)
      attempts = attempts + 1
      tx:table("items"):delete { where = { id = 1 } }
      if attempts == 1 then rival() end
    end)
    assert.are.same({ 2, expected }, { attempts, math.random(1 << 40) })
  end)

  it("is not confused with a conflict that would only come again", function()
    rival()
    rival()
    local attempts = 0
    support.raises("conflict", function()
      db:transaction(function(tx)
        attempts = attempts + 1
        tx:table("items"):revert(3)
      end)
    end)
    assert.are.equal(1, attempts)
  end)

  it("runs again if the function commits by itself, and not if it rolls back", function()
    local attempts = 0
    local commit = db:transaction(function(tx)
      attempts = attempts + 1
      tx:table("items"):update { set = { flag = true }, all = true }
      if attempts == 1 then rival() end
      tx:commit()
    end)
    assert.are.same({ 2, 4 }, { attempts, commit.version })
    assert.is_nil(db:transaction(function(tx)
      tx:table("items"):delete { all = true }
      tx:rollback()
    end))
    assert.are.equal(1, items:count())
  end)
end)

describe("a job that is done", function()
  it("runs no function and opens no file", function()
    local dir <close> = support.temp_dir()
    local db <close> = support.open(dir)
    local first = db:load("t", dir:write("t.csv", "id\n1\n"), { job = "load" })
    os.remove(dir:file("t.csv"))
    first.replayed = true
    assert.are.same(first, db:load("t", dir:file("t.csv"), { job = "load" }))
    assert.are.same(first, db:transaction(error, { job = "load" }))
    assert.are.same(first, db:table("t"):insert(error, { job = "load" }))
  end)

  it("still gives the table that it created", function()
    local dir <close> = support.temp_dir()
    local db <close> = support.open(dir)
    local definition = { columns = { { name = "id", type = "int" } } }
    db:create_table("t", definition, { job = "create" }):insert { id = 1 }
    assert.are.equal(1, db:create_table("t", definition, { job = "create" }):count())
  end)
end)
