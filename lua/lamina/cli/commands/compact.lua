local arguments = require("lamina.cli.arguments")
local database = require("lamina.cli.database")
local new_progress = require("lamina.cli.progress")
local printer = require("lamina.cli.printer")

local COLUMNS = { "table", "parts_before", "parts_after", "bytes_before", "bytes_after" }

---@param parser table
local function declare(parser)
  parser:argument("TABLE", "Only this table."):target("table"):args("?")
  arguments.format(parser)
end

---@param source lamina.Table
---@return integer parts
---@return integer bytes
local function measure(source)
  local parts, bytes = source:parts(), 0
  for _, part in ipairs(parts) do
    bytes = bytes + part.bytes
  end
  return #parts, bytes
end

---@param args table
local function run(args)
  local db <close> = database.change(args.database)
  local names = args.table and { args.table } or db:tables()
  local progress <close> = new_progress()
  local rows = {}
  for index, name in ipairs(names) do
    progress:show(("compacting %s (%d of %d)"):format(name, index, #names))
    local source = db:table(name)
    local row = { table = source:name() }
    row.parts_before, row.bytes_before = measure(source)
    db:compact { table = name }
    row.parts_after, row.bytes_after = measure(source)
    rows[index] = row
  end
  progress:clear()
  printer.print(args.format, COLUMNS, rows)
end

---@type lamina.cli.Command
return {
  summary = "Merge small commits and parts, which makes scans faster.",
  description = "Merges each table's small commits and open parts into one part. Every version stays.",
  examples = { "lamina compact shop.db" },
  declare = declare,
  run = run,
}
