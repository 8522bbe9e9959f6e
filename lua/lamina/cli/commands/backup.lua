local arguments = require("lamina.cli.arguments")
local cells = require("lamina.cli.cells")
local database = require("lamina.cli.database")
local new_progress = require("lamina.cli.progress")
local output = require("lamina.cli.output")
local terminal = require("lamina.cli.terminal")

---@param parser table
local function declare(parser)
  parser:argument("DEST", "A directory that is missing or empty."):target("destination")
  arguments.format(parser, { "text", "json" })
end

---@param args table
local function run(args)
  local db <close> = database.read(args.database)
  local progress <close> = new_progress()
  progress:show("backing up " .. args.database)
  db:backup(args.destination)
  progress:clear()
  if args.format == "json" then
    output.line(cells.json(cells.object({ "destination" }, args)))
  else
    output.line("backed up to " .. terminal.escape(args.destination))
  end
end

---@type lamina.cli.Command
return {
  summary = "Copy the database, with all its history, while writers go on.",
  description = "Copies the database as of one commit. The copy is a database like any other.",
  examples = { "lamina backup shop.db shop-monday.db" },
  declare = declare,
  run = run,
}
