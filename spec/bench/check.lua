-- Compares an engine's answers with the model's. A wrong one ends the benchmark.
local flights = require("spec.bench.flights")

local check = {}

local function wrong(what, actual, expected)
  error(("wrong answer: %s is %s, expected %s"):format(what, actual, expected), 0)
end

function check.equal(what, actual, expected)
  if actual ~= expected then wrong(what, actual, expected) end
end

-- `rows` are { label, n, mean }; `groups` come from the model.
function check.groups(rows, groups)
  local seen = {}
  for _, row in ipairs(rows) do
    local group = not seen[row.label] and groups[row.label] or wrong("a group", row.label, "no such group")
    seen[row.label] = true
    check.equal("the count of " .. row.label, row.n, group.n)
    local mean = group.known > 0 and group.sum / group.known or nil
    local near = mean and row.mean and math.abs(row.mean - mean) < 1e-9
    if not near then check.equal("the mean of " .. row.label, row.mean, mean) end
  end
  for label, group in pairs(groups) do
    if not seen[label] then wrong("the count of " .. label, "missing", group.n) end
  end
end

-- Engines spell a time in UTC with or without the "T" and the zone.
local function plain(name, value)
  return name == "time_hour" and value and value:sub(1, 19):gsub("T", " ") or value
end

function check.flight(row, expected)
  if not row then wrong("flight " .. expected.id, "missing", "a row") end
  for _, name in ipairs(flights.COLUMNS) do
    local what = ("%s of flight %d"):format(name, expected.id)
    check.equal(what, plain(name, row[name]), plain(name, expected[name]))
  end
end

return check
