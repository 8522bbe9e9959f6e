---Helps to test your own policies, with busted or anything else. See docs/policies.md.
local Scratch = require("lamina.testing.scratch")
local Tables = require("lamina.testing.tables")
local check = require("lamina.base.check")
local compaction = require("lamina.policy.compaction")
local core = require("lamina.core")
local definitions = require("lamina.write.definitions")
local expiry = require("lamina.policy.expiry")
local failed_writes = require("lamina.policy.failed_writes")
local host = require("lamina.policy.host")
local merge = require("lamina.policy.merge")
local retention = require("lamina.policy.retention")
local where = require("lamina.read.where")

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
  columns = check.array_of(definitions.check_column),
}

local check_versions = check.array_of(facts {
  version = check.integer(1),
  time = check_time,
  message = check.string,
  tags = check.strings,
  readers = check.count,
  rows = Tables.check,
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

local check_any_kind = check.one_of(
  "add", "rename", "change_type", "change_comment", "drop", "insert", "update", "delete", "set", "reset",
  "create_table", "rename_table", "drop_table", "overwrite", "restore", "revert",
  "create_index", "drop_index", "change_default", "change_not_null", "add_check", "drop_check",
  "replace_table", "erase")

---@type lamina.Checker
local function check_own_operation(value, what)
  local fields = { kind = check.any, column = check.string, column_id = check.integer(1) }
  local operation = check.options(type(value) == "string" and { kind = value } or value, fields, what)
  check_any_kind(operation.kind, "an operation's kind")
  return operation
end

local check_commit = facts {
  message = check.string,
  job = check.string,
  operations = check.array_of(check_own_operation),
  inserted = check.count,
  updated = check.count,
  deleted = check.count,
  erased = check.count,
  changes = check.array_of(facts {
    op = check.one_of("insert", "update", "delete"),
    row_id = check.count,
    before = check.table,
    after = check.table,
  }),
  before = Tables.check,
  after = Tables.check,
  tables = check.table,
}

local ROW_OPERATIONS = { { "insert", "inserted" }, { "update", "updated" }, { "delete", "deleted" } }

---Works out the counts from the changes, and the operations from the counts.
---@param commit table
---@param changes table[]
local function complete_commit(commit, changes)
  local counts, operations, ids, last_id = { insert = 0, update = 0, delete = 0 }, {}, {}, 0
  for _, change in ipairs(changes) do
    complete(change, { op = not change.before and "insert" or change.after and "update" or "delete" })
    counts[change.op] = counts[change.op] + 1
  end
  for _, names in ipairs(ROW_OPERATIONS) do
    local kind, field = names[1], names[2]
    complete(commit, { [field] = counts[kind] })
    if commit[field] > 0 then operations[#operations + 1] = { kind = kind } end
  end
  complete(commit, { erased = 0 })
  complete(commit, { operations = commit.erased > 0 and { { kind = "erase" } } or operations })
  for _, operation in ipairs(commit.operations) do
    if operation.column then
      complete(operation, { column_id = ids[operation.column] or last_id + 1 })
      ids[operation.column], last_id = operation.column_id, math.max(last_id, operation.column_id)
    end
  end
end

---Completes a call from the facts that a test gives. It may return a function that gives a second result.
---@alias lamina.testing.Prepare fun(call: lamina.policy.Call, tables: lamina.testing.Tables, ...): function?

---@type table<lamina.policy.Kind, lamina.testing.Prepare>
local PREPARE = {}

function PREPARE.commit(call, tables, given)
  local commit = check_commit(given, "the commit")
  -- The sandbox is only told whether the table exists before and after, and asks for the rest.
  local changes, shown = commit.changes or {}, { before = true, after = true }
  complete_commit(commit, changes)
  for _, operation in ipairs(commit.operations) do
    shown.before = shown.before and operation.kind ~= "create_table"
    shown.after = shown.after and operation.kind ~= "drop_table"
  end
  if shown.before then tables:add("before", commit.before or { rows = {} }) end
  if shown.after then tables:add("after", commit.after or { rows = {} }) end
  tables:add("named " .. call.context.table:lower(), commit.after)
  for _, name in ipairs(check.keys(commit.tables or {}, "tables")) do
    tables:add("named " .. name:lower(), Tables.check(commit.tables[name], "the table " .. name))
  end
  complete(shown, commit)
  shown.changes, shown.tables = nil, nil
  call.facts, call.subject.changed_rows = { shown }, #changes
  function call.subject.changes()
    local index = 0
    return function()
      index = index + 1
      return changes[index]
    end
  end
end

function PREPARE.merge(call, _, base, mine, theirs)
  call.facts = { check.table(base, "base"), check.table(mine, "mine"), check.table(theirs, "theirs") }
  call.verify = function(row) return row and merge.verify(row) or nil end
end

function PREPARE.expiry(call, tables, _, rows)
  tables:add("after", Tables.check(rows or {}, "the rows"))
  local expired
  local function try(filter)
    local source, owned = tables:open("after")
    local _ <close> = owned or source
    local scan <close> = assert(source):scan(nil, filter)
    for row in where.matches(scan) do
      expired[#expired + 1] = row
    end
  end
  complete(call.context, { columns = rows and rows.columns or {} })
  function call.verify(conditions)
    expired = rows and {}
    return expiry.verify(conditions, rows and try)
  end

  return function() return expired end
end

function PREPARE.retention(call, tables, given)
  local versions, time = check_versions(given, "versions"), call.context.now
  for index, version in ipairs(versions) do
    local number = index > 1 and versions[index - 1].version + 1 or 1
    complete(version, { version = number, readers = 0, tags = {}, latest = index == #versions })
    tables:add(version.version, version.rows or { rows = {} })
    version.rows = nil
  end
  for index = #versions, 1, -1 do
    local version = versions[index]
    version.superseded_at = not version.latest and time or nil
    version.time = version.time or time - 1
    time = version.time
  end
  call.subject.versions = {
    known = #versions,
    count = function() return #versions end,
    get = function(_, index) return versions[index] end,
  }
  local latest = #versions > 0 and versions[#versions].version or 0
  call.verify = function(numbers) return retention.verify(latest, numbers) end
end

function PREPARE.conflict(call, _, mine, theirs)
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
  call.facts = operations
end

function PREPARE.failed_writes(call, _, given)
  local writes = check_writes(given, "writes")
  for index, write in ipairs(writes) do
    complete(write, { id = index, heartbeat_at = call.context.now, finished = false })
    complete(write, { started_at = write.heartbeat_at })
  end
  complete(call.context, { event = "clean" })
  call.facts = { writes }
  call.verify = function(ids) return failed_writes.verify(writes, ids) end
end

function PREPARE.compaction(call, _, given)
  local parts = check_parts(given, "parts")
  for index, part in ipairs(parts) do
    complete(part, { id = index, open = true, rows = 0, dead_rows = 0, kills = 0, bytes = 0 })
  end
  call.facts = { parts }
  call.verify = function(merges) return compaction.verify(parts, merges) end
end

---Where the context is among the arguments, if not second.
local CONTEXT_PLACES = { expiry = 1, conflict = 3, merge = 4 }

---Returns a function that takes the policy's arguments, fills in the facts that are left out, and asks the
---policy as a database would: in its sandbox, under its budget, and with its answer checked.
---@param kind lamina.policy.Kind
---@param name string
---@param options? { policy_path: (string|string[])? } by default LAMINA_POLICY_PATH
---@return fun(...: any): any, any
function testing.policy(kind, name, options)
  check.one_of(table.unpack(check.keys(PREPARE, "the kinds")))(kind, "a policy's kind")
  check.string(name, "a policy's name")
  local directories = check.options(options, { policy_path = check.strings }, "policy").policy_path
  local policy_path = directories and table.concat(directories, ":") or os.getenv("LAMINA_POLICY_PATH")
  return function(...)
    local context = check_context((select(CONTEXT_PLACES[kind] or 2, ...)), "the context")
    complete(context, { now = os.time(), table = "t", properties = {} })
    context.properties[kind .. ".policy"] = name
    local tables <close> = Tables.new()
    local subject = { open = function(key) return tables:open(key) end }
    local call = { kind = kind, policy_path = policy_path, context = context, facts = {}, subject = subject }
    local find_detail = PREPARE[kind](call, tables, ...)
    local answer, detail = host.ask(call)
    detail = detail or find_detail and find_detail()
    if detail then return answer, detail end
    return answer
  end
end

testing.scratch = Scratch.open

return testing
