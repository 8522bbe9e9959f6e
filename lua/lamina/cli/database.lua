---How a command opens its database. Background work is off, so a command does only what it reports.
local lamina = require("lamina")

local database = {}

---@type number? seconds, from `--busy-timeout`
database.busy_timeout = nil

---@param path string
---@param options lamina.OpenOptions
---@return lamina.Database
function database.open(path, options)
  options.busy_timeout = database.busy_timeout
  return lamina.open(path, options)
end

---For a command that only reads.
---@param path string
---@return lamina.Database
function database.read(path)
  return database.open(path, { read_only = true, maintenance_interval = false })
end

---For a command that changes what is there.
---@param path string
---@return lamina.Database
function database.change(path)
  return database.open(path, { create = false, maintenance_interval = false })
end

---For a command that brings data, and so creates the database if it is missing.
---@param path string
---@return lamina.Database
function database.create(path)
  return database.open(path, { maintenance_interval = false })
end

return database
