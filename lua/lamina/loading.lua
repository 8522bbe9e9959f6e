---Loading a file into a table.
local Holder = require("lamina.holder")
local check = require("lamina.check")
local commit_options = require("lamina.commit_options")
local files = require("lamina.files")
local writes = require("lamina.writes")

---@class lamina.LoadOptions: lamina.CommitOptions
---@field mode? "append"|"overwrite"|"upsert"|"sync"
---@field key? string|string[]
---@field evolve? boolean
---@field rename? table<string, string> old names to new ones
---@field partition? lamina.Partition
---@field format? lamina.Format
---@field encoding? string
---@field delimiter? string
---@field decimal? "."|","
---@field date_order? "dmy"|"mdy"
---@field skip? integer lines before the header
---@field header? boolean
---@field columns? string[]
---@field null? string|string[]
---@field types? table<string, string>
---@field ragged? "error"|"fit"
---@field allow_empty? boolean
---@field workers? integer
---@field progress? fun(progress: lamina.Progress)

local loading = {}

---@param key_field string
---@param value_field string
---@return lamina.Checker checker that turns a map of strings into an array of pairs
local function map_as_pairs(key_field, value_field)
  return function(map, what)
    local list = {}
    for index, key in ipairs(check.keys(map, what)) do
      list[index] = { [key_field] = key, [value_field] = check.string(map[key], what .. "." .. key) }
    end
    return list
  end
end

---@type lamina.Checker
local function check_delimiter(value, what)
  if #check.string(value, what) ~= 1 then
    check.refuse(value, what, "one ASCII character")
  end
  return value
end

local LOAD_FIELDS = check.union(commit_options.FIELDS, {
  mode = check.one_of("append", "overwrite", "upsert", "sync"),
  key = check.strings,
  evolve = check.boolean,
  rename = map_as_pairs("from", "to"),
  partition = writes.check_partition,
  format = files.check_format,
  encoding = check.string,
  delimiter = check_delimiter,
  decimal = check.one_of(".", ","),
  date_order = check.one_of("dmy", "mdy"),
  skip = check.count,
  header = check.boolean,
  columns = check.strings,
  null = check.strings,
  types = map_as_pairs("column", "type"),
  ragged = check.one_of("error", "fit"),
  allow_empty = check.boolean,
  workers = check.integer(1),
  progress = check.callback,
})

---@param txn lamina.core.Txn
---@param name string
---@param asked? lamina.core.WriteMode
---@return lamina.core.WriteMode
local function mode_of(txn, name, asked)
  if asked and asked ~= "append" then
    return asked
  end
  local id = txn:find_table(name)
  return id and writes.insert_mode(txn, id) or "append"
end

---@param checked table<string, any>
---@param file lamina.File
---@param mode lamina.core.WriteMode
---@return lamina.core.LoadOptions
local function engine_options(checked, file, mode)
  return {
    mode = mode,
    partition = checked.partition,
    key = checked.key,
    format = checked.format or files.kind(file),
    encoding = checked.encoding,
    delimiter = checked.delimiter,
    decimal_mark = checked.decimal,
    date_order = checked.date_order,
    skip_lines = checked.skip,
    no_header = checked.header == false,
    columns = checked.columns,
    nulls = checked.null,
    types = checked.types,
    renames = checked.rename,
    evolve = checked.evolve,
    fit_ragged = checked.ragged == "fit",
    allow_empty = checked.allow_empty,
    workers = checked.workers,
  }
end

---@param session lamina.Session
---@param name string
---@param file lamina.File
---@param options? lamina.LoadOptions
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function loading.load(session, name, file, options, last)
  check.string(name, "the table's name")
  files.check(file)
  local checked = check.options(options, LOAD_FIELDS, "load")
  -- The first attempt opens the file, and later ones share it: a pipe can be read only once.
  local input <close> = Holder.new()
  return session:write(commit_options.check(last, "load", checked), function(txn)
    input.handle = input.handle or files.open_input(session.connection.db, file)
    local settings = engine_options(checked, file, mode_of(txn, name, checked.mode))
    local job <close> = txn:load(name, input.handle --[[@as lamina.core.Input]], settings)
    files.run(job, checked.progress)
  end)
end

return loading
