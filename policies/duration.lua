---Reads the spans of time that table properties hold.
local duration = {}

local SECONDS_IN = {
  millisecond = 0.001,
  second = 1,
  minute = 60,
  hour = 60 * 60,
  day = 24 * 60 * 60,
  week = 7 * 24 * 60 * 60,
  month = 31 * 24 * 60 * 60, -- The longest month and year, so that nothing is dropped early.
  year = 366 * 24 * 60 * 60,
}

local ABBREVIATIONS = {
  ms = "millisecond",
  s = "second",
  sec = "second",
  min = "minute",
  h = "hour",
  hr = "hour",
  d = "day",
  w = "week",
}

local PERIODS = { hourly = true, daily = true, weekly = true, monthly = true, yearly = true }

---Reads a span such as "7 days", "1.5 hours" or "30s", and raises if `text` is not one.
---@param text string
---@return number seconds
function duration.seconds(text)
  local digits, word = tostring(text):lower():match("^%s*([%d.]+)%s*(%a+)%s*$")
  local amount = digits and tonumber(digits)
  local singular = word and (word:match("^(%a%a+)s$") or word)
  local unit = SECONDS_IN[ABBREVIATIONS[singular] or singular]
  if not (amount and unit) then
    error(("'%s' is not a duration such as '90 seconds', '12 hours' or '7 days'"):format(text), 2)
  end
  return (amount + 0.0) * unit -- A float cannot wrap around.
end

---Reads a list such as "24 hourly, 30 daily", and raises if `text` is not one.
---@param text string
---@return table<string, integer> counts by period
function duration.tiers(text)
  local counts = {}
  for tier in (tostring(text):lower() .. ","):gmatch("([^,]*),") do
    local digits, period = tier:match("^%s*(%d+)%s*(%a+)%s*$")
    local count = digits and math.tointeger(tonumber(digits))
    if not (count and count > 0 and PERIODS[period]) or counts[period] then
      error(("'%s' is not a list of tiers such as '24 hourly, 30 daily, 12 monthly'"):format(text), 2)
    end
    counts[period] = count
  end
  return counts
end

return duration
