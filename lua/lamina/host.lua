---The Lua side of the host library (bindings/host/library), through which Python and C programs use Lamina.
---Any call of a database or a table can be made by its name. Those here are the ones that carry Arrow data,
---or that keep a transaction between calls.
local Guard = require("lamina.base.guard")
local Transaction = require("lamina.transaction")
local check = require("lamina.base.check")
local commit_options = require("lamina.write.commit_options")
local core = require("lamina.core")
local erasing = require("lamina.write.erasing")
local errors = require("lamina.base.errors")
local feeds = require("lamina.read.feeds")
local json = require("dkjson")
local lamina = require("lamina")
local load_options = require("lamina.loading.options")
local naming = require("lamina.read.naming")
local points = require("lamina.read.points")
local reads = require("lamina.read.reads")
local where = require("lamina.read.where")
local writes = require("lamina.write.writes")
local writing = require("lamina.arrow.writing")

---@class lamina.HostData
---@field open_piece? fun(index: integer, address: lightuserdata): boolean, string?
---@field rows? lightuserdata
---@field progress? fun(json: string): boolean

---@class lamina.Host
---@field db lamina.Database
---@field tx? lamina.Transaction from the call `begin` until `commit` or `rollback`
---@field notifier? lamina.Notifier from the call `watch` on
local Host = {}
Host.__index = Host

---@type table<string, fun(host: lamina.Host, data: lamina.HostData, ...: any): any>
local calls = {}

local SCAN_FIELDS = check.union(points.FIELDS, {
  columns = check.strings,
  where = where.check,
  split = check.integer(0, 0xFFFFFFFE),
  splits = check.integer(1, 0xFFFFFFFF),
})

---@param digits string
---@return table argument for SQL, which would take the digits alone for text
local function decimal(digits)
  return setmetatable({ digits }, require("lamina.sql.script").DECIMAL)
end

---@param text string
---@return table argument for SQL
local function json_text(text)
  return setmetatable({ text }, require("lamina.sql.writes").JSON)
end

---@param text? string the inside of a table constructor
---@return table
local function evaluate(text)
  local source = "return {" .. (text or "") .. "\n}"
  local names = { null = core.null, decimal = decimal, json = json_text }
  local chunk, problem = load(source, "=the arguments", "t", names)
  if not chunk then
    error(errors.new("invalid", "%s", problem))
  end
  return chunk()
end

---@param values table with gaps where a value is nil
---@return any ...
local function spread(values)
  local last = 0
  for index in pairs(values) do
    last = math.max(last, check.count(index, "the place of an argument"))
  end
  return table.unpack(values, 1, last)
end

---@param first? table
---@param second table
---@return table<string, any> copy with the fields of both
local function merged(first, second)
  return check.union(check.table(first or {}, "the options"), second)
end

---@param host lamina.Host
---@return lamina.Catalog
local function target(host)
  return host.tx or host.db
end

---Moves the rows in `returned` to the call's stream, since JSON would lose their types.
---@param host lamina.Host
---@param data lamina.HostData
---@param outcome lamina.Commit?
---@return lamina.Commit? outcome
local function stream_returned(host, data, outcome)
  if outcome and outcome.returned and data.rows then
    require("lamina.sql.script").stream_returned(target(host).session, outcome.returned, data.rows)
    outcome.returned = nil
  end
  return outcome
end

---@param data lamina.HostData
---@return fun(progress: lamina.Progress)
local function reporter(data)
  return function(progress)
    if core.sql.take_interrupt() then
      errors.raise("closed", "the statement was interrupted")
    elseif data.progress and not data.progress(json.encode(progress) --[[@as string]]) then
      errors.raise("closed", "the program has cancelled the call")
    end
  end
end

---- Transactions --------------------------------------------------------------------------------------------

function calls.begin(host, _, options)
  if host.tx then
    errors.raise("invalid", "a transaction is open already")
  end
  host.tx = host.db:begin(options)
end

function calls.commit(host)
  local tx = host.tx or error(errors.new("closed", "the transaction has ended"))
  host.tx = nil
  return tx:commit()
