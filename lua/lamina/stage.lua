---A writer of one segment. It holds no lock on the database, and nobody sees its rows until they are
---published.
local Guard = require("lamina.base.guard")
local RowSource = require("lamina.write.row_source")
local Session = require("lamina.session")
local check = require("lamina.base.check")
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local files = require("lamina.base.files")
local load_options = require("lamina.loading.options")
local load_statement = require("lamina.loading.statement")
local writes = require("lamina.write.writes")

---@class lamina.Stage
---@field private connection lamina.Connection
---@field private owns_connection boolean
---@field private name string of the table
---@field private handle lamina.core.Stage
---@field private txn lamina.core.Txn
---@field private receipt? string once it is finished
local Stage = { __name = "lamina.Stage" }
Stage.__index = Stage

-- These change the table or the commit, which is for the publisher to do.
local NOT_FOR_A_STAGE = { "evolve", "rename", "allow_empty", "message", "job", "time" }

local INSERT_FIELDS = { partition = writes.check_partition }

---@param connection lamina.Connection
---@param name string
---@param job? string
---@param owns_connection boolean it is closed when the stage ends
---@return lamina.Stage
function Stage.new(connection, name, job, owns_connection)
  local until_ready <close> = Guard.new(owns_connection and connection.db or nil)
  local handle = connection.db:stage(check.string(name, "the table's name"), job)
  local stage = { connection = connection, owns_connection = owns_connection, name = name, handle = handle }
  stage.txn = handle:txn()
  until_ready:give_away()
  return setmetatable(stage, Stage)
end

---@private
function Stage:check_open()
  if not self.handle:is_open() then
    errors.raise("closed", self.receipt and "the stage is finished" or "the stage has ended")
  end
end

---@param rows lamina.Rows
---@param options? { partition: lamina.Partition? }
function Stage:insert(rows, options)
  self:check_open()
  local partition = check.options(options, INSERT_FIELDS, "insert").partition
  local source <close> = RowSource.new(rows, Session.new(self.connection, self.txn))
  local id = assert(self.txn:find_table(self.name))
  local write <close> = self.txn:write(id, { mode = "append", partition = partition })
  source:write_to(write)
  write:finish()
end

---@param file lamina.File
---@param options? lamina.LoadOptions those that say how to read the file
---@return integer rows
function Stage:load(file, options)
  self:check_open()
  local checked = load_options.check(options, nil, files.check(file))
  for _, option in ipairs(NOT_FOR_A_STAGE) do
    if checked[option] then
      errors.raise("invalid", "a stage only adds rows, so its load has no option '%s'", option)
    end
  end
  if (checked.mode or "append") ~= "append" then
    errors.raise("invalid", "a stage only adds rows; to overwrite, give the mode to publish")
  end
  if files.is_parquet(file, options and options.format) then
    return require("lamina.arrow.parquet").stage(self.txn, self.name, file, checked)
  end
  local input <close> = files.open_input(self.connection.db, file)
  return load_statement(self.txn, self.name, input, checked, "append")
end

---Removes the segment unless it is finished.
function Stage:close()
  self.handle:close()
  if self.owns_connection then
    self.connection:close()
  end
end

Stage.__close = Stage.close

---Ends the stage, whether it succeeds or not.
---@return string receipt
function Stage:finish()
  self:check_open()
  local _ <close> = self
  self.receipt = self.handle:finish()
  return self.receipt
end

---Removes the segment, also a finished one, unless it has been published.
function Stage:abort()
  self:close()
  if self.receipt then
    local own <close> = self.owns_connection and core.attach(self.connection.path, {}) or nil
    local db = own or self.connection.db
    db:discard(self.receipt)
  end
end

check.methods(Stage, "stage")

return Stage
