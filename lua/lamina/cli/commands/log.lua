local arguments = require("lamina.cli.arguments")
local database = require("lamina.cli.database")
local failure = require("lamina.cli.failure")
local history = require("lamina.read.history")
local key_log = require("lamina.cli.key_log")
local output = require("lamina.cli.output")
local past = require("lamina.cli.past")
local printer = require("lamina.cli.printer")

local OF_DATABASE = {
  "version", "time", "tables", "operations", "inserted", "updated", "deleted", "tags", "message",
}
local OF_TABLE = {
  "version", "time", "operations", "inserted", "updated", "deleted", "rows", "tags", "message",
}

---@param parser table
local function declare(parser)
  parser:argument("TABLE", "Only the commits to this table, which may have been dropped.")
    :target("table"):args("?")
  parser:option("--from", "Start at this version, time or tag."):argname("AT"):convert(arguments.point)
  parser:option("--to", "End at this version, time or tag."):argname("AT"):convert(arguments.point)
  parser:option("-n --last", "Only the newest N commits."):argname("N"):convert(arguments.whole_number)
  parser:option("--key", "List the changes to the row with this key; repeat it for each key column.")
    :argname("VALUE"):count("*")
  parser:flag("-f --follow", "Go on to list each new commit, until interrupted.")
  arguments.format(parser)
end

---Flattens a history entry, in place, into a row to print.
---@param entry table
---@param format lamina.cli.Format
---@return table row
local function as_row(entry, format)
  for index, changed in ipairs(entry.tables or {}) do
    entry.tables[index] = changed.name
  end
  if format == "table" then
    entry.message = entry.message or ""
  end
  if format ~= "json" and entry.erased then
    entry.operations = history.describe_operations(entry)
  end
  return entry
end

---@param db lamina.Database
---@param args table
---@param range lamina.HistoryOptions
---@param last? integer
---@return table[] rows
local function list(db, args, range, last)
  local entries = args.table and past.history(db, args.table, range) or db:history(range)
  local rows = {}
  for index = math.max(1, #entries + 1 - (last or #entries)), #entries do
    rows[#rows + 1] = as_row(entries[index], args.format)
  end
  return rows
end

---@param db lamina.Database
---@param args table
---@param columns string[]
local function follow(db, args, columns)
  local seen = db:version()
  local so_far = list(db, args, { from = args.from, to = seen }, args.last)
  local print_row = printer.start(args.format, columns, so_far)
  while true do
    output.flush()
    local latest = assert(db:wait(seen))
    local listed, rows = pcall(list, db, args, { from = seen + 1, to = latest })
    -- A table that has been dropped has no more commits, until it is restored.
    if not listed and failure.code(rows) ~= "not_found" then
      error(rows, 0)
    end
    for _, row in ipairs(listed and rows or {}) do
      print_row(row)
    end
    seen = latest
  end
end

---@param args table
local function run(args)
  if args.follow and args.to then
    failure.raise("usage", "--follow has no end, so it takes no --to")
  elseif args.key[1] and (args.follow or not args.table) then
    failure.raise("usage", "--key needs a TABLE, and takes no --follow")
  end
  local db <close> = database.read(args.database)
  if args.key[1] then
    return key_log.print(db, args)
  end
  local columns = { table.unpack(args.table and OF_TABLE or OF_DATABASE) }
  columns[#columns + 1] = args.format == "json" and "erased" or nil
  if args.follow then
    return follow(db, args, columns)
  end
  printer.print(args.format, columns, list(db, args, { from = args.from, to = args.to }, args.last))
end

---@type lamina.cli.Command
return {
  summary = "List the commits, with their counts, tags and messages.",
  description = "Lists the retained commits to a database or to one table, oldest first.",
  examples = { "lamina log shop.db", "lamina log shop.db items --last 5 --format json" },
  declare = declare,
  run = run,
}
