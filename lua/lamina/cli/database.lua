---How a command opens its database. Background work is off, so a command does only what it reports.
---While another process holds the database, a command attaches to it.
local lamina = require("lamina")

local database = {}

---For a command that only reads.
---@param path string
---@return lamina.Database
function database.read(path)
  return lamina.open(path, { read_only = true, maintenance_interval = false })
end

---For a command that changes what is there.
---@param path string
---@return lamina.Database
function database.change(path)
  return lamina.open(path, { create = false, maintenance_interval = false, if_held = "attach" })
end

---For a command that brings data, and so creates the database if it is missing.
---@param path string
---@return lamina.Database
function database.create(path)
  return lamina.open(path, { maintenance_interval = false, if_held = "attach" })
end

return database
