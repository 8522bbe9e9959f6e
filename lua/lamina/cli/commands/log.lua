local arguments = require("lamina.cli.arguments")
local database = require("lamina.cli.database")
local past = require("lamina.cli.past")
local printer = require("lamina.cli.printer")

local OF_DATABASE = {
  "version", "time", "tables", "operations", "inserted", "updated", "deleted", "tags", "message",
}
local OF_TABLE = {
  "version", "time", "operations", "inserted", "updated", "deleted", "rows", "tags", "message",
}

---@param parser table
local function declare(parser)
  parser:argument("TABLE", "Only the commits to this table, which may have been dropped.")
    :target("table"):args("?")
  parser:option("--from", "Start at this version, time or tag."):argname("AT"):convert(arguments.point)
  parser:option("--to", "End at this version, time or tag."):argname("AT"):convert(arguments.point)
  parser:option("-n --last", "Only the newest N commits."):argname("N"):convert(arguments.whole_number)
  arguments.format(parser)
end

---Flattens a history entry, in place, into a row to print.
---@param entry table
---@param format lamina.cli.Format
---@return table row
local function as_row(entry, format)
  for index, changed in ipairs(entry.tables or {}) do
    entry.tables[index] = changed.name
  end
  if format == "table" then
    entry.message = entry.message or ""
  end
  return entry
end

---@param args table
local function run(args)
  local db <close> = database.read(args.database)
  local range = { from = args.from, to = args.to }
  local history = args.table and past.history(db, args.table, range) or db:history(range)
  local rows = {}
  for index = math.max(1, #history + 1 - (args.last or #history)), #history do
    rows[#rows + 1] = as_row(history[index], args.format)
  end
  printer.print(args.format, args.table and OF_TABLE or OF_DATABASE, rows)
end

---@type lamina.cli.Command
return {
  summary = "List the commits, with their counts, tags and messages.",
  description = "Lists the retained commits to a database or to one table, oldest first.",
  examples = { "lamina log shop.db", "lamina log shop.db items --last 5 --format json" },
  declare = declare,
  run = run,
}
