---@meta lamina.core
-- luacheck: no unused
---The C module under the library: `lamina.h`, nearly call for call, which gives the rules of each.
---
---Failures are raised as error objects (see `lamina.base.errors`). Times are microseconds since 1970.
---docs/core.md lists the calls that later releases keep; the others serve the library alone.
---Tables are named by id. Nothing here retries, asks a policy or looks for unknown options.
---
---Every handle can be closed by `close`, by `<close>` or by the collector, in any order. Closing a database
---or a transaction closes every handle made from it.

---@alias lamina.Value boolean|number|string|userdata the userdata is `lamina.null`
---@alias lamina.Row table<string, any>

---@class lamina.core
---@field VERSION string
---@field null userdata
---@field error_metatable table
---@field sql lamina.core.sql
---@field arrow lamina.core.Arrow
local core = {}

---@class lamina.core.Options
---@field read_only? boolean
---@field must_exist? boolean
---@field no_sync? boolean
---@field must_hold? boolean
---@field busy_timeout_ms? integer
---@field cache_bytes? integer
---@field memory_bytes? integer
---@field threads? integer

---@param path string
---@param options lamina.core.Options
---@return lamina.core.Db
function core.open(path, options) end

---@param path string
---@param options lamina.core.Options
---@return lamina.core.Db
function core.attach(path, options) end

---@param path string
---@return string report one line for each fault or loss
function core.repair(path) end

---@param spelling string such as "INTEGER"
---@return string type in Lamina's own spelling, such as "bigint"
function core.type_name(spelling) end

---@param value string|number anything that a timestamp column accepts
---@return integer time
function core.parse_time(value) end

---@param time integer
---@return string text as a timestamp reads
function core.format_time(time) end

---@return integer time
function core.now() end

---@return integer microseconds on a clock that never steps
function core.monotonic() end

---@param microseconds integer
function core.sleep(microseconds) end

---@param work function
---@param ... any
---@return boolean yielded
function core.call_noting_yield(work, ...) end

---@return string? where the file and line of the innermost call from outside the library
function core.find_caller() end

---@param path string an existing file
---@return string
function core.absolute_path(path) end

---Where an export goes. A regular file is only replaced, whole, by `finish`.
---@param target string|file*
---@return lamina.core.Output
function core.output(target) end

---@param directory string where its nameless file is made
---@return lamina.core.Spool
function core.spool(directory) end

---@class lamina.core.Handle
local Handle = {}

function Handle:close() end

---@return boolean
function Handle:is_open() end

---- Databases -----------------------------------------------------------------------------------------------

---@class lamina.core.Db: lamina.core.Handle
local Db = {}

---@return table<string, any> stats the fields of `lamina_stats`; `merge_error` is a message or nil
function Db:stats() end

---@class lamina.core.Point at most one field; none is the latest version
---@field version? integer
---@field time? integer
---@field tag? string

---@param point? lamina.core.Point
---@return lamina.core.Txn
function Db:begin_read(point) end

---@class lamina.core.TxnOptions
---@field serializable? boolean
---@field message? string
---@field job? string
---@field time? integer

---@param options? lamina.core.TxnOptions
---@return lamina.core.Txn
function Db:begin(options) end

---Reads from the latest version.
---@param which integer|lamina.core.Definition an id, or the shared definition of the table of that name
---@param nulls? boolean|string a string has a byte for each column, which is 0 to leave that unread
---@param ... lamina.Value the key
---@return lamina.Row? row false if the table has another definition now
function Db:get(which, nulls, ...) end

---Reads the latest version, which it holds until it is closed.
---@param table_id integer
---@param ... any as for `Table:scan`
---@return lamina.core.Scan
function Db:scan(table_id, ...) end

---@param name string
---@param version integer
function Db:tag(name, version) end

---@param name string
function Db:untag(name) end

---@return { name: string, version: integer }[] tags by name
function Db:list_tags() end

---@param first integer
---@param beyond? integer
---@return string[] names of the tags on the versions from `first` up to, but not including, `beyond`
function Db:tags_on(first, beyond) end

---@param table_id integer
---@param versions integer[]
---@param dry_run? boolean
---@return integer[] dropped
function Db:expire(table_id, versions, dry_run) end

---@param table_id integer
---@param effort "cheap"|"all"
function Db:reclaim(table_id, effort) end

---Frees the disk space of the small records that have been reclaimed, in all tables.
---@param effort "cheap"|"all"
function Db:shrink(effort) end

