---Parquet files, which pyarrow reads and writes in a child process. lamina/_converter.py is its program.
local Guard = require("lamina.base.guard")
local check = require("lamina.base.check")
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local files = require("lamina.base.files")
local json = require("dkjson")
local lookup = require("lamina.read.lookup")
local writing = require("lamina.arrow.writing")

local parquet = {}

local COPIED_BYTES = 1024 * 1024

local TEXT_OPTIONS = {
  "encoding", "delimiter", "decimal", "date_order", "first_year", "accounting", "units", "totals", "skip",
  "header", "columns", "null", "ragged",
}

-- A Python that is too old or lacks pyarrow ends without a word. The working directory is not searched.
local PROGRAM = [[
import sys
sys.path[0] = sys.argv.pop(1)
try:
    assert sys.version_info >= (3, 11)
    import pyarrow.parquet
except Exception:
    sys.exit(1)
import lamina._converter
lamina._converter.main()
]]

---@param converter lamina.core.Converter
---@return table note
local function receive(converter)
  local text = converter:receive()
  local note = text and json.decode(text)
  if type(note) ~= "table" then
    error(errors.new("io", "the program that converts Parquet has stopped"))
  elseif note.code then
    errors.raise(note.code, note.message)
  end
  return note
end

---@param request table
---@param output? lamina.core.Output
---@return lamina.core.Converter
local function start(request, output)
  local python = os.getenv("LAMINA_PYTHON") or "python3"
  local here = assert(package.searchpath("lamina.arrow.parquet", package.path))
  local package_directory = here:gsub("arrow/parquet%.lua$", "python")
  local converter, problem = core.arrow.converter({ python, "-c", PROGRAM, package_directory }, output)
  local until_ready <close> = Guard.new(converter)
  if not converter or not converter:receive() then
    error(errors.new("io", "Parquet needs Python 3.11 or later with pyarrow, and %s %s; install it with "
      .. "'pip install pyarrow', or set LAMINA_PYTHON to a Python that has it", python,
      problem and "cannot be run (" .. problem .. ")" or "is not one"))
  end
  converter:send(json.encode(request) --[[@as string]])
  until_ready:give_away()
  return converter
end

---Parquet is read from its end, so a pipe is copied first.
---@param file lamina.File
---@return { path: string, close: function }
local function copy_of(file)
  local copy = { path = os.tmpname() }
  function copy.close()
    os.remove(copy.path)
  end

  local until_whole <close> = Guard.new(copy)
  local to <close> = assert(io.open(copy.path, "wb"))
  for bytes in (file == "-" and io.stdin or file --[[@as file*]]):lines(COPIED_BYTES) do
    local written, problem = to:write(bytes)
    if not (written and to:flush()) then
      errors.raise("io", "cannot keep a copy of %s: %s", files.label(file), problem or "the disk is full")
    end
  end
  until_whole:give_away()
  return copy
end

---@param paths string[] of files and folders
---@param label? string for messages, instead of the paths
---@param options table<string, any>
---@return lamina.arrow.Source
local function source_of(paths, label, options)
  return function(columns)
    local column_types = {}
    for index, column in ipairs(columns) do
      column_types[index] = { name = column.name, type = column.type }
    end
    local converter = start {
      paths = paths,
      label = label,
      columns = column_types,
      types = options.types,
      rename = options.rename,
      timezone = options.timezone,
      partition = options.partition,
    }
    return function()
      local note = receive(converter)
      if note.fields then
        note.stream = converter:receive_batches(note.fields)
        return note
      end
    end, converter
  end
end

---@param options table<string, any>
function parquet.check_options(options)
  for _, name in ipairs(TEXT_OPTIONS) do
    local value = options[name]
    if value ~= nil and (type(value) ~= "table" or next(value)) then
      errors.raise("invalid", "the option %s is for text, and Parquet does not take it", name)
    end
  end
end

---@param session lamina.Session
---@param name string
---@param file lamina.File|string[] a file, a folder, or an array of their paths
---@param options table<string, any> checked
---@param commit lamina.core.TxnOptions?
---@return lamina.Commit?
function parquet.load(session, name, file, options, commit)
  parquet.check_options(options)
  if type(file) == "table" or (type(files.check(file)) == "string" and file ~= "-") then
    local paths = check.strings(file, "the files")
    return writing.write(session, name, source_of(paths, nil, options), options, commit)
  end
  local function open()
    return copy_of(file)
  end
  local kept = session:keep(file, open)
  local own <close> = Guard.new(not kept and open() or nil)
  local copy = kept or own.handle --[[@as { path: string }]]
  return writing.write(session, name, source_of({ copy.path }, files.label(file), options), options, commit)
end

---@param txn lamina.core.Txn of a stage
---@param name string
---@param file lamina.File
---@param options table<string, any> checked
---@return integer rows
function parquet.stage(txn, name, file, options)
  parquet.check_options(options)
  local is_path = type(file) == "string" and file ~= "-"
  local copy = not is_path and copy_of(file) or nil
  local _ <close> = Guard.new(copy)
  local path = copy and copy.path or file --[[@as string]]
  return writing.append(txn, name, source_of({ path }, copy and files.label(file), options), options)
end

---@param source lamina.core.Table
---@param output lamina.core.Output
---@param options lamina.core.ArrowScanOptions
---@param report? fun(progress: lamina.Progress)
---@return integer rows
function parquet.export(source, output, options, report)
  local stream <close> = core.arrow.stream()
  core.arrow.scan(source, stream:address(), options)
  local fields, rows = stream:fields(), 0
  local columns = source:definition().columns
  for _, field in ipairs(fields) do
    for _, column in ipairs(columns) do
      field.json = field.json or (column.type == "json" and lookup.same_name(column.name, field.name))
    end
  end
  local converter <close> = start({ fields = fields }, output)
  repeat
    local sent = converter:send_batch(stream, fields) or 0
    rows = rows + sent
    if sent == 0 then
      receive(converter) -- It says that the file is whole, or why it is not.
    end
    if report then
      report { rows = rows, bytes = 0, total_bytes = 0, inferring = false, done = sent == 0 }
    end
  until sent == 0
  return rows
end

return parquet
