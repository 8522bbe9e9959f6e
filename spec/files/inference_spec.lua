local workbench = require("spec.files.workbench")

describe("the types of a new table", function()
  local bench = workbench(before_each, after_each)

  local function file_of(cells, delimiter)
    local lines = { "id" .. delimiter .. "v" }
    for index, cell in ipairs(cells) do
      lines[index + 1] = index .. delimiter .. cell
    end
    return table.concat(lines, "\n")
  end

  -- The cells of one column, and the type and values that they load as.
  local function infers(cells, type, values, options, delimiter)
    it(("reads %s as %s"):format(table.concat(cells, " | "), type), function()
      bench.load(file_of(cells, delimiter or ","), options)
      assert.are.same({ "id bigint", "v " .. type }, bench.columns())
      local rows = bench.rows()
      assert.are.equal(#cells, #rows)
      for index, row in ipairs(rows) do
        assert.are.equal(values[index], row.v)
      end
    end)
  end

  local function stays_text(cells)
    infers(cells, "string", cells)
  end

  infers({ "1", "-20", "0", "" }, "bigint", { 1, -20, 0 })
  infers({ "9223372036854775807", "-9223372036854775808" }, "bigint", { math.maxinteger, math.mininteger })
  infers({ " 1", "2 ", "  " }, "bigint", { 1, 2 })
  infers({ '"1"', '"2"' }, "bigint", { 1, 2 })
  infers({ "1", "NA", "NULL", "N/A", "n/a", "\\N" }, "bigint", { 1 })
  infers({ "１２", "－３．５" }, "double", { 12, -3.5 })
  infers({ "1", "2.5", "1e3", ".5", "-Infinity" }, "double", { 1, 2.5, 1000, 0.5, -math.huge })
  infers({ "1.500", "−2.5" }, "double", { 1.5, -2.5 })
  infers({ '"1,234.5"', '"12,000"' }, "double", { 1234.5, 12000 })
  infers({ "true", "FALSE", "Yes", "no" }, "boolean", { true, false, true, false })
  infers({ "t", "F", "" }, "boolean", { true, false })
  infers({ "N", "y" }, "boolean", { false, true })
  infers({ "Yes", "N" }, "boolean", { true, false })
  infers({ "on", "OFF" }, "boolean", { true, false })
  infers({ "(5)", "6-", "7", '"(1,234,567)"' }, "bigint", { -5, -6, 7, -1234567 }, { accounting = true })
  infers({ "(1.234,5)", "0,5-" }, "double", { -1234.5, -0.5 }, { accounting = true }, ";")
  infers({ "(5)" }, "string", { "(5)" }, { types = { v = "string" } })
  infers({ "12/31/49", "1/2/50", "4-Mar-00" }, "date", { "2049-12-31", "1950-01-02", "2000-03-04" },
    { first_year = 1950 })
  infers({ "31.12.99 10:00" }, "timestamp", { "2099-12-31 10:00:00" }, { first_year = 2000 })
  infers({ "2021-03-04", "2021/3/5", "6 Mar 2021", "07-MAR-2021", '"March 8, 2021"' }, "date",
    { "2021-03-04", "2021-03-05", "2021-03-06", "2021-03-07", "2021-03-08" })
  infers({ "03/04/2021", "25.12.2021" }, "date", { "2021-04-03", "2021-12-25" })
  infers({ "3/4/2021 9:30 PM", "12/25/2021" }, "timestamp", { "2021-03-04 21:30:00", "2021-12-25 00:00:00" })
  infers({ "01/01/2021" }, "date", { "2021-01-01" })
  infers({ "03/04/2021" }, "date", { "2021-03-04" }, { date_order = "mdy" })
  infers({ "2021-03-04", "2021-03-04T10:00:00.25+01:00" }, "timestamp",
    { "2021-03-04 00:00:00", "2021-03-04 09:00:00.250000" })
  infers({ "2021-03-04 00:00:00" }, "timestamp", { "2021-03-04 00:00:00" })
  infers({ "", "" }, "string", {})
  infers({ '""', "3", "" }, "string", { "", "3" })
  infers({ '" 1"', "2" }, "string", { " 1", "2" })
  infers({ '"1,2"', '"3,4"' }, "string", { "1,2", "3,4" }, { decimal = "." })
  infers({ '"1,2"', '"3,4,5"' }, "string", { "1,2", "3,4,5" })
  infers({ "-", "5" }, "bigint", { nil, 5 }, { null = "-" })
  infers({ "NA", '"NA"', "x" }, "string", { nil, "NA", "x" }, { null = { "?", "NA" } })
  infers({ "007", "12.0" }, "int", { 7, 12 }, { types = { V = "int" } })
  infers({ "1", "f", "ON" }, "boolean", { true, false, true }, { types = { v = "boolean" } })
  infers({ "1.005", "2" }, "decimal(5,2)", { "1.01", "2.00" },
    { types = { v = "decimal(5,2)" }, exact = false })
  infers({ "20210304", "2021.3.5" }, "date", { "2021-03-04", "2021-03-05" }, { types = { v = "date" } })
  infers({ "1357034400.5", "20130101T100000Z" }, "timestamp",
    { "2013-01-01 10:00:00.500000", "2013-01-01 10:00:00" }, { types = { v = "timestamp" } })
  infers({ '"Thu, 04 Mar 2021 10:00:00 GMT"', '"Friday, March 5, 2021, 9:30 PM"' }, "timestamp",
    { "2021-03-04 10:00:00", "2021-03-05 21:30:00" })
  infers({ "20210304" }, "bigint", { 20210304 })
  infers({ '"1,5"' }, "double", { 1.5 }, { decimal = "," })

  infers({ "12.000", "1.234,5", "1\u{a0}000,25" }, "double", { 12000, 1234.5, 1000.25 }, nil, ";")
  infers({ "1 234,5" }, "double", { 1234.5 }, nil, ";")
  infers({ "101 102", "1 234", "56" }, "bigint", { 101102, 1234, 56 })
  infers({ "101 102", "123 456.5" }, "double", { 101102, 123456.5 })
  infers({ "1 234", "56" }, "bigint", { 1234, 56 })
  infers({ "1,234" }, "double", { 1.234 }, nil, ";")
  infers({ "1.234", "0.5" }, "double", { 1.234, 0.5 }, nil, ";")
  infers({ "1.5", "2,5" }, "string", { "1.5", "2,5" }, nil, ";")

  infers({ "11'613.94", "1’000’000" }, "double", { 11613.94, 1000000 })

  infers({ "$103.00", '"$1,200.50"', "-$2.25", "$-1", "$ .5", "0" }, "decimal(18,2)",
    { "103.00", "1200.50", "-2.25", "-1.00", "0.50", "0.00" })
  infers({ "1.234,5 €", "-0,125\u{a0}€", "7€" }, "decimal(18,3)", { "1234.500", "-0.125", "7.000" }, nil, ";")
  infers({ "£5", "(£6)", "£(7)" }, "decimal(18,2)", { "5.00", "-6.00", "-7.00" }, { accounting = true })
  infers({ "1", "22", "₹101 102" }, "decimal(18,2)", { "1.00", "22.00", "101102.00" })
  infers({ '"$1,200.50 "', "$3.00 " }, "decimal(18,2)", { "1200.50", "3.00" })
  infers({ "$5" }, "int", { 5 }, { types = { v = "int" } })
  stays_text { "$1.50", "€2.50" }
  stays_text { "$1$" }
  stays_text { "$007" }
  stays_text { "$" }

  infers({ "1.000000000000000001", "99999999999999.99" }, "decimal(38,18)",
    { "1.000000000000000001", "99999999999999.990000000000000000" })
  infers({ "1", "99999999999999.99", "2e-3" }, "decimal(18,3)", { "1.000", "99999999999999.990", "0.002" })
  infers({ "0.10000000000000001", "10.357019999999999", "1.000000000000000056e-01", "0.5000000000000000000" },
    "double", { 0.1, 10.357019999999999, 0.1, 0.5 })
  infers({ "1.000000000000000001" }, "double", { 1 }, { exact = false })
  stays_text { "0." .. ("1"):rep(39) }
  stays_text { "1", "12345678", "0." .. ("1"):rep(31) }
  stays_text { "1.000000000000000001", "NaN" }

  infers({ "1", "-", "2" }, "string", { "1", "-", "2" }, { types = { v = "string" } })
  infers({ "1", '"-"', "2" }, "bigint", { 1, nil, 2 }, { null = "-" })
  stays_text { "1", "2", "x", "y" }
  stays_text { "1", "2", "3", "4", "5", "6", "7", "a", "b", "c", "d", "e", "f" }
  stays_text { "1", "2", "3b" }
  stays_text { "1", "2", "we have no idea" }
  stays_text { "01", "02", "none" }

  stays_text { "12", "007" }
  stays_text { "+4930123456" }
  stays_text { "555 123 456" }
  stays_text { "1", "9223372036854775808" }
  stays_text { "9007199254740993", "0.5" }
  stays_text { "0.5", "9007199254740993" }
  stays_text { "1e999" }
  stays_text { "0x10" }
  stays_text { "1", "true" }
  stays_text { "NA", "DE", "NULL" }
  stays_text { "NA" }
  stays_text { "Nan", "inf" }
  stays_text { "NO" }
  stays_text { "F", "F" }
  stays_text { "N", "T" }
  stays_text { "Y", "N", "U" }
  stays_text { "true", "f", "n" }
  stays_text { "101 102", "103" }
  stays_text { "612 345 678", "612345679" }
  stays_text { "1.2.10", "1.2.11" }
  stays_text { "(5)", "(a)" }
  stays_text { "(-5)", "(5", "5)", "-", "()" }
  stays_text { "2021.3.4" }
  stays_text { "2021-03-04", "20210305", "1357034400" }
  stays_text { "2021-02-30" }
  stays_text { "2021-03-04", "2021" }
  stays_text { "13/01/2021", "01/13/2021" }
  stays_text { "03/04/2021", "soon" }
  stays_text { "2021-03-04 10:00:00.123456789" }

  it("come from the whole file", function()
    bench.load("a,b,c\n" .. ("1,1,1\n"):rep(250000) .. "x1,1.5,1\n")
    assert.are.same({ "a string", "b double", "c bigint" }, bench.columns())
    assert.are.equal(250000, bench.db:table("t"):count { where = { a = "1" } })
  end)

  for _, word in ipairs { "***", "#DIV/0!", "-", "no data", '"?"', "true" } do
    it(("are not text for the placeholder %s, which is refused"):format(word), function()
      for _, value in ipairs { "1", "0.5", "$2", "2021-03-04", "2021-03-04 10:00" } do
        for line, cells in pairs { [2] = { word, value, "", value }, [5] = { value, "NA", value, word } } do
          bench.refuses(file_of(cells, ","), nil, "invalid", ("line %d, column 'v'"):format(line),
            (word:gsub('"', "")), "option null", "option types")
        end
      end
    end)
  end

  it("are not text for a placeholder in JSON, or in a column that may widen", function()
    bench.refuses('{"v":1}\n{"v":"-"}\n{"v":2}\n', nil, "invalid", "line 2, column 'v'", "option null")
    bench.load("v\n1\n")
    bench.refuses("v\n2\n3\n?\n", { evolve = true }, "invalid", "line 4", "option null", "option types")
    bench.load("v\n2\n3\n?\n", { evolve = true, types = { v = "string" } })
    assert.are.same({ "v string" }, bench.columns())
  end)

  it("are not text for what may be decimal commas, unless the file has decimal points", function()
    for _, text in ipairs { 'id,v\n1,"-2,56"\n2,"731,10"', "id\tv\n1\t-2,56\n2\t3", 'id,v\n1,"1.234,5 €"' } do
      bench.refuses(text, nil, "invalid", "line 2, column 'v'", "option decimal", "option types")
    end
    bench.load('x,v\n0.5,"1,2"\n')
    assert.are.same({ { x = 0.5, v = "1,2" } }, bench.rows())
  end)

  it("are not guessed from an ambiguous date", function()
    bench.refuses("id,day\n1,01/01/2021\n2,03/04/2021\n", nil, "invalid", "data.csv, line 3, column 'day'",
      "'03/04/2021' is ambiguous", "date_order")
  end)

  it("are not guessed from an ambiguous number", function()
    bench.refuses("id;n\n1;12.000\n", nil, "invalid", "line 2", "'12.000' is ambiguous", "decimal")
    bench.refuses('id,n\n1,"12,000"\n', nil, "invalid", "line 2", "'12,000' is ambiguous", "decimal")
  end)

  it("are not guessed from an accountant's minus or a year of two digits, for any column", function()
    local options = { ["(5)"] = "accounting", ["5-"] = "accounting", ["4-Mar-21"] = "first_year" }
    for cell, option in pairs(options) do
      local text, cause = "id,v\n1,\n2," .. cell, ("line 3, column 'v': '%s' is ambiguous"):format(cell)
      bench.refuses(text, nil, "invalid", cause, option, "types")
      bench.create { "id int", option == "accounting" and "v int" or "v date" }
      bench.refuses(text, nil, "invalid", cause, option)
      bench.refuses(text, { evolve = true }, "invalid", cause, option)
      bench.db:drop_table("t")
    end
  end)

  it("are not guessed from a code that may be a date, and the message says how to keep it", function()
    bench.refuses("code\n12-03-45\n", nil, "invalid", "line 2", "first_year", "option types")
    bench.refuses("code\n12-03-45\n", { first_year = 1950 }, "invalid", "line 2", "date_order")
    bench.refuses("code\n12-03-45\n", { first_year = 50 }, "invalid", "first_year", "1000")
  end)

  it("take a short year in JSON for a date only on request", function()
    bench.load('{"day":"12/31/21"}\n')
    assert.are.same({ "day string" }, bench.columns())
    bench.db:drop_table("t")
    bench.load('{"day":"12/31/21"}\n', { first_year = 2000 })
    assert.are.same({ { day = "2021-12-31" } }, bench.rows())
  end)

  it("come from numbers with one kind of separator between thousands", function()
    bench.load("a;b\n12.345 678;0.5\n1;1.500\n")
    assert.are.same({ "12.345 678", "1" }, { bench.rows()[1].a, bench.rows()[2].a })
    bench.refuses("c;d\n12.345 678;1.500\n", { evolve = true }, "invalid", "'1.500' is ambiguous")
  end)

  it("take the decimal mark from other columns", function()
    bench.load("n;price\n12.000;3,5\n")
    assert.are.same({ { n = 12000, price = 3.5 } }, bench.rows())
  end)

  it("take the order of day and month from other columns, if those agree", function()
    bench.refuses("a,b,c\n03/04/2021,12/25/2021,25/12/2021\n", nil, "invalid", "column 'a'", "ambiguous")
    bench.load("a,b\n03/04/2021,12/25/2021\n")
    assert.are.same({ { a = "2021-03-04", b = "2021-12-25" } }, bench.rows())
  end)

  it("are the same when every cell is quoted", function()
    bench.load('"n","s"\n"1","a"\n"",""\n')
    assert.are.same({ { n = 1, s = "a" }, { s = "" } }, bench.rows())
  end)
end)
