---The commands and their arguments. The help, the completions and the man page all come from here.
local argparse = require("argparse")
local arguments = require("lamina.cli.arguments")
local failure = require("lamina.cli.failure")
local lamina = require("lamina")
local output = require("lamina.cli.output")

local syntax = {}

---A module in lamina.cli.commands.
---@class lamina.cli.Command
---@field summary string one line, for the list of commands
---@field description string
---@field examples string[]
---@field declare fun(parser: table) adds the arguments that follow DB to an argparse command
---@field run fun(args: table): integer? the exit code, 0 if none; DB is `args.database`
---@field verbatim_after? integer what follows this many arguments is never taken for an option
---@field escape? fun(argument: string): string respells an argument that only looks like an option

syntax.COMMANDS = {
  "load",
  "sql",
  "export",
  "log",
  "diff",
  "tag",
  "restore",
  "revert",
  "erase",
  "clean",
  "compact",
  "check",
  "backup",
  "repair",
  "stage",
  "publish",
  "discard",
  "run",
}

---@param name string
---@return lamina.cli.Command
function syntax.command(name)
  return (require("lamina.cli.commands." .. name))
end

---argparse would put every option before the arguments, which buries them.
---@param subparser table
---@return string # as in "Usage: lamina load DB TABLE FILE... [OPTION...]"
local function short_usage(subparser)
  local usage = subparser:get_usage():gsub("%s+", " "):gsub(" %b[]", function(word)
    return word:find("^ %[%-") and ""
  end)
  usage = usage:gsub("[<>]", ""):gsub("(%u+) %[%1%] %.%.%.", "%1..."):gsub("%] %.%.%.", "...]")
  return usage .. " [OPTION...]"
end

---@return table parser of argparse
---@return table<string, table> subparsers by command
function syntax.parser()
  local parser = argparse("lamina", "An embedded store of versioned tables.")
    :usage("Usage: lamina COMMAND DB [ARGUMENT...]")
    :epilog("`lamina COMMAND --help` describes a command, with examples.")
    :command_target("command")
    :help_max_width(100)
    :help_description_margin(28)
    :add_complete()
  parser:flag("--version", "Show the version and exit."):action(function()
    output.line("lamina " .. lamina.version)
    os.exit(true)
  end)
  local subparsers = {}
  for _, name in ipairs(syntax.COMMANDS) do
    local command = syntax.command(name)
    local subparser = parser:command(name, command.description):summary(command.summary)
    -- Without a target of its own, a command's name would collide with an argument of the same name.
    subparser:target(name .. "_command"):epilog("Examples:\n   " .. table.concat(command.examples, "\n   "))
    subparser:argument("DB", "The database's directory."):target("database")
    command.declare(subparser)
    subparser:option("--busy-timeout", "Seconds to wait for another process, and to retry conflicts: 5.")
      :argname("S"):convert(arguments.seconds)
    subparsers[name] = subparser:usage(short_usage(subparser))
  end
  return parser, subparsers
end

---@param given string[] a command's name and its arguments
---@param count integer of its own arguments, among which `--busy-timeout` does not count
local function end_options_after(given, count)
  local at = 2
  while count > 0 and given[at] do
    count = count - (given[at]:find("^%-%-busy%-timeout") and 0 or 1)
    at = at + (given[at] == "--busy-timeout" and 2 or 1)
  end
  if given[at] then
    table.insert(given, at, "--")
  end
end

---Raises `usage` for arguments that are wrong. Those that ask for help end the process.
---@param args string[]
---@return table parsed with the command's name in `command`
function syntax.parse(args)
  local given = table.move(args, 1, #args, 1, {})
  if given[1] == "help" then
    given = given[2] and { given[2], "--help" } or { "--help" }
  end
  local parser, subparsers = syntax.parser()
  local name = subparsers[given[1]] and given[1]
  local escape = name and syntax.command(name).escape
  if escape then
    for index, argument in ipairs(given) do
      given[index] = escape(argument)
    end
  end
  local own_count = name and syntax.command(name).verbatim_after
  if own_count then
    end_options_after(given, own_count)
  end
  local is_valid, result = parser:pparse(given)
  if not is_valid then
    local problem = result:gsub("\nDid", "; did")
    failure.raise("usage", "%s (see `lamina %s--help`)", problem, name and name .. " " or "")
  end
  return result
end

return syntax
