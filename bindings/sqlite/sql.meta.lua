---@meta
-- luacheck: no unused
---`lamina.core.sql`: SQLite's SELECT over the engine's tables. The dialect in `lamina.sql` is its only user.

---@class lamina.core.sql
local sql = {}

---@param pushdown boolean false leaves all filtering to SQLite
---@return lamina.core.Query
function sql.query(pushdown) end

---@param word string
---@return boolean
function sql.is_keyword(word) end

---Holds the statement that starts at `position` against the limits on its size and structure.
---@param script string
---@param position integer
---@return integer size in bytes
---@return boolean has_parameters
---@return string? excess names a limit that it is past
---@return integer excess_position
---@return boolean is_syntax_error the excess is one that no valid statement can have
function sql.measure(script, position) end

---Finds the next number that SQLite might round to the wrong double.
---@param text string
---@param position integer between tokens
---@return integer? from
---@return integer to just past its end
---@return string spelling that SQLite reads as the right one
function sql.find_risky_number(text, position) end

---While this is on, SIGINT makes the running statements of the process fail instead of ending it.
---@param trap boolean
function sql.trap_interrupts(trap) end

---@return boolean interrupted since the last call; statements fail until then
function sql.take_interrupt() end

---@return boolean ready false if standard input has nothing to read after a moment, or after a signal
function sql.wait_for_input() end

---One SELECT, compiled against the definitions of its tables.
---@class lamina.core.Query: lamina.core.Handle
local Query = {}

---Makes `name` a table with the columns of `model`, or the table of its changes.
---@param name string
---@param model lamina.core.Table
---@param kind "table"|"changes"
---@return integer source
function Query:add_source(name, model, kind) end

---Makes `name`, as source 1, the table of an aggregation's groups, with the internal columns
---"measure:<n>" after theirs. Columns are places in `model`.
---@param name string
---@param model lamina.core.Table
---@param groups integer[]
---@param measures { func: string, column: integer? }[]
---@param criteria { column: integer, comparison: string, operands: any[] }[] only counts the operands
---@param operands string a query with one row for each operand
function Query:add_aggregation(name, model, groups, measures, criteria, operands) end

---Makes `text` the query's statement. A failure leaves the previous one.
---@param text string
---@return boolean prepared
---@return string message
---@return lamina.ErrorCode code
---@return integer? position in `text`
function Query:prepare(text) end

---As `prepare`, but only tells whether `text` compiles.
---@param text string
---@return boolean compiles
---@return string message
---@return lamina.ErrorCode code
---@return integer? position
function Query:check(text) end

---@return integer
function Query:width() end

---@param place integer
---@return string name
---@return string? type nil for an expression
---@return string? twin the hidden column that holds what SQLite loses of this one
function Query:column(place) end

---Says that the last result column is the twin of the one at `place`, and hides it.
---@param place integer
function Query:pair_twin(place) end

---@param source integer
---@return boolean
function Query:uses(source) end

---A query has one run at a time, which ends with `txn` at the latest.
---@param txn lamina.core.Txn
---@param now integer the time that CURRENT_TIMESTAMP and the like give
---@return lamina.core.Run
function Query:start(txn, now) end

---@return boolean
function Query:is_running() end

---@class lamina.core.Run: lamina.core.Handle
local Run = {}

---@param source integer
---@param txn lamina.core.Txn
---@param table_id integer
---@param changes_from? integer
---@return boolean fits false if the query has to be compiled anew for this table
function Run:attach(source, txn, table_id, changes_from) end

---@param number integer
---@param value lamina.Value?
---@param as_blob? boolean
function Run:bind(number, value, as_blob) end

---Has the engine work out the query's aggregation.
---@return boolean answered false if SQLite would answer otherwise, and so has to do the work itself
function Run:aggregate() end

---@param names string[]
---@return lamina.Row?
function Run:next(names) end

---Writes all the rows. Those for an update or delete begin with a row id and a version.
---@param write lamina.core.Write
---@param action "insert"|"update"|"delete"
---@param places integer[] the table's column for each further result column
---@param poured? integer rows that came before these, which an error counts in its row's number
---@return integer poured with these
function Run:pour(write, action, places, poured) end

---Reads all the rows.
---@return string[] types for each column, one that holds its values, or "null"; "decimal" has no digits
function Run:survey() end
