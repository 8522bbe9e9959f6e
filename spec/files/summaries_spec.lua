local lamina = require("lamina")
local support = require("spec.support")
local workbench = require("spec.files.workbench")

local HEADER, BODY = "city,rain,days\n", "Oslo,1.5,3\nRome,2.25,4\n"
local ROWS = { { city = "Oslo", rain = 1.5, days = 3 }, { city = "Rome", rain = 2.25, days = 4 } }

describe("a row of totals", function()
  local bench = workbench(before_each, after_each)

  for _, last in ipairs { "Total,3.75,7", " GRAND TOTAL: ,,7", "Summe,3.76,\n\n", "Sum,,7\nSource: us,," } do
    it(("like %q is refused with its line"):format(last), function()
      bench.refuses(HEADER .. BODY .. last, nil, "invalid", "data.csv, line 4", "option totals")
    end)
  end

  it("is found in a spreadsheet's other forms, and above more rows", function()
    for _, text in ipairs {
      '"city","rain"\n"a","1"\n"b","2"\n"Total","3"\n',
      "id;city;rain\n1;a;1.000,5\n2;b;2,5\n;Gesamt;1.003\n",
      "city,rain\na,-1\nb,-2\nSubtotal,-3\nc,5\n",
    } do
      bench.refuses(text, nil, "invalid", "line 4", "the column 'rain'")
    end
  end)

  it("is found where the rows cancel out, but not in a column of zeros", function()
    bench.refuses("k,n\na,0.1\nb,0.2\nc,-0.3\nTotal,0\n", nil, "invalid", "line 5", "row of totals")
    assert.are.equal(3, bench.load("firm,n\nEni,0\nBP,0\nTotal,0\n").inserted)
  end)

  it("is found below a company called Total, and below subtotals of one row", function()
    bench.refuses("firm,n\nEni,1\nTotal,5\nUniper,2\nSum,8\n", nil, "invalid", "line 5", "row of totals")
    bench.refuses("k,n\na,1\nSubtotal,1\nb,2\nSubtotal,2\nTotal,3\n", nil, "invalid", "line 6", "totals")
  end)

  it("is named as the cause where its label does not fit the column", function()
    bench.create { "id int", "n int" }
    bench.refuses("id,n\n1,5\n2,6\nTotal,11\n", nil, "invalid", "line 4", "row of totals")
  end)

  it("is skipped or kept on request", function()
    bench.load(HEADER .. "Oslo,1.5,3\nSubtotal,1.5,3\nRome,2.25,4\nTotal,3.75\n", { totals = "skip" })
    assert.are.same(ROWS, bench.rows())
    assert.are.equal(3, bench.load(HEADER .. BODY .. "Total,3.75,7\n", { totals = "keep" }).inserted)
    bench.db:drop_table("t")
    assert.are.equal(3, bench.load("id,n\n1,5\n2,6\nTotal,11\n", { totals = "keep" }).inserted)
  end)

  it("is skipped where a word for NULL comes before its label", function()
    local text = "id,city,n\n1,a,1\n2,b,2\n-,Total,3\n"
    bench.refuses(text, { null = "-" }, "invalid", "line 4", "row of totals")
    assert.are.equal(2, bench.load(text, { null = "-", totals = "skip" }).inserted)
  end)

  it("is data if it adds nothing up, has another label or has it in quotes", function()
    for _, last in ipairs { "Total,9.5,2", "Total,0,0", "Totals Ltd,3.75,7", '"Total",3.75,7' } do
      assert.are.equal(3, bench.load(HEADER .. BODY .. last).inserted)
    end
    assert.are.equal(2, bench.load(HEADER .. "Oslo,1.5,3\nTotal,1.5,3\n").inserted)
  end)

  it("that is in a table survives export and load", function()
    bench.load(HEADER .. BODY .. "Total,3.75,7\n", { totals = "keep" })
    for _, name in ipairs { "out.csv", "out.tsv", "out.jsonl" } do
      bench.db:table("t"):export(bench.dir:file(name))
      bench.db:load(name, bench.dir:file(name))
      assert.are.same(bench.rows(), support.rows(bench.db:table(name)))
    end
  end)

  it("is refused, not lost, in the export of a table whose names all need quotes", function()
    bench.load('"a,b","c,d"\nx,1\ny,2\nTotal,3\n', { totals = "keep" })
    bench.db:table("t"):export(bench.dir:file("out.csv"))
    local text = support.read_file(bench.dir:file("out.csv"))
    bench.refuses(text, nil, "invalid", "line 4", "row of totals")
    assert.are.equal(3, bench.load(text, { totals = "keep" }).inserted)
  end)

  it("is found at the end of a file that workers share #slow", function()
    local text = "id,n\n" .. ("1234567,2\n"):rep(500000) .. "Total,1000000\n"
    bench.refuses(text, { workers = 2 }, "invalid", "line 500002", "row of totals")
    assert.are.equal(500000, bench.load(text, { workers = 2, totals = "skip" }).inserted)
    assert.are.same({ "id bigint", "n bigint" }, bench.columns())
  end)
end)

