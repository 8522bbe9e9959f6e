---What only the holder of a database can do, for itself or for another process.
local Session = require("lamina.session")
local check = require("lamina.base.check")
local clean = require("lamina.policy.clean")
local lookup = require("lamina.read.lookup")
local errors = require("lamina.base.errors")
local files = require("lamina.base.files")
local load_options = require("lamina.loading.options")
local load_statement = require("lamina.loading.statement")
local parcel = require("lamina.requests.parcel")
local publishing = require("lamina.write.publishing")

---@class lamina.Operation
---@field fields table<string, lamina.Checker> of the arguments, for those that come from another process
---@field run fun(connection: lamina.Connection, arguments: table, extras: lamina.RequestExtras): any

---@class lamina.RequestExtras
---@field file? file* that came with the request
---@field again? boolean an earlier attempt got no reply, and may have been carried out
---@field checkpoint? fun() raises if long work should stop

---@type table<string, lamina.Operation>
local operations = {}

local check_numbers = check.array_of(check.count)

---@type lamina.Checker
local function check_commit(value, what)
  local time = check.integer(math.mininteger)
  return check.options(value, { message = check.string, job = check.string, time = time }, what)
end

operations.publish = {
  fields = {
    table = check.count,
    receipts = check.strings,
    mode = publishing.check_mode,
    partition = check.any,
    commit = check_commit,
    as_load = check.boolean,
  },
  run = function(connection, arguments)
    return publishing.publish(Session.new(connection), arguments)
  end,
}

operations.find_job = {
  fields = { job = check.string, table = check.string },
  run = function(connection, arguments)
    local transaction <close> = Session.new(connection):begin { job = arguments.job }
    transaction.txn:note_table(arguments.table)
    return transaction.txn:replays() and transaction:commit() or nil
  end,
}

---@type lamina.Checker
local function check_item(value, what)
  return check.options(value, { name = check.string, format = files.check_format, size = check.count }, what)
end

operations.load = {
  fields = { table = check.string, items = check.array_of(check_item), options = check.table },
  run = function(connection, arguments, extras)
    local whole = extras.file or error(errors.new("invalid", "the request came without a regular file"))
    local given, commit = load_options.check(arguments.options)
    return Session.new(connection):write(commit, function(txn)
      local options = check.union(given, { progress = extras.checkpoint })
      for index, item in ipairs(arguments.items) do
        local input <close> = parcel.open(connection, whole, arguments.items, index)
        options.format = given.format or item.format
        -- The later files add to the first, whatever that has replaced.
        load_statement(txn, arguments.table, input, options, index > 1 and "append" or nil)
        options.rename = nil
      end
    end, arguments.table)
  end,
}

---@param db lamina.core.Db
---@param name string
---@return integer? version
local function tagged(db, name)
  for _, tag in ipairs(db:list_tags()) do
    if tag.name == name then
      return tag.version
    end
  end
end

operations.tag = {
  fields = { name = check.string, version = check.count },
  run = function(connection, arguments, extras)
    if not (extras.again and tagged(connection.db, arguments.name) == arguments.version) then
      connection.db:tag(arguments.name, arguments.version)
    end
  end,
}

operations.untag = {
  fields = { name = check.string },
  run = function(connection, arguments, extras)
    local db = connection.db
    local ok, problem = pcall(db.untag, db, arguments.name)
    if not ok and not (extras.again and errors.is(problem, "not_found")) then
      error(problem, 0)
    end
  end,
}

operations.expire = {
  fields = { table = check.count, versions = check_numbers },
  run = function(connection, arguments)
    return connection.db:expire(arguments.table, arguments.versions)
  end,
}

operations.readers = {
  fields = { table = check.string },
  run = function(connection, arguments)
    return clean.count_readers(connection.db, arguments.table)
  end,
}

---@type lamina.Checker
local function check_drops(value, what)
  for _, versions in pairs(check.table(value, what)) do
    check_numbers(versions, what)
  end
  return value
end

---The caller has asked the retention policies, so no code, and no path of any, is among the arguments.
operations.clean = {
  fields = {
    table = check.string,
    dry_run = check.boolean,
    now = check.any,
    explain = check.boolean,
    drops = check_drops,
  },
  run = function(connection, arguments)
    local options = { table = arguments.table, now = arguments.now }
    options.dry_run, options.explain = arguments.dry_run, arguments.explain
    return clean.run(connection.db, connection.policy_path, options, arguments.drops or {})
  end,
}

operations.compact = {
  fields = { table = check.string },
  run = function(connection, arguments)
    for _, id in ipairs(lookup.ids(connection.db, arguments.table, false)) do
      connection.db:compact(id)
    end
  end,
}

operations.backup = {
  fields = { path = check.string },
  run = function(connection, arguments, extras)
    local db = connection.db
    local ok, problem = pcall(db.backup, db, arguments.path)
    if not ok and extras.again and errors.is(problem, "exists") then
      errors.raise("io", "the holder ended during the backup: remove '%s', and try again", arguments.path)
    elseif not ok then
      error(problem, 0)
    end
  end,
}

return operations