---Waits for the open readers, and takes erased rows out of the files.
---@param dry_run boolean?
---@return boolean pending
---@return string folders a line for each that a repair has left
function Db:purge(dry_run) end

---@param table_id integer
---@param part_ids integer[]
function Db:merge(table_id, part_ids) end

---@param table_id integer
function Db:compact(table_id) end

---@param table_id integer 0 for what belongs to no table
---@return string problems one a line
function Db:check(table_id) end

---@param write_id integer
---@return boolean rolled_back
function Db:roll_back(write_id) end

---@param file file* of which nothing has been read through Lua
---@param name string what messages call it
---@return lamina.core.Input
function Db:input(file, name) end

---@param path string
function Db:backup(path) end

---- Staging, and other processes ----------------------------------------------------------------------------

---@param table_name string
---@param job? string
---@return lamina.core.Stage
function Db:stage(table_name, job) end

---@param receipt string
---@return boolean removed
function Db:discard(receipt) end

---Removes all of a table's segments that name the job, finished or not.
---@param table string
---@param job string
function Db:discard_job(table, job) end

---@param job string
---@return lamina.core.Commit? commit that did the job
function Db:find_job(job) end

---@param version integer
---@return integer? revert that has undone it, and still stands
function Db:find_revert(version) end

---@return lamina.core.Queue
function Db:queue() end

---@return boolean holds
---@return string? problem why other processes cannot reach it
function Db:holds() end

---@param version integer
---@param milliseconds integer
---@return integer latest which is not above `version` if the time ran out
function Db:wait(version, milliseconds) end

---@return lamina.Notifier
function Db:notifier() end

---@class lamina.Notifier: lamina.core.Handle
local Notifier = {}

---@return integer descriptor readable from a commit by any process until `clear`
function Notifier:fd() end

function Notifier:clear() end

---@class lamina.core.Queue: lamina.core.Handle
local Queue = {}

---@param id integer
---@param ticket integer
function Queue:join(id, ticket) end

---@param id integer
---@param ticket integer
function Queue:leave(id, ticket) end

---@return boolean
function Queue:is_empty() end

---@param id integer
---@param after integer
---@param before integer
---@return integer? ticket
function Queue:first(id, after, before) end

---@class lamina.core.Stage: lamina.core.Handle
local Stage = {}

---@return lamina.core.Txn
function Stage:txn() end

---@return string receipt
function Stage:finish() end

---A connection to the holder of a database.
---- Transactions --------------------------------------------------------------------------------------------

---@class lamina.core.Txn: lamina.core.Handle
local Txn = {}

---@return lamina.core.Db db the handle that began it
function Txn:db() end

---@return integer
function Txn:version() end

---@return boolean
function Txn:replays() end

---Raises `exists` if the transaction's job has been done for other tables.
---@param name_or_id string|integer
function Txn:note_table(name_or_id) end

---@class lamina.core.Commit
---@field version integer
---@field time integer
---@field inserted integer
---@field updated integer
---@field deleted integer
---@field erased? integer
---@field changed boolean
---@field replayed boolean

---@return lamina.core.Commit? commit nil if there are questions to judge first
function Txn:commit() end

---@class lamina.core.Operation
---@field kind string
---@field column? string
---@field column_id? integer
---@field version? integer only in a question's `theirs`

---@class lamina.core.Question
---@field table lamina.core.Definition as last committed
---@field mine lamina.core.Operation
---@field theirs lamina.core.Operation

---@return lamina.core.Question?
function Txn:next_question() end

---@class lamina.core.Review
---@field id integer
---@field name string as last committed, like the properties
---@field properties table<string, string>
---@field commit table as a policy sees it, but `before` and `after` only tell whether the table exists

---After `commit` has returned nil: each table that has a commit policy. Committing again admits them.
---@return lamina.core.Review?
function Txn:next_review() end

---After `commit` has returned nil: the rows to merge, if there are any. Close it before committing again.
---@return lamina.core.Clashes?
function Txn:clashes() end

---@class lamina.core.Clash
---@field name string the table's
---@field properties table<string, string>
---@field columns string[]
---@field base lamina.Row
---@field mine lamina.Row
---@field theirs lamina.Row

---@class lamina.core.Clashes: lamina.core.Handle
local Clashes = {}

---@return lamina.core.Clash?
function Clashes:next() end

