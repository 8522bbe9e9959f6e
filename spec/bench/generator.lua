-- Invents a year of flights, with their planes, airlines, airports and weather. They have the real ones'
-- columns, and about their numbers of distinct values, skew and NULLs.
local flights = require("spec.bench.flights")

local generator = {}

local CARRIERS = {
  "UA", "B6", "EV", "DL", "AA", "MQ", "US", "9E", "WN", "VX", "FL", "AS", "F9", "YV", "HA", "OO",
}
local ORIGINS = { "EWR", "JFK", "LGA" }
local PLANES, AIRPORTS, ROUTES = 4000, 105, 5700
local NEW_YEAR, DAYS, HOUR = 1356998400, 365, 3600
local random = math.random

-- From 1 to `count`, favouring the low numbers.
local function skewed(count)
  return math.floor(random() ^ 2.5 * count) + 1
end

local function clock(minutes)
  return minutes % 1440 // 60 * 100 + minutes % 60
end

local function iso_time(seconds)
  return os.date("!%Y-%m-%dT%H:%M:%SZ", seconds)
end

local function tail_number(plane)
  return ("N%03d%c%c"):format(plane % 1000, 65 + plane % 23, 65 + plane // 1000)
end

local function airport_code(airport)
  return string.char(65 + airport % 26, 65 + airport // 26, 88)
end

local function write_row(file, cells)
  assert(file:write(table.concat(cells, ","), "\n"))
end

local function new_route()
  local airport = skewed(AIRPORTS)
  return {
    carrier = CARRIERS[skewed(#CARRIERS)],
    number = random(6000),
    origin = ORIGINS[random(#ORIGINS)],
    dest = airport_code(airport),
    distance = 100 + airport * 7919 % 2500,
  }
end

-- The flight that leaves at the fraction `progress` of the year.
local function new_flight(progress, route)
  local day, part_of_day = math.modf(progress * DAYS)
  local midnight = NEW_YEAR + math.tointeger(day) * 24 * HOUR
  local date = os.date("!*t", midnight)
  local planned = (5 * 60 + math.floor(part_of_day * 18 * 60) + random(0, 15)) // 5 * 5
  local duration = route.distance // 8 + 40
  local delay = random() < 0.6 and random(-10, 0) or math.floor(-40 * math.log(1 - random()))
  local arrival_delay = delay + random(-25, 15)
  local cancelled = random() < 0.025
  local function flown(value)
    return cancelled and "" or value
  end
  return {
    date.year, date.month, date.day,
    flown(clock(planned + delay)), clock(planned), flown(delay),
    flown(clock(planned + duration + arrival_delay)), clock(planned + duration), flown(arrival_delay),
    route.carrier, route.number, cancelled and random(3) == 1 and "" or tail_number(random(PLANES)),
    route.origin, route.dest, flown(duration - random(15, 35)), route.distance,
    planned // 60, planned % 60, iso_time(midnight + (planned // 60 + 5) * HOUR),
  }
end

local writers = {}

function writers.flights(file, count)
  local routes = {}
  for index = 1, ROUTES do
    routes[index] = new_route()
  end
  write_row(file, { table.unpack(flights.COLUMNS, 2) })
  for index = 0, count - 1 do
    write_row(file, new_flight(index / count, routes[skewed(ROUTES)]))
  end
end

function writers.planes(file)
  write_row(file, { "tailnum", "year", "manufacturer", "seats" })
  for plane = 1, PLANES * 5 // 6 do -- Some planes that fly are not registered.
    write_row(file, { tail_number(plane), random(1985, 2013), "Maker " .. skewed(35), random(20, 400) })
  end
end

function writers.airports(file)
  write_row(file, { "faa", "name", "alt", "tzone" })
  for airport = 1, 26 * 26 - 1 do
    write_row(file, { airport_code(airport), "Airport " .. airport, random(0, 7000), "Zone " .. airport % 7 })
  end
end

function writers.airlines(file)
  write_row(file, { "carrier", "name" })
  for _, carrier in ipairs(CARRIERS) do
    write_row(file, { carrier, "Airline " .. carrier })
  end
end

function writers.weather(file)
  write_row(file, { "origin", "temp", "visib", "precip", "time_hour" })
  for _, origin in ipairs(ORIGINS) do
    for hour = 0, DAYS * 24 - 1 do
      local temperature, rain = random(100, 1000) / 10, math.max(random(-400, 30), 0) / 100
      write_row(file, { origin, temperature, 11 - skewed(10), rain, iso_time(NEW_YEAR + hour * HOUR) })
    end
  end
end

-- Writes flights.csv, of `count` rows, and the four other tables. The same count gives the same files.
function generator.write(directory, count)
  for name, write in pairs(writers) do
    local file <close> = assert(io.open(("%s/%s.csv"):format(directory, name), "w"))
    math.randomseed(2013)
    write(file, count)
  end
end

return generator
