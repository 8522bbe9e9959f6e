-- The workload's operations on Lamina, with its default options but for the settings of a step.
local flights = require("spec.bench.flights")
local lamina = require("lamina")
local support = require("spec.support")

local Lamina = {}
Lamina.__index = Lamina

local BY_CARRIER = { group_by = { "carrier" }, select = { n = "count(*)", mean = "avg(dep_delay)" } }

function Lamina.open(directory, settings)
  local self = setmetatable({ path = directory .. "/db", settings = settings or {} }, Lamina)
  self:reopen()
  return self
end

function Lamina:reopen()
  local settings = self.settings
  self.db = lamina.open(self.path,
    { sync = settings.sync, cache_mb = settings.cache_mb, policy_path = settings.policy_path })
  self.flights = self.db:tables()[1] and self.db:table("flights")
end

function Lamina:close()
  self.db:close()
end

Lamina.__close = Lamina.close

function Lamina:erase(id)
  return self.flights:erase { where = { id = id } }.erased
end

-- getrusage() would include the memory of the process that started this one.
function Lamina.peak_memory()
  return tonumber(support.read_file("/proc/self/status"):match("VmHWM:%s*(%d+) kB")) * 1024
end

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
function Lamina:create(table_name, without_key)
  local columns = {}
  for index, name in ipairs(flights.COLUMNS) do
    local is_text = flights.TEXT[name] or name == "id" and self.settings.text_key
    local type = name == "time_hour" and "timestamp" or is_text and "string" or "bigint"
    columns[index] = { name = name, type = type }
  end
  return self.db:create_table(table_name,
    { columns = columns, key = not without_key and { "id" } or nil, properties = self.settings.properties })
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

function Lamina:group_by_at(version)
  local past <close> = self.flights:at { version = version }
  return by_carrier(past)
end

function Lamina:group_by_at_first()
  return self:group_by_at(self.first_version)
end

-- The groups stay for `summarise`, which is not timed.
function Lamina:group_by_pair()
  self.groups = self.flights:aggregate { group_by = { "tailnum", "flight" }, select = BY_CARRIER.select }
end

function Lamina:summarise()
  local seen = { groups = #self.groups, count = 0, checksum = 0, means = 0 }
  for _, group in ipairs(self.groups) do
    seen.count, seen.means = seen.count + group.n, seen.means + (group.mean or 0)
    seen.checksum = seen.checksum + flights.group_checksum(group.tailnum, group.flight, group.n)
  end
  self.groups = nil
  return seen
end

function Lamina:sum_all()
  local sums = {}
  for _, name in ipairs(flights.NUMBERS) do
    sums[name] = ("sum(%s)"):format(name)
  end
  return self.flights:aggregate { select = sums }[1]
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
  local rows = self.db:query(sql)
  rows.columns = nil -- With it, the rows are no JSON array.
  return rows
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

-- Returns the last version.
function Lamina:churn(range)
  for index = range.first, range.last do
    self:update(flights.nth_update(index, range.rows))
  end
  return self.db:version()
end

function Lamina:compact()
  self.db:compact {}
end

function Lamina:update_month(month)
  self.db:exec("UPDATE flights SET dep_delay = dep_delay + 1 WHERE month = ?", month)
end

function Lamina:update_month_by_function(month)
  self.flights:update {
    set = function(row) return { dep_delay = row.dep_delay and row.dep_delay + 1 or lamina.null } end,
    where = { month = month },
  }
end

return Lamina
