local arguments = require("lamina.cli.arguments")
local check = require("lamina.base.check")
local commits = require("lamina.cli.commits")
local database = require("lamina.cli.database")
local erasing = require("lamina.write.erasing")
local failure = require("lamina.cli.failure")
local output = require("lamina.cli.output")
local terminal = require("lamina.cli.terminal")
local words = require("lamina.cli.words")

---@param parser table
local function declare(parser)
  parser:argument("TABLE", "The table, which may have been dropped."):target("table")
  parser:option("--where", "A condition in SQL, tried on every stored version of each row."):argname("E")
    :count(1)
  parser:flag("--dry-run", "Only count the rows.")
  parser:flag("-y --yes", "On a terminal, do not ask first.")
  arguments.commit(parser)
  arguments.format(parser, { "text", "json" })
end

---@param count integer
---@param name string
local function ask(count, name)
  io.stderr:write(("Erase %s from every version of %s, for good? [y/N] ")
    :format(words.count(count, "row"), terminal.escape(name)))
  local answer = (io.stdin:read("l") or ""):lower():match("^%s*(.-)%s*$")
  if answer ~= "y" and answer ~= "yes" then
    failure.raise("closed", "nothing was erased")
  end
end

---@param db lamina.Database
---@param args table
---@param options table
---@return lamina.Erasure
local function erase(db, args, options)
  -- These load the SQL layer, which most commands do without.
  local Script = require("lamina.sql.script")
  local parse = require("lamina.sql.parse")
  local statement = parse.erasure(args.table, args.where)
  statement.options = check.options(options, erasing.FIELDS, "erase")
  return (Script.of { statement }:run(db.session, { n = 0 })) --[[@as lamina.Erasure]]
end

---@param args table
local function run(args)
  local db <close> = database.change(args.database)
  local options = arguments.commit_options(args) --[[@as lamina.EraseOptions]]
  options.dry_run = args.dry_run
  if not args.dry_run and not args.yes and terminal.is_attached("stdin") then
    local count = erase(db, args, { dry_run = true }).erased
    if count > 0 then
      ask(count, args.table)
    end
  end
  local outcome = erase(db, args, options)
  if args.dry_run and args.format == "text" then
    output.line(("would erase %s (dry run: nothing has changed)"):format(words.count(outcome.erased, "row")))
  else
    commits.print(args.format, outcome)
  end
  commits.warn_of_remains(outcome)
end

---@type lamina.cli.Command
return {
  summary = "Remove rows from every version, and from the disk.",
  description = "Removes every version of each row that matches in any version that is still stored. This "
    .. "cannot be undone, so on a terminal it shows the count and asks first.",
  examples = {
    [[lamina erase shop.db items --where "name = 'jam'" --dry-run]],
    [[lamina erase shop.db items --where 'id = 2' -m 'Request 1207']],
  },
  declare = declare,
  run = run,
}
