local workbench = require("spec.files.workbench")

describe("a load of JSON Lines", function()
  local bench = workbench(before_each, after_each)
  local JSONL = { format = "jsonl" }

  it("has a column for every name in the file", function()
    bench.load('\u{feff}{"id":1,"a":true}\r\n\r\n { " B" : 1.5 , "ID" : 2 } \n{}\n{"a":null,"b":-3}', JSONL)
    assert.are.same({ "id bigint", "a boolean", "B double" }, bench.columns())
    assert.are.same({ { id = 1, a = true }, { id = 2, B = 1.5 }, {}, { B = -3 } }, bench.rows())
  end)

  it("is recognised by its text where no name or option tells", function()
    bench.load('\n{ "a": 1 }\n{"a":2}\n')
    assert.are.same({ { a = 1 }, { a = 2 } }, bench.rows())
    bench.refuses('[\n  {"a": 1}\n]', nil, "invalid", "line 1", "array")
  end)

  it("is recognised behind empty objects", function()
    bench.load('{}\n{ }\n{"a":1}\n')
    assert.are.same({ {}, {}, { a = 1 } }, bench.rows())
  end)

  local VALUES = {
    { { "9223372036854775807" }, "bigint", { math.maxinteger } },
    { { "1", '"2"' }, "string", { "1", "2" } },
    { { '"20210304"', '"1357034400"' }, "string", { "20210304", "1357034400" } },
    { { '"true"' }, "string", { "true" } },
    { { '""', "1" }, "string", { "", "1" } },
    { { "1", '"NA"' }, "bigint", { 1 } },
    { { "1.234", '"Infinity"', "-Infinity" }, "double", { 1.234, math.huge, -math.huge } },
    { { '"2021-03-04"' }, "date", { "2021-03-04" } },
    { { '"2021-03-04T10:00:00Z"' }, "timestamp", { "2021-03-04 10:00:00" } },
    { { [["a\"\\\/\n\u0000\u00e9\u20AC\ud83d\ude00z"]] }, "string", { 'a"\\/\n\0é€😀z' } },
    { { '[1, {"a": "\\"]"}]', "{}" }, "json", { { 1, { a = '"]' } }, {} } },
  }

  for _, case in ipairs(VALUES) do
    local texts, type, values = table.unpack(case)
    it(("reads %s as %s"):format(table.concat(texts, " and "), type), function()
      bench.load('{"v":' .. table.concat(texts, '}\n{"v":') .. "}\n", JSONL)
      assert.are.same({ "v " .. type }, bench.columns())
      local rows = bench.rows()
      for index in ipairs(texts) do
        assert.are.same(values[index], rows[index].v)
      end
    end)
  end

  it("tells a name that is left out from null", function()
    bench.load('{"id":1,"a":"x","b":"y"}\n{"id":2,"a":"x","b":"y"}', { format = "jsonl", key = { "id" } })
    bench.load('{"id":1,"a":null}\n{"id":2,"b":"-"}', { format = "jsonl", mode = "upsert", null = "-" })
    assert.are.same({ { id = 1, b = "y" }, { id = 2, a = "x" } }, bench.rows("id"))
  end)

  local FAULTS = {
    ["1"] = "expected an object at byte 1",
    ["[1]"] = "starts an array",
    ['{"a":1'] = "expected ',' or '}'",
    ['{"a":1,}'] = "expected a name",
    ['{"a" 1}'] = "expected ':'",
    ['{"a":01}'] = "expected ',' or '}'",
    ['{"a":1.}'] = "expected a value",
    ['{"a":nil}'] = "expected a value",
    ['{"a":[1,]}'] = "expected a value",
    ['{"a":"b}'] = "closing quote",
    ['{"a":"\\ud83d"}'] = "whole character",
    ['{"a":1}{"a":2}'] = "nothing more",
    ['{"a":1,"A":2}'] = "duplicate name 'A'",
    ['{"":1}'] = "empty name",
    ['{"a":"caf\xe9"}'] = "not UTF-8",
  }

  it("names the line and the cause of a fault", function()
    for line, cause in pairs(FAULTS) do
      bench.refuses('{"a":1}\n\n' .. line .. "\n", JSONL, "invalid", "line 3", cause)
    end
    bench.refuses('{"a":' .. ("["):rep(100000), JSONL, "limit", "line 1", "nested")
    bench.refuses('{"a":1}', { format = "jsonl", delimiter = ";" }, "invalid", "do not apply")
    bench.load('{"a":1}', JSONL)
    bench.refuses('{"a":1}\n{"b":1}', JSONL, "invalid", "line 2", "no column 'b'", "evolve")
  end)
end)
