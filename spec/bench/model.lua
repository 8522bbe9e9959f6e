-- The right answers, worked out in plain Lua from the CSV files and the writes made since.
local data = require("spec.bench.data")
local flights = require("spec.bench.flights")

local Model = {}
Model.__index = Model

local function add_to_group(groups, label, delay)
  local group = groups[label] or { n = 0, known = 0, sum = 0 }
  groups[label] = group
  group.n = group.n + 1
  if delay then
    group.known, group.sum = group.known + 1, group.sum + delay
  end
end

local function join_key(record, columns)
  local key = ""
  for _, name in ipairs(columns) do
    key = key .. (record[name] or "") .. ","
  end
  return key
end

local function with_integers(record)
  for name, text in pairs(record) do
    if not flights.TEXT[name] then
      record[name] = math.tointeger(text) or error(("%s is %q, not an integer"):format(name, text), 0)
    end
  end
  return record
end

-- Reads the data once. Besides what the writes change, the model has these facts about the first version:
--   rows      by id, the whole flights whose ids are in the set `wanted`
--   late      how many flights left JFK over an hour late
--   sums      by name, the sum of each column of numbers
--   joined    by table name, the groups of each join
function Model.read(dataset, wanted)
  local model = { carriers = {}, months = {}, delays = {}, rows = {}, late = 0, sums = {}, joined = {} }
  setmetatable(model, Model)
  local labels = {}
  for _, join in ipairs(flights.JOINS) do
    if dataset.joined[join.table] then
      labels[join], model.joined[join.table] = {}, {}
      for record in data.records(dataset.joined[join.table]) do
        labels[join][join_key(record, join.key)] = join.label(record)
      end
    end
  end

  for record in data.records(dataset.path) do
    local flight = with_integers(record)
    local delay = flight.dep_delay
    model:put(flight)
    model.rows[flight.id] = wanted[flight.id] and flight
    for _, name in ipairs(flights.NUMBERS) do
      model.sums[name] = (model.sums[name] or 0) + (flight[name] or 0)
    end
    if flight.origin == "JFK" and delay and delay > 60 then model.late = model.late + 1 end
    for join, label_of in pairs(labels) do
      local label = label_of[join_key(flight, join.from)]
      if label then add_to_group(model.joined[join.table], label, delay) end
    end
  end
  return model
end

-- A model of the same rows that can be changed without changing this one.
function Model:copy()
  local copy = setmetatable({ carriers = {}, months = {}, delays = {}, rows = self.rows }, Model)
  for id, carrier in pairs(self.carriers) do
    copy.carriers[id], copy.months[id], copy.delays[id] = carrier, self.months[id], self.delays[id]
  end
  return copy
end

function Model:put(flight)
  self.carriers[flight.id], self.months[flight.id] = flight.carrier, flight.month
  self:set_delay(flight.id, flight.dep_delay)
end

-- One of the `wanted` flights, as it is now.
function Model:flight(id)
  local flight = flights.changed(self.rows[id], {})
  flight.dep_delay = self.delays[id] or nil
  return flight
end

function Model:set_delay(id, delay)
  self.delays[id] = delay or false
end

function Model:delay_month(month)
  for id, delay in pairs(self.delays) do
    if delay and self.months[id] == month then self.delays[id] = delay + 1 end
  end
end

function Model:by_carrier()
  local groups = {}
  for id, carrier in pairs(self.carriers) do
    add_to_group(groups, carrier, self.delays[id])
  end
  return groups
end

return Model