end

function calls.rollback(host)
  local _ <close> = host.tx
  host.tx = nil
end

---- SQL, for a caller that may get another host for its next call, and so cannot leave a BEGIN open ---------

---@param host lamina.Host
local function refuse_open_begin(host)
  local left_open <close> = host.db.session:leave()
  if left_open then
    errors.raise("invalid", "BEGIN needs its COMMIT in the same call; for several calls, use a transaction")
  end
end

---JSON has no array with a field, as the rows of a query are.
---@param rows lamina.QueryRows
---@return { columns: string[], rows: lamina.Row[] }
local function as_object(rows)
  return { columns = rows.columns, rows = table.move(rows, 1, #rows, 1, {}) }
end

function calls.execute(host, data, text, parameters)
  local commit = require("lamina.sql").exec_keeping_json(target(host).session, text, table.unpack(parameters))
  refuse_open_begin(host)
  return stream_returned(host, data, commit)
end

function calls.names_parameters(host, _, text)
  return require("lamina.sql").names_parameters(target(host).session, text)
end

---@return table? report the rows of a statement that is not a query, which leaves the stream released
function calls.sql(host, data, text, parameters)
  local rows = require("lamina.sql").arrow(target(host).session, text, data.rows, table.unpack(parameters))
  refuse_open_begin(host)
  return rows and as_object(rows)
end

---@return lamina.Commit commit as of a write that has changed nothing
function calls.no_commit(host)
  local when = { version = host.db:version(), time = core.format_time(core.now()) }
  return merged(when, { inserted = 0, updated = 0, deleted = 0, changed = false, replayed = false })
end

---@return boolean interrupted since the trap was set
function calls.trap_interrupts(_, _, trap)
  local interrupted = not trap and core.sql.take_interrupt()
  core.sql.trap_interrupts(trap)
  return interrupted
end

---- Reading -------------------------------------------------------------------------------------------------

---Finds a table under the name that it had at a point, or else has now.
---@param session lamina.Session
---@param name any
---@param past lamina.core.Txn
---@return lamina.core.Table
local function table_at(session, name, past)
  local present, _ <close> = session:read()
  return past:table(naming.find(present, check.string(name, "the table's name"), past))
end

---Outside a transaction, the stream has one of its own, and needs nothing more of the host.
---@param host lamina.Host
---@param data lamina.HostData
---@param name any
---@param checked table<string, any>
---@param prepare? fun(source: lamina.core.Table) may still change the options
---@return integer version
local function start_scan(host, data, name, checked, prepare)
  local session, point = target(host).session, points.take(checked, "scan")
  local own <close> = Guard.new((point or not session.txn) and session:pin(point).txn or nil)
  local txn = own.handle or session:read() --[[@as lamina.core.Txn]]
  local source <close> = table_at(session, name, txn)
  local version = txn:version()
  if prepare then
    prepare(source)
  end
  checked.filter, checked.closes_txn = checked.where, own.handle ~= nil
  core.arrow.scan(source, data.rows, checked)
  return version
end

function calls.scan(host, data, name, options)
  return start_scan(host, data, name, check.options(options, SCAN_FIELDS, "scan"))
end

---Only a scan of single rows has an order. So one finds the ids, and the stream has those rows as they are
---stored, with ROW__ID as a further column.
---@return string ids in order, with spaces between
function calls.ordered_scan(host, data, name, options)
  local checked, ids = check.options(options, check.union(SCAN_FIELDS, reads.ORDER_FIELDS), "read"), {}
  start_scan(host, data, name, checked, function(source)
    local filter, limit = checked.where or {}, checked.limit
    local scan <close> = source:scan({ "ROW__ID" }, filter, checked.order_by, checked.after, limit)
    while #ids ~= limit do
      local row = scan:next()
      if not row then
        break
      end
      ids[#ids + 1] = row.ROW__ID
    end
    local columns = { table.unpack(checked.columns or {}) }
    for index, column in ipairs(checked.columns and {} or source:definition().columns) do
      columns[index] = column.name
    end
    table.insert(columns, "ROW__ID")
    if limit then
      table.insert(filter, { column = "ROW__ID", test = "any_of", values = ids })
    end
    checked.columns, checked.where = columns, filter
  end)
  return table.concat(ids, " ")
end

---@return lamina.Column[] columns as they were at a point
function calls.columns(host, _, name, point)
  local session = target(host).session
  local view <close> = session:pin(points.take(check.options(point, points.FIELDS, "columns"), "columns"))
  local source <close> = table_at(session, name, view.txn)
  return source:definition().columns
end

function calls.count(host, _, name, options)
  local checked, session = check.options(options, SCAN_FIELDS, "count"), target(host).session
  local view <close> = session:pin(points.take(checked, "count"))
  local source <close> = table_at(session, name, view.txn)
  return source:count(checked.where)
end

for _, call in ipairs { "changes", "diff" } do
  calls[call] = function(host, data, name, options)
    feeds.start(target(host):table(name), call, feeds.check(options, call), function(source, ...)
      core.arrow.feed(source, data.rows, ...)
    end)
  end
end

function calls.row_history(host, data, name, values)
  local subject, key = target(host):table(name), table.pack(spread(values))
  feeds.open(subject, "changes", {}, function(source)
    core.arrow.feed(source, data.rows, 0, "every", feeds.of_key(source, key), true)
  end)
end

function calls.query(host, _, ...)
  return as_object(target(host):query(...))
end

---@return integer fd of a notifier that lasts as long as the host
function calls.watch(host)
  host.notifier = host.notifier or host.db:notifier()
  return host.notifier:fd()
end

function calls.clear_watch(host)
  if host.notifier then
    host.notifier:clear()
  end
end

function calls.find_job(host, _, job)
  local db = host.db.session.connection.db
  local commit = db:find_job(job)
  local reverted = commit and commit.changed and db:find_revert(commit.version) or nil
  return commit and merged(commit, { time = core.format_time(commit.time), reverted = reverted })
end

---- Writing -------------------------------------------------------------------------------------------------

---@param data lamina.HostData
---@return lamina.arrow.Source
local function source_of(data)
  local open_piece = data.open_piece or error(errors.new("invalid", "this call needs Arrow data"))
  return function()
    local index, ended = 0, false
    return function()
      if not ended then
        local piece = { stream = core.arrow.stream() }
        ended, piece.label = open_piece(index, piece.stream:address())
        index = index + 1
        return piece
      end
    end
  end
end

function calls.check_load(_, _, options)
  load_options.check(options)
end

---The options are those of a load, `returning`, and `partition_by` and `must_be_new` for the table. The mode
---may also be `overwrite_partitions`.
function calls.write(host, data, name, options)
  local given = merged(options, {})
  local partition_by, must_be_new = given.partition_by, given.must_be_new
  local by_partition = given.mode == "overwrite_partitions"
  given.partition_by, given.must_be_new, given.mode = nil, nil, not by_partition and given.mode or nil
  local returned = given.returning and check.strings(given.returning, "returning")
  given.returning, given.progress = nil, data.progress and reporter(data)
  local checked, commit = load_options.check(given)
  require("lamina.arrow.parquet").check_options(checked)
  checked.partition_by, checked.must_be_new = partition_by, must_be_new
  checked.returning = returned and function(write)
    return require("lamina.sql.returning").listed(write, returned, true)
  end
  checked.mode = by_partition and "overwrite_partitions" or checked.mode
  local session = target(host).session
  check.string(name, "the table's name")
  return stream_returned(host, data, writing.write(session, name, source_of(data), checked, commit))
end

function calls.stage(host, data, name, options)
  local checked = check.options(options, { job = check.string, exact = check.boolean }, "stage")
  return writing.stage(host.db.session.connection.db, name, source_of(data), checked)
end

---@param host lamina.Host
---@param name any
---@return integer id of a table, which may have been dropped
local function erasable(host, name)
  local txn, _ <close> = target(host).session:read()
  return erasing.find(txn, check.string(name, "the table's name"))
end

---Gives a stream that is there for its schema: the columns that an erasure's `where` may name.
function calls.stored_columns(host, data, name)
  local txn = assert(target(host).session:pin().txn)
  local _ <close> = Guard.new(txn)
  local stored <close> = txn:stored_table(erasable(host, name))
  core.arrow.scan(stored, data.rows, { closes_txn = true })
end

function calls.erase(host, _, name, options)
  return erasing.erase_where(target(host).session, erasable(host, name), options)
end

function calls.discard_job(host, _, name, job)
  host.db.session.connection.db:discard_job(name, job)
end

---Several files are one commit, and together they are what an overwrite leaves.
function calls.load(host, data, name, files, options)
  local paths = check.strings(files, "the files")
  local each = merged(options, { progress = reporter(data) })
  if #paths == 1 then
    return target(host):load(name, paths[1], each)
  elseif each.mode == "sync" or (each.mode == "overwrite" and each.partition) then
    errors.raise("invalid", "each text file would replace the one before it: load them one at a time")
  elseif host.tx then
    errors.raise("invalid", "in a transaction, load text files one at a time")
  end
  local commit = { message = each.message, job = each.job, time = each.time }
  each.message, each.job, each.time = nil, nil, nil
  return host.db.session:write(commit_options.check(commit, "load"), function(_, session)
    local tx = Transaction.new(session)
    tx:load(name, paths[1], each)
    local id, mode = tx:table(name).id, each.mode == "upsert" and "upsert" or "append"
    if mode == "append" and writes.insert_mode(tx.session.txn, id) == "overwrite" then
      errors.raise("invalid", "each load replaces the rows of table '%s': load the files one at a time", name)
    end
    for index = 2, #paths do
      tx:load(name, paths[index], merged(each, { mode = mode }))
    end
  end, name)
end

function calls.export(host, data, name, point, file, options)
  local current = target(host):table(name)
  local source <close> = next(point or {}) and current:at(point) or current
  return source:export(file, merged(options, { progress = reporter(data) }))
end

---- What the library calls ----------------------------------------------------------------------------------

---@param path string
---@param text? string the options
---@return lamina.Host
function Host.open(path, text)
  local options = evaluate(text)
  local open = options.attach and lamina.attach or lamina.open
  options.attach = nil
  return setmetatable({ db = open(path, options) }, Host)
end

---@param object table
---@param method string
---@param ... any
---@return any
local function call_method(object, method, ...)
  if type(object[method]) ~= "function" then
    errors.raise("invalid", "there is no call '%s'", method)
  end
  return object[method](object, ...)
end

---@param name string
---@param data lamina.HostData
---@param first any
---@param ... any
---@return any
function Host:dispatch(name, data, first, ...)
  local method = name:match("^t:(.*)")
  if method then
    return call_method(target(self):table(first), method, ...)
  elseif calls[name] then
    return calls[name](self, data, first, ...)
  end
  return call_method(target(self), name, first, ...)
end

---@param name string
---@param arguments? string
---@param data lamina.HostData
---@return string json in which a handle, such as the table of `create_table`, is null
function Host:call(name, arguments, data)
  local result = self:dispatch(check.string(name, "the call"), data, spread(evaluate(arguments)))
  local is_handle = type(result) == "function" or (type(result) == "table" and result.session ~= nil)
  return is_handle and "null" or json.encode(result) --[[@as string]]
end

---@param text string
---@param ... lamina.Value?
---@return any ... the fields of a `lamina_commit_info`
function Host:exec(text, ...)
  local commit = target(self):exec(text, ...)
  if commit and commit.version then
    return commit.version, core.parse_time(commit.time), commit.inserted, commit.updated, commit.deleted,
      commit.changed, commit.replayed
  end
end

---@param address lightuserdata
---@param text string
---@param ... lamina.Value?
function Host:query(address, text, ...)
  require("lamina.sql").arrow(target(self).session, text, address, ...)
end

return Host
