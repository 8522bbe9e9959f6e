---Loading a file into a table.
local Guard = require("lamina.guard")
local check = require("lamina.check")
local commit_options = require("lamina.commit_options")
local core = require("lamina.core")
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
---@param check_value lamina.Checker
---@return lamina.Checker checker that turns a map into an array of pairs
local function map_as_pairs(key_field, value_field, check_value)
  return function(map, what)
    local list = {}
    for index, key in ipairs(check.keys(map, what)) do
      list[index] = { [key_field] = key, [value_field] = check_value(map[key], what .. "." .. key) }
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

---@type lamina.Checker
local function check_type(value, what)
  return core.type_name(check.string(value, what))
end

local LOAD_FIELDS = check.union(commit_options.FIELDS, {
  mode = check.one_of("append", "overwrite", "upsert", "sync"),
  key = check.strings,
  evolve = check.boolean,
  rename = map_as_pairs("from", "to", check.string),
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
  types = map_as_pairs("column", "type", check_type),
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
---@param mode lamina.core.WriteMode
---@return lamina.core.LoadOptions
local function engine_options(checked, mode)
  return {
    mode = mode,
    partition = checked.partition,
    key = checked.key,
    format = checked.format,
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

---@param options? lamina.LoadOptions
---@param last? lamina.CommitOptions
---@param file? lamina.File whose name gives the default format
---@return table<string, any> checked
---@return lamina.core.TxnOptions?
function loading.check(options, last, file)
  local checked = check.options(options, LOAD_FIELDS, "load")
  checked.format = checked.format or (file and files.kind(file))
  return checked, commit_options.check(last, "load", checked)
end

---@param txn lamina.core.Txn
---@param name string
---@param input lamina.core.Input
---@param checked table<string, any>
---@param mode? lamina.core.WriteMode whatever the options and the table say
---@return integer rows
function loading.run(txn, name, input, checked, mode)
  local job <close> = txn:load(name, input, engine_options(checked, mode or mode_of(txn, name, checked.mode)))
  return files.run(job, checked.progress)
end

---@param session lamina.Session
---@param name string
---@param file lamina.File
---@param options? lamina.LoadOptions
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function loading.load(session, name, file, options, last)
  check.string(name, "the table's name")
  local checked, commit = loading.check(options, last, files.check(file))
  if session.connection.attached and not session.txn then
    if checked.mode ~= "upsert" and checked.mode ~= "sync" then
      return require("lamina.attached_load").run(session.connection, name, { file }, options, last)
    end
    session.connection:hold("a load in the mode " .. checked.mode)
  end
  -- The first attempt opens the file, and later ones share it: a pipe can be read only once.
  local input <close> = Guard.new()
  return session:write(commit, function(txn)
    input.handle = input.handle or files.open_input(session.connection.db, file)
    loading.run(txn, name, input.handle --[[@as lamina.core.Input]], checked)
  end)
end

return loading
