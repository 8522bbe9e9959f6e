---Writing a table to a file.
local check = require("lamina.base.check")
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local files = require("lamina.base.files")
local reads = require("lamina.read.reads")
local where = require("lamina.read.where")

---@class lamina.ExportOptions: lamina.ReadOptions
---@field format? lamina.Format
---@field columns? string[]
---@field spreadsheet? boolean keep text that starts like a formula as text
---@field progress? fun(progress: lamina.Progress)

local exporting = {}

local EXPORT_FIELDS = check.union(reads.FIELDS, {
  format = files.check_format,
  columns = check.strings,
  spreadsheet = check.boolean,
  progress = check.callback,
})

-- Programs choose how to open a file by its name, so text under one of these endings would be a broken file.
local OTHER_FORMATS = "xls xlsx xlsm xlsb ods numbers arrow arrows feather ipc orc avro h5 hdf5 "
  .. "db sqlite sqlite3 duckdb dta sav rds pkl pickle xml html htm yaml yml pdf docx zip 7z tar tgz br"

---@param file lamina.File
local function refuse_other_format(file)
  local ending = type(file) == "string" and file:lower():match("%.(%w+)$")
  if ending and (" " .. OTHER_FORMATS .. " "):find(" " .. ending .. " ", 1, true) then
    errors.raise("invalid", "export writes csv, tsv, jsonl or parquet, not %s: give %s another ending, or "
      .. "set the option format", ending, file)
  end
end

---@param source lamina.core.Table
---@param file lamina.File
---@param options? lamina.ExportOptions
---@return integer rows
function exporting.export(source, file, options)
  files.check(file)
  local checked = check.options(options, EXPORT_FIELDS, "export")
  local format, compressor = files.kind(file)
  if compressor then
    errors.raise("invalid", "export does not compress: write %s through a pipe to %s", file, compressor)
  elseif not checked.format then
    refuse_other_format(file)
  end
  local filter = where.as_filter(source, checked.where, checked.nulls)
  format = checked.format or format
  if format == "parquet" and checked.spreadsheet then
    errors.raise("invalid", "the option spreadsheet needs the format csv or tsv")
  end
  local output <close> = core.output(file == "-" and io.stdout or file)
  local settings = {
    format = format,
    columns = checked.columns,
    filter = filter,
    spreadsheet = checked.spreadsheet,
  }
  local rows
  if format == "parquet" then
    rows = require("lamina.arrow.parquet").export(source, output, settings, checked.progress)
  else
    local transfer <close> = source:export(output, settings)
    rows = files.run(transfer, checked.progress)
  end
  output:finish()
  return rows
end

return exporting
