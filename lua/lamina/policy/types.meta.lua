---@meta
-- luacheck: no unused
---What policies are given, and the C modules under their host. Policies see times as Unix seconds, which
---may have a fraction.

---@alias lamina.policy.Kind "commit"|"conflict"|"merge"|"retention"|"expiry"|"failed_writes"|"compaction"

---@class lamina.policy.Context
---@field now number
---@field table string its name
---@field properties table<string, string>
---@field event? "commit"|"clean" for a failed-writes policy
---@field columns? lamina.Column[] for an expiry policy

---@class lamina.policy.Table
---@field schema fun(self: lamina.policy.Table): lamina.Column[]
---@field get fun(self: lamina.policy.Table, ...: lamina.Value): lamina.Row?
---@field scan fun(self: lamina.policy.Table, options?: lamina.ScanOptions): fun(): lamina.Row?
---@field count fun(self: lamina.policy.Table, options?: lamina.ReadOptions): integer
---@field aggregate fun(self: lamina.policy.Table, options: lamina.AggregateOptions): lamina.Row[]

---@class lamina.policy.Commit
---@field message? string
---@field job? string
---@field operations lamina.policy.Operation[]
---@field inserted integer
---@field updated integer
---@field deleted integer
---@field erased integer
---@field before? lamina.policy.Table
---@field after? lamina.policy.Table
---@field changes fun(self: lamina.policy.Commit): fun(): lamina.Change?
---@field table fun(self: lamina.policy.Commit, name: string): lamina.policy.Table?

---@class lamina.policy.Operation
---@field kind string as a history shows it
---@field column? string
---@field column_id? integer
---@field version? integer of the operation that committed first

---@class lamina.policy.Version
---@field version integer
---@field time number
---@field superseded_at? number nil for the latest
---@field readers integer
---@field tags string[]
---@field message? string
---@field latest boolean
---@field table fun(self: lamina.policy.Version): lamina.policy.Table?

---@class lamina.policy.Write
---@field id integer
---@field job? string
---@field started_at number
---@field heartbeat_at number
---@field finished boolean it only waits to be published

---@class lamina.policy.Part
---@field id integer
---@field open boolean
---@field rows integer
---@field dead_rows integer
---@field kills integer
---@field bytes integer

---@class lamina.core
---@field budget lamina.core.Budget
---@field background lamina.core.Background

---@class lamina.core.Budget
local budget = {}

---Makes a Lua state and runs `code` in it with `charge`, `ask`, `next_change` and a copy of `argument`. The
---code returns the function that each call enters.
---@param code string
---@param argument any
---@param base lamina.policy.Allowance
---@param per_item lamina.policy.Allowance
---@return lamina.core.Sandbox
function budget.sandbox(code, argument, base, per_item) end

---@param path string
---@return string? stamp which changes whenever the file does; nil if that cannot be promised yet
function budget.stamp(path) end

---@class lamina.core.Sandbox
local Sandbox = {}

---Calls the sandbox's function with copies of the arguments, under a fresh budget. Returns true and copies
---of the results; or false, the reason and, if there is one, the "file:line" that was running.
---@param serve fun(...): integer, ... the number of items so far, and then as `Reading:answer`
---@param items integer the size of the input, by which the budget grows
---@param ... any
---@return boolean ok
---@return any ...
function Sandbox:call(serve, items, ...) end

function Sandbox:close() end

---@class lamina.core.Background
local background = {}

---Starts the engine's background thread, unless it has one. The thread ends with its last handle.
---@param db lamina.core.Db
---@param interval number seconds between rounds
---@param module_path string the thread's `package.path`
---@param policy_path string
---@return lamina.core.BackgroundHandle
function background.start(db, interval, module_path, policy_path) end

---Waits for the end of the round that the engine's thread is in, if it is in one.
---@param db lamina.core.Db
function background.await_round(db) end

---@class lamina.core.BackgroundHandle: lamina.core.Handle
local BackgroundHandle = {}

---Starts the next round without waiting for the interval.
function BackgroundHandle:hasten() end

---@return string errors of the last round, each ended by a zero byte
function BackgroundHandle:report() end
