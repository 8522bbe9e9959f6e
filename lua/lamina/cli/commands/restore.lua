local arguments = require("lamina.cli.arguments")
local commits = require("lamina.cli.commits")
local database = require("lamina.cli.database")

---@param parser table
local function declare(parser)
  parser:argument("TABLE", "The table, which may have been dropped."):target("table")
  parser:argument("AT", "The version, time or tag to go back to."):target("at"):convert(arguments.point)
  arguments.commit(parser)
  arguments.format(parser, { "text", "json" })
end

---@param args table
local function run(args)
  local db <close> = database.change(args.database)
  local commit = db:restore_table(args.table, args.at, arguments.commit_options(args))
  commits.print(args.format, assert(commit))
end

---@type lamina.cli.Command
return {
  summary = "Give a table the rows and columns of an earlier version.",
  description = "Makes a new commit with the rows and columns of an earlier version. History stays.",
  examples = { "lamina restore shop.db items 1 --message 'Undo the new prices'" },
  declare = declare,
  run = run,
}
