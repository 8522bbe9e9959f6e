local support = require("spec.support")
local workbench = require("spec.files.workbench")

local function counts(commit)
  return { commit.inserted, commit.updated, commit.deleted }
end

describe("a load", function()
  local bench = workbench(before_each, after_each)

  it("appends, and gives the columns that the file lacks their defaults", function()
    bench.db:create_table("t", {
      columns = { { name = "id", type = "int" }, { name = "n", type = "int", default = 7 } },
    })
    bench.load("id\n1\n")
    bench.load("id,n\n2,\n")
    assert.are.same({ { id = 1, n = 7 }, { id = 2 } }, bench.rows())
  end)

  it("overwrites", function()
    bench.load("id\n1\n2\n")
    assert.are.same({ 1, 0, 2 }, counts(bench.load("id\n3\n", { mode = "overwrite" })))
    assert.are.same({ { id = 3 } }, bench.rows())
  end)

  it("upserts, keeping the columns that the file lacks", function()
    bench.load("id,a,b\n1,x,y\n", { key = { "id" } })
    assert.are.same({ 1, 1, 0 }, counts(bench.load("id,a\n1,z\n2,w\n", { mode = "upsert" })))
    assert.are.same({ { id = 1, a = "z", b = "y" }, { id = 2, a = "w" } }, bench.rows("id"))
  end)

  it("syncs, recording only the differences", function()
    local options = { mode = "sync", key = { "id" } }
    bench.load("id,a\n1,x\n2,y\n3,z\n", options)
    assert.are.same({ 1, 1, 1 }, counts(bench.load("id,a\n4,w\n2,Y\n1,x\n", options)))
    assert.are.same({ { id = 1, a = "x" }, { id = 2, a = "Y" }, { id = 4, a = "w" } }, bench.rows("id"))
    assert.is_false(bench.load("a,id\nx,1\nY,2\nw,4\n", options).changed)
  end)

  it("needs the table's own key", function()
    bench.refuses("id\n1\n", { mode = "sync" }, "invalid", "key")
    bench.load("id,a\n1,x\n", { key = { "id" } })
    bench.refuses("id,a\n2,y\n", { key = { "a" } }, "invalid", "primary key", "'id'")
    bench.refuses("a\ny\n", { mode = "upsert" }, "invalid", "no column 'id'")
  end)

  it("replaces nothing by an empty file, unless that is allowed", function()
    bench.load("id\n1\n", { key = { "id" } })
    for _, text in ipairs { "", "id\n", "id\n\n\n" } do
      bench.refuses(text, { mode = "overwrite" }, "invalid", "allow_empty")
      bench.refuses(text, { mode = "sync" }, "invalid", "allow_empty")
      assert.is_false(bench.load(text).changed)
    end
    assert.are.equal(1, bench.load("", { mode = "sync", evolve = true, allow_empty = true }).deleted)
    assert.are.same({ "id bigint" }, bench.columns())
  end)

  for _, size in ipairs { 5, support.LARGE } do
    local ids = "id\n" .. table.concat(support.generate(1, size, tostring), "\n") .. "\n"

    it(("names both lines of a duplicate key among %d rows"):format(size), function()
      local lines = ("line 4 and line %d"):format(size + 2)
      bench.refuses(ids .. "3\n", { key = { "id" } }, "constraint", "data.csv", lines)
      bench.load("id\n0\n", { key = { "id" } })
      for _, mode in ipairs { "append", "overwrite", "upsert", "sync" } do
        bench.refuses(ids .. "3\n", { mode = mode }, "constraint", lines)
      end
    end)

    it(("names the line of a key that the table has among %d rows"):format(size), function()
      bench.load("id\n4\n", { key = { "id" } })
      bench.refuses(ids, nil, "constraint", "data.csv, line 5:")
    end)
  end

  it("names the line of a NULL that may not be", function()
    bench.refuses("id,a\n1,x\n,y\n", { key = { "id" } }, "constraint", "line 3", "id")
  end)

  it("partitions a new table, and overwrites only the partitions that it names", function()
    bench.load("year,n\n2020,1\n2021,2\n", { partition = { "year" } })
    assert.are.same({ "n bigint", "year bigint" }, bench.columns())
    bench.load("n\n3\n", { mode = "overwrite", partition = { year = "2021" } })
    bench.load("4\n", { header = false, partition = { year = 2022 } })
    assert.are.same({ { n = 1, year = 2020 }, { n = 3, year = 2021 }, { n = 4, year = 2022 } },
      bench.rows("n"))
    bench.refuses("year,n\n2020,5\n", { partition = { year = 2021 } }, "invalid", "line 2")
  end)

  it("keeps the partition columns in the order given", function()
    bench.load("year,month,n\n2021,3,1\n", { partition = { "year", "month" } })
    assert.are.same({ "year", "month" }, bench.db:table("t"):definition().partition_by)
  end)

  it("makes a partition column from a value", function()
    bench.load("n\n1\n", { partition = { day = "2021-03-04" }, types = { day = "date" } })
    assert.are.same({ "n bigint", "day date" }, bench.columns())
    assert.are.same({ { n = 1, day = "2021-03-04" } }, bench.rows())
  end)

  it("leaves its transaction as it was when it fails", function()
    bench.load("id,a\n1,x\n", { key = { "id" } })
    local file = bench.dir:write("twice.csv", "id,b\n2,1\n2,2\n")
    bench.db:transaction(function(tx)
      tx:table("t"):insert { id = 5 }
      support.raises("constraint", function() tx:load("t", file, { evolve = true, mode = "sync" }) end)
      support.raises("constraint", function() tx:load("u", file, { key = { "id" } }) end)
    end)
    assert.are.same({ "t" }, bench.db:tables())
    assert.are.same({ "id bigint", "a string" }, bench.columns())
    assert.are.same({ { id = 1, a = "x" }, { id = 5 } }, bench.rows("id"))
  end)

  it("happens once under a job's name, whatever the table has become", function()
    local first = bench.load("a,b\n1,2\n", { job = "nightly" })
    bench.db:table("t"):drop_column("b")
    local again = bench.load("a,b\n1,2\n", { job = "nightly" })
    assert.are.same({ true, first.version }, { again.replayed, again.version })
    assert.are.same({ { a = 1 } }, bench.rows())
  end)

  it("reads a pipe", function()
    local path = support.quote(bench.dir:file("piped"))
    local program = support.quote(support.program("lamina"))
    local command = "{ echo n; seq 50000; echo 0.5; } | %s load %s t - && %s export %s t | tail -2"
    local result = support.shell(command:format(program, path, program, path))
    support.contains(result.stdout, "50000.0\n0.5\n")
  end)

  -- Runs `load` in a transaction whose first attempt loses a race.
  local function load_with_retry(load)
    bench.load("id,n\n0,0\n", { key = { "id" } })
    local attempts = 0
    bench.db:transaction(function(tx)
      attempts = attempts + 1
      tx:table("t"):upsert { id = 0, n = tx:table("t"):get(0).n + 1 }
      load(tx, attempts)
      if attempts == 1 then
        bench.db:table("t"):upsert { id = 0, n = 10 }
      end
    end)
    assert.are.equal(11, bench.db:table("t"):get(0).n)
    return support.pluck(bench.rows("id"), "id")
  end

  local function named_pipe(text)
    local path = bench.dir:file("queue")
    assert(os.execute("mkfifo " .. support.quote(path)))
    return path, assert(io.popen(("printf '%s' >%s"):format(text, support.quote(path))))
  end

  it("keeps its pipes for the retry of a transaction", function()
    local pipe <close> = assert(io.popen("printf 'id\\n1\\n2\\n'"))
    local path, _ <close> = named_pipe("id\\n3\\n")
    assert.are.same({ 0, 1, 2, 3 }, load_with_retry(function(tx)
      tx:load("t", pipe)
      tx:load("t", pipe)
      tx:load("t", path)
    end))
  end)

  it("reads a file, or a new pipe, afresh in a retry", function()
    assert.are.same({ 0, 2, 12 }, load_with_retry(function(tx, attempt)
      tx:load("t", bench.dir:write("each.csv", "id\n" .. attempt))
      local pipe <close> = assert(io.popen("printf 'id\\n1" .. attempt .. "'"))
      tx:load("t", pipe)
    end))
  end)

  it("does not commit a retry whose new pipe has turned out empty", function()
    support.raises("conflict", function()
      load_with_retry(function(tx, attempt)
        local pipe <close> = assert(io.popen(attempt == 1 and "printf 'id\\n1'" or "true"))
        tx:load("t", pipe)
      end)
    end, "used up")
    assert.are.same({ { id = 0, n = 10 } }, bench.rows())
  end)

  it("refuses a directory as text", function()
    local options = { format = "csv" }
    support.raises("invalid", function() bench.db:load("t", bench.dir.path, options) end, "directory")
  end)
end)

