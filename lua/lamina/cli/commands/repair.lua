local arguments = require("lamina.cli.arguments")
local lamina = require("lamina")
local new_progress = require("lamina.cli.progress")
local print_findings = require("lamina.cli.findings")

---@param parser table
local function declare(parser)
  arguments.format(parser, { "text", "json" })
end

---@param args table
local function run(args)
  local progress <close> = new_progress()
  progress:show("repairing " .. args.database)
  local report = lamina.repair(args.database)
  progress:clear()

  print_findings(args.format, report, "nothing to repair")
end

---@type lamina.cli.Command
return {
  summary = "Recover what can be recovered of a damaged database.",
  description = "Rebuilds a damaged database from what can be read, and says what is lost. "
    .. "The damaged files are kept. No other program may have the database open.",
  examples = { "lamina repair shop.db" },
  declare = declare,
  run = run,
}
