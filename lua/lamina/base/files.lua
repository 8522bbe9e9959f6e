---What a file's name says about it, and opening it for a load.
local check = require("lamina.base.check")
local errors = require("lamina.base.errors")

---@alias lamina.File string|file* a path, "-" for standard input or output, or an open file
---@alias lamina.Format "csv"|"tsv"|"jsonl"|"parquet"
---@alias lamina.InputTaker lamina.core.Db|{ input: fun(self: any, file: file*, name: string): any }

local files = {}

local FORMATS = {
  tsv = "tsv",
  tab = "tsv",
  jsonl = "jsonl",
  ndjson = "jsonl",
  json = "jsonl",
  parquet = "parquet",
  pq = "parquet",
}
local DECOMPRESSORS = { gz = "gzip", xz = "xz", bz2 = "bzip2", zst = "zstd", lz4 = "lz4" }

local NO_SUCH_FILE = 2 -- ENOENT
local NO_SUCH_PROGRAM = 127 -- The shell's exit status.

files.check_format = check.one_of("csv", "tsv", "jsonl", "parquet")

---@param file any
---@return lamina.File
function files.check(file)
  if type(file) == "string" then
    if file == "" or file:find("\0", 1, true) then
      errors.raise("invalid", "a file's name cannot be empty or hold a zero byte")
    end
  elseif io.type(file) ~= "file" then
    check.refuse(file, "the file", "a path or an open file")
  end
  return file
end

---@param file lamina.File
---@return lamina.Format format
---@return string? decompressor the program that unpacks it
function files.kind(file)
  local name = type(file) == "string" and file:lower() or ""
  local decompressor = DECOMPRESSORS[name:match("%.(%w+)$")]
  return FORMATS[name:match(decompressor and "%.(%w+)%.%w+$" or "%.(%w+)$")] or "csv", decompressor
end

---@param file any a file, or an array of paths
---@param format? any the option
---@return boolean is_parquet by the option, or else by the name; a folder and an array are taken for it too
function files.is_parquet(file, format)
  if format ~= nil or type(file) ~= "string" then
    return format == "parquet" or (format == nil and type(file) == "table" and file[1] ~= nil)
  end
  local folder <close> = file ~= "" and io.open(file .. "/.") or nil
  return folder ~= nil or files.kind(file) == "parquet"
end

---@param path string
---@return file*
local function open(path)
  local file, problem, number = io.open(path, "rb")
  return file or error(errors.new(number == NO_SUCH_FILE and "not_found" or "io", "cannot read %s", problem))
end

---@param text string
---@return string
local function shell_quote(text)
  return "'" .. text:gsub("'", [['\'']]) .. "'"
end

---@param db lamina.InputTaker
---@param path string
---@param program string
---@return lamina.core.Input
local function decompress(db, path, program)
  open(path):close()
  local log_path = os.tmpname()
  local _ <close> = setmetatable({}, {
    __close = function()
      os.remove(log_path)
    end,
  })
  -- The file is the program's standard input, so its name cannot be taken for an option.
  local command = ("exec %s -dc 2>%s <%s"):format(program, shell_quote(log_path), shell_quote(path))
  local pipe <close>, problem = io.popen(command, "r")
  if not pipe then
    error(errors.new("io", "cannot run %s: %s", program, problem))
  end
  local input = db:input(pipe, path)
  local succeeded, how, status = pipe:close()
  if succeeded then
    return input
  end
  input:close()
  if how == "exit" and status == NO_SUCH_PROGRAM then
    error(errors.new("io", "%s: reading it needs the program %s, which is not installed", path, program))
  end
  local log <close> = open(log_path)
  local reason = log:read("a"):match("%S[^\n]*") or ("%s ended with %s %d"):format(program, how, status)
  error(errors.new(how == "exit" and "invalid" or "io", "%s cannot be decompressed: %s", path, reason))
end

---@param file lamina.File
---@return string label what messages call it
function files.label(file)
  return file == "-" and "standard input" or type(file) == "string" and file or "the input"
end

---@param db lamina.InputTaker
---@param file lamina.File
---@return lamina.core.Input input
---@return boolean? is_pipe reading it has used it up
function files.open_input(db, file)
  local _, decompressor = files.kind(file)
  if decompressor then
    return decompress(db, file --[[@as string]], decompressor)
  end
  local opened <close> = type(file) == "string" and file ~= "-" and open(file) or nil
  local handle = opened or (file == "-" and io.stdin or file) --[[@as file*]]
  return db:input(handle, files.label(file)), not handle:seek()
end

---Runs a load or an export to its end.
---@param transfer lamina.core.Transfer
---@param report? fun(progress: lamina.Progress)
---@return integer rows
function files.run(transfer, report)
  while true do
    local progress = transfer:step()
    local done, rows = progress.done, progress.rows
    if report then
      report(progress)
    end
    if done then
      return rows
    end
  end
end

return files
