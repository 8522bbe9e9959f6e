-- Real files, saved again in the ways of other programs and countries, must give the same table.
local dkjson = require("dkjson")
local support = require("spec.support")
local workbench = require("spec.files.workbench")

local ROWS = 400

-- The header and the first rows of a file that has no quotes.
local function read_grid(path)
  local grid = {}
  for line in support.read_file(path):gmatch("[^\n]+") do
    assert(not line:find('"'), "the sample has quotes")
    grid[#grid + 1] = support.collect((line .. ","):gmatch("([^,]*),"))
    if #grid > ROWS then
      return grid
    end
  end
end

local function is_number(cell)
  return cell:find("^%-?%d+%.?%d*$") ~= nil
end

-- A form may have `name` and `cell` to rewrite those, `delimiter`, `line_end`, text `above` the header,
-- and the `options` that it needs.
local function save(grid, form, is_text)
  local lines = {}
  for number, row in ipairs(grid) do
    local rewrite = number == 1 and form.name or number > 1 and form.cell
    local cells = support.generate(1, #row, function(i)
      local column = form.reversed and #row + 1 - i or i
      return rewrite and (rewrite(row[column], is_text[column])) or row[column]
    end)
    lines[number] = table.concat(cells, form.delimiter or ",") .. (form.line_end or "\n")
  end
  return (form.above or "") .. table.concat(lines)
end

local function save_json(grid, is_text)
  return table.concat(support.generate(2, #grid, function(number)
    local members = {}
    for column, cell in ipairs(grid[number]) do
      local bare = is_number(cell) and not is_text[column]
      local value = cell == "" and "null" or bare and cell or dkjson.quotestring(cell)
      members[column] = dkjson.quotestring(grid[1][column]) .. ": " .. value
    end
    return "{" .. table.concat(members, ", ") .. "}\n"
  end))
end

local function missing_as(word)
  return function(cell, is_text) return cell == "" and not is_text and word or cell end
end

local function quoted(cell, is_text)
  return cell == "" and is_text and cell or '"' .. cell .. '"'
end

local function times_as(replacement)
  return function(cell) return cell:gsub("^(%d+)%-(%d+)%-(%d+)T(%d+:%d+):00Z$", replacement) end
end

local function in_german(cell, is_text)
  if is_text or not is_number(cell) then
    return times_as("%3.%2.%1 %4")(cell)
  end
  return cell:gsub("%.", ",")
end

local FORMS = {
  ["Excel on Windows"] = { above = "\u{feff}", line_end = "\r\n" },
  ["a German spreadsheet"] = { delimiter = ";", cell = in_german },
  ["American dates"] = { cell = times_as("%2/%3/%1 %4") },
  ["offsets"] = { cell = times_as("%1-%2-%3 %4:00+00:00") },
  ["tabs"] = { delimiter = "\t" },
  ["empty rows"] = { line_end = "\n,,\n\n" },
  ["a trailing delimiter"] = { line_end = ",\n" },
  ["a title"] = { above = "New York 2013\n\n" },
  ["quotes everywhere"] = { name = quoted, cell = quoted },
  ["NA"] = { cell = missing_as("NA") },
  ["NULL"] = { cell = missing_as("NULL") },
  ["n/a"] = { cell = missing_as("n/a") },
  ["an accountant's minus"] = {
    cell = function(cell, is_text) return is_text and cell or cell:gsub("^%-(.*)", "(%1)") end,
    options = { accounting = true },
  },
  ["short years"] = {
    cell = function(cell) return cell:gsub("^20(%d+)%-(%d+)%-(%d+)T(%d+:%d+):00Z$", "%2/%3/%1 %4") end,
    options = { first_year = 2000 },
  },
  ["padded names"] = { name = function(name) return " " .. name .. " " end },
  ["capitals"] = { name = string.upper, needs_table = true },
  ["reversed columns"] = { reversed = true, needs_table = true },
}

describe("a real file that is saved another way", function()
  local bench = workbench(before_each, after_each)

  local function content(name)
    local t = bench.db:table(name)
    t:export(bench.dir:file("out.csv"))
    return table.concat(support.columns(t), ",") .. support.read_file(bench.dir:file("out.csv"))
  end

  local function check_forms(path)
    local grid = read_grid(path)
    assert.are.equal(ROWS, bench.load(save(grid, {})).inserted)
    local clean = content("t")
    local is_text = support.generate(1, #grid[1], function(i)
      return bench.db:table("t"):schema()[i].type == "string"
    end)
    local function check(what, file, form)
      bench.db:table("t"):delete { all = true }
      bench.db:load("t", file, form.options)
      assert.is_true(content("t") == clean, what .. ", into the table")
      if not form.needs_table then
        bench.db:load(what, file, form.options)
        assert.is_true(content(what) == clean, what .. ", as a new table")
      end
    end
    for what, form in pairs(FORMS) do
      check(what, bench.dir:write("saved.csv", save(grid, form, is_text)), form)
    end
    check("JSON Lines", bench.dir:write("saved.jsonl", save_json(grid, is_text)), {})
  end

  it("gives the same planes", function()
    check_forms(support.data("planes.csv", pending))
  end)

  it("gives the same airports", function()
    check_forms(support.data("airports.csv", pending))
  end)

  it("gives the same weather", function()
    check_forms(support.unpack_data(bench.dir, "weather.csv", pending))
  end)
end)
