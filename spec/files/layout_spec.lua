local support = require("spec.support")
local workbench = require("spec.files.workbench")

describe("a file as people save it", function()
  local bench = workbench(before_each, after_each)

  local CLEAN = { { id = 1, name = "Zoë", price = 3.5 }, { id = 2, name = "jam" } }
  local FORMS = {
    { "a byte order mark", '\u{feff}"id",name,price\n1,Zoë,3.5\n2,jam,\n' },
    { "CRLF", "id,name,price\r\n1,Zoë,3.5\r\n2,jam,\r\n" },
    { "CR", "id,name,price\r1,Zoë,3.5\r2,jam,\r" },
    { "no last line end", "id,name,price\n1,Zoë,3.5\n2,jam," },
    { "semicolons and decimal commas", "id;name;price\n1;Zoë;3,5\n2;jam;\n" },
    { "tabs", "id\tname\tprice\n1\tZoë\t3.5\n2\tjam\t\n" },
    { "bars", "id|name|price\n1|Zoë|3.5\n2|jam|\n" },
    { "a stated delimiter", "id:name:price\n1:Zoë:3.5\n2:jam:\n", { delimiter = ":" } },
    { "Excel's sep line", "sep=;\nid;name;price\n1;Zoë;3,5\n2;jam;\n" },
    { "empty rows", "\n\nid,name,price\n\n1,Zoë,3.5\n,,\n  \n2,jam,\n,,\n\n" },
    { "a delimiter after each row", "id,name,price,\n1,Zoë,3.5,\n2,jam,,\n" },
    { "spaces around names", " id , name,price \n1,Zoë,3.5\n2,jam,\n" },
    { "spaces around quotes", 'id,name,price\n1, "Zoë" , 3.5\n2, "jam",\n' },
    { "a space after each comma", "id, name, price\n1, Zoë, 3.5\n2, jam,\n" },
    { "spaces after commas but before quotes", 'id, name, price\n1,"Zoë", 3.5\n2, jam,\n' },
    { "aligned columns", "id | name | price\n 1 | Zoë  |   3.5\n 2 | jam  |\n" },
    { "its header twice", "id,name,price\n1,Zoë,3.5\nid,name,price\n2,jam,\n" },
    { "two parts joined", ('\u{feff}"id","name","price"\r\n%s\r\n'):rep(2):format("1,Zoë,3.5", "2,jam,") },
    { "NA", "id,name,price\n1,Zoë,3.5\n2,jam,NA\n" },
    { "a title", "Stock\nid,name,price\n1,Zoë,3.5\n2,jam,\n" },
    { "a padded title", "Stock;;\n;;\nid;name;price\n1;Zoë;3,5\n2;jam;\n" },
    { "comments above", "# Exported\n# 2021\nid,name,price\n1,Zoë,3.5\n2,jam,\n" },
    { "commas in a comment", "# Made by: a, b, c, d\nid,name,price\n1,Zoë,3.5\n2,jam,\n" },
    { "a comma in the title", "Stock, as of today\nid,name,price\n1,Zoë,3.5\n2,jam,\n" },
    { "a title as wide as the table", "Sales, by region, 2021\n\nid,name,price\n1,Zoë,3.5\n2,jam,\n" },
    { "labelled values above", "Exported:,2021-03-04,\nRows:,2,\n,,\nid,name,price\n1,Zoë,3.5\n2,jam,\n" },
    { "lines to skip", 'a,"b\nc,d,e,f\nid,name,price\n1,Zoë,3.5\n2,jam,\n', { skip = 2 } },
    { "no header", "1,Zoë,3.5\n2,jam,\n", { header = false, columns = { "id", "name", "price" } } },
    { "other names", "a,a,\n1,Zoë,3.5\n2,jam,\n", { columns = { "id", "name", "price" } } },
    { "Windows' encoding", "id,name,price\n1,Zo\xeb,3.5\n2,jam,\n", { encoding = "windows-1252" } },
    { "UTF-16", "\xff\xfe" .. ("id,name,price\n1,Zo\xeb,3.5\n2,jam,"):gsub(".", "%0\0"),
      { encoding = "utf-16" } },
    { "ragged rows", "id,name,price\n1,Zoë,3.5,extra\n2,jam\n", { ragged = "fit" } },
  }

  for _, form in ipairs(FORMS) do
    local what, text, options = table.unpack(form)
    it("gives the clean table with " .. what, function()
      bench.load(text, options)
      assert.are.same({ "id bigint", "name string", "price double" }, bench.columns())
      assert.are.same(CLEAN, bench.rows())
      assert.are.equal(2, bench.load(text, options).inserted)
      assert.are.same({ CLEAN[1], CLEAN[2], CLEAN[1], CLEAN[2] }, bench.rows())
    end)
  end

  it("matches its header to the table in any case and order", function()
    bench.create { "id bigint", "name string", "price double" }
    bench.load("PRICE, Name ,ID\n3.5,Zoë,1\n,jam,2\n")
    assert.are.same(CLEAN, bench.rows())
  end)

  for _, title in ipairs { "All carriers\n", "Carriers,\n", "2021\n\n" } do
    it(("has only text below the title %q"):format(title), function()
      bench.load(title .. "code,name\nAA,American\nUA,United\n")
      assert.are.same({ "AA", "UA" }, support.pluck(bench.rows(), "code"))
    end)
  end

  it("has a title, and a comma in every row between semicolons", function()
    bench.load("Stock\n\nname;price\n\ntea;1,5\njam;2,5\n")
    assert.are.same({ { name = "tea", price = 1.5 }, { name = "jam", price = 2.5 } }, bench.rows())
  end)

  for _, case in ipairs {
    { "Ort;Preis, netto\nBonn;1,5\nUlm;2,25\n", { Ort = "Bonn", ["Preis, netto"] = 1.5 } },
    { "Luft\n\nOrt;PM2,5\nBonn;12,5\nUlm;3,5\n", { Ort = "Bonn", ["PM2,5"] = 12.5 } },
    { "name, tags\n\nAl, a;b\nBo, c;d\n", { name = "Al", tags = "a;b" } },
    { "last, first\tage\nDoe, Jane\t7\n", { ["last, first"] = "Doe, Jane", age = 7 } },
    { "Bonn;1,5\nUlm;2,25\n", { column1 = "Bonn", column2 = 1.5 }, false },
    { "1,5;2,5\n3,5;4,5\n", { column1 = 1.5, column2 = 2.5 }, false },
    { "Doe, Jane|7\nRoe, Al|8\n", { column1 = "Doe, Jane", column2 = 7 }, false },
    { "1,a;b\n2,c;d\n", { column1 = 1, column2 = "a;b" }, false },
    { "1,2,3;4\n", { column1 = 1, column2 = 2, column3 = "3;4" }, false },
    { "7,1|2\n8,3|4\n", { column1 = 7, column2 = "1|2" }, false },
    { "1, yes; no\n", { column1 = 1, column2 = " yes; no" }, false },
    { "a,\tb\n1,\t2\n", { a = 1, b = 2 } },
  } do
    local text, first_row, header = table.unpack(case)
    it(("has its delimiter told from the other in every line of %q"):format(text), function()
      bench.load(text, { header = header })
      assert.are.same(first_row, bench.rows()[1])
    end)
  end

  it("needs its delimiter named where the rows and the header speak for different ones", function()
    local text = "Ort;Preis,netto\nBonn;1,5\nUlm;2,5\n"
    bench.refuses(text, nil, "invalid", "line 1", "',' and ';'", "option delimiter")
    bench.load(text, { delimiter = ";" })
    assert.are.same({ 1.5, 2.5 }, support.pluck(bench.rows(), "Preis,netto"))
  end)

  it("needs its delimiter named where only one of them makes a title of the first line", function()
    bench.refuses("Luft, 2021\n\nOrt;PM2,5\nBonn;12,5\nUlm;3,5\n", nil, "invalid", "option delimiter")
    bench.refuses("name, tags\n\nAl, a;b\nBo, 3;4\nCy, 5;6\n", nil, "invalid", "option delimiter")
  end)

  it("needs its delimiter named where a column of lists looks like a table below a title", function()
    local text = "tags\nred\n\nred|blue\ntan|grey\n"
    bench.refuses(text, nil, "invalid", "line 4", "one column", "option delimiter")
    bench.load(text, { delimiter = "," })
    assert.are.same({ "red", "red|blue", "tan|grey" }, support.pluck(bench.rows(), "tags"))
  end)

  for _, text in ipairs {
    "Guests\n\nname|zip\nAl|\nBo|123\n",
    "Guests\n\nname|2020|2021\nAl|1|2\nBo|3|4\n",
    "Guest list\nname|town\nAl|Oslo\nBo|Rome\n",
  } do
    it(("has bars between its fields below a title in %q"):format(text), function()
      bench.load(text)
      assert.are.same({ "Al", "Bo" }, support.pluck(bench.rows(), "name"))
    end)
  end

  for _, line in ipairs { "By:,Al\n\n", ",Stock\n,\n" } do
    it(("needs to be told whether %q is a title or the header of two columns"):format(line), function()
      local text = line .. "item,count\ntea,2\n"
      bench.refuses(text, nil, "invalid", "line 1", "option skip to 1", "option columns")
      assert.are.equal(2, bench.load(text, { columns = { "item", "count" } }).inserted)
      assert.are.equal(1, bench.load(text, { skip = 1 }).inserted)
    end)
  end

  for _, title in ipairs { "Day:,2021-03-04\n\n", "By:,Al\nRows:,2\n,\n", "Rows:,2\nBy:,Al\n\n",
    "By:,Al\nFor:,Bo\n\n", "Stock, as of today\n\n" } do
    it(("has two columns below the title %q"):format(title), function()
      bench.load(title .. "id,name\n1,tea\n2,jam\n")
      assert.are.same({ { id = 1, name = "tea" }, { id = 2, name = "jam" } }, bench.rows())
    end)
  end

  it("keeps its decimal commas where no header names the table's columns", function()
    bench.create { "name string", "price double" }
    bench.load("tea;1,5\njam;2,5\n", { header = false })
    assert.are.same({ { name = "tea", price = 1.5 }, { name = "jam", price = 2.5 } }, bench.rows())
  end)

  it("has spaces after its commas, and an empty line below the header", function()
    bench.load("first name, home town\n\nAl, Oslo\nBo, Rome\n")
    assert.are.same({ "Al", "Bo" }, support.pluck(bench.rows(), "first name"))
  end)

  for _, case in ipairs {
    { "ends its names in colons", "Name:,Town:,\nAl,Oslo,\nBo,Rome,\n", "Name:" },
    { "ends both names in colons, above an empty row", "Name:,Age:\n\nAl,unknown\nBo,3\n", "Name:" },
    { "looks like a label, and is double-spaced", "Name:,Age\r\r\nAl,\r\r\nBo,3\r\r\n", "Name:" },
    { "starts with a #, and is double-spaced", "#name,age\r\r\nAl,old\r\r\nBo,3\r\r\n", "#name" },
    { "reads like a sentence", "first name, age\n\nAl,NA\nBo,3\n", "first name" },
    { "has no first name, and is double-spaced", ",name\r\r\nx,Al\r\r\n2,Bo\r\r\n", "name" },
  } do
    it("keeps a header that " .. case[1], function()
      bench.load(case[2])
      assert.are.same({ "Al", "Bo" }, support.pluck(bench.rows(), case[3]))
    end)
  end

  it("is not taken for one column where years are names right below a title", function()
    bench.refuses("Sales\nshop;2020\nOslo;1\n", nil, "invalid", "line 2", "option skip to 1")
    bench.load("# Sales\nshop;2020\nOslo;1\n")
    assert.are.same({ "shop string", "2020 bigint" }, bench.columns())
  end)

  it("needs to be told whether a labelled value right above two columns is their header", function()
    bench.refuses("Day:,2021-03-04\nid,name\n1,tea\n", nil, "invalid", "line 1", "option skip to 1")
  end)

  it("has years for names below a title", function()
    bench.load("Sales\n\nshop,2020,2021\nOslo,1,2\n")
    assert.are.same({ "shop string", "2020 bigint", "2021 bigint" }, bench.columns())
  end)

  for _, title in ipairs {
    "Price\n",
    "Stock, January\nExported:,2021-01-31,\n",
    "a,b,c\n1,2,3\n\n",
    "Stock list,March 2021,\n",
    "Date,2021-03-04,\n",
  } do
    it(("has its header found by the table's names below %q"):format(title), function()
      bench.create { "id bigint", "name string", "price double" }
      bench.load(title .. "ID, Name,price\n1,Zoë,3.5\n2,jam,\n")
      assert.are.same(CLEAN, bench.rows())
    end)
  end

  it("loses no rows that sorting has put above its header", function()
    bench.create { "id bigint", "name string", "price double" }
    bench.refuses("2,jam,\nid,name,price\n", nil, "invalid", "line 1", "no column '2'")
    bench.refuses("jam,2,\nname,id,price\n", nil, "invalid", "line 1", "no column 'jam'")
    bench.refuses("jam,2,\nname,id,price\ntea,1,3.5\n", nil, "invalid", "line 1", "no column 'jam'")
    bench.refuses("jam,NA,\nname,id,price\ntea,1,3.5\n", nil, "invalid", "line 1", "no column 'jam'")
  end)

  for _, gap in ipairs { "", "\n" } do
    it(("loses no rows above %q and a second, fuller header"):format(gap), function()
      bench.create { "id bigint", "name string", "price double" }
      local joined = "id,name\n1,Zoë\n2,jam\n" .. gap .. "id,name,price\n3,tea,1.5\n"
      bench.refuses(joined, nil, "invalid", ("line %d"):format(4 + #gap), "3 fields")
    end)
  end

  it("has its header found right below a line that groups the columns", function()
    bench.create { "id bigint", "name string", "price double" }
    bench.load("id,name,\nid,name,price\n1,Zoë,3.5\n2,jam,\n")
    assert.are.same(CLEAN, bench.rows())
  end)

  it("keeps lists whole in a table of one column", function()
    bench.create { "tags string" }
    bench.load("tags\na|b\nc|1\n")
    assert.are.same({ "a|b", "c|1" }, support.pluck(bench.rows(), "tags"))
  end)

  it("fills the table's columns in order when it has no header", function()
    bench.create { "id bigint", "name string", "price double" }
    bench.load("1,Zoë,3.5\n2,jam,\n", { header = false })
    assert.are.same(CLEAN, bench.rows())
    bench.refuses("3,tea\n", { header = false }, "invalid", "line 1", "2 fields")
  end)

  it("gets numbered columns where it has no names", function()
    bench.load("1,a\n", { header = false })
    bench.load(",column2\n2,b\n")
    assert.are.same({ { column1 = 1, column2 = "a" }, { column1 = 2, column2 = "b" } }, bench.rows())
  end)

  it("keeps the spaces of its cells unless every delimiter has one", function()
    bench.load("id, name\n1, Al\n2,Bo\n")
    bench.load("id,name\n3, Cy\n4, Di\n")
    assert.are.same({ " Al", "Bo", " Cy", " Di" }, support.pluck(bench.rows(), "name"))
  end)

  it("keeps a row like its header that has other quotes, one cell, or only numbers", function()
    for index, text in ipairs { 'a,b\n"a",b\n', "word\nword\n", "0,1\n0,1\n", "a,b\nA,B\n" } do
      assert.are.equal(1, bench.db:load("t" .. index, bench.dir:write("data.csv", text)).inserted)
    end
  end)

  it("has its header twice under other names", function()
    bench.load("a,b\n1,2\na,b\n3,4\n", { columns = { "x", "y" } })
    assert.are.same({ { x = 1, y = 2 }, { x = 3, y = 4 } }, bench.rows())
  end)

  it("keeps its last letter in an encoding that waits for an accent", function()
    for _, case in ipairs { { "windows-1258", "Hanoi", "Hanoi" }, { "windows-1255", "\xe0", "א" } } do
      bench.load("id,city\n1," .. case[2], { encoding = case[1], mode = "overwrite" })
      assert.are.same({ { id = 1, city = case[3] } }, bench.rows())
    end
  end)

  it("needs to be told whether a word above a table of text is a title or a name", function()
    local text = "Carriers\ncode;name\nAA;American\nUA;United\n"
    bench.refuses(text, nil, "invalid", "line 2", "option skip to 1", "option delimiter")
    bench.load(text, { skip = 1 })
    assert.are.same({ "AA", "UA" }, support.pluck(bench.rows(), "code"))
  end)

  it("keeps text as it is", function()
    bench.load('id,s\n1, padded \n2,5" pipe\n3,"a ""b"",\r\nc"\n4,""\n5,\n6,a\0b\n7,\\N\n')
    local expected = { " padded ", '5" pipe', 'a "b",\r\nc', "", nil, "a\0b", "\\N" }
    local rows = support.generate(1, 7, function(id) return { id = id, s = expected[id] } end)
    assert.are.same(rows, bench.rows())
  end)

  it("keeps a list in one column whole", function()
    bench.load("tags\na;b\nc\nd|e\n")
    assert.are.same({ "a;b", "c", "d|e" }, support.pluck(bench.rows(), "tags"))
  end)

  it("may have thousands of other delimiters in a cell", function()
    bench.load("id,s\n1," .. ("a;b|"):rep(5000) .. "\n")
    assert.are.same({ { id = 1, s = ("a;b|"):rep(5000) } }, bench.rows())
  end)

  it("may leave quotes bare in TSV", function()
    bench.load('id\ts\n1\t"Hi" she said\n2\t"a\tb"\n', { format = "tsv" })
    assert.are.same({ '"Hi" she said', "a\tb" }, support.pluck(bench.rows(), "s"))
  end)

  it("reads the same wherever the reader's buffer ends", function()
    local row = '"a""\r\nb",12345\r\n'
    local count = 140000 // #row
    for shift = 1, #row do
      local text = "s,n\r\n" .. ("x"):rep(shift) .. ",1\r\n" .. row:rep(count)
      assert.are.equal(count + 1, bench.load(text, { mode = "overwrite" }).inserted)
      assert.are.equal(count, bench.db:table("t"):count { where = { s = 'a"\r\nb', n = 12345 } })
      bench.refuses(text .. "odd\r\n", nil, "invalid", ("line %d:"):format(2 * count + 3))
    end
  end)

  it("may have a value of many megabytes", function()
    local long = ('line "one"\n'):rep(400000)
    bench.load('id,s\n1,"' .. long:gsub('"', '""') .. '"\n2,b\n')
    assert.is_true(bench.rows()[1].s == long)
  end)
end)

describe("a broken file", function()
  local bench = workbench(before_each, after_each)

  local FAULTS = {
    { "a long row", 'a,b\n"1\n",2\n3,4,5\n', "data.csv, line 4", "3 fields", "ragged" },
    { "only long rows", "a,b\n1,2,3\n4,5,6\n", "line 2", "3 fields" },
    { "a short row", "a,b\n1,2\n3\n", "line 3", "1 field," },
    { "a row that a bare comma has shifted", "id,name,note\n1,Smith, John,\n", "line 2", "4 fields" },
    { "a title that may be a header", "name\nSmith, John\nDoe, Jane\n", "line 2", "skip" },
    { "a value above the header", "Day,2021-03-04,\n,,\nid,name,price\n1,a,2\n", "line 3", "skip" },
    { "a title and a footnote", "Stock\nid;name\n1;tea\n2;jam\nSource: us\n", "line 5", "1 field," },
    { "a value under no name", "a,b,\n1,2,3\n", "line 2", "3 fields" },
    { "a quote that never closes", 'a,b\n1,2\n3,"four\n5,6\n', "line 3", "never closed" },
    { "a quote that another cell closes", 'a,b\n1,"two\n3,"four"\n', "line 2", "quote on line 3" },
    { "text after a quote", 'a,b\n1,"two"x\n', "line 2", "quote" },
    { "a name twice", "a,b,A\n1,2,3\n", "line 1", "duplicate column name 'A'", "columns" },
    { "a column without a name", "a,,c\n1,2,3\n", "line 1", "column 2 has no name" },
    { "Latin-1 text", "a,b\n1,x\n2,caf\xe9\n", "line 3, column 'b'", "'caf\\xe9' is not UTF-8", "encoding" },
    { "a Latin-1 header", "a,caf\xe9\n1,2\n", "line 1", "not UTF-8", "encoding" },
    { "UTF-16", "\xff\xfea\0\n\0", "line 1", "UTF-16", "encoding" },
    { "UTF-16 without a mark", "a\0\n\0", "line 1", "'utf-16le'" },
    { "gzip", "\x1f\x8b\8\0", "compressed by gzip" },
    { "xz", "\xfd7zXZ\0", "compressed by xz" },
    { "a workbook", "PK\3\4\20\0", "workbook", "CSV" },
    { "nothing in it", "", "data.csv is empty" },
  }

  for _, fault in ipairs(FAULTS) do
    it("is refused for " .. fault[1], function()
      bench.refuses(fault[2], nil, "invalid", table.unpack(fault, 3))
      assert.are.same({}, bench.db:tables())
    end)
  end

  it("is refused where it leaves its stated encoding", function()
    local text = "a\n" .. ("caf\xe9\n"):rep(50000) .. "\x81\n"
    bench.refuses(text, { encoding = "windows-1252" }, "invalid", "line 50002", "not windows-1252")
    bench.refuses(text, { encoding = "runes" }, "invalid", "unknown encoding 'runes'")
  end)

  it("is refused past the limits", function()
    for delimiter in (",;\t|"):gmatch(".") do
      bench.refuses(("a" .. delimiter):rep(5000) .. "a\n", nil, "limit", "line 1", "4096 columns")
    end
    bench.refuses(("n"):rep(256) .. "\n1\n", nil, "limit", "line 1", "255 bytes")
  end)

  it("is refused for a value past the limit #slow", function()
    bench.refuses("a,b\n1," .. ("x"):rep(64 * 1024 * 1024 + 1), nil, "limit", "line 2, column 'b'", "64 MiB")
    bench.refuses('a,b\n1,"' .. ("2,3\n"):rep(33 * 1024 * 1024), nil, "limit", "line 2", "never closed")
  end)

  it("names the cell that does not fit its column, and the way out", function()
    bench.create { "n int", "x double", "day date" }
    bench.refuses("n\n1\nabc\n", nil, "invalid", "line 3, column 'n'", "'abc' does not fit the type int")
    bench.refuses("n\n2147483648\n", nil, "invalid", "line 2", "evolve")
    bench.refuses("n\n1.5\n", nil, "invalid", "line 2", "'1.5'")
    bench.refuses("x\n9007199254740993\n", nil, "invalid", "line 2, column 'x'")
    bench.refuses('x\n"1,5"\n', { delimiter = "," }, "invalid", "line 2", "option decimal set to ','")
    bench.refuses("day\n25/12/2021\n", { date_order = "mdy" }, "invalid", "line 2", "'dmy'")
    bench.refuses("day\n03/04/2021\n", nil, "invalid", "line 2", "ambiguous")
    bench.refuses("day\n2021-03-04 10:00\n", nil, "invalid", "line 2, column 'day'")
    bench.refuses("day\n25/12/21\n", nil, "invalid", "line 2", "first_year")
    bench.refuses("n,other\n1,2\n", nil, "invalid", "line 1", "no column 'other'", "evolve")
  end)

  it("is refused under the option exact for a cell that its column would change", function()
    bench.create { "n int", "price decimal(5,2)" }
    for _, row in ipairs { "007,1", "+44,1", "1,2.505" } do
      bench.refuses("n,price\n" .. row, { exact = true }, "invalid", "line 2", "would not stay", "types")
    end
    bench.load("n,price\n007,2.500\n-1,NA\n", { exact = true, types = { n = "int" } })
    assert.are.same({ { n = 7, price = "2.50" }, { n = -1 } }, bench.rows())
  end)

  it("is refused when the options name a column that it lacks", function()
    bench.refuses("a\n1\n", { key = { "id" } }, "invalid", "no column 'id'", "key")
    bench.refuses("a\n1\n", { types = { b = "int" } }, "invalid", "no column 'b'", "types")
    bench.refuses("a\n1\n", { rename = { b = "c" } }, "invalid", "cannot rename 'b'")
    bench.refuses("a,b\n1,2\n", { columns = { "x" } }, "invalid", "2 columns")
  end)
end)
