---The `lamina` command: parses the arguments, runs one command, and turns its end into an exit code.
local argparse = require("argparse")
local failure = require("lamina.cli.failure")
local lamina = require("lamina")
local output = require("lamina.cli.output")

---A module in lamina.cli.commands.
---@class lamina.cli.Command
---@field summary string one line, for the list of commands
---@field description string
---@field examples string[]
---@field declare fun(parser: table) adds the arguments that follow DB to an argparse command
---@field run fun(args: table): integer? the exit code, 0 if none; DB is `args.database`
---@field verbatim_after? integer what follows this many arguments is never taken for an option

local COMMANDS = {
  "load",
  "sql",
  "export",
  "log",
  "diff",
  "tag",
  "restore",
  "clean",
  "compact",
  "check",
  "backup",
  "stage",
  "publish",
  "discard",
  "run",
}

local SUCCESS, FAILURE, WRONG_USAGE = 0, 1, 2

---@param name string
---@return lamina.cli.Command
local function command_named(name)
  return (require("lamina.cli.commands." .. name))
end

---@return table parser
local function build_parser()
  local parser = argparse("lamina", "An embedded store of versioned tables.")
    :usage("Usage: lamina COMMAND DB [ARGUMENT...]")
    :epilog("`lamina COMMAND --help` describes a command, with examples.")
    :command_target("command")
    :help_max_width(100)
    :help_description_margin(28)
    :usage_max_width(100)
    :add_complete()
  parser:flag("--version", "Show the version and exit."):action(function()
    output.line("lamina " .. lamina.version)
    os.exit(SUCCESS)
  end)
  for _, name in ipairs(COMMANDS) do
    local command = command_named(name)
    local subparser = parser:command(name, command.description):summary(command.summary)
    -- Without a target of its own, a command's name would collide with an argument of the same name.
    subparser:target(name .. "_command"):epilog("Examples:\n   " .. table.concat(command.examples, "\n   "))
    subparser:argument("DB", "The database's directory."):target("database")
    command.declare(subparser)
  end
  return parser
end

---@param args string[]
---@return string? name the command that the arguments ask for, if there is such a command
local function requested_command(args)
  for _, name in ipairs(COMMANDS) do
    if args[1] == name then
      return name
    end
  end
end

---@param args string[]
---@return table parsed
local function parse(args)
  local given = table.move(args, 1, #args, 1, {})
  if given[1] == "help" then
    given = given[2] and { given[2], "--help" } or { "--help" }
  end
  local name = requested_command(given)
  local own_count = name and command_named(name).verbatim_after
  if own_count and #given > 1 + own_count then
    table.insert(given, 2 + own_count, "--")
  end
  local is_valid, result = build_parser():pparse(given)
  if not is_valid then
    local problem = result:gsub("\nDid", "; did")
    failure.raise("usage", "%s (see `lamina %s--help`)", problem, name and name .. " " or "")
  end
  return result
end

---@param args string[]
---@return integer exit_code
local function dispatch(args)
  local parsed = parse(args)
  local exit_code = command_named(parsed.command).run(parsed)
  output.flush()
  return exit_code or SUCCESS
end

---A program that runs the command can ask for the error's code as well.
---@param problem any
local function report(problem)
  local code, message = failure.code(problem), failure.message(problem)
  if os.getenv("LAMINA_ERROR_FORMAT") == "json" then
    io.stderr:write(require("dkjson").encode({ code = code, message = message }), "\n")
  else
    output.complain(message)
  end
end

---@param args string[] the arguments after the program's name
---@return integer exit_code
return function(args)
  local succeeded, result = pcall(dispatch, args)
  if succeeded then
    return result
  end
  -- A closed pipe usually ends the process by its signal. Where that is ignored, the end is as quiet.
  if failure.code(result) ~= "closed_pipe" then
    report(result)
  end
  return failure.code(result) == "usage" and WRONG_USAGE or FAILURE
end
