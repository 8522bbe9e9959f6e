---Writes Arrow data as one statement, with the modes and options of a load.
local Guard = require("lamina.base.guard")
local core = require("lamina.core")
local definitions = require("lamina.write.definitions")
local lookup = require("lamina.read.lookup")
local errors = require("lamina.base.errors")
local plan = require("lamina.arrow.plan")
local writes = require("lamina.write.writes")

---Data comes in pieces, such as files, which need not all have the same columns.
---@class lamina.arrow.Piece
---@field stream lamina.core.Stream
---@field fields? lamina.core.ArrowField[] if they say more than the stream does
---@field label? string what messages call it
---@field partition_by? string[] in the first piece: what a new table is partitioned by

---@alias lamina.arrow.Pieces fun(): lamina.arrow.Piece?

---Starts the data from its beginning. The first piece has every column.
---@alias lamina.arrow.Source fun(columns: lamina.Column[]): (lamina.arrow.Pieces, lamina.core.Handle?)

local writing = {}

---Puts the piece's label before a failure that is about its content.
---@generic T
---@param piece lamina.arrow.Piece
---@param work fun(...): T
---@param ... any
---@return T
local function blaming(piece, work, ...)
  local succeeded, result = pcall(work, ...)
  if succeeded then
    return result
  elseif piece.label and errors.is(result) then
    error(errors.new(result.code, "%s: %s", piece.label, result.message), 0)
  end
  error(result, 0)
end

---@param write lamina.core.Write
---@param piece lamina.arrow.Piece?
---@param next_piece fun(): lamina.arrow.Piece?
---@param options table<string, any>
---@return integer rows
local function write_pieces(write, piece, next_piece, options)
  local rows, report = 0, options.progress
  while piece do
    do
      local stream <close> = piece.stream
      rows = rows + blaming(piece, core.arrow.write, write, stream, options.exact ~= false)
    end
    piece = next_piece()
    if report then
      report { rows = rows, bytes = 0, total_bytes = 0, inferring = false, done = piece == nil }
    end
  end
  return rows
end

---@param txn lamina.core.Txn
---@param id integer
---@return lamina.core.Definition
local function definition_of(txn, id)
  local target <close> = txn:table(id)
  return target:definition()
end

---@param session lamina.Session of the transaction
---@param name string
---@param piece lamina.arrow.Piece the first
---@param options table<string, any>
---@param savepoint lamina.Guard takes a savepoint before the first change
---@return integer id
local function prepare_table(session, name, piece, options, savepoint)
  local txn = assert(session.txn)
  local id = not options.must_be_new and txn:find_table(name)
  if id and not (options.evolve or options.rename or options.types or options.key) then
    return id
  end
  local fields = piece.fields or piece.stream:fields()
  local function alter(alterations)
    if alterations[1] then
      savepoint.handle = savepoint.handle or core.arrow.savepoint(txn, name)
      txn:alter_table(id --[[@as integer]], alterations)
    end
  end
  plan.check_fields(fields, options)
  if not id then
    savepoint.handle = core.arrow.savepoint(txn, name)
    local definition = plan.definition(fields, options, options.partition_by or piece.partition_by)
    return txn:create_table((definitions.prepare(session, name, definition)))
  end
  alter(plan.renames(definition_of(txn, id), fields, options))
  local definition = definition_of(txn, id)
  plan.check_key(definition, name, options.key)
  alter(plan.alterations(definition, fields, options))
  return id
end

---@param txn lamina.core.Txn
---@param id integer
---@param asked? string
---@return lamina.core.WriteMode
local function mode_of(txn, id, asked)
  if asked == nil or asked == "append" then
    return writes.insert_mode(txn, id)
  end
  return asked == "overwrite_partitions" and "overwrite" or asked --[[@as lamina.core.WriteMode]]
end

---@param session lamina.Session of the transaction
---@param name string
---@param source lamina.arrow.Source
---@param options table<string, any>
local function run_statement(session, name, source, options)
  local txn = assert(session.txn)
  local existing = txn:find_table(name)
  local next_piece, _ <close> = source(existing and definition_of(txn, existing).columns or {})
  local first = assert(next_piece())
  local _ <close> = first.stream
  local savepoint <close> = Guard.new()
  local id = blaming(first, prepare_table, session, name, first, options, savepoint)
  do
    local mode, partition = mode_of(txn, id, options.mode), plan.partition(definition_of(txn, id), options)
    local returning = options.returning
    local write <close> = txn:write(id, { mode = mode, partition = partition, keeps_rows = returning ~= nil })
    local rows = write_pieces(write, first, next_piece, options)
    local replaces = mode == "overwrite" or mode == "sync"
    if rows == 0 and replaces and not options.allow_empty and write:table():count() > 0 then
      errors.raise("invalid", "%s is empty (it has no rows), so it replaces nothing; set the option "
        .. "allow_empty to remove the table's rows", first.label or "the data")
    end
    local returned = returning and returning(write)
    blaming(first, write.finish, write)
    session.returned = returned
  end
  if savepoint.handle then
    (savepoint.handle --[[@as lamina.core.Savepoint]]):keep()
  end
end

---Only adds rows, to a table that exists, as the transaction of a stage may.
---@param txn lamina.core.Txn
---@param name string
---@param source lamina.arrow.Source
---@param options table<string, any>
---@return integer rows
function writing.append(txn, name, source, options)
  local id = lookup.find(txn, name)
  local definition = definition_of(txn, id)
  local next_piece, _ <close> = source(definition.columns)
  local write <close> = txn:write(id, { mode = "append", partition = plan.partition(definition, options) })
  local rows = write_pieces(write, next_piece(), next_piece, options)
  write:finish()
  return rows
end

---@param db lamina.core.Db
---@param name string
---@param source lamina.arrow.Source
---@param options { job: string?, exact: boolean? }
---@return string receipt
function writing.stage(db, name, source, options)
  local stage <close> = db:stage(name, options.job)
  writing.append(stage:txn(), name, source, options)
  return stage:finish()
end

---@param session lamina.Session
---@param name string
---@param source lamina.arrow.Source
---@param options table<string, any> checked, as of a load; and perhaps `partition_by`, `must_be_new`,
---and `returning`, a function from the write to its rows
---@param commit lamina.core.TxnOptions?
---@return lamina.Commit?
function writing.write(session, name, source, options, commit)
  return session:write(commit, function(_, transaction)
    run_statement(transaction, name, source, options)
  end, name)
end

return writing
