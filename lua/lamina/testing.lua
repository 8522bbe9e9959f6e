---Helps to test your own policies, with busted or anything else. See docs/policies.md.
local check = require("lamina.check")
local compaction = require("lamina.policy.compaction")
local core = require("lamina.core")
local errors = require("lamina.errors")
local failed_writes = require("lamina.policy.failed_writes")
local host = require("lamina.policy.host")
local lamina = require("lamina")
local retention = require("lamina.policy.retention")

local testing = {}

---@type lamina.Checker
local function check_time(value)
  return host.seconds(core.parse_time(value))
end

---A checker of the facts about one thing. It refuses a field that Lamina would never give a policy.
---@param fields table<string, lamina.Checker>
---@return lamina.Checker
local function facts(fields)
  return function(value, what) return check.options(value, fields, what) end
end

---@param given table<string, any>
---@param defaults table<string, any>
local function complete(given, defaults)
  for name, value in pairs(defaults) do
    if given[name] == nil then given[name] = value end
  end
end

---@type lamina.Checker
local function check_properties(value, what)
  local texts = {}
  for _, name in ipairs(check.keys(value, what)) do
    texts[name] = tostring(value[name])
  end
  return texts
end

local check_context = facts {
  now = check_time,
  table = check.string,
  properties = check_properties,
  event = check.one_of("commit", "clean"),
}

local check_versions = check.array_of(facts {
  version = check.integer(1),
  time = check_time,
  message = check.string,
  tags = check.strings,
  readers = check.count,
})

local check_writes = check.array_of(facts {
  id = check.count,
  job = check.string,
  started_at = check_time,
  heartbeat_at = check_time,
  finished = check.boolean,
})

local check_parts = check.array_of(facts {
  id = check.count,
  open = check.boolean,
  rows = check.count,
  dead_rows = check.count,
  kills = check.count,
  bytes = check.count,
})

local check_kind = check.one_of(
  "add", "rename", "change_type", "change_comment", "drop", "insert", "update", "delete", "set", "reset")

local check_operation = facts {
  kind = check_kind,
  column = check.string,
  column_id = check.integer(1),
  version = check.integer(1),
}

---For each kind, what completes a call from the facts that a test gives.
---@type table<lamina.policy.Kind, fun(call: lamina.policy.Call, ...: any)>
local PREPARE = {}

function PREPARE.retention(call, given)
  local versions, time = check_versions(given, "versions"), call.context.now
  for index, version in ipairs(versions) do
    local number = index > 1 and versions[index - 1].version + 1 or 1
    complete(version, { version = number, readers = 0, tags = {}, latest = index == #versions })
  end
  for index = #versions, 1, -1 do
    local version = versions[index]
    version.superseded_at = not version.latest and time or nil
    version.time = version.time or time - 1
    time = version.time
  end
  call.lazy = true
  call.input = {
    known = #versions,
    count = function() return #versions end,
    get = function(_, index) return versions[index] end,
  }
  local latest = #versions > 0 and versions[#versions].version or 0
  call.verify = function(numbers) return retention.verify(latest, numbers) end
end

function PREPARE.conflict(call, mine, theirs)
  local operations, ids = { mine or {}, theirs or {} }, {}
  for index, given in ipairs(operations) do
    local operation = check_operation(type(given) == "string" and { kind = given } or given, "an operation")
    check_kind(operation.kind, "an operation's kind")
    if operation.column and not operation.column_id then
      operation.column_id = ids[operation.column] or (index == 1 and 1 or (operations[1].column_id or 0) + 1)
    end
    ids[operation.column or ""], operations[index] = operation.column_id, operation
  end
  complete(operations[2], { version = 1 })
  call.input, call.theirs = operations[1], operations[2]
end

function PREPARE.failed_writes(call, given)
  local writes = check_writes(given, "writes")
  for index, write in ipairs(writes) do
    complete(write, { id = index, heartbeat_at = call.context.now, finished = false })
    complete(write, { started_at = write.heartbeat_at })
  end
  complete(call.context, { event = "clean" })
  call.input = writes
  call.verify = function(ids) return failed_writes.verify(writes, ids) end
end

function PREPARE.compaction(call, given)
  local parts = check_parts(given, "parts")
  for index, part in ipairs(parts) do
    complete(part, { id = index, open = true, rows = 0, dead_rows = 0, kills = 0, bytes = 0 })
  end
  call.input = parts
  call.verify = function(merges) return compaction.verify(parts, merges) end
end

---Returns a function that takes the policy's arguments, fills in the facts that are left out, and asks the
---policy as a database would: in its sandbox, under its budget, and with its answer checked.
---@param kind lamina.policy.Kind
---@param name string
---@param options? { policy_path: (string|string[])? } by default LAMINA_POLICY_PATH
---@return fun(...: any): any, string?
function testing.policy(kind, name, options)
  check.one_of("conflict", "retention", "failed_writes", "compaction")(kind, "a policy's kind")
  check.string(name, "a policy's name")
  local directories = check.options(options, { policy_path = check.strings }, "policy").policy_path
  local policy_path = directories and table.concat(directories, ":") or os.getenv("LAMINA_POLICY_PATH")
  return function(...)
    local context = check_context((select(kind == "conflict" and 3 or 2, ...)), "the context")
    complete(context, { now = os.time(), table = "t", properties = {} })
    context.properties[kind .. ".policy"] = name
    local call = { kind = kind, policy_path = policy_path, context = context, input = {} }
    PREPARE[kind](call, ...)
    local answer, reason = host.ask(call)
    if reason then return answer, reason end
    return answer
  end
end

---@class lamina.testing.Scratch
---@field db lamina.Database
---@field path string
local Scratch = {}
Scratch.__index = Scratch

---@param path string
local function remove_directory(path)
  os.execute("rm -rf -- '" .. path:gsub("'", [['\'']]) .. "'")
end

---Closes the database, and removes it.
function Scratch:close()
  self.db:close()
  remove_directory(self.path)
end

Scratch.__close = Scratch.close

---Opens a new database in a temporary directory. By default it neither syncs nor works in the background, so
---that a test is quick and decides itself when to clean.
---@param options? lamina.OpenOptions
---@return lamina.testing.Scratch
function testing.scratch(options)
  local chosen = { sync = false, maintenance_interval = false }
  for name, value in pairs(check.table(options or {}, "the options")) do
    chosen[name] = value
  end
  local mktemp <close> = assert(io.popen("mktemp -d -t lamina-test.XXXXXXXX"))
  local path = mktemp:read("l") or errors.raise("io", "cannot make a temporary directory")
  local opened, db = pcall(lamina.open, path, chosen)
  if not opened then
    remove_directory(path)
    error(db, 0)
  end
  return setmetatable({ db = db, path = path }, Scratch)
end

return testing
