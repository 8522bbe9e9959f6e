---Lamina: an embedded store of versioned tables. docs/lua.md is the reference.
local Connection = require("lamina.session.connection")
local Database = require("lamina.database")
local Stage = require("lamina.stage")
local check = require("lamina.base.check")
local core = require("lamina.core")

---@class lamina.AttachOptions
---@field sync? boolean false: commits survive a crash of the process, but not a loss of power
---@field busy_timeout? number seconds
---@field cache_mb? number
---@field memory_mb? number
---@field threads? integer
---@field policy_path? string|string[]

---@class lamina.OpenOptions: lamina.AttachOptions
---@field create? boolean false: a missing database is `not_found`
---@field read_only? boolean
---@field maintenance_interval? number|false seconds
---@field if_held? "join"|"wait"|"attach" what to do if another process holds the database; the last is "join"

local lamina = {
  version = core.VERSION,
  null = core.null,
}

local DEFAULT_BUSY_SECONDS = 5
local BYTES_PER_MB = 1024 * 1024
local MOST_THREADS = 1024

-- Larger amounts mean the same, and would overflow in the engine's units.
local PRACTICALLY_UNLIMITED = 1e9

---@type lamina.Checker
local function check_amount(value, what)
  if type(value) ~= "number" or value ~= value or value < 0 then
    check.refuse(value, what, "a number, 0 or more")
  end
  return math.min(value, PRACTICALLY_UNLIMITED)
end

---@type lamina.Checker
local function check_interval(value, what)
  if value ~= false and not (type(value) == "number" and value > 0) then
    check.refuse(value, what, "a number of seconds above 0, or false")
  end
  return value and math.min(value, PRACTICALLY_UNLIMITED)
end

local ATTACH_FIELDS = {
  sync = check.boolean,
  busy_timeout = check_amount,
  cache_mb = check_amount,
  memory_mb = check_amount,
  threads = check.integer(1, MOST_THREADS),
  policy_path = check.strings,
  -- These two let one set of options serve for `open` as well. An attachment has no background work.
  read_only = check.boolean,
  maintenance_interval = check_interval,
}

local OPEN_FIELDS = check.union(ATTACH_FIELDS, {
  create = check.boolean,
  if_held = check.one_of("join", "wait", "attach"),
})

---Makes each directory absolute, so that the program may change its working directory.
---@param lists string[] each of directories that are separated by ":"
---@return string?
local function resolve_policy_path(lists)
  local directories = {}
  for directory in table.concat(lists, ":"):gmatch("[^:]+") do
    local base = directory:sub(1, 1) == "/" and "" or core.absolute_path(".") .. "/"
    directories[#directories + 1] = base .. directory
  end
  return directories[1] and table.concat(directories, ":")
end

---@param checked table<string, any>
---@return lamina.Settings
local function settings_from(checked)
  return {
    engine = {
      must_exist = checked.create == false,
      read_only = checked.read_only,
      no_sync = checked.sync == false,
      must_hold = checked.if_held == "wait",
      cache_bytes = checked.cache_mb and math.max(1, math.ceil(checked.cache_mb * BYTES_PER_MB)),
      memory_bytes = checked.memory_mb and math.max(1, math.ceil(checked.memory_mb * BYTES_PER_MB)),
      threads = checked.threads,
    },
    policy_path = resolve_policy_path(checked.policy_path or { os.getenv("LAMINA_POLICY_PATH") }),
    busy_timeout = checked.busy_timeout or DEFAULT_BUSY_SECONDS,
    maintenance_interval = checked.maintenance_interval,
  }
end

---Opens the database in the directory `path`, and creates it if it is missing.
---@param path string
---@param options? lamina.OpenOptions
---@return lamina.Database
function lamina.open(path, options)
  local checked = check.options(options, OPEN_FIELDS, "open")
  return Database.new(Connection.open(path, settings_from(checked)))
end

---Opens a database that exists, without background work, and holds it only if it has to.
---@param path string
---@param options? lamina.AttachOptions
---@return lamina.Database
function lamina.attach(path, options)
  local checked = check.options(options, ATTACH_FIELDS, "attach")
  return Database.new(Connection.attach(path, settings_from(checked)))
end

---Starts a segment of rows for a table, which `t:publish` commits. It needs no lock on the database.
---@param path string
---@param name string
---@param options? { job: string?, busy_timeout: number? }
---@return lamina.Stage
function lamina.stage(path, name, options)
  local checked = check.options(options, { job = check.string, busy_timeout = check_amount }, "stage")
  return Stage.new(Connection.attach(path, settings_from(checked)), name, checked.job, true)
end

---Recovers what it can of a damaged database, which nobody may have open. See docs/operations.md.
---@param path string
---@return string[] report what was wrong and what is lost; empty if the database was sound
function lamina.repair(path)
  local report = {}
  for line in core.repair(check.string(path, "the path")):gmatch("[^\n]+") do
    report[#report + 1] = line
  end
  return report
end

return lamina
