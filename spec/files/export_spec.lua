local dkjson = require("dkjson")
local lamina = require("lamina")
local support = require("spec.support")
local workbench = require("spec.files.workbench")

describe("an export", function()
  local bench = workbench(before_each, after_each)

  local function exported(options, name)
    local path = bench.dir:file(name or "out")
    bench.db:table("t"):export(path, options)
    return support.read_file(path), path
  end

  local function create_sample()
    local columns = {
      "id int", "s string", "x double", "p decimal(5,2)", "ok boolean", "b binary", "at timestamp",
    }
    bench.create(columns):insert {
      { id = 1, s = 'a,"b"\n', x = 1, p = "3.5", ok = true, b = "\0\xff", at = "2021-03-04T10:00:00Z" },
      { id = 2, s = "", x = math.huge },
      { id = 3 },
    }
  end

  it("writes CSV in which empty text and NULL differ", function()
    create_sample()
    assert.are.equal(
      'id,s,x,p,ok,b,at\n1,"a,""b""\n",1.0,3.50,true,\\x00ff,2021-03-04 10:00:00\n'
      .. '2,"",Infinity,,,,\n3,,,,,,\n',
      (exported()))
  end)

  it("writes chosen columns of chosen rows as TSV", function()
    create_sample()
    assert.are.equal("x\tid\nInfinity\t2\n\t3\n",
      (exported { format = "tsv", columns = { "X", "id" }, where = { id = { gt = 1 } } }))
  end)

  it("writes JSON Lines", function()
    create_sample()
    assert.are.equal(
      '{"id":1,"s":"a,\\"b\\"\\n","x":1.0,"p":"3.50","ok":true,"b":"\\\\x00ff","at":"2021-03-04 10:00:00"}\n'
      .. '{"id":2,"s":"","x":"Infinity","p":null,"ok":null,"b":null,"at":null}\n',
      (exported { format = "jsonl", where = { id = { le = 2 } } }))
  end)

  it("escapes every control character in JSON", function()
    local text = string.char(table.unpack(support.generate(0, 127, math.floor))) .. "é😀"
    bench.create { "s string" }:insert { s = text }
    local line = exported { format = "jsonl" }
    assert.are.equal(#line, line:find("[\0-\31]"))
    assert.are.same({ s = text }, (dkjson.decode(line)))
  end)

  it("writes the header of an empty table", function()
    bench.create { "a,b int", "c int" }
    assert.are.equal('"a,b",c\n', (exported()))
  end)

  it("keeps text that starts like a formula as text for a spreadsheet", function()
    local texts = { "=1+1", "+1", "-1", '@"a"', " =1", "\t1", "a;=1", "a=1" }
    bench.create { "=s string", "n int" }:insert(support.generate(1, #texts, function(i)
      return { ["=s"] = texts[i], n = -i }
    end))
    local expected = '"\'=s",n\n"\'=1+1",-1\n"\'+1",-2\n"\'-1",-3\n"\'@""a""",-4\n"\' =1",-5\n'
      .. '"\'\t1",-6\n"a;=1",-7\na=1,-8\n'
    assert.are.equal(expected, (exported { spreadsheet = true }))
    support.raises("invalid", function() exported { spreadsheet = true, format = "jsonl" } end, "csv")
    bench.db:close()
    local result = support.run("lamina", { "export", bench.dir:file("db"), "t", "--spreadsheet" })
    assert.are.equal(expected, result.stdout)
  end)

  it("keeps a name that starts like a byte order mark", function()
    local t = bench.db:create_table("marked", { columns = { { name = "\u{feff}a", type = "int" } } })
    t:insert { ["\u{feff}a"] = 1 }
    t:export(bench.dir:file("out.csv"))
    assert.are.equal(1, bench.db:load("marked", bench.dir:file("out.csv")).inserted)
  end)

  it("keeps a name that starts like JSON", function()
    bench.create { "{ string" }:insert { ["{"] = "" }
    local _, path = exported(nil, "out.csv")
    assert.are.equal(1, bench.db:load("t", path).inserted)
  end)

  it("refuses a name that promises another format, unless the format is given", function()
    create_sample()
    for _, name in ipairs { "x.xlsx", "x.ODS", "x.csv.zip", "x.sqlite", "x.xml" } do
      support.raises("invalid", function() exported(nil, name) end, name, "csv, tsv, jsonl or parquet")
      assert.is_nil((io.open(bench.dir:file(name))))
    end
    assert.are.equal(exported(nil, "x.txt"), (exported({ format = "csv" }, "x.xls")))
  end)

  it("keeps a row that is the same as the header", function()
    bench.create { "a string", "2020 int" }:insert { a = "a", ["2020"] = 2020 }
    local _, path = exported(nil, "out.csv")
    assert.are.equal(1, bench.db:load("t", path).inserted)
  end)

  it("reports a write that fails", function()
    create_sample()
    support.raises("io", function() bench.db:table("t"):export("/dev/full") end, "No space left")
  end)

  local function pick(choices)
    return choices[math.random(#choices)]
  end

  local function random_real(format)
    local special = { 0.0, -0.0, 0 / 0, math.huge, -math.huge, 1.125, 2 ^ -149 }
    return math.random(4) == 1 and pick(special) or (string.unpack(format, string.pack("j", math.random(0))))
  end

  local function random_text()
    local pieces = {
      "a", " ", ",", ";", "|", "\t", '"', "\n", "\r", "\0", "é", "\u{feff}", "NA", "\\N", "\\x", "00", "1",
    }
    return table.concat(support.generate(1, math.random(0, 3), function() return pick(pieces) end))
  end

  local function random_date()
    return ("%04d-%02d-%02d"):format(math.random(0, 9999), math.random(12), math.random(28))
  end

  local GENERATORS = {
    boolean = function() return math.random(2) == 1 end,
    int = function() return math.random(-1 << 31, (1 << 31) - 1) end,
    bigint = function() return pick { math.random(0), math.mininteger, math.maxinteger } end,
    float = function() return random_real("f") end,
    double = function() return random_real("d") end,
    ["decimal(18,3)"] = function()
      return ("%d.%03d"):format(math.random(-999999999999999, 999999999999999), math.random(0, 999))
    end,
    ["decimal(38,20)"] = function()
      return ("%d.%010d%010d"):format(math.random(0) // 10, math.random(0, 9999999999), math.random(0, 99))
    end,
    string = random_text,
    binary = function() return random_text() .. pick { "", "\xff" } end,
    date = random_date,
    timestamp = function() return ("%s 23:59:59.%06d"):format(random_date(), math.random(0, 999999)) end,
  }

  -- Floats by their bits, so that -0.0 and NaN count.
  local function exact_rows()
    local rows = bench.rows()
    for _, row in ipairs(rows) do
      for name, value in pairs(row) do
        row[name] = math.type(value) == "float" and string.pack("d", value) or value
      end
    end
    return rows
  end

  local function round_trip(types)
    local t = bench.create(support.generate(1, #types, function(i) return ("c%d %s"):format(i, types[i]) end))
    t:insert(support.generate(1, 300, function(id)
      local row = {}
      for index, type in ipairs(types) do
        row["c" .. index] = GENERATORS[type]()
        if id % 50 == 1 or math.random(5) == 1 then
          row["c" .. index] = lamina.null
        end
      end
      return row
    end))
    local before = exact_rows()
    for _, name in ipairs { "out.csv", "out.tsv", "out.jsonl" } do
      local _, path = exported(nil, name)
      assert.are.equal(300, bench.db:load("t", path, { mode = "overwrite" }).inserted)
      assert.are.same(before, exact_rows())
    end
  end

  local TYPES = {
    "boolean", "int", "bigint", "float", "double", "decimal(18,3)", "string", "binary", "date", "timestamp",
    "decimal(38,20)",
  }

  it("keeps any names of columns, in a new table and in the same", function()
    support.seed()
    local pieces = {
      "a", "b", " ", ",", ";", "|", "\t", '"', "\n", "#", ":", "NA", "1", "{", "sep=", "\u{feff}",
    }
    for round = 1, 40 do
      local columns, row, seen = {}, {}, {}
      for _ = 1, math.random(3) do
        local name = table.concat(support.generate(1, math.random(3), function() return pick(pieces) end))
        local trimmed = name:match("^[ \t]*(.-)[ \t]*$")
        if not seen[trimmed] then
          seen[trimmed], row[name], columns[#columns + 1] = true, 7, { name = name, type = "bigint" }
        end
      end
      local t = bench.db:create_table("t" .. round, { columns = columns })
      t:insert { row, row }
      local path = bench.dir:file(pick { "out.csv", "out.tsv", "out.jsonl" })
      t:export(path)
      for _, name in ipairs { "t" .. round, "new" .. round } do
        bench.db:load(name, path, { mode = "overwrite" })
        assert.are.same({ row, row }, support.rows(bench.db:table(name)), support.read_file(path))
      end
    end
  end)

  it("keeps names apart that differ only in their spaces", function()
    local columns = { { name = " a", type = "int" }, { name = "a", type = "int" } }
    bench.db:create_table("t", { columns = columns }):insert { [" a"] = 1, a = 2 }
    local _, path = exported({ columns = { "a", " a" } }, "out.csv")
    for _, name in ipairs { "t", "new" } do
      bench.db:load(name, path, { mode = "overwrite" })
      assert.are.same({ { [" a"] = 1, a = 2 } }, support.rows(bench.db:table(name)))
    end
  end)

  it("loads back to the last bit", function()
    support.seed()
    round_trip(TYPES)
  end)

  for _, type in ipairs(TYPES) do
    it(("loads back to the last bit from one column of %s"):format(type), function()
      support.seed()
      round_trip { type }
    end)
  end
end)
