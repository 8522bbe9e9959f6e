---The `lamina` command: parses the arguments, runs one command, and turns its end into an exit code.
local database = require("lamina.cli.database")
local failure = require("lamina.cli.failure")
local output = require("lamina.cli.output")
local suggestions = require("lamina.cli.suggestions")
local syntax = require("lamina.cli.syntax")

local SUCCESS, FAILURE, WRONG_USAGE = 0, 1, 2

---@param parsed table
---@return integer exit_code
local function run(parsed)
  database.busy_timeout = parsed.busy_timeout
  local exit_code = syntax.command(parsed.command).run(parsed)
  output.flush()
  return exit_code or SUCCESS
end

---A program that runs the command can ask for the error's code as well.
---@param problem any
---@param path? string of the database
local function report(problem, path)
  local code, message = failure.code(problem), failure.message(problem)
  if path then
    message = suggestions.add(message, function() return database.read(path) end)
  end
  if os.getenv("LAMINA_ERROR_FORMAT") == "json" then
    io.stderr:write(require("dkjson").encode({ code = code, message = message }), "\n")
  else
    output.complain(message)
  end
end

---@param args string[] the arguments after the program's name
---@return integer exit_code
return function(args)
  local is_valid, parsed = pcall(syntax.parse, args)
  if not is_valid then
    report(parsed)
    return WRONG_USAGE
  end
  local succeeded, result = pcall(run, parsed)
  if succeeded then
    return result
  end
  -- A closed pipe usually ends the process by its signal. Where that is ignored, the end is as quiet.
  if failure.code(result) ~= "closed_pipe" then
    report(result, parsed.database)
  end
  return failure.code(result) == "usage" and WRONG_USAGE or FAILURE
end
