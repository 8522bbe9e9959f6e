local failure = require("lamina.cli.failure")
local lamina = require("lamina")

---@param parser table
local function declare(parser)
  parser:argument("SCRIPT", "A Lua file, or - for standard input."):target("script")
  parser:argument("ARG", "Passed on as `...` and in `arg`, options too."):target("arguments"):args("*")
end

---The library's errors name no line, so this adds the script's. It runs while the stack is still there.
---@param source string the script's, as debug.getinfo gives it
---@param problem any
---@return any problem
local function locate(source, problem)
  if type(problem) ~= "table" then
    return problem
  end
  for level = 2, math.maxinteger do
    local frame = debug.getinfo(level, "Sl")
    if not frame then
      break
    elseif frame.source == source then
      return ("%s:%d: %s"):format(frame.short_src, frame.currentline, failure.message(problem))
    end
  end
  return failure.message(problem)
end

---@param args table
local function run(args)
  -- A script that is missing or does not compile must not leave a new database behind.
  local script, reason = loadfile(args.script ~= "-" and args.script or nil, "t")
  if not script then
    error(reason, 0)
  end
  local source = debug.getinfo(script, "S").source

  local db <close> = lamina.open(args.database, { if_held = "attach" })
  _G.db = db
  _G.arg = { [0] = args.script, table.unpack(args.arguments) }
  local succeeded, problem = xpcall(script, function(raised)
    return locate(source, raised)
  end, table.unpack(args.arguments))
  if not succeeded then
    error(problem, 0)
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