describe("a load that evolves its table", function()
  local bench = workbench(before_each, after_each)

  local WIDENINGS = {
    { "int", "12.0", "int" },
    { "int", "3000000000", "bigint" },
    { "int", "3000000000\n1.5", "double" },
    { "int", "9007199254740993\n1.5", "string" },
    { "bigint", "1.5", "string" },
    { "bigint", "007", "string" },
    { "bigint", "NA", "bigint" },
    { "float", "0.1", "float" },
    { "float", "0.123456789", "double" },
    { "decimal(4,2)", "1.125\n1000", "decimal(7,3)" },
    { "decimal(4,2)", "1e20", "decimal(23,2)" },
    { "decimal(4,2)", "1e36", "string" },
    { "double", "1.000000000000000001", "string" },
    { "date", "2021-03-04 00:00:00", "date" },
    { "date", "2021-03-04 10:00:00", "timestamp" },
    { "boolean", "0", "boolean" },
    { "boolean", "maybe", "string" },
  }

  for _, widening in ipairs(WIDENINGS) do
    local from, cells, to = table.unpack(widening)
    it(("makes %s with %s into %s"):format(from, cells:gsub("\n", " and "), to), function()
      bench.create { "v " .. from }
      bench.load("v\n" .. cells, { evolve = true })
      assert.are.same({ "v " .. to }, bench.columns())
    end)
  end

  it("adds and widens in the same commit as the rows", function()
    local first = bench.load("id,a\n1,5\n")
    assert.are.equal(first.version + 1, bench.load("id,a,b\n2,x,true\n", { evolve = true }).version)
    assert.are.same({ { id = 1, a = "5" }, { id = 2, a = "x", b = true } }, bench.rows())
  end)

  it("drops columns only when the file replaces every row", function()
    bench.load("id,a,b,c\n1,x,y,z\n", { key = { "id" } })
    bench.load("id\n2\n", { evolve = true })
    bench.load("id\n2\n", { evolve = true, mode = "upsert" })
    assert.are.equal(4, #bench.columns())
    bench.load("id,a,b\n1,x,y\n", { evolve = true, mode = "sync" })
    assert.are.same({ { id = 1, a = "x", b = "y" } }, bench.rows())
    bench.load("id,d\n1,2\n", { evolve = true, mode = "overwrite" })
    assert.are.same({ "id bigint", "d bigint" }, bench.columns())
  end)

  it("does not retype a key", function()
    bench.load("id\n1\n", { key = { "id" } })
    bench.refuses("id\n2\nx\n", { evolve = true }, "invalid", "line 3, column 'id'")
  end)

  it("changes a column to a stated type", function()
    bench.create { "n int" }
    bench.refuses("n\n1\n", { types = { n = "bigint" } }, "invalid", "evolve")
    bench.load("n\n1\n", { types = { n = "bigint" }, evolve = true })
    assert.are.same({ "n bigint" }, bench.columns())
  end)

  it("renames columns without touching a row, and only once", function()
    bench.load("id,name\n1,x\n", { key = { "id" } })
    local options = { mode = "sync", key = { "code" }, rename = { name = "title", id = "code" } }
    assert.are.same({ 0, 0, 0 }, counts(bench.load("code,title\n1,x\n", options)))
    assert.are.same({ { code = 1, title = "x" } }, bench.rows())
    assert.is_false(bench.load("code,title\n1,x\n", options).changed)
    assert.is_false(bench.load("id,name\n1,x\n", options).changed)
  end)

  it("refuses to rename a column that is not there", function()
    bench.load("id,name\n1,x\n", { key = { "id" } })
    local options = { mode = "sync", evolve = true, rename = { nmae = "title" } }
    bench.refuses("id,title\n1,x\n", options, "invalid", "'nmae'")
  end)
end)
