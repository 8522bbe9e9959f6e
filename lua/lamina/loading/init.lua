---`db:load`.
local Guard = require("lamina.base.guard")
local Pipes = require("lamina.loading.pipes")
local check = require("lamina.base.check")
local files = require("lamina.base.files")
local load_options = require("lamina.loading.options")
local load_statement = require("lamina.loading.statement")

local loading = {}

---One attempt of `db:transaction`, whose function loads again in the next.
---@param attempt lamina.Session
---@param name string
---@param file lamina.File
---@param checked table<string, any>
local function load_in_attempt(attempt, name, file, checked)
  local input, is_kept = assert(attempt:keep(Pipes, Pipes.new)):open_input(attempt, file)
  local _ <close> = not is_kept and input or nil
  attempt.attempts:note_rows(load_statement(attempt.txn, name, input, checked), is_kept)
end

---@param session lamina.Session
---@param name string
---@param file lamina.File|string[] an array is of Parquet files
---@param options? lamina.LoadOptions
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function loading.load(session, name, file, options, last)
  check.string(name, "the table's name")
  if files.is_parquet(file, type(options) == "table" and options.format or nil) then
    return require("lamina.arrow.parquet").load(session, name, file, load_options.check(options, last))
  end
  local checked, commit = load_options.check(options, last, files.check(file))
  if session.attempts then
    return session:write(commit, function()
      load_in_attempt(session, name, file, checked)
    end, name)
  end
  -- The first attempt opens the file, and later ones share it: a pipe can be read only once.
  local input <close> = Guard.new()
  return session:write(commit, function(txn)
    input.handle = input.handle or files.open_input(session.connection.db, file)
    load_statement(txn, name, input.handle --[[@as lamina.core.Input]], checked)
  end, name)
end

return loading