describe("a row of units", function()
  local bench = workbench(before_each, after_each)

  for _, units in ipairs { ",mm,d", "-,-,-", "(name),[mm],", ",mm," } do
    it(("like %q is refused with its line, and skipped on request"):format(units), function()
      local text = HEADER .. units .. "\n" .. BODY
      bench.refuses(text, nil, "invalid", "data.csv, line 2", "row of units", "option units")
      bench.load(text, { units = "skip" })
      assert.are.same(ROWS, bench.rows())
      bench.refuses(text, nil, "invalid", "data.csv, line 2", "row of units")
    end)
  end

  it("is kept on request, and is data to columns of text", function()
    local text = HEADER .. ",mm,d\n" .. BODY
    bench.load(text, { units = "keep" })
    assert.are.same({ "city string", "rain string", "days string" }, bench.columns())
    assert.are.equal(3, bench.load(text).inserted)
  end)

  it("is data if it has a number, a name, or just one odd cell", function()
    for index, text in ipairs {
      HEADER .. ",m2,2\n" .. BODY,
      HEADER .. "Bern,m2,m3\n" .. BODY,
      HEADER .. ",NaN,NA\n" .. BODY,
      "code\nA1\n2\n3\n",
      "code,note\nA1,\n2,\n3,x\n",
    } do
      assert.are.equal(3, bench.db:load("t" .. index, bench.dir:write("data.csv", text)).inserted)
    end
  end)

  it("is not skipped where the first row is data", function()
    bench.refuses(HEADER .. BODY, { units = "skip" }, "invalid", "line 2", "holds a number")
  end)

  it("is not seen in long integers, an accountant's minus or short years", function()
    local later = { ["9007199254740993"] = "1", ["(5)"] = "1", ["4-Mar-21"] = "2021-03-05" }
    for first, cell in pairs(later) do
      local text = ("a,b\n%s,%s\n"):format(first, first) .. ("%s,%s\n"):format(cell, cell):rep(2)
      assert.are.equal(3, bench.load(text, { accounting = true, first_year = 2000 }).inserted)
      bench.db:drop_table("t")
      bench.refuses(text, { units = "skip" }, "invalid", "line 2", "holds a number")
    end
  end)

  it("is data once its words are listed as NULL", function()
    bench.refuses("a,b\n?,?\n1,2\n3,4\n", nil, "invalid", "row of units", "in null")
    assert.are.equal(3, bench.load("a,b\n?,?\n1,2\n3,4\n", { null = "?" }).inserted)
  end)

  it("leaves the lines of later errors right", function()
    bench.refuses(HEADER .. ",mm,d\n" .. BODY .. "Bern\n", { units = "skip" }, "invalid", "line 5")
  end)
end)

describe("units and totals", function()
  local bench = workbench(before_each, after_each)
  local TEXT = HEADER .. ",mm,d\n" .. BODY .. "Total,3.75,7\n"

  it("cannot be skipped in JSON Lines, even under another name", function()
    bench.refuses('{"a":1}\n{"a":2}\n', { totals = "skip" }, "invalid", "do not apply to jsonl")
    bench.refuses('{"a":1}\n', { units = "skip", format = "jsonl" }, "invalid", "do not apply to jsonl")
  end)

  it("are skipped by a stage", function()
    local t = bench.create { "city string", "rain double", "days int" }
    local stage <close> = lamina.stage(bench.dir:file("db"), "t")
    stage:load(bench.dir:write("data.csv", TEXT), { units = "skip", totals = "skip" })
    t:publish { stage:finish() }
    assert.are.same(ROWS, bench.rows())
  end)

  it("are skipped by the command, through the holder", function()
    local command = ("%s load %s t - --units skip --totals skip --accounting --first-year 1950"):format(
      support.quote(support.program("lamina")), support.quote(bench.dir:file("db")))
    local result = support.shell(command, { stdin = TEXT })
    assert(result.status == 0, result.stderr)
    assert.are.same(ROWS, bench.rows())
  end)
end)
