---A flag for each option of `db:load`, and the way from parsed flags to those options.
local arguments = require("lamina.cli.arguments")
local failure = require("lamina.cli.failure")
local load_options = require("lamina.loading.options")

local load_flags = {}

local ASSIGNMENT = "^(.-)%s*=%s*(.*)$"

---@param items string[] each `NAME=VALUE`
---@param flag string
---@return table<string, string>
local function as_map(items, flag)
  local map = {}
  for _, item in ipairs(items) do
    local name, value = item:match(ASSIGNMENT)
    if not name or name == "" or value == "" then
      failure.raise("usage", "%s takes NAME=VALUE, but got '%s'", flag, item)
    elseif map[name] then
      failure.raise("usage", "%s names '%s' twice", flag, name)
    end
    map[name] = value
  end
  return map
end

---@param items string[] each `NAME` or `NAME=VALUE`
---@return table partition names in its array part, and values by name
function load_flags.partition(items)
  local partition = {}
  for _, item in ipairs(items) do
    local name, value = item:match(ASSIGNMENT)
    partition[name or #partition + 1] = value or item
  end
  return partition
end

---A tab is hard to type in a shell.
---@param text string
---@return string
local function as_delimiter(text)
  return (text == "\\t" or text == "tab") and "\t" or text
end

---An option of `db:load`. Its other fields are argparse's properties.
---@class lamina.cli.LoadFlag
---@field [1] string the option's name
---@field [2] string its description
---@field list? string the flag takes a list with commas, shown so in the help
---@field shape? fun(items: string[], flag: string): table makes the option's value from that list
---@field [string] any

---@type lamina.cli.LoadFlag[]
local FLAGS = {
  {
    "mode",
    "Add the rows (the default), replace the table's, update or add by key, or match the file exactly.",
    choices = { "append", "overwrite", "upsert", "sync" },
  },
  { "key", "The primary key of a new table.", list = "A,B" },
  {
    "partition",
    "Partition columns, with or without values.",
    list = "P[=V],..",
    shape = load_flags.partition
  },
  { "evolve", "Add and widen columns to fit the file; sync and overwrite also drop them.", args = 0 },
  { "rename", "Columns that the file calls by a new name.", list = "OLD=NEW,..", shape = as_map },
  { "types", "Types for new columns, instead of the inferred ones.", list = "A=TYPE,..", shape = as_map },
  { "exact", "Refuse 007 and +44 even in a column that was declared a number.", args = 0 },
  { "allow_empty", "Let a file without rows replace the table's rows.", args = 0 },
  {
    "format",
    "By default, as the file's name or its start says.",
    choices = { "csv", "tsv", "jsonl", "parquet" },
  },
  { "encoding", "Such as windows-1252; by default UTF-8.", argname = "NAME" },
  { "delimiter", "Such as ';' or tab; by default it is detected.", argname = "C", convert = as_delimiter },
  { "skip", "Lines to ignore before the header.", argname = "N", convert = arguments.whole_number },
  { "columns", "Names for the file's fields, instead of the header's.", list = "A,B" },
  { "null", "A cell that means NULL, such as NA. May be repeated.", argname = "TEXT", count = "*" },
  { "ragged", "Refuse rows of the wrong length (the default), or fit them.", choices = { "error", "fit" } },
  { "decimal", "The decimal mark, a point or a comma; by default it is detected.", argname = "C" },
  { "date_order", "How to read a date such as 03/04/2021.", choices = { "dmy", "mdy" } },
  {
    "first_year",
    "The earliest year that two digits can mean.",
    argname = "YEAR",
    convert = arguments.whole_number
  },
  { "timezone", "Of times without an offset, such as Europe/Berlin; by default UTC.", argname = "ZONE" },
  { "accounting", "Read (5) and 5- as negative numbers.", args = 0 },
  { "units", "What to do with a row of units under the header.", choices = { "error", "skip", "keep" } },
  { "totals", "What to do with rows of totals.", choices = { "error", "skip", "keep" } },
  { "workers", "How many threads may load.", argname = "N", convert = arguments.whole_number },
  {
    "header",
    "Whether the first line names the columns; by default it does.",
    choices = { "true", "false" },
    convert = { ["true"] = true, ["false"] = false },
  },
}

---@param parser table
---@param left_out? table<string, boolean> options that the command does not have
function load_flags.declare(parser, left_out)
  for _, flag in ipairs(FLAGS) do
    local name, description = flag[1], flag[2]
    local spelling = "--" .. name:gsub("_", "-")
    local wanted = not (left_out and left_out[name])
    if wanted and flag.list then
      arguments.list_option(parser, spelling, flag.list, description)
    elseif wanted then
      -- The library's messages spell an option with underscores, so that works as well.
      parser:option(spelling, description)(flag):hidden_name(name:find("_") and "--" .. name or "")
    end
  end
  parser:flag("--no-exact", "Round what a column cannot hold, instead of failing."):target("exact")
    :action("store_false")
  parser:flag("--no-header", "The same as --header false."):target("header"):action("store_false")
end

---@param args table as parsed
---@return table options for `db:load`, without those of the commit
function load_flags.from(args)
  local options = {}
  for _, flag in ipairs(FLAGS) do
    local name = flag[1]
    options[name] = args[name]
    if args[name] and flag.shape then
      options[name] = flag.shape(args[name], "--" .. name)
    end
  end
  -- Found now, a wrong value leaves no new database behind.
  local is_valid, problem = pcall(load_options.check, options, arguments.commit_options(args))
  if not is_valid then
    failure.raise("usage", "%s", failure.message(problem))
  end
  return options
end

return load_flags
