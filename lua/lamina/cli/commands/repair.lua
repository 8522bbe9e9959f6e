local arguments = require("lamina.cli.arguments")
local core = require("lamina.core")
local failure = require("lamina.cli.failure")
local lamina = require("lamina")
local new_progress = require("lamina.cli.progress")
local print_findings = require("lamina.cli.findings")

---@param parser table
local function declare(parser)
  arguments.format(parser, { "text", "json" })
end

---@param path string
---@param seconds number to wait for a process that holds the database
---@return string[] report
local function repair(path, seconds)
  local deadline = core.monotonic() + seconds * 1e6
  while true do
    local repaired, result = pcall(lamina.repair, path)
    if repaired then
      return result
    elseif failure.code(result) ~= "locked" or core.monotonic() >= deadline then
      error(result, 0)
    end
    core.sleep(10000)
  end
end

---@param args table
local function run(args)
  local progress <close> = new_progress()
  progress:show("repairing " .. args.database)
  local report = repair(args.database, args.busy_timeout or 0)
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
