---A database in a temporary directory, for a test.
local check = require("lamina.base.check")
local errors = require("lamina.base.errors")
local lamina = require("lamina")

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
function Scratch.open(options)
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

return Scratch
