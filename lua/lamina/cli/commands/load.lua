local arguments = require("lamina.cli.arguments")
local commits = require("lamina.cli.commits")
local database = require("lamina.cli.database")
local lookup = require("lamina.read.lookup")
local failure = require("lamina.cli.failure")
local files = require("lamina.base.files")
local load_flags = require("lamina.cli.load_flags")
local loads = require("lamina.cli.loads")
local new_progress = require("lamina.cli.progress")
local output = require("lamina.cli.output")
local terminal = require("lamina.cli.terminal")

---@param parser table
local function declare(parser)
  parser:argument("TABLE", "The table, which is created if it is missing."):target("table")
  parser:argument("FILE", "A file, perhaps compressed, a folder of Parquet, or - for standard input.")
    :target("files"):args("+")
  load_flags.declare(parser)
  arguments.commit(parser)
  parser:flag("--json", "Print the commit as JSON.")
  parser:flag("--no-progress", "Show no progress, even on a terminal.")
end

---@param target lamina.Database|lamina.Transaction
---@param args table
---@param path string
---@param options table
---@return lamina.Commit? commit none in a transaction
local function load_file(target, args, path, options)
  local progress <close> = new_progress()
  options.progress = not args.no_progress and loads.reporter(progress, path) or nil
  return target:load(args.table, path, options)
end

---@param db lamina.Database
---@param name string
---@return boolean
local function has_table(db, name)
  for _, each in ipairs(db:tables()) do
    if lookup.same_name(each, name) then
      return true
    end
  end
  return false
end

---Whether loading one file would discard the rows of the one before it.
---@param db lamina.Database
---@param args table
---@return boolean
local function each_file_is_whole(db, args)
  if args.mode == "sync" or args.mode == "upsert" then
    return args.mode == "sync"
  end
  return has_table(db, args.table) and db:table(args.table):properties()["insert.mode"] == "replace"
end

---Makes a version of each file.
---@param db lamina.Database
---@param args table
---@param options table
---@param report fun(commit: lamina.Commit)
local function load_in_turn(db, args, options, report)
  if #args.files > 1 and (args.job or args.time) then
    failure.raise("usage", "each of these files makes a commit of its own, so --job and --time take one file")
  end
  for name, value in pairs(arguments.commit_options(args)) do
    options[name] = value
  end
  for _, path in ipairs(args.files) do
    report(assert(load_file(db, args, path, options)))
    options.rename = nil
  end
end

---Loads all of the files or none. Together they are what an overwrite leaves.
---@param db lamina.Database
---@param args table
---@param options table
---@return lamina.Commit
local function load_together(db, args, options)
  local overwrites = options.mode == "overwrite"
  if overwrites and options.partition and #options.partition > 0 then
    failure.raise("usage", "to overwrite from several files, give each column of --partition a value")
  end
  local tx <close> = db:begin(arguments.commit_options(args))
  for _, path in ipairs(args.files) do
    load_file(tx, args, path, options)
    options.rename = nil
    options.mode = overwrites and "append" or options.mode
  end
  return tx:commit()
end

---Shows what was inferred, so that a wrong guess is seen at once.
---@param db lamina.Database
---@param name string
local function print_columns(db, name)
  local columns = {}
  for index, column in ipairs(db:table(name):schema()) do
    columns[index] = column.name .. " " .. column.type
  end
  output.line(terminal.escape(("created %s (%s)"):format(name, table.concat(columns, ", "))))
end

---@param args table
---@return boolean
local function all_parquet(args)
  for _, path in ipairs(args.files) do
    if path == "-" or not files.is_parquet(path, args.format) then
      return false
    end
  end
  return true
end

---@param args table
local function run(args)
  local options = load_flags.from(args)
  loads.check_files(args.files)
  local db <close> = database.create(args.database)
  local is_new = not args.json and not has_table(db, args.table)
  local function report(commit)
    if is_new and not commit.replayed then
      print_columns(db, args.table)
      is_new = false
    end
    commits.print(args.json and "json" or "text", commit)
  end
  if #args.files > 1 and all_parquet(args) then
    report(db:load(args.table, args.files, options, arguments.commit_options(args)))
  elseif #args.files == 1 or each_file_is_whole(db, args) then
    load_in_turn(db, args, options, report)
  else
    report(load_together(db, args, options))
  end
end

---@type lamina.cli.Command
return {
  summary = "Load files into a table, creating the database and the table if needed.",
  description = "Loads files into a table. A missing database is created, and so is a missing table, with "
    .. "types inferred from the whole file. Several files are one commit; with --mode sync, one each.",
  examples = {
    "lamina load shop.db items items.csv --key id --types 'price=decimal(10,2)'",
    "lamina load shop.db items latest.csv.xz --mode sync --evolve -m 'Weekly prices'",
    "cat sales.tsv | lamina load shop.db sales - --format tsv",
  },
  declare = declare,
  run = run,
}
