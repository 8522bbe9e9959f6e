---What all the sessions of one `lamina.open` or `lamina.attach` share: the engine's handle, and the thread
---that works beside it.
local Guard = require("lamina.base.guard")
local background = require("lamina.policy.background")
local core = require("lamina.core")
local errors = require("lamina.base.errors")

---@class lamina.Settings
---@field engine lamina.core.Options
---@field policy_path? string
---@field busy_timeout number seconds
---@field maintenance_interval? number|false

---@class lamina.Connection
---@field db lamina.core.Db
---@field path string absolute
---@field policy_path? string
---@field busy_timeout number seconds
---@field read_only? boolean
---@field background? lamina.policy.Background
---@field outwaited? integer the last ticket in the queue that has outlasted this connection's patience
---@field private own_queue? lamina.core.Queue
local Connection = {}
Connection.__index = Connection

---@param db lamina.core.Db
---@param path string
---@param settings lamina.Settings
---@return lamina.Connection
local function new(db, path, settings)
  local until_ready <close> = Guard.new(db)
  local connection = setmetatable({
    db = db,
    path = core.absolute_path(path),
    policy_path = settings.policy_path,
    busy_timeout = settings.busy_timeout,
    read_only = settings.engine.read_only,
  }, Connection)
  until_ready:give_away()
  return connection
end

---@param settings lamina.Settings
---@return lamina.core.Options
local function engine_options(settings)
  -- To the engine a zero asks for the default.
  local seconds = settings.busy_timeout
  local options = { busy_timeout_ms = seconds > 0 and math.ceil(seconds * 1000) or -1 }
  for name, value in pairs(settings.engine) do
    options[name] = value
  end
  return options
end

---@param path string
---@param settings lamina.Settings
---@return lamina.Connection
function Connection.open(path, settings)
  local db = core.open(path, engine_options(settings))
  local connection = new(db, path, settings)
  local until_ready <close> = Guard.new(db)
  if not settings.engine.read_only and settings.maintenance_interval ~= false then
    connection.background = background.start(db, {
      interval = settings.maintenance_interval,
      policy_path = settings.policy_path,
    })
  end
  until_ready:give_away()
  return connection
end

---@param path string
---@param settings lamina.Settings
---@return lamina.Connection
function Connection.attach(path, settings)
  return new(core.attach(path, engine_options(settings)), path, settings)
end

function Connection:check_open()
  if not self.db:is_open() then
    errors.raise("closed", "the database is closed")
  end
end

---@return lamina.core.Queue queue in which the retries of all threads and processes take turns
function Connection:queue()
  self.own_queue = self.own_queue or self.db:queue()
  return self.own_queue
end

function Connection:close()
  self.background = nil
  self.db:close()
end

Connection.__close = Connection.close

return Connection
