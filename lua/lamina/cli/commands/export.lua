local arguments = require("lamina.cli.arguments")
local database = require("lamina.cli.database")
local failure = require("lamina.cli.failure")
local new_progress = require("lamina.cli.progress")
local past = require("lamina.cli.past")
local printer = require("lamina.cli.printer")
local terminal = require("lamina.cli.terminal")
local words = require("lamina.cli.words")

---@param parser table
local function declare(parser)
  parser:argument("TABLE", "The table to write out."):target("table")
  parser:option("--at", "A version, time or tag; by default the latest."):argname("AT")
    :convert(arguments.point)
  arguments.format(parser, { "csv", "tsv", "jsonl", "json", "parquet" })
  arguments.list_option(parser, "--columns", "A,B", "Only these columns, in this order.")
  parser:flag("--spreadsheet", "Keep text that starts like a formula as text.")
end

---@param source lamina.Table
---@param columns? string[] by default all
local function print_array(source, columns)
  local next_row = source:scan { columns = columns }
  local names, spellings = {}, { row__id = "ROW__ID", version__id = "VERSION__ID" }
  for index, column in ipairs(source:schema()) do
    names[index], spellings[column.name:lower()] = column.name, column.name
  end
  if columns then
    names = {}
    for index, name in ipairs(columns) do
      names[index] = spellings[name:lower()]
    end
  end
  printer.print("json", names, next_row)
end

---@param args table
local function run(args)
  local db <close> = database.read(args.database)
  local source <close> = past.table_at(db, args.table, args.at)
  if args.format == "json" and args.spreadsheet then
    failure.raise("invalid", "the option spreadsheet needs the format csv or tsv")
  elseif args.format == "parquet" and terminal.is_attached("stdout") then
    failure.raise("usage", "Parquet is not text: send it to a file, as with > %s.parquet", args.table)
  elseif args.format == "json" then
    return print_array(source, args.columns)
  end
  local progress <close> = new_progress()
  local total = words.count(source:count(), "row")
  local succeeded, problem = pcall(source.export, source, io.stdout, {
    format = args.format,
    columns = args.columns,
    spreadsheet = args.spreadsheet,
    progress = function(state)
      -- Rows that go to the same terminal show their own progress.
      if not terminal.is_attached("stdout") then
        progress:update(("exporting %s of %s"):format(words.number(state.rows), total))
      end
    end,
  })
  if failure.code(problem) == "io" and failure.message(problem):find("Broken pipe$") then
    failure.raise("closed_pipe", "%s", problem)
  elseif not succeeded then
    error(problem, 0)
  end
end

---@type lamina.cli.Command
return {
  summary = "Write a table, at any version, to standard output.",
  description = "Writes a table to standard output as CSV, TSV, JSON Lines, one JSON array or Parquet.",
  examples = {
    "lamina export shop.db items > items.csv",
    "lamina export shop.db items --at 2025-01-31 --columns id,price --format jsonl",
  },
  declare = declare,
  run = run,
}
