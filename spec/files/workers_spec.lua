local support = require("spec.support")
local workbench = require("spec.files.workbench")

describe("a load with several workers", function()
  local bench = workbench(before_each, after_each)

  -- Enough for three workers, in few and long rows. `cells` has the third cell of some rows.
  local ROWS = 6600
  local FILLER = ("x"):rep(1000)

  local function file_of(cells, usual, filler)
    local lines = support.generate(1, ROWS, function(id)
      return ("%d;%s;%s\n"):format(id, filler or FILLER, cells[id] or usual)
    end)
    return "id;filler;v\n" .. table.concat(lines)
  end

  -- Loads with one worker and with three, asserts that nothing differs, and returns the type of `v`.
  local function compare(text, options)
    local path, results = bench.dir:write("data.csv", text), {}
    for _, workers in ipairs { 1, 3 } do
      local name, chosen = "t" .. workers, { workers = workers }
      for option, value in pairs(options or {}) do
        chosen[option] = value
      end
      assert.are.equal(ROWS, bench.db:load(name, path, chosen).inserted)
      local t = bench.db:table(name)
      t:export(bench.dir:file("out.csv"), { columns = { "ROW__ID", "id", "filler", "v" } })
      results[workers] = { support.columns(t), support.read_file(bench.dir:file("out.csv")) }
      assert.are.equal(workers, #t:parts())
    end
    assert.are.same(results[1][1], results[3][1])
    assert.is_true(results[1][2] == results[3][2])
    assert.are.same({}, bench.db:check())
    return bench.db:table("t3"):schema()[3].type
  end

  it("gives the same rows, order and row ids #threads", function()
    assert.are.equal("bigint", compare(file_of({}, "1"), { key = { "id" } }))
    assert.are.equal(ROWS, bench.db:table("t3"):get(ROWS).id)
  end)

  it("shares out a file whose line ends are mostly inside quotes", function()
    assert.are.equal("bigint", compare(file_of({}, "1", '"' .. ("1;a;2\n"):rep(170) .. '"')))
  end)

  it("shares out a file whose lines end in CR", function()
    assert.are.equal("bigint", compare((file_of({}, "1"):gsub("\n", "\r"))))
  end)

  it("shares out JSON Lines #threads", function()
    local lines = support.generate(1, ROWS, function(id)
      return ('{"id":%d,"filler":"%s"%s}\n'):format(id, FILLER, id == ROWS and ',"v":true' or "")
    end)
    assert.are.equal("boolean", compare(table.concat(lines), { format = "jsonl" }))
  end)

  local SPREAD = {
    { "a late fraction", { [ROWS] = "1,5" }, "1", "double" },
    { "a late code", { [ROWS] = "A1" }, "1", "string" },
    { "many words", { "a", "b", "c", [ROWS - 2] = "d", [ROWS - 1] = "e", [ROWS] = "f" }, "1", "string" },
    { "a few numbers among words", { "1", "2", "3" }, "none", "string" },
    { "a late currency sign", { [ROWS] = "2 €" }, "1", "decimal(18,2)" },
    { "two currency signs", { "$2", [ROWS] = "2 €" }, "1", "string" },
    { "a long fraction", { "1,0000000000000001", [ROWS] = "123" }, "1", "decimal(38,16)" },
    { "a fraction and a long integer", { [1] = "1,5", [ROWS] = "9007199254740993" }, "1", "string" },
    { "two decimal marks", { [1] = "1,5", [ROWS] = "1.5" }, "", "string" },
    { "one date that settles the order", { [ROWS] = "12/25/2021" }, "03/04/2021", "date" },
  }

  for _, case in ipairs(SPREAD) do
    it("infers the same from " .. case[1], function()
      assert.are.equal(case[4], compare(file_of(case[2], case[3])))
    end)
  end

  it("names the same lines in its errors #threads", function()
    local options = { workers = 3, key = { "id" }, types = { v = "int" } }
    bench.refuses(file_of({ [3000] = "a", [6000] = "b" }, "1"), options, "invalid", "line 3001, column 'v'")
    bench.refuses(file_of({ [6000] = "1;2" }, "1"), options, "invalid", "line 6001", "4 fields")
    bench.refuses(file_of({ [6000] = '"1' }, "1"), options, "invalid", "line 6001", "never closed")
    bench.refuses(file_of({ [6000] = "03/04/2021" }, ""), { workers = 3 }, "invalid", "line 6001", "ambig")
    bench.refuses(file_of({ [6000] = "***" }, "1"), { workers = 3 }, "invalid", "line 6001", "'***'")
    for _, id in ipairs { 7, ROWS } do
      local lines = ("line %d and line %d"):format(id + 1, ROWS + 2)
      bench.refuses(file_of({}, "1") .. id .. ";;1\n", options, "constraint", lines)
    end
    assert.are.same({}, bench.db:tables())
  end)

  it("overwrites partitions, syncs, and finds a key that the table has #threads", function()
    bench.load("id;filler;v\n6000;old;1\n0;old;2\n", { key = { "id" }, partition = { "v" } })
    local text = file_of({}, "1")
    bench.refuses(text, { workers = 3 }, "constraint", "line 6001:")
    local commit = bench.load(text, { workers = 3, mode = "overwrite", partition = { "v" } })
    assert.are.same({ ROWS, 1 }, { commit.inserted, commit.deleted })
    commit = bench.load(text, { workers = 3, mode = "sync" })
    assert.are.same({ 0, 0, 1 }, { commit.inserted, commit.updated, commit.deleted })
    assert.are.same({}, bench.db:check())
  end)
end)
