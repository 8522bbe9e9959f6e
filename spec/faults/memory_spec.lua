local lamina = require("lamina")
local lfs = require("lfs")
local support = require("spec.support")
local trial = require("spec.faults.trial")
local workload = require("spec.faults.workload")

-- The files below a directory as nested tables, which are quicker to write again than `cp` is to start.
local function read_tree(path)
  if lfs.attributes(path, "mode") ~= "directory" then
    return support.read_file(path)
  end
  local tree = {}
  for _, name in ipairs(support.list(path)) do
    tree[name] = read_tree(path .. "/" .. name)
  end
  return tree
end

local function write_tree(path, tree)
  if type(tree) == "string" then
    return support.write_file(path, tree)
  end
  assert(lfs.mkdir(path))
  for name, content in pairs(tree) do
    write_tree(path .. "/" .. name, content)
  end
end

local function remove_tree(path)
  for _, name in ipairs(lfs.attributes(path, "mode") == "directory" and support.list(path) or {}) do
    remove_tree(path .. "/" .. name)
  end
  assert(os.remove(path))
end

describe("an allocation that fails #fault_points", function()
  local fail_allocation, dir, trees

  lazy_setup(function()
    fail_allocation = assert(package.loadlib(support.program("../tests/liballocator.so"), "fail_allocation"))
    dir, trees = support.temp_dir(), {}
    for step, run in ipairs(workload.steps) do
      support.open(dir):close()
      trees[step] = read_tree(dir:file("db"))
      local db <close> = support.open(dir)
      run(db, dir:file("db"))
    end
  end)

  lazy_teardown(function() dir:close() end)

  -- Calls `action` with its Nth allocation failing. Returns its result or nil, and its count of allocations.
  local function starve(n, action, ...)
    fail_allocation(n)
    local ok, result = pcall(action, ...)
    local count = fail_allocation(0)
    -- Within a policy's sandbox it cannot be told from the end of the policy's budget.
    local expected = not ok and (result.code == "limit" or result.code == "policy")
    if not ok and not (expected and result.message:find("memory")) then
      error(("%s: %s"):format(result.code, result))
    end
    return ok and (result or true) or nil, count
  end

  -- Calls `try(n, path)` on new copies of the database before a step. With n = 0 it returns the count.
  local function sweep(step, sample_size, try)
    local function try_copy(n)
      local disk = dir:file("disk")
      write_tree(disk, { db = trees[step] })
      local _ <close> = setmetatable({}, { __close = function() remove_tree(disk) end })
      return trial.labelled("allocation " .. n, try, n, disk .. "/db")
    end
    local count = try_copy(0)
    assert.is_true(count > 0)
    for _, n in ipairs(support.sample(count, sample_size)) do
      try_copy(n)
    end
    if support.LONG then
      print(count .. " allocations")
    end
  end

  for step, run in ipairs(workload.steps) do
    it(("in step %d gives `limit` and has no effect, or does no harm"):format(step), function()
      sweep(step, 2, function(n, path)
        local db <close> = lamina.open(path, trial.QUIET)
        local done, count = starve(n, run, db, path)
        local state = workload.state(db)
        db:close()
        assert(state == trial.state_after(done and step or step - 1), "the database holds: " .. state)

        local reopened <close> = lamina.open(path, trial.QUIET)
        assert(workload.state(reopened) == state, "it reopens with other rows")
        assert.are.same({}, reopened:check())
        return count
      end)
    end)
  end

  it("among ids, checks, JSON and views gives `limit`, and leaves the transaction whole or absent", function()
    sweep(1, 12, function(n, path)
      local db <close> = lamina.open(path, trial.QUIET)
      db:exec("CREATE TABLE t (id int PRIMARY KEY AUTOINCREMENT, n int CHECK (n > 0), doc json)")
      local done, count = starve(n, db.transaction, db, function(tx)
        local t = tx:table("t")
        t:insert({ { n = 1, doc = { list = { 1.5 } } }, { n = 2 } }, { returning = "doc" })
        t:change_default("n", 3)
        t:change_not_null("n", true)
        t:add_check { expression = "id < 9" }
        tx:exec("CREATE VIEW v AS SELECT * FROM t; INSERT INTO t (id) VALUES (2), (3) ON CONFLICT DO NOTHING")
      end)
      assert.are.equal(done and 3 or 0, db:table("t"):count())
      assert.are.same({}, db:check())
      return count
    end)
  end)

  it("in a merge, a review or an expiry gives `limit`, and leaves each commit whole or absent", function()
    sweep(workload.BACKUP_STEP, 12, function(n, path)
      local db <close> = lamina.open(path, trial.QUIET)
      local accounts = db:table("accounts")
      accounts:set {
        ["merge.policy"] = "counters", ["merge.counters"] = "balance", ["commit.policy"] = "bounded_loss",
        ["expiry.policy"] = "ttl", ["expiry.column"] = "id", ["expiry.after"] = "1 second",
      }
      local RAISE = { set = function(row) return { balance = row.balance + 1 } end, where = { id = 3 } }
      local tx <close> = db:begin()
      tx:table("accounts"):update(RAISE)
      tx:table("accounts"):delete { where = { id = 4 } }
      accounts:update(RAISE)
      local merged
      local cleaned, count = starve(n, function()
        merged = tx:commit()
        db:clean { now = 4 }
      end)
      assert.are.equal(merged and 102 or 101, accounts:get(3).balance)
      assert.are.equal(not merged, accounts:get(4) ~= nil)
      assert.are.equal(accounts:get(1) == nil, accounts:get(2) == nil)
      assert.is_true(not cleaned or accounts:get(1) == nil)
      assert.are.same({}, db:check())
      return count
    end)
  end)

  local function listed(rows, ...)
    local lines = {}
    for index, row in ipairs(rows) do
      lines[index] = ""
      for _, field in ipairs { ... } do
        lines[index] = lines[index] .. " " .. tostring(row[field])
      end
    end
    return table.concat(lines, "\n")
  end

  for what, read in pairs {
    ["opens and scans"] = workload.state,
    ["checks"] = function(db) return table.concat(db:check()) end,
    ["follows changes"] = function(db)
      return listed(support.collect(db:table("accounts"):changes { from = 3 }), "version", "op", "row_id")
    end,
    ["runs SQL"] = function(db)
      local groups = db:query("SELECT balance, count(*) AS n FROM accounts WHERE id > 1 GROUP BY 1")
      local joined = db:query("SELECT a.id FROM accounts a JOIN documents d ON d.id = a.id ORDER BY 1")
      return listed(groups, "balance", "n") .. listed(joined, "id")
    end,
    ["writes in batches"] = function(db, path)
      local file <close> = assert(io.open(path .. ".csv", "w"))
      file:write("id,n,s\n")
      for id = 1, support.LARGE do
        file:write(id, ",", id % 3, ",s", id % 5, "\n")
      end
      file:flush()
      db:load("large", path .. ".csv", { key = { "id" } })
      db:table("large"):update { set = { n = 7 }, where = { id = { gt = 10 } } }
      db:compact { table = "large" }
      return listed(support.rows(db:table("large"), "id"), "id", "n", "s")
    end,
    ["has pages merged by the engine"] = function(db)
      local t = db:create_table("paged", { columns = { { name = "text", type = "string" } }, key = "text" })
      local function row(n) return { text = ("%040d"):format(n) } end
      t:insert(row(0))
      t:insert(support.generate(1, support.LARGE, row))
      t:parts() -- The merge of the tail is over, whether it failed or not.
      t:delete { key = row(7).text }
      return listed({ t:get(row(0).text), t:get(row(500).text), t:get(row(7).text) }, "text")
        .. t:count { where = { text = { gt = "0" } } } .. table.concat(db:check())
    end,
    ["forgets a table"] = function(db)
      db:exec([[CREATE TABLE brief (id int) TBLPROPERTIES ('retention.policy' = 'unreferenced');
        ALTER TABLE brief ADD COLUMN n int; ALTER TABLE brief RENAME TO gone; DROP TABLE gone]])
      db:clean()
      return listed(db:history(), "version", "inserted") .. table.concat(db:check())
    end,
    ["joins by ranges"] = function(db)
      return listed(db:query([[WITH RECURSIVE n(low, high) AS (SELECT 1, 3 UNION ALL SELECT low + 1, high + 1
        FROM n WHERE low < 20)
        SELECT count(*) AS c FROM n a JOIN n b ON a.low BETWEEN b.low AND b.high]]), "c")
    end,
    ["exports and loads"] = function(db, path)
      db:table("accounts"):export(path .. ".csv")
      db:load("copy", path .. ".csv", { key = { "id" } })
      return listed(support.rows(db:table("copy"), "id"), "id", "balance", "note")
    end,
  } do
    it(("while a program %s gives `limit` or the right answer"):format(what), function()
      local right
      sweep(workload.BACKUP_STEP, 6, function(n, path)
        local answer, count = starve(n, function()
          local db <close> = lamina.open(path, trial.QUIET)
          return read(db, path)
        end)
        right = right or assert(answer)
        assert.are.equal(right, answer or right)
        return count
      end)
    end)
  end
end)