---Settles the last clash. Unless all are settled, the next commit raises `conflict`.
---@param values lamina.Value[] one for each column
function Clashes:keep(values) end

---@class lamina.Column
---@field id? integer given by the engine
---@field name string
---@field type string
---@field not_null? boolean
---@field auto? boolean
---@field default_now? boolean
---@field default? lamina.Value
---@field comment? string

---@class lamina.core.Check
---@field name string
---@field columns string[]
---@field text string
---@field program string

---@class lamina.core.Definition
---@field checks? lamina.core.Check[]
---@field view? string
---@field name string
---@field columns lamina.Column[]
---@field key string[]
---@field indexes { name: string, columns: string[], unique: boolean }[]
---@field partition_by string[]
---@field versioned_on_time boolean
---@field properties table<string, string>

---@param definition lamina.core.Definition
---@return integer table_id
function Txn:create_table(definition) end

---@param id integer
---@param definition lamina.core.Definition
function Txn:replace_table(id, definition) end

---@param name string
---@return integer? id
---@return string? problem
function Txn:find_view(name) end

---The rows that statements have changed since the last call.
---@return integer inserted
---@return integer updated
---@return integer deleted
function Txn:take_counts() end

---@class lamina.core.Alteration
---@field check? lamina.core.Check
---@field default? lamina.Value
---@field default_now? boolean
---@field not_null? boolean
---@field kind string as history names the operation
---@field index? lamina.Index
---@field name? string the column, property or index
---@field text? string the new name, comment or value
---@field type? string
---@field column? lamina.Column

---@param table_id integer
---@param alterations lamina.core.Alteration[]
function Txn:alter_table(table_id, alterations) end

---@param name string
---@return integer? table_id
---@return string? message why there is none
function Txn:find_table(name) end

---@class lamina.core.TableEntry
---@field is_view? true
---@field id integer
---@field name string
---@field properties table<string, string>
---@field dropped boolean
---@field written boolean

---A table is buried once it is dropped and has no other version left.
---@class lamina.core.TableChoice
---@field written? boolean only those that this transaction has written to
---@field existing? boolean only those that are not dropped
---@field id? integer only this one, unless it is buried
---@field name? string only those that have it, or had it when dropped; buried ones too
---@field changed_after? integer only those with a later commit
---@field dropped_since? integer also the buried ones that were dropped at this version or later
---@field most_drops? integer of those, only the ones of the first so many commits that dropped any

---@param choice? lamina.core.TableChoice
---@return lamina.core.TableEntry[] entries by id; dropped ones too, unless they are buried
function Txn:list_tables(choice) end

---Raises `expired` if there were tables at this version, and all have dropped it.
function Txn:check_readable() end

---@param table_id integer
---@return integer count of the commits that its history would list
function Txn:count_versions(table_id) end

---@class lamina.core.UnfinishedWrite
---@field id integer
---@field job? string
---@field started_at integer
---@field heartbeat_at integer
---@field alive boolean its writer has it open, though perhaps in a process that is stopped
---@field finished boolean

---@param table_id integer
---@return lamina.core.UnfinishedWrite[]
function Txn:list_unfinished(table_id) end

---@return boolean contended a table that this transaction has written to has another unfinished write
function Txn:contended() end

---Lets the merges that the engine has started for the table end.
---@param table_id integer
function Txn:await_merges(table_id) end

---@param table_id integer
---@return lamina.core.Table
function Txn:table(table_id) end

---The table without the transaction's own writes.
---@param table_id integer
---@return lamina.core.Table
function Txn:table_before(table_id) end

---Every stored version of every row as a row of its own, and the rows of staged segments.
---@param table_id integer
---@return lamina.core.Table
function Txn:stored_table(table_id) end

---@class lamina.core.Erasure
---@field rows integer
---@field live_rows integer
---@field same_key integer
---@field segments integer
---@field open_stages integer
---@field unshown string[] the columns whose type lacks a value of an earlier column of that name

---@param table_id integer
---@param row_ids integer[] from a scan of `stored_table`
---@param dry_run boolean?
---@return lamina.core.Erasure
function Txn:erase(table_id, row_ids, dry_run) end

---@param name string
---@return integer[] table_ids one for each time that a table took the name, the last first
function Txn:namesakes(name) end

---@param which integer|lamina.core.Definition as for `Db:get`
---@param nulls? boolean|string
---@param ... lamina.Value the key
---@return lamina.Row?
function Txn:get(which, nulls, ...) end

