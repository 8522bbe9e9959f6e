---What all the sessions of one `lamina.open` or `lamina.attach` share: the engine's handle, and the threads
---that work beside it while the database is held.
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
---@field settings? lamina.Settings
---@field attached? boolean it does not hold the database, and sends its changes to the process that does
---@field may_hold? boolean though attached, it waits for the lock when it has to write itself
---@field background? lamina.policy.Background
---@field server? lamina.core.Handle its share of the thread that takes requests
---@field serving_problem? string why other processes cannot send it requests
---@field outwaited? integer the last ticket in the queue that has outlasted this connection's patience
---@field private own_queue? lamina.core.Queue
---@field private former? lamina.core.Db the attached handle, on which views may still be open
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
    settings = settings,
  }, Connection)
  until_ready:give_away()
  return connection
end

---@param seconds number
---@param engine lamina.core.Options
---@return lamina.core.Options
local function waiting(seconds, engine)
  -- To the engine a zero asks for the default.
  local options = { busy_timeout_ms = seconds > 0 and math.ceil(seconds * 1000) or -1 }
  for name, value in pairs(engine) do
    options[name] = value
  end
  return options
end

---@param path string
---@param settings lamina.Settings
---@param patience? number seconds to wait for another process, instead of `busy_timeout`
---@return lamina.Connection
function Connection.open(path, settings, patience)
  local db = core.open(path, waiting(patience or settings.busy_timeout, settings.engine))
  local connection = new(db, path, settings)
  local until_ready <close> = Guard.new(db)
  if settings.engine.read_only then
    -- If it shares this process's engine, it keeps the database held, and so the requests must go on.
    connection.server = db:serve()
  else
    connection.server, connection.serving_problem = db:serve {
      path = connection.path,
      module_path = package.path,
      policy_path = settings.policy_path or "",
    }
  end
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
  local connection = new(core.attach(path, waiting(settings.busy_timeout, settings.engine)), path, settings)
  connection.attached = true
  return connection
end

---@param path string
---@param settings lamina.Settings
---@return lamina.Connection? connection nil if another process holds the database
---@return lamina.Error? locked
function Connection.try_open(path, settings)
  local opened, result = pcall(Connection.open, path, settings, 0)
  if opened then
    return result
  elseif not errors.is(result, "locked") then
    error(result, 0)
  end
  return nil, result --[[@as lamina.Error]]
end

---@param path string
---@param settings lamina.Settings
---@return lamina.Connection
function Connection.open_or_attach(path, settings)
  local connection = Connection.try_open(path, settings)
  if connection then
    return connection
  end
  local attached, result = pcall(Connection.attach, path, settings)
  if attached then
    result.may_hold = true
    return result
  elseif not errors.is(result, "not_found") then
    error(result, 0)
  end
  -- The holder has not finished creating it.
  core.sleep(10000)
  return Connection.open_or_attach(path, settings)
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

---@return lamina.Connection attached another, to the same database
function Connection:attach_again()
  self:check_open()
  return Connection.attach(self.path, assert(self.settings))
end

---Makes sure that this process can write to the database itself.
---@param what string the work that needs it
function Connection:hold(what)
  if not self.attached then
    return
  end
  self:check_open()
  if not self.may_hold then
    errors.raise("read_only", "%s needs lamina.open: an attached database only reads, publishes, appends or "
      .. "overwrites from files, tags, cleans, compacts and backs up", what)
  end
  local opened, held = pcall(Connection.open, self.path, assert(self.settings))
  if not opened then
    local locked = errors.is(held, "locked")
    error(locked and errors.new("locked", "%s, and %s cannot be sent to it", tostring(held), what) or held, 0)
  end
  self.former, self.db, self.attached = self.db, held.db, nil
  self.background, self.server, self.serving_problem = held.background, held.server, held.serving_problem
end

function Connection:close()
  self.background = nil
  self.db:close()
  if self.former then
    self.former:close()
  end
end

Connection.__close = Connection.close

return Connection
