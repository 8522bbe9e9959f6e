---A flag for each option of `db:load`, and the way from parsed flags to those options.
local arguments = require("lamina.cli.arguments")
local failure = require("lamina.cli.failure")

local load_options = {}

-- These have the same name and value in both places.
local PASSED_ON = {
  "mode", "key", "evolve", "allow_empty", "workers", "format", "delimiter", "header", "columns", "skip",
  "ragged", "decimal", "date_order", "encoding",
}
local BOOLEANS = { ["true"] = true, ["false"] = false }
local ASSIGNMENT = "^(.-)%s*=%s*(.*)$"

---A tab is hard to type in a shell.
---@param text string
---@return string
local function delimiter(text)
  return (text == "\\t" or text == "tab") and "\t" or text
end

---@param parser table
function load_options.declare(parser)
  local list = arguments.list_option
  parser:group(
    "What to do with the rows",
    parser:option("--mode", "Add them (the default), replace the table's, update or add them by key, or "
      .. "make the table equal to the file."):choices { "append", "overwrite", "upsert", "sync" },
    list(parser, "--key", "A,B", "The primary key of a new table."),
    list(parser, "--partition", "P[=V],...", "Partition columns, each with a value for all rows or without."),
    parser:flag("--evolve", "Add and widen columns to fit the file; sync and overwrite also drop them."),
    list(parser, "--rename", "OLD=NEW,...", "Columns that the file calls by a new name."),
    list(parser, "--types", "A=TYPE,...", "Types for new columns, instead of the inferred ones."),
    parser:flag("--allow-empty", "Let a file without rows replace the table's rows.")
      :hidden_name("--allow_empty"),
    parser:option("--workers", "How many threads may load."):argname("N"):convert(arguments.whole_number)
  )
  parser:group(
    "How to read the file",
    parser:option("--format", "By default, as the file's name says."):choices { "csv", "tsv", "jsonl" },
    parser:option("--encoding", "Such as windows-1252; by default UTF-8."):argname("NAME"),
    parser:option("--delimiter", "Such as ';' or tab; by default it is detected."):argname("C"):convert(delimiter),
    parser:option("--header", "Whether the first line names the columns; by default it does.")
      :choices({ "true", "false" }):convert(BOOLEANS),
    parser:flag("--no-header", "The same as --header false."):target("header"):action("store_false"),
    list(parser, "--columns", "A,B", "Names for the file's fields, instead of the header's."),
    parser:option("--skip", "Lines to ignore before the header."):argname("N"):convert(arguments.whole_number),
    parser:option("--null", "A cell that means NULL, such as NA. May be repeated."):argname("TEXT"):count("*"),
    parser:option("--ragged", "Refuse rows of the wrong length (the default), or pad and cut them.")
      :choices { "error", "fit" },
    parser:option("--decimal", "The decimal mark: a point (the default) or a comma."):argname("C"),
    parser:option("--date-order", "How to read a date such as 03/04/2021."):hidden_name("--date_order")
      :choices { "dmy", "mdy" }
  )
end

---@param flag string
---@param items string[]?
---@return table<string, string>?
local function as_map(flag, items)
  if not items then
    return nil
  end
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

---@param items string[]? each `P` or `P=V`
---@return table? partition names in its array part, and values by name
local function as_partition(items)
  if not items then
    return nil
  end
  local partition = {}
  for _, item in ipairs(items) do
    local name, value = item:match(ASSIGNMENT)
    partition[name or #partition + 1] = value or item
  end
  return partition
end

---@param args table as parsed
---@return table options for `db:load`, without those of the commit
function load_options.from(args)
  local options = {
    rename = as_map("--rename", args.rename),
    types = as_map("--types", args.types),
    partition = as_partition(args.partition),
    null = #args.null > 0 and args.null or nil,
  }
  for _, name in ipairs(PASSED_ON) do
    options[name] = args[name]
  end
  return options
end

return load_options
