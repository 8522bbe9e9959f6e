---@meta
-- luacheck: no unused
---`core.arrow`: Arrow streams, which other C code gives and takes by their address.

---@class lamina.core.ArrowField
---@field name string
---@field format string of the values, also under a dictionary or runs
---@field nullable boolean
---@field json boolean its text is JSON

---@class lamina.core.Stream: lamina.core.Handle
local Stream = {}

---@return lightuserdata
function Stream:address() end

---@return lamina.core.ArrowField[]
function Stream:fields() end

---Closing it puts its table back as it was.
---@class lamina.core.Savepoint: lamina.core.Handle
local Savepoint = {}

function Savepoint:keep() end

---A child process that exchanges notes and record batches with this one.
---@class lamina.core.Converter: lamina.core.Handle
local Converter = {}

---@param note string
function Converter:send(note) end

---@return string? note nil if the child has gone
function Converter:receive() end

---@param stream lamina.core.Stream of a scan
---@param fields lamina.core.ArrowField[] the stream's
---@return integer? rows 0 at the end, and nil if the child has gone
function Converter:send_batch(stream, fields) end

---@param fields lamina.core.ArrowField[]
---@return lamina.core.Stream
function Converter:receive_batches(fields) end

---@class lamina.core.ArrowScanOptions
---@field columns? string[]
---@field filter? lamina.core.Condition[]
---@field split? integer
---@field splits? integer
---@field closes_txn? boolean the stream takes the table's transaction, whose handle is then closed

---@class lamina.core.Arrow
local arrow = {}

---@return lamina.core.Stream stream that is still to be filled
function arrow.stream() end

---@param source lamina.core.Table
---@param address lightuserdata
---@param options lamina.core.ArrowScanOptions
function arrow.scan(source, address, options) end

---The stream takes the table's transaction, unless it has that one's own writes.
---@param source lamina.core.Table
---@param address lightuserdata
---@param from integer
---@param kind "every"|"net"
---@param options? lamina.core.FeedOptions
---@param has_messages? boolean
function arrow.feed(source, address, from, kind, options, has_messages) end

---@param write lamina.core.Write
---@param stream lamina.core.Stream
---@param exact boolean refuse a value that its column would round
---@return integer rows
function arrow.write(write, stream, exact) end

---@param txn lamina.core.Txn
---@param name string of a table, which need not exist yet
---@return lamina.core.Savepoint
function arrow.savepoint(txn, name) end

---@param arguments string[] the program, which is looked for on the PATH, and its arguments
---@param output? lamina.core.Output its standard output
---@return lamina.core.Converter?
---@return string? problem
function arrow.converter(arguments, output) end
