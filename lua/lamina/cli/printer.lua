---Prints rows as an aligned table, as CSV or as a JSON array, in bounded memory.
local cells = require("lamina.cli.cells")
local output = require("lamina.cli.output")
local terminal = require("lamina.cli.terminal")

local printer = {}

---@alias lamina.cli.Format "table"|"csv"|"json"
---@alias lamina.cli.Rows fun(): table<string, any>?

-- A table's columns are fitted to this many rows; a later cell that is wider shifts its own line.
local MEASURED_ROWS = 1000
-- Nor does one very long cell widen its column on every other line.
local MAX_COLUMN_WIDTH = 80
local GAP = "  "

---@param columns string[]
---@param row table<string, any>
---@param render fun(value: any): string
---@return string[]
local function render_row(columns, row, render)
  local texts = {}
  for index, name in ipairs(columns) do
    texts[index] = render(row[name])
  end
  return texts
end

---@param columns string[]
---@return table<string, string>
local function header_row(columns)
  local row = {}
  for _, name in ipairs(columns) do
    row[name] = name
  end
  return row
end

---@alias lamina.cli.Layout { width: integer, numeric: boolean }[]

---@param columns string[]
---@param rows table<string, any>[]
---@return lamina.cli.Layout
local function measure(columns, rows)
  local layout = {}
  for index, name in ipairs(columns) do
    local width, numeric = terminal.width(cells.display(name)), true
    for _, row in ipairs(rows) do
      local value = row[name]
      width = math.max(width, math.min(terminal.width(cells.display(value)), MAX_COLUMN_WIDTH))
      -- Decimals arrive as text.
      numeric = numeric and (cells.is_null(value) or tonumber(value) ~= nil)
    end
    layout[index] = { width = width, numeric = numeric }
  end
  return layout
end

---@param layout lamina.cli.Layout
---@param texts string[]
---@return string
local function align(layout, texts)
  local last = #texts
  while last > 1 and texts[last] == "" do
    last = last - 1
  end
  local padded = {}
  for index = 1, last do
    local text = texts[index]
    local padding = (" "):rep(layout[index].width - terminal.width(text))
    if layout[index].numeric then
      padded[index] = padding .. text
    else
      padded[index] = index < last and text .. padding or text
    end
  end
  return table.concat(padded, GAP)
end

---@type table<lamina.cli.Format, fun(columns: string[], next_row: lamina.cli.Rows)>
local formats = {}

---@param columns string[]
---@param rows table<string, any>[]
---@return fun(row: table<string, any>) print_more under the same header
local function start_table(columns, rows)
  local layout = measure(columns, rows)
  local rules = {}
  for index, column in ipairs(layout) do
    rules[index] = ("-"):rep(column.width)
  end
  output.line(terminal.paint("bold", align(layout, render_row(columns, header_row(columns), cells.display))))
  output.line(terminal.paint("dim", align(layout, rules)))
  local function print_row(row)
    output.line(align(layout, render_row(columns, row, cells.display)))
  end
  for _, row in ipairs(rows) do
    print_row(row)
  end
  return print_row
end

function formats.table(columns, next_row)
  local first_rows = {}
  for row in next_row do
    first_rows[#first_rows + 1] = row
    if #first_rows == MEASURED_ROWS then
      break
    end
  end
  local print_row = start_table(columns, first_rows)
  if #first_rows == MEASURED_ROWS then
    for row in next_row do
      print_row(row)
    end
  end
end

function formats.csv(columns, next_row)
  output.line(table.concat(render_row(columns, header_row(columns), cells.csv), ","))
  for row in next_row do
    output.line(table.concat(render_row(columns, row, cells.csv), ","))
  end
end

function formats.json(columns, next_row)
  local is_first = true
  for row in next_row do
    output.write(is_first and "[" or ",\n", cells.json(cells.object(columns, row)))
    is_first = false
  end
  output.line(is_first and "[]" or "]")
end

---@param format lamina.cli.Format
---@param columns string[] distinct names, in order
---@param rows table<string, any>[]|lamina.cli.Rows rows by column name: an array, or a function that gives
---the next one
---@return integer count the number of rows printed
function printer.print(format, columns, rows)
  local count = 0
  formats[format](columns, function()
    local row
    if type(rows) == "function" then
      row = rows()
    else
      row = rows[count + 1]
    end
    if row then
      count = count + 1
    end
    return row
  end)
  return count
end

---Prints the first rows of an output that has no end. As JSON, that is one object to a line.
---@param format lamina.cli.Format
---@param columns string[]
---@param rows table<string, any>[]
---@return fun(row: table<string, any>) print_more
function printer.start(format, columns, rows)
  if format == "table" then
    return start_table(columns, rows)
  end
  local function print_row(row)
    local is_csv = format == "csv"
    output.line(is_csv and table.concat(render_row(columns, row, cells.csv), ",")
      or cells.json(cells.object(columns, row)))
  end
  if format == "csv" then
    print_row(header_row(columns))
  end
  for _, row in ipairs(rows) do
    print_row(row)
  end
  return print_row
end

return printer
