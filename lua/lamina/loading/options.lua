---The options of a load.
local check = require("lamina.base.check")
local commit_options = require("lamina.write.commit_options")
local core = require("lamina.core")
local files = require("lamina.base.files")
local writes = require("lamina.write.writes")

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
---@field first_year? integer of the hundred that two digits can name
---@field timezone? string of times without an offset
---@field accounting? boolean
---@field units? "error"|"skip"|"keep"
---@field totals? "error"|"skip"|"keep"
---@field skip? integer lines before the header
---@field header? boolean
---@field columns? string[]
---@field null? string|string[]
---@field types? table<string, string>
---@field exact? boolean true also refuses 007 in a declared column, and false lets values round
---@field ragged? "error"|"fit"
---@field allow_empty? boolean
---@field workers? integer
---@field progress? fun(progress: lamina.Progress)

local load_options = {}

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
  first_year = check.integer(1000, 9900),
  timezone = check.string,
  accounting = check.boolean,
  units = check.one_of("error", "skip", "keep"),
  totals = check.one_of("error", "skip", "keep"),
  skip = check.count,
  header = check.boolean,
  columns = check.strings,
  null = check.strings,
  types = map_as_pairs("column", "type", check_type),
  exact = check.boolean,
  ragged = check.one_of("error", "fit"),
  allow_empty = check.boolean,
  workers = check.integer(1),
  progress = check.callback,
})

---@param options? lamina.LoadOptions
---@param last? lamina.CommitOptions
---@param file? lamina.File whose name gives the default format
---@return table<string, any> checked
---@return lamina.core.TxnOptions?
function load_options.check(options, last, file)
  local checked = check.options(options, LOAD_FIELDS, "load")
  checked.format = checked.format or (file and files.kind(file))
  return checked, commit_options.check(last, "load", checked)
end

return load_options
