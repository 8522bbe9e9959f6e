local arguments = require("lamina.cli.arguments")
local commits = require("lamina.cli.commits")
local database = require("lamina.cli.database")
local load_flags = require("lamina.cli.load_flags")
local receipts = require("lamina.cli.receipts")

---@param parser table
local function declare(parser)
  parser:argument("TABLE", "The table that the rows were staged for."):target("table")
  receipts.declare(parser)
  parser:option("--mode", "Add the rows (the default), or replace the table's.")
    :choices { "append", "overwrite" }
  arguments.list_option(parser, "--partition", "P[=V],..", "Overwrite only these partitions.")
  arguments.commit(parser)
  arguments.format(parser, { "text", "json" })
  parser:flag("--json", "The same as --format json.")
end

---@param args table
local function run(args)
  local given = receipts.from(args)
  local options = { mode = args.mode, partition = args.partition and load_flags.partition(args.partition) }
  local db <close> = database.change(args.database)
  local commit = db:table(args.table):publish(given, options, arguments.commit_options(args))
  commits.print(args.json and "json" or args.format, assert(commit))
end

---@type lamina.cli.Command
return {
  summary = "Commit staged rows, all at once.",
  description = "Makes one commit of the segments that the receipts name. Repeating it changes nothing.",
  examples = {
    'lamina publish shop.db sales "$(lamina stage shop.db sales monday.csv)"',
    "lamina publish shop.db sales - --mode overwrite < receipts.txt",
  },
  declare = declare,
  run = run,
}
