-- Prepares the CSV files that every engine loads, and reads them without the help of any engine.
local flights = require("spec.bench.flights")
local generator = require("spec.bench.generator")
local support = require("spec.support")
local system = require("spec.bench.system")

local data = {}

local YEAR_OF_FLIGHTS = 336776
local GROUPS, GROUP_STRIDE = 100000, 61803 -- They share no factor, so every group has its turn.

-- Returns a file's column names, and an iterator over its rows as arrays, in which an empty cell is nil.
function data.read(path)
  local lines = io.lines(path)
  local names = {}
  for name in assert(lines(), path .. " is empty"):gmatch("[^,]+") do
    names[#names + 1] = name
  end
  local pattern = "^" .. ('([^,"]*)'):rep(#names, ",") .. "$"
  local number = 1
  return names, function()
    local line = lines()
    if not line then return nil end
    number = number + 1
    local cells = { line:match(pattern) }
    if #cells ~= #names then
      error(("%s, line %d: expected %d cells without quotes"):format(path, number, #names), 0)
    end
    for index = 1, #names do
      if cells[index] == "" then cells[index] = nil end
    end
    return cells
  end
end

-- An iterator over a file's rows as tables of text by column name.
function data.records(path)
  local names, rows = data.read(path)
  return function()
    local cells = rows()
    if not cells then return nil end
    local record = {}
    for index, name in ipairs(names) do
      record[name] = cells[index]
    end
    return record
  end
end

-- Writes the first `limit` flights of `source`, `times` over, each with the next id. Returns their number.
local function add_ids(source, target, limit, times)
  local header = table.concat(flights.COLUMNS, ",")
  local file <close> = assert(io.open(target, "w"))
  assert(file:write(header, "\n"))
  local id = 0
  for _ = 1, times do
    local input <close> = assert(io.open(source))
    if "id," .. (input:read("l") or "") ~= header then
      error("the flights must have the header " .. table.concat(flights.COLUMNS, ",", 2), 0)
    end
    local last = id + limit
    for line in input:lines() do
      if id == last then break end
      id = id + 1
      assert(file:write(id, ",", line, "\n"))
    end
  end
  return id
end

-- Copies the keyed flights with text keys in random order, and with up to 100,000 pairs of a tail number and
-- a flight number. Returns { path, groups, checksum, means = the sum of the groups' mean delays }.
local function scatter(source, target)
  local file <close> = assert(io.open(target, "w"))
  assert(file:write(table.concat(flights.COLUMNS, ","), "\n"))
  local result = { path = target, groups = 0, checksum = 0, means = 0 }
  local sums, counts = {}, {}
  for flight in data.records(source) do
    local index = tonumber(flight.id)
    local group = index * GROUP_STRIDE % GROUPS
    flight.id = ("%016x"):format(flights.scatter(index))
    flight.tailnum, flight.flight = ("N%03d"):format(group % 1000), group // 1000
    result.groups = math.min(index, GROUPS)
    result.checksum = result.checksum + flights.group_checksum(flight.tailnum, flight.flight, 1)
    if flight.dep_delay then
      sums[group], counts[group] = (sums[group] or 0) + flight.dep_delay, (counts[group] or 0) + 1
    end
    local cells = {}
    for position, name in ipairs(flights.COLUMNS) do
      cells[position] = flight[name] or ""
    end
    assert(file:write(table.concat(cells, ","), "\n"))
  end
  for group, sum in pairs(sums) do
    result.means = result.means + sum / counts[group]
  end
  return result
end

-- Copies a file, unpacking it if it is compressed with xz.
local function import(source, target)
  if not os.execute(system.command { "xz", "-dcf", "--", source } .. " >" .. support.quote(target)) then
    error("cannot read " .. source, 0)
  end
end

local function import_all(file, directory)
  import(file, directory .. "/flights.csv")
  for _, name in ipairs { "airlines.csv", "airports.csv", "planes.csv", "weather.csv" } do
    local beside = (file:match("^.*/") or "") .. name
    local found = support.exists(beside) and beside or support.exists(beside .. ".xz") and beside .. ".xz"
    if found then import(found, directory .. "/" .. name) end
  end
end

-- Puts the flights of `file`, or invented ones, into `directory`, at most `limit` of them, `times` over.
-- Returns
--   path, count   the flights with their ids
--   joined        by table name, the path of each joined table that there is
--   tenfold()     the path of the same flights ten times over
--   scattered()   the same flights with text keys and many groups
function data.prepare(directory, file, limit, times)
  if file then
    import_all(file, directory)
  else
    generator.write(directory, limit or YEAR_OF_FLIGHTS)
  end
  limit = limit or math.maxinteger // 20

  local source = directory .. "/flights.csv"
  local dataset = { path = directory .. "/keyed.csv", joined = {} }
  dataset.count = add_ids(source, dataset.path, limit, times or 1)
  if dataset.count == 0 then error("there are no flights to load", 0) end
  for _, join in ipairs(flights.JOINS) do
    local path = ("%s/%s.csv"):format(directory, join.table)
    dataset.joined[join.table] = support.exists(path) and path or nil
  end
  function dataset.tenfold()
    local path = directory .. "/tenfold.csv"
    if not support.exists(path) then add_ids(source, path, limit, 10 * (times or 1)) end
    return path
  end

  local scattered
  function dataset.scattered()
    scattered = scattered or scatter(dataset.path, directory .. "/scattered.csv")
    return scattered
  end

  return dataset
end

return data
