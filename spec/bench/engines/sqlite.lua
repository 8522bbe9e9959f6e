-- The workload's operations on SQLite through LuaDBI, with durable commits and prepared statements.
local data = require("spec.bench.data")
local DBI = require("DBI")
local flights = require("spec.bench.flights")
local support = require("spec.support")

local Sqlite = {}
Sqlite.__index = Sqlite

local function listed(names, describe)
  return table.concat(support.generate(1, #names, function(i) return describe(names[i]) end), ", ")
end

local function insert_into(table_name, names)
  return ("INSERT INTO %s VALUES (%s)"):format(table_name, ("?"):rep(#names, ", "))
end

local INSERT = insert_into("flights", flights.COLUMNS)
local UPSERT = INSERT .. " ON CONFLICT (id) DO UPDATE SET "
  .. listed({ table.unpack(flights.COLUMNS, 2) }, function(name) return name .. " = excluded." .. name end)

function Sqlite.open(directory, settings)
  settings = settings or {}
  local self = setmetatable({ statements = {} }, Sqlite)
  self.connection = assert(DBI.Connect("SQLite3", directory .. "/db"))
  self.connection:autocommit(true)
  self:query("PRAGMA busy_timeout = " .. 1000 * (settings.busy_timeout or 5))
  self:query("PRAGMA cache_size = -262144") -- In KiB: as much as Lamina's default.
  self:query("PRAGMA journal_mode = WAL")
  self:query("PRAGMA synchronous = " .. (settings.sync == false and "NORMAL" or "FULL"))
  return self
end

function Sqlite:close()
  for _, statement in pairs(self.statements) do
    statement:close()
  end
  self.connection:close()
end

function Sqlite:execute(sql, ...)
  local statement = self.statements[sql] or assert(self.connection:prepare(sql))
  self.statements[sql] = statement
  assert(statement:execute(...))
  return statement
end

function Sqlite:query(sql)
  return support.collect(self:execute(sql):rows(true))
end

function Sqlite:version()
  return self:query("SELECT sqlite_version() AS version")[1].version
end

-- Rows as arrays of parameters.
function Sqlite.native(rows)
  local arrays = {}
  for index, row in ipairs(rows) do
    arrays[index] = {}
    for position, name in ipairs(flights.COLUMNS) do
      arrays[index][position] = row[name]
    end
  end
  return arrays
end

-- Creates a table with the columns of a CSV file, each of the type that `type_of` names, and fills it.
function Sqlite:import(table_name, path, key, type_of)
  local names, rows = data.read(path)
  local columns = listed(names, function(name) return name .. " " .. type_of(name) end)
  local key_columns = table.concat(key, ", ")
  self:execute(("CREATE TABLE %s (%s, PRIMARY KEY (%s))"):format(table_name, columns, key_columns))
  local insert = insert_into(table_name, names)
  self:execute("BEGIN IMMEDIATE")
  for cells in rows do
    self:execute(insert, table.unpack(cells, 1, #names))
  end
  self:execute("COMMIT")
  self:query("PRAGMA wal_checkpoint(TRUNCATE)")
end

function Sqlite:load(path)
  self:import("flights", path, { "id" }, function(name) return flights.TEXT[name] and "TEXT" or "INTEGER" end)
end

-- NUMERIC keeps what is not a number as text, but would misread a key such as "0E8".
function Sqlite:load_joined(joined)
  local types = {}
  for _, name in ipairs(joined.key) do
    types[name] = "TEXT"
  end
  self:import(joined.table, joined.path, joined.key, function(name) return types[name] or "NUMERIC" end)
end

function Sqlite:group_by()
  return self:query(flights.GROUP_BY)
end

function Sqlite:count_late()
  return self:query("SELECT count(*) AS n FROM flights WHERE dep_delay > 60 AND origin = 'JFK'")[1].n
end

function Sqlite:get(id)
  return self:execute("SELECT * FROM flights WHERE id = ?", id):fetch(true)
end

Sqlite.sql_get = Sqlite.get

function Sqlite:scan()
  local count, total = 0, 0
  for row in self:execute("SELECT * FROM flights"):rows(true) do
    count, total = count + 1, total + (row.dep_delay or 0)
  end
  return { count = count, total = total }
end

function Sqlite:insert(rows)
  self:execute(INSERT, table.unpack(rows[1], 1, #flights.COLUMNS))
end

function Sqlite:upsert(rows)
  self:execute("BEGIN IMMEDIATE")
  for _, cells in ipairs(rows) do
    self:execute(UPSERT, table.unpack(cells, 1, #flights.COLUMNS))
  end
  self:execute("COMMIT")
end

function Sqlite:update(update)
  self:execute("UPDATE flights SET dep_delay = ? WHERE id = ?", update.delay, update.id)
end

function Sqlite:update_month(month)
  self:execute("UPDATE flights SET dep_delay = dep_delay + 1 WHERE month = ?", month)
end

return Sqlite
