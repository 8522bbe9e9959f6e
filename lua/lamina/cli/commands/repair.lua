local arguments = require("lamina.cli.arguments")
local cells = require("lamina.cli.cells")
local lamina = require("lamina")
local new_progress = require("lamina.cli.progress")
local output = require("lamina.cli.output")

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

  if args.format == "json" then
    output.line(cells.json(report))
  elseif #report == 0 then
    output.line("nothing to repair")
  else
    for _, line in ipairs(report) do
      output.line(cells.display(line))
    end
  end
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
