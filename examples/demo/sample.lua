---Writes a year of made-up flights to standard output as CSV, the same ones on every run.
---
---    lamina-lua sample.lua > flights.csv

local FLIGHTS_PER_DAY = 500
local DAYS_IN_MONTH = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 }
local CANCELLED_SHARE = 0.025
local AIRPORTS = { "ATL", "BOS", "DEN", "JFK", "LAX", "MIA", "ORD", "SEA" }
local CARRIERS = {
  { name = "Albatross", lateness = 14 },
  { name = "Condor", lateness = 27 },
  { name = "Heron", lateness = 19 },
  { name = "Kestrel", lateness = 11 },
  { name = "Puffin", lateness = 32 },
}

---Most flights leave about on time, and a few very late.
---@param lateness number
---@return integer minutes
local function random_delay(lateness)
  return math.floor(-lateness * math.log(1 - math.random())) - 8
end

---@param id integer
---@param month integer
---@param day integer
---@return string line
local function random_flight(id, month, day)
  local carrier = CARRIERS[math.random(#CARRIERS)]
  local origin = math.random(#AIRPORTS)
  local destination = (origin + math.random(#AIRPORTS - 1) - 1) % #AIRPORTS + 1
  local flight = table.concat({ id, month, day, carrier.name, AIRPORTS[origin], AIRPORTS[destination] }, ",")
  -- A cancelled flight has neither a departure time nor a delay.
  if math.random() < CANCELLED_SHARE then
    return flight .. ",,\n"
  end
  local departure = 100 * math.random(5, 23) + math.random(0, 59)
  return ("%s,%d,%d\n"):format(flight, departure, random_delay(carrier.lateness))
end

math.randomseed(1)
io.write("id,month,day,carrier,origin,dest,dep_time,dep_delay\n")
local id = 0
for month, days in ipairs(DAYS_IN_MONTH) do
  for day = 1, days do
    for _ = 1, FLIGHTS_PER_DAY do
      id = id + 1
      io.write(random_flight(id, month, day))
    end
  end
end
