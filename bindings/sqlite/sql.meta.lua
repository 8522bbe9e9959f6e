---@meta
-- luacheck: no unused
---`lamina.core.sql`: runs the plans that the compiler in `lamina.sql` makes, which is its only user.

---@class lamina.core.sql
local sql = {}

---@param roots lamina.sql.Step[] each step, at any depth, gets the field `node`
---@param models lamina.core.Table[] the tables that the steps number
---@param parameter_count integer the statement's own, and one before them for the time
---@param slot_count integer those, and all that subqueries and recursions set
---@return lamina.core.Query
function sql.query(roots, models, parameter_count, slot_count) end

---Inserts rows of values, which it converts as the assignments of a statement do.
---@param write lamina.core.Write
---@param places integer[] the table's column for each value
---@param rows lamina.Value[][]
---@param written integer rows that came before these, which an error counts in its row's number
---@return integer written with these
function sql.write_literals(write, places, rows, written) end

---A set that spills to a temporary file.
---@class lamina.core.KeySet: lamina.core.Handle
---@field has fun(self: lamina.core.KeySet, key: string): boolean
---@field add fun(self: lamina.core.KeySet, key: string) takes one that it lacks

---@return lamina.core.KeySet
function sql.key_set() end

---@param text string
---@return string # with only ASCII letters changed, in any locale
function sql.lower(text) end

---@param text string
---@return string
function sql.upper(text) end

---@param real number
---@return string # the fewest digits that read back exactly, and never as an integer
function sql.spell(real) end

---@param word string
---@return boolean
function sql.is_keyword(word) end

---@param text string
---@return string? problem for which SQLite would not compile it
function sql.check(text) end

---@param model lamina.core.Table
---@return integer
function sql.row_count(model) end

---@param model lamina.core.Table
---@param place integer
---@return number? least from the statistics of blocks; days for a date, and microseconds for a timestamp
---@return number most
function sql.range(model, place) end

---While this is on, SIGINT makes the running statements of the process fail instead of ending it.
---@param trap boolean
function sql.trap_interrupts(trap) end

---@return boolean interrupted since the last call; statements fail until then
function sql.take_interrupt() end

---@return boolean ready false if standard input has nothing to read after a moment, or after a signal
function sql.wait_for_input() end

---Plans that are compiled against the definitions of their tables.
---@class lamina.core.Query: lamina.core.Handle
local Query = {}

---@param txn lamina.core.Txn with which the run ends at the latest
---@return lamina.core.Run? nil if the query has one already
function Query:open_run(txn) end

---Tells `all` which table to read, and between which numbers of rows the plans suit it.
---@param number integer
---@param table_id integer
---@param least integer
---@param most integer
function Query:expect(number, table_id, least, most) end

---A whole run in one call.
---@param txn lamina.core.Txn? nil for the latest version
---@param db lamina.core.Db
---@param now integer
---@param arguments table<integer, lamina.Value>
---@param names string[]
---@return lamina.Row[]? rows of the first root; nil if it is running, or some table is not as expected
function Query:all(txn, db, now, arguments, names) end

---Attach each table, start, and then read or write.
---@class lamina.core.Run: lamina.core.Handle
local Run = {}

---@param number integer
---@param txn lamina.core.Txn
---@param table_id integer
---@param changes_from? integer
---@param is_stored? boolean as by `txn:stored_table`
---@return integer? rows nil if the table has another definition now
function Run:attach(number, txn, table_id, changes_from, is_stored) end

---@param db lamina.core.Db
---@param now integer the time that CURRENT_TIMESTAMP and the like give
---@param arguments table<integer, lamina.Value> of the types that were compiled for
---@param timed? boolean
function Run:start(db, now, arguments, timed) end

---@param names (string|integer)[]
---@param nulls? boolean
---@return lamina.Row? row of the first root
function Run:next(names, nulls) end

---@param root integer
---@return integer rows which it reads and drops
function Run:count(root) end

---Writes all the rows of a root. Those for an update or a delete begin with a row id and a version.
---@param root integer
---@param write lamina.core.Write
---@param action lamina.sql.Action
---@param places integer[] the table's column for each further result column
---@param written? integer rows that came before these, which an error counts in its row's number
---@return integer written with these
function Run:write(root, write, action, places, written) end

---Gives the rows of the first root as a stream.
---@param address lightuserdata of an ArrowArrayStream
---@param names string[]
---@param owner table closed when the stream is released
function Run:arrow(address, names, owner) end

---@param node lightuserdata of a step
---@return integer rows
---@return integer nanoseconds
---@return integer spilled_bytes
function Run:profile(node) end
