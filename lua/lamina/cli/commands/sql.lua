local arguments = require("lamina.cli.arguments")
local database = require("lamina.cli.database")
local failure = require("lamina.cli.failure")
local terminal = require("lamina.cli.terminal")

local READS = {
  select = true,
  explain = true,
  describe = true,
  show_tables = true,
  show_versions = true,
  show_indexes = true,
  show_properties = true,
  show_create = true,
  set = true,
}

---@param parser table
local function declare(parser)
  parser:argument("STATEMENTS", "Without them: standard input, or a shell on a terminal.")
    :target("statements")
    :args("?")
  arguments.format(parser)
end

---Statements may begin with a comment.
---@param argument string
---@return string
local function escape(argument)
  return argument:find("^%-%-.*\n") and " " .. argument or argument
end

---Only a script that can bring a table into being creates the database.
---@param path string
---@param script lamina.sql.Script
---@return lamina.Database
local function open_for(path, script)
  local open = database.read
  for _, statement in ipairs(script.statements) do
    if statement.kind == "create" or statement.kind == "load" then
      return database.create(path)
    elseif not READS[statement.kind] then
      open = database.change
    end
  end
  return open(path)
end

---@param args table
local function run(args)
  -- These load the SQL layer, which the other commands do without.
  local Console = require("lamina.cli.sql_console")
  local Script = require("lamina.sql.script")

  if not args.statements and terminal.is_attached("stdin") then
    local db <close> = database.create(args.database)
    local console <close> = Console.new(db, args.format)
    require("lamina.cli.sql_shell")(console)
    return
  end
  local text, problem = args.statements, nil
  if not text or text == "-" then
    text, problem = io.stdin:read("a")
  end
  if not text then
    failure.raise("io", "cannot read standard input: %s", problem)
  end
  local script <close> = Script.parse(text)
  local db <close> = open_for(args.database, script)
  local console <close> = Console.new(db, args.format)
  console:run(script)
  if console:in_transaction() then
    failure.raise("invalid", "the statements have a BEGIN without a COMMIT, so it was rolled back")
  end
end

---@type lamina.cli.Command
return {
  summary = "Run SQL, or open a SQL shell.",
  description = "Runs statements, and stops at the first that fails. Each write outside BEGIN and COMMIT is "
    .. "one commit. As CSV or JSON, only rows are printed.",
  examples = {
    'lamina sql shop.db "SELECT name, price FROM items VERSION AS OF 1" --format csv',
    "lamina sql shop.db < nightly.sql",
    "lamina sql shop.db",
  },
  declare = declare,
  escape = escape,
  run = run,
}
