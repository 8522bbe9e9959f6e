local arguments = require("lamina.cli.arguments")
local database = require("lamina.cli.database")
local difference = require("lamina.cli.difference")
local failure = require("lamina.cli.failure")
local output = require("lamina.cli.output")
local past = require("lamina.cli.past")
local printer = require("lamina.cli.printer")
local terminal = require("lamina.cli.terminal")
local words = require("lamina.cli.words")

local JSON_FIELDS = { "op", "row_id", "version", "changed", "before", "after" }
local COUNTED_AS = { insert = "inserted", update = "updated", delete = "deleted" }

---@param parser table
local function declare(parser)
  parser:argument("TABLE", "The table to compare."):target("table")
  parser:argument("FROM", "A version, time or tag; 0 is the start."):target("from"):convert(arguments.point)
  parser:argument("TO", "The same; by default the latest."):target("to"):args("?"):convert(arguments.point)
  arguments.format(parser, { "text", "json" })
end

---@param changes fun(): lamina.Change?
---@param columns lamina.Column[]
local function print_json(changes, columns)
  printer.print("json", JSON_FIELDS, function()
    local change = changes()
    return change and difference.record(columns, change)
  end)
end

---@param changes fun(): lamina.Change?
---@param old_columns lamina.Column[]?
---@param newer lamina.Table
local function print_text(changes, old_columns, newer)
  local columns, key_columns = newer:schema(), difference.key_columns(newer)
  for _, line in ipairs(difference.schema_lines(old_columns or columns, columns)) do
    output.line(line)
  end
  local counts = { inserted = 0, updated = 0, deleted = 0 }
  for change in changes do
    output.line(difference.row_line(columns, key_columns, change))
    counts[COUNTED_AS[change.op]] = counts[COUNTED_AS[change.op]] + 1
  end
  output.line(terminal.paint("bold", words.changes(counts)))
end

---@param source lamina.Table
---@param point table
---@return lamina.Column[]? columns nil if the table did not exist yet
local function columns_at(source, point)
  local existed, result = pcall(source.at, source, point)
  if existed then
    local pinned <close> = result
    return pinned:schema()
  elseif failure.code(result) ~= "not_found" then
    error(result, 0)
  end
end

---@param args table
local function run(args)
  local db <close> = database.read(args.database)
  local newer <close> = past.table_at(db, args.table, args.to)
  local old_columns = columns_at(newer, args.from)
  local changes = newer:diff { from = args.from, to = newer:version() }
  if args.format == "json" then
    print_json(changes, newer:schema())
  else
    print_text(changes, old_columns, newer)
  end
end

---@type lamina.cli.Command
return {
  summary = "Show the rows and cells that differ between two versions.",
  description = "Shows the net difference between two versions of a table: + for what is new, - for what is "
    .. "gone, and ~ for what changed.",
  examples = { "lamina diff shop.db items 1 2", "lamina diff shop.db items year_end --format json" },
  declare = declare,
  run = run,
}
