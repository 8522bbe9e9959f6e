local lamina = require("lamina")
local load_flags = require("lamina.cli.load_flags")
local loads = require("lamina.cli.loads")
local new_progress = require("lamina.cli.progress")
local output = require("lamina.cli.output")

-- A stage only adds rows to a table as it is.
local LEFT_OUT = { mode = true, key = true, evolve = true, rename = true, types = true, allow_empty = true }

---@param parser table
local function declare(parser)
  parser:argument("TABLE", "The table, which must exist."):target("table")
  parser:argument("FILE", "A file, perhaps compressed, or - for standard input."):target("files"):args("+")
  parser:option("--job", "The job that the rows belong to, which can be published only once."):argname("NAME")
  load_flags.declare(parser, LEFT_OUT)
  parser:flag("--no-progress", "Show no progress, even on a terminal.")
end

---@param args table
local function run(args)
  local options = load_flags.from(args)
  loads.check_files(args.files)
  local stage <close> = lamina.stage(args.database, args.table, { job = args.job })
  for _, path in ipairs(args.files) do
    local progress <close> = new_progress()
    options.progress = not args.no_progress and loads.reporter(progress, path) or nil
    stage:load(path, options)
  end
  output.line(stage:finish())
end

---@type lamina.cli.Command
return {
  summary = "Prepare a file's rows for `publish`, without a lock, and print a receipt.",
  description = "Writes the files' rows as one segment, and prints its receipt. Any number of these can run "
    .. "at once, also while another process holds the database. Nobody sees the rows until they are "
    .. "published.",
  examples = { "lamina stage shop.db sales monday.csv --job week_12" },
  declare = declare,
  run = run,
}
