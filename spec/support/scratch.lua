-- A database for one spec, with short ways to make its tables. Closing it asserts that `check` finds
-- nothing, so every spec that uses one also shows that it left the database sound.
local assert = require("luassert")
local support = require("spec.support")

local Scratch = {}
Scratch.__index = Scratch

-- Creates a table from column definitions like "price decimal(10,2)". `definition` holds the other fields.
function Scratch:create(name, columns, definition)
  local whole = { columns = {} }
  for field, value in pairs(definition or {}) do
    whole[field] = value
  end
  for index, column in ipairs(columns) do
    if type(column) == "string" then
      local column_name, column_type = column:match("^(%S+) (.+)$")
      column = { name = column_name, type = column_type }
    end
    whole.columns[index] = column
  end
  return self.db:create_table(name, whole)
end

-- Creates a table (id, n) with the key `id`, and in a second commit the rows 1 to `count` with n = 0.
function Scratch:counters(name, count, properties)
  local counters = self:create(name, { "id bigint", "n int" }, { key = { "id" }, properties = properties })
  counters:insert(support.generate(1, count, function(id) return { id = id, n = 0 } end))
  return counters
end

-- Saves a user's policy where the database looks for it.
function Scratch:policy(kind, name, source)
  self.dir:write(("policies/%s/%s.lua"):format(kind, name), source)
end

-- Closes the database if it is open, and opens it with these options.
function Scratch:reopen(options)
  if self.db then
    self.db:close()
  end
  options = options or {}
  options.policy_path = self.dir:file("policies")
  self.db = support.open(self.dir, options)
  return self.db
end

function Scratch:close()
  local _ <close> = self.dir
  local db <close> = self.db
  assert.are.same({}, db:check())
end

Scratch.__close = Scratch.close

return function(options)
  local dir = support.temp_dir()
  local scratch = setmetatable({ dir = dir, path = dir:file("db") }, Scratch)
  scratch:reopen(options)
  return scratch
end
