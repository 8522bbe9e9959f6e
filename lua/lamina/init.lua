---Lamina: an embedded store of versioned tables. docs/lua.md is the reference.
local Database = require("lamina.database")
local Holder = require("lamina.holder")
local background = require("lamina.policy.background")
local check = require("lamina.check")
local core = require("lamina.core")

---@class lamina.OpenOptions
---@field create? boolean false: a missing database is `not_found`
---@field read_only? boolean
---@field sync? boolean false: commits survive a crash of the process, but not a loss of power
---@field busy_timeout? number seconds
---@field cache_mb? number
---@field threads? integer
---@field maintenance_interval? number|false seconds
---@field policy_path? string|string[]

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

local OPEN_FIELDS = {
  create = check.boolean,
  read_only = check.boolean,
  sync = check.boolean,
  busy_timeout = check_amount,
  cache_mb = check_amount,
  threads = check.integer(1, MOST_THREADS),
  maintenance_interval = check_interval,
  policy_path = check.strings,
}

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

---Opens the database in the directory `path`, and creates it if it is missing.
---@param path string
---@param options? lamina.OpenOptions
---@return lamina.Database
function lamina.open(path, options)
  local checked = check.options(options, OPEN_FIELDS, "open")
  local busy_timeout = checked.busy_timeout or DEFAULT_BUSY_SECONDS
  -- To the engine a zero asks for the default.
  local db = core.open(path, {
    must_exist = checked.create == false,
    read_only = checked.read_only,
    no_sync = checked.sync == false,
    busy_timeout_ms = busy_timeout > 0 and math.ceil(busy_timeout * 1000) or -1,
    cache_bytes = checked.cache_mb and math.max(1, math.ceil(checked.cache_mb * BYTES_PER_MB)),
    threads = checked.threads,
  })
  local until_ready <close> = Holder.new(db)
  local connection = {
    db = db,
    path = core.absolute_path(path),
    policy_path = resolve_policy_path(checked.policy_path or { os.getenv("LAMINA_POLICY_PATH") }),
    busy_timeout = busy_timeout,
  }
  if not checked.read_only and checked.maintenance_interval ~= false then
    connection.background = background.start(db, {
      interval = checked.maintenance_interval,
      policy_path = connection.policy_path,
    })
  end
  until_ready:give_away()
  return Database.new(connection)
end

return lamina
