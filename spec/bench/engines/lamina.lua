-- The workload's operations on Lamina, with its default options.
local flights = require("spec.bench.flights")
local lamina = require("lamina")

local Lamina = {}
Lamina.__index = Lamina

local BY_CARRIER = { group_by = { "carrier" }, select = { n = "count(*)", mean = "avg(dep_delay)" } }

function Lamina.open(directory)
  local db = lamina.open(directory .. "/db")
  return setmetatable({ db = db, flights = db:tables()[1] and db:table("flights") }, Lamina)
end

function Lamina:close()
  self.db:close()
end

Lamina.__close = Lamina.close

function Lamina.version()
  return lamina.version
end

-- Names every column, since an upsert would keep those that a row leaves out.
function Lamina.native(rows)
  local whole_rows = {}
  for index, row in ipairs(rows) do
    whole_rows[index] = {}
    for _, name in ipairs(flights.COLUMNS) do
      whole_rows[index][name] = row[name] or lamina.null
    end
  end
  return whole_rows
end

-- Like the peers, Lamina is told the columns' types.
function Lamina.columns()
  local columns = {}
  for index, name in ipairs(flights.COLUMNS) do
    local type = name == "time_hour" and "timestamp" or flights.TEXT[name] and "string" or "bigint"
    columns[index] = { name = name, type = type }
  end
  return columns
end

function Lamina:create(table_name)
  return self.db:create_table(table_name, { columns = Lamina.columns(), key = { "id" } })
end

function Lamina:load(path)
  self.flights = self:create("flights")
  self.first_version = self.db:load("flights", path).version
end

function Lamina:load_joined(joined)
  self.db:load(joined.table, joined.path, { key = joined.key })
end

local function by_carrier(source)
  local groups = source:aggregate(BY_CARRIER)
  for _, group in ipairs(groups) do
    group.label = group.carrier
  end
  return groups
end

function Lamina:group_by()
  return by_carrier(self.flights)
end

function Lamina:group_by_at_first()
  local first <close> = self.flights:at { version = self.first_version }
  return by_carrier(first)
end

function Lamina:count_late()
  return self.flights:count { where = { dep_delay = { gt = 60 }, origin = "JFK" } }
end

function Lamina:get(id)
  return self.flights:get(id)
end

function Lamina:scan()
  local count, total = 0, 0
  for row in self.flights:scan {} do
    count, total = count + 1, total + (row.dep_delay or 0)
  end
  return { count = count, total = total }
end

function Lamina:query(sql)
  return self.db:query(sql)
end

function Lamina:sql_get(id)
  self.look_up = self.look_up or self.db:prepare("SELECT * FROM flights WHERE id = ?")
  return self.look_up:query(id)[1]
end

function Lamina:insert(rows)
  self.flights:insert(rows)
end

function Lamina:upsert(rows)
  self.flights:upsert(rows)
end

function Lamina:update(update)
  self.flights:update { set = { dep_delay = update.delay }, where = { id = update.id } }
end

function Lamina:update_month(month)
  self.flights:update {
    set = function(row) return { dep_delay = row.dep_delay and row.dep_delay + 1 or lamina.null } end,
    where = { month = month },
  }
end

return Lamina
