local arguments = require("lamina.cli.arguments")
local commits = require("lamina.cli.commits")
local database = require("lamina.cli.database")

---@param parser table
local function declare(parser)
  parser:argument("VERSION", "The commit to undo, or its tag."):target("at"):convert(arguments.point)
  parser:argument("TABLE", "Only in this table."):target("table"):args("?")
  parser:flag("--skip-changed", "Leave the rows that have changed since, and undo the rest.")
  arguments.commit(parser)
  arguments.format(parser, { "text", "json" })
end

---@param args table
local function run(args)
  local db <close> = database.change(args.database)
  local options = arguments.commit_options(args) --[[@as lamina.RevertOptions]]
  options.changed = args.skip_changed and "skip" or nil
  local subject = args.table and db:table(args.table) or db
  commits.print(args.format, assert(subject:revert(args.at, options)))
end

---@type lamina.cli.Command
return {
  summary = "Undo the row changes of one commit.",
  description = "Makes a new commit that undoes the row changes of an earlier one. Later commits stay.",
  examples = { "lamina revert shop.db 2 --skip-changed --message 'Undo February'" },
  declare = declare,
  run = run,
}
