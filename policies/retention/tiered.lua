---Keeps the last version of each hour, day, week, month or year, as in
---`retention.keep = "24 hourly, 30 daily, 12 monthly"`.
---Only periods that have a version count, so a table that stands still loses nothing more.
local duration = require("lamina.policies.duration")

---Times in one period format alike. Periods are in UTC, and weeks start on Monday.
local FORMATS = { hourly = "!%F %H", daily = "!%F", weekly = "!%G %V", monthly = "!%Y %m", yearly = "!%Y" }

---@param versions lamina.policy.Version[] oldest first
---@param context lamina.policy.Context
---@return integer[] dropped
return function(versions, context)
  local keep = context.properties["retention.keep"]
  if not keep then error("set retention.keep to tiers such as '7 daily'") end

  local kept = {}
  for tier, wanted in pairs(duration.tiers(keep)) do
    local found, newer_period = 0, nil
    for index = #versions, 1, -1 do
      local period = os.date(FORMATS[tier], math.floor(versions[index].time))
      if period ~= newer_period then
        kept[index] = true
        found, newer_period = found + 1, period
        if found == wanted then break end
      end
    end
  end

  local dropped = {}
  for index, version in ipairs(versions) do
    if not kept[index] then dropped[#dropped + 1] = version.version end
  end
  return dropped
end
