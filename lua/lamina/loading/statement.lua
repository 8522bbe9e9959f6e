---Loads one file as one statement of a transaction.
local files = require("lamina.base.files")
local writes = require("lamina.write.writes")

local EXACTNESS = { [true] = "spelling", [false] = "round" }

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
    first_year = checked.first_year,
    timezone = checked.timezone,
    accounting = checked.accounting,
    units = checked.units,
    totals = checked.totals,
    skip_lines = checked.skip,
    no_header = checked.header == false,
    columns = checked.columns,
    nulls = checked.null,
    types = checked.types,
    renames = checked.rename,
    evolve = checked.evolve,
    exact = EXACTNESS[checked.exact],
    fit_ragged = checked.ragged == "fit",
    allow_empty = checked.allow_empty,
    workers = checked.workers,
  }
end

---@param txn lamina.core.Txn
---@param name string
---@param input lamina.core.Input
---@param checked table<string, any>
---@param mode? lamina.core.WriteMode whatever the options and the table say
---@return integer rows
return function(txn, name, input, checked, mode)
  local options = engine_options(checked, mode or mode_of(txn, name, checked.mode))
  local transfer <close> = txn:load(name, input, options)
  return files.run(transfer, checked.progress)
end
