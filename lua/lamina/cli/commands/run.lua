local database = require("lamina.cli.database")
local errors = require("lamina.base.errors")
local failure = require("lamina.cli.failure")

---@param parser table
local function declare(parser)
  parser:argument("SCRIPT", "A Lua file, or - for standard input."):target("script")
  parser:argument("ARG", "Passed on as `...` and in `arg`, options too."):target("arguments"):args("*")
end

---@param args table
local function run(args)
  -- A script that is missing or does not compile must not leave a new database behind.
  local script, reason = loadfile(args.script ~= "-" and args.script or nil, "t")
  if not script then
    error(reason, 0)
  end

  local db <close> = database.open(args.database, {})
  _G.db = db
  _G.arg = { [0] = args.script, table.unpack(args.arguments) }
  local succeeded, problem = pcall(script, table.unpack(args.arguments))
  if not succeeded then
    local where = errors.is(problem) and problem.where
    error((where and where .. ": " or "") .. failure.message(problem), 0)
  end
end

---@type lamina.cli.Command
return {
  summary = "Run a Lua script with the database as the global `db`.",
  description = "Runs a Lua script with the global `db`. A missing database is created.",
  examples = {
    "lamina run shop.db report.lua 2025",
    [[echo 'print(db:table("items"):count())' | lamina run shop.db -]],
  },
  declare = declare,
  run = run,
  verbatim_after = 2,
}
