local arguments = require("lamina.cli.arguments")
local database = require("lamina.cli.database")
local failure = require("lamina.cli.failure")
local new_progress = require("lamina.cli.progress")
local print_findings = require("lamina.cli.findings")
local words = require("lamina.cli.words")

---@param parser table
local function declare(parser)
  arguments.format(parser, { "text", "json" })
end

---@param args table
local function run(args)
  local db <close> = database.read(args.database)
  local progress <close> = new_progress()
  progress:show(("checking %s (%s)"):format(args.database, words.size(db:stats().disk_bytes)))
  local problems = db:check()
  progress:clear()

  print_findings(args.format, problems, "ok")
  if #problems > 0 then
    failure.raise("corrupt", "%s has %s", args.database, words.count(#problems, "problem"))
  end
end

---@type lamina.cli.Command
return {
  summary = "Read everything that is stored, and verify it.",
  description = "Reads and verifies the whole database. Prints `ok`, or lists the problems and exits with 1.",
  examples = { "lamina check shop.db" },
  declare = declare,
  run = run,
}
