local dkjson = require("dkjson")
local support = require("spec.support")
local workbench = require("spec.files.workbench")

describe("real files", function()
  local bench = workbench(before_each, after_each)

  it("of csv-spectrum load to their expected values", function()
    local directory = support.data("csv-spectrum", pending)
    local loaded = 0
    for _, file in ipairs(support.list(directory)) do
      local name = file:match("^(.*)%.csv$")
      if name then
        bench.db:load(name, directory .. "/" .. file)
        local rows = support.rows(bench.db:table(name))
        for _, row in ipairs(rows) do
          for column, value in pairs(row) do
            row[column] = tostring(value)
          end
        end
        local expected = dkjson.decode(support.read_file(("%s/%s.json"):format(directory, name)))
        assert.are.same(expected, rows, name)
        loaded = loaded + 1
      end
    end
    assert.is_true(loaded > 0)
  end)

  it("of planes and airlines export as they came", function()
    for _, name in ipairs { "planes", "airlines" } do
      local path = support.data(name .. ".csv", pending)
      bench.db:load(name, path)
      bench.db:table(name):export(bench.dir:file("out.csv"))
      assert.is_true(support.read_file(path) == support.read_file(bench.dir:file("out.csv")), name)
    end
  end)

  it("of flights export as they came, but for the spelling of times #slow", function()
    local path = support.unpack_data(bench.dir, "flights.csv", pending)
    assert.are.equal(336776, bench.db:load("t", path).inserted)
    assert.are.equal("time_hour timestamp", bench.columns()[19])
    bench.db:table("t"):export(bench.dir:file("out.csv"))
    local expected = support.read_file(path):gsub("T(%d%d:00:00)Z", " %1")
    assert.is_true(expected == support.read_file(bench.dir:file("out.csv")))
  end)
end)