---@param table_id integer
---@param ... any as for `Table:scan`
---@return lamina.core.Scan
function Txn:scan(table_id, ...) end

---@alias lamina.core.WriteMode "append"|"overwrite"|"upsert"|"sync"|"edit"

---@class lamina.core.WriteOptions
---@field mode lamina.core.WriteMode
---@field partition? { column: string, value: lamina.Value? }[] without a value, rows bring their own

---@param table_id integer
---@param options lamina.core.WriteOptions
---@return lamina.core.Write
function Txn:write(table_id, options) end

---@param table_id integer
---@param name string
---@return string? value
function Txn:property(table_id, name) end

---@param table_id integer
---@param version integer
function Txn:restore(table_id, version) end

---@param table_id integer
---@param version integer
---@param skips_changed? boolean
---@return integer skipped
function Txn:revert(table_id, version, skips_changed) end

---@param table_id integer
---@param from? integer
---@return lamina.core.History
function Txn:history(table_id, from) end

---@class lamina.core.LoadOptions: lamina.core.WriteOptions
---@field key? string[]
---@field format? "csv"|"tsv"|"jsonl"
---@field encoding? string
---@field delimiter? string
---@field decimal_mark? string
---@field date_order? "dmy"|"mdy"
---@field first_year? integer of the hundred that two digits can name
---@field accounting? boolean
---@field exact? "value"|"spelling"|"round"
---@field timezone? string
---@field units? "error"|"skip"|"keep"
---@field totals? "error"|"skip"|"keep"
---@field skip_lines? integer
---@field no_header? boolean
---@field columns? string[]
---@field nulls? string[]
---@field types? { column: string, type: string }[]
---@field renames? { from: string, to: string }[]
---@field evolve? boolean
---@field fit_ragged? boolean
---@field allow_empty? boolean
---@field workers? integer

---@param table_name string
---@param input lamina.core.Input
---@param options lamina.core.LoadOptions
---@return lamina.core.Transfer
function Txn:load(table_name, input, options) end

---- Reading -------------------------------------------------------------------------------------------------

---Scans, feeds and exports belong to the transaction, and outlive the table handle that made them.
---Wherever a call takes `nulls`, true puts `lamina.null` in rows for NULL.
---@class lamina.core.Table: lamina.core.Handle
local Table = {}

---@return lamina.core.Definition definition cached and shared: never change it
function Table:definition() end

---@param name string
---@return integer place from 1
function Table:column(name) end

---Unlike `count`, it is not recorded as a read.
---@return integer
function Table:rows() end

---@param ... lamina.Value the key
---@return lamina.Row?
function Table:get(...) end

---@param version integer
---@param row_id integer
---@param nulls? boolean
---@return lamina.Row?
function Table:fetch(version, row_id, nulls) end

---@class lamina.core.Condition
---@field column string
---@field test "eq"|"ne"|"lt"|"le"|"gt"|"ge"|"any_of"
---@field values lamina.Value[]

---@param columns? string[]
---@param filter? lamina.core.Condition[]
---@param order_by? (string|string[])[]
---@param after? lamina.Row
---@param limit? integer which only counts with one of those two
---@return lamina.core.Scan
function Table:scan(columns, filter, order_by, after, limit) end

---@param filter? lamina.core.Condition[]
---@return integer
function Table:count(filter) end

---@class lamina.core.Aggregation
---@field group_by string[]
---@field measures { func: "count"|"sum"|"min"|"max"|"avg", column: string? }[]
---@field filter? lamina.core.Condition[]

---@param aggregation lamina.core.Aggregation
---@param names (string|integer)[] the keys of a result row: the group's, then the measures'
---@param nulls? boolean
---@return lamina.Row[]
function Table:aggregate(aggregation, names, nulls) end

---@class lamina.core.FeedOptions
---@field filter? lamina.core.Condition[]
---@field allows_gaps? boolean
---@field has_own_writes? boolean

---@param from integer
---@param kind "every"|"net"
---@param options? lamina.core.FeedOptions
---@return lamina.core.Feed
function Table:feed(from, kind, options) end

---During a review: the net change that the commit makes.
---@return lamina.core.Feed
function Table:own_feed() end

---@return table<string, any>[] parts each with the fields of `lamina_part_entry`
function Table:list_parts() end

---@class lamina.core.ExportOptions
---@field format "csv"|"tsv"|"jsonl"
---@field columns? string[]
---@field filter? lamina.core.Condition[]
---@field spreadsheet? boolean

