local Shop = require("spec.cli.shop")

-- Prints rows, given as Lua source, in a process of its own.
local function printed(format, columns, rows)
  local shop <close> = Shop.empty()
  local code = [[require("lamina.cli.printer").print(%q, %s, %s)]]
  return shop:ok("lamina-lua -", code:format(format, columns, rows))
end

describe("printed rows", function()
  local COLUMNS = [[{ "text", "n" }]]
  local ROWS = [[{
    { text = "日本", n = math.mininteger },
    { text = 'é,"\n', n = 1 / 3 },
    { text = "", n = -1 / 0 },
    { text = "\xFF", n = require("lamina").null },
    { n = 2.0 },
  }]]

  it("line up on a terminal, whatever their characters", function()
    assert.are.equal([[
text                      n
-----  --------------------
日本   -9223372036854775808
é,"\n    0.3333333333333333
                  -Infinity
\xff                   NULL
NULL                    2.0
]], printed("table", COLUMNS, ROWS))
  end)

  it("keep NULL and empty text apart in CSV", function()
    assert.are.equal([[
text,n
日本,-9223372036854775808
"é,""
",0.3333333333333333
"",-Infinity
\xff,
,2.0
]], printed("csv", COLUMNS, ROWS))
  end)

  it("keep every digit in JSON", function()
    assert.are.equal([==[
[{"text":"日本","n":-9223372036854775808},
{"text":"é,\"\n","n":0.3333333333333333},
{"text":"","n":"-Infinity"},
{"text":"\\xff","n":null},
{"text":null,"n":2.0}]
]==], printed("json", COLUMNS, ROWS))
    assert.are.equal("[]\n", printed("json", COLUMNS, "{}"))
  end)

  it("all come out when there are more than were measured", function()
    for _, count in ipairs { 1000, 1001, 2500 } do
      local source = "coroutine.wrap(function() for n = 1, %d do coroutine.yield { n = n } end end)"
      local text = printed("table", [[{ "n" }]], source:format(count))
      assert.are.equal(count + 2, select(2, text:gsub("\n", "")))
      assert.matches("\n" .. count .. "\n$", text)
    end
  end)
end)
