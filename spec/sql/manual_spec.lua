-- Runs the examples of docs/sql.md in order, on one database. A `text` block after a `sql` block is what
-- its last statement gives.
local helper = require("spec.sql.helper")
local support = require("spec.support")

local function without_padding(text)
  return (text:gsub(" *| *", "|"))
end

describe("the SQL manual", function()
  it("has examples that run, and give what it says", function()
    local db, scratch <close> = helper.open()
    local file = scratch.dir:write("march.csv", "id,item,count\n9,1,4\n")
    local given, examples = nil, 0
    for language, block in support.read_file("docs/sql.md"):gmatch("\n```(%a*)\n(.-\n)```") do
      if language == "sql" then
        local rows = db:query((block:gsub("march%.csv", file)))
        given = ("%s\n%s\n"):format(table.concat(rows.columns, "|"), table.concat(helper.render(rows), "\n"))
        examples = examples + 1
      elseif language == "text" then
        assert.equal(without_padding(block), given)
      elseif language == "lua" then
        assert(load(block, "=docs/sql.md", "t", setmetatable({ db = db }, { __index = _G })))()
      end
    end
    assert.is_true(examples >= 10)
  end)
end)
