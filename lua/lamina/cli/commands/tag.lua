local arguments = require("lamina.cli.arguments")
local database = require("lamina.cli.database")
local failure = require("lamina.cli.failure")
local output = require("lamina.cli.output")
local printer = require("lamina.cli.printer")
local terminal = require("lamina.cli.terminal")

local COLUMNS = { "tag", "version" }

---@param parser table
local function declare(parser)
  parser:argument("NAME", "The tag. Without it, the tags are listed."):target("name"):args("?")
  parser:argument("VERSION", "A version, time or tag; by default the latest.")
    :target("at"):args("?"):convert(arguments.point)
  parser:flag("-d --delete", "Remove the tag, so that its version may be dropped again.")
  arguments.format(parser)
end

---@param args table
local function list(args)
  local db <close> = database.read(args.database)
  local rows = {}
  for name, version in pairs(db:tags()) do
    rows[#rows + 1] = { tag = name, version = version }
  end
  table.sort(rows, function(a, b)
    return a.version < b.version or (a.version == b.version and a.tag < b.tag)
  end)
  printer.print(args.format, COLUMNS, rows)
end

---@param args table
local function change(args)
  local db <close> = database.change(args.database)
  local version
  if args.delete then
    version = db:tags()[args.name]
    db:untag(args.name)
  else
    version = db:tag(args.name, args.at)
  end
  if args.format == "table" then
    local sentence = args.delete and "version %d is no longer tagged %s" or "version %d is tagged %s"
    output.line(sentence:format(version, terminal.escape(args.name)))
  else
    printer.print(args.format, COLUMNS, { { tag = args.name, version = version } })
  end
end

---@param args table
local function run(args)
  if args.delete and (args.at or not args.name) then
    failure.raise("usage", "--delete takes the name of a tag, and no version")
  elseif args.name then
    change(args)
  else
    list(args)
  end
end

---@type lamina.cli.Command
return {
  summary = "Name a version, and keep it from being dropped.",
  description = "Names a version. No policy drops a tagged version, in any table.",
  examples = {
    "lamina tag shop.db before_sale",
    "lamina tag shop.db first 1",
    "lamina tag shop.db first --delete",
    "lamina tag shop.db",
  },
  declare = declare,
  run = run,
}
