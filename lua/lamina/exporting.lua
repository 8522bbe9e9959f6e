---Writing a table to a file.
local check = require("lamina.check")
local core = require("lamina.core")
local errors = require("lamina.errors")
local files = require("lamina.files")
local reads = require("lamina.reads")
local where = require("lamina.where")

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
  end
  local filter = where.as_filter(source, checked.where, checked.nulls)
  local output <close> = core.output(file == "-" and io.stdout or file)
  local settings = {
    format = checked.format or format,
    columns = checked.columns,
    filter = filter,
    spreadsheet = checked.spreadsheet,
  }
  local transfer <close> = source:export(output, settings)
  local rows = files.run(transfer, checked.progress)
  output:finish()
  return rows
end

return exporting