---@param output lamina.core.Output
---@param options lamina.core.ExportOptions
---@return lamina.core.Transfer
function Table:export(output, options) end

---@class lamina.core.Scan: lamina.core.Handle
local Scan = {}

---@param nulls? boolean
---@param as_text? boolean leaves JSON undecoded
---@return lamina.Row?
function Scan:next(nulls, as_text) end

---@class lamina.core.HistoryEntry: lamina.core.Commit
---@field rows integer
---@field message? string
---@field operations lamina.core.Operation[]
---@field superseded_by? integer nil for the table's last commit, as is `superseded_at`
---@field superseded_at? integer
---@field readers integer

---@class lamina.core.History: lamina.core.Handle
local History = {}

---@return lamina.core.HistoryEntry?
function History:next() end

---@class lamina.core.Change
---@field op "insert"|"update"|"delete"
---@field version integer
---@field time integer
---@field row_id integer
---@field before? lamina.Row
---@field after? lamina.Row

---@class lamina.core.Feed: lamina.core.Handle
local Feed = {}

---@param nulls? boolean
---@param as_text? boolean leaves JSON undecoded
---@return lamina.core.Change?
function Feed:next(nulls, as_text) end

---@return string? message of the commit that made the last change
function Feed:message() end

---- Writing -------------------------------------------------------------------------------------------------

---Rows are tables by column name. A column that is left out is absent; `lamina.null` is NULL.
---@class lamina.core.Write: lamina.core.Handle
local Write = {}

---@return lamina.core.Table table as it was before the statement
function Write:table() end

---@param row lamina.Row
---@param number? integer what messages call the row
function Write:row(row, number) end

---@param rows lamina.Row[]
function Write:rows(rows) end

---Changes every row that passes the filter. The changes are checked even if none does.
---@param filter lamina.core.Condition[]?
---@param changes lamina.Row
function Write:update_where(filter, changes) end

---@param filter lamina.core.Condition[]?
function Write:delete_where(filter) end

---@param scan lamina.core.Scan of `write:table()`; the row that it gave last is changed
---@param changes lamina.Row
function Write:update(scan, changes) end

---@param scan lamina.core.Scan
function Write:delete(scan) end

---Raises unless each name is a column's, and each value fits its type. It writes nothing.
---@param row lamina.Row
function Write:check_row(row) end

---Changes every row that is left in the scan.
---@param scan lamina.core.Scan
---@param changes lamina.Row
function Write:update_all(scan, changes) end

---@param scan lamina.core.Scan
function Write:delete_all(scan) end

---@param receipts string[]
function Write:publish(receipts) end

function Write:finish() end

---@alias lamina.core.SmallCall "insert"|"upsert"|"update"|"delete"

---Makes one attempt at a statement as a commit of its own, if it has a few rows or names one key, and its
---table has nothing for a policy to decide.
---@param db lamina.core.Db
---@param table_id integer
---@param call lamina.core.SmallCall
---@param argument any the first of that method of a table
---@return lamina.Commit? commit nil if it declines, and has done nothing
function core.small_write(db, table_id, call, argument) end

---With the option `keeps_rows`: each row as it is stored, or as it was before a delete.
---@param nulls? boolean
---@param as_text? boolean leaves JSON undecoded
---@return lamina.Row?
function Write:next_kept(nulls, as_text) end

---Rows kept on disk, to be read again any number of times. The first `rewind` ends the writing.
---@class lamina.core.Spool: lamina.core.Handle
local Spool = {}

---@param row lamina.Row
function Spool:put(row) end

function Spool:rewind() end

---@return lamina.Row?
function Spool:next() end

---- Files ---------------------------------------------------------------------------------------------------

---@class lamina.core.Input: lamina.core.Handle

---@class lamina.core.Output: lamina.core.Handle
local Output = {}

function Output:finish() end

---@class lamina.Progress
---@field done boolean
---@field inferring boolean a load is still reading the file to find its types
---@field rows integer
---@field bytes integer
---@field total_bytes integer of a load's file

---A load or an export.
---@class lamina.core.Transfer: lamina.core.Handle
local Transfer = {}

---@return lamina.Progress
function Transfer:step() end

---@param value any
---@param name? string of its column, for errors
---@return string
function core.encode_json(value, name) end

---@param text string valid JSON
---@return any # the text itself if that is a string or null
function core.decode_json(text) end

return core
