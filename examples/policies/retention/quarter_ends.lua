---Keeps the version that stood at the end of each quarter (in UTC), every commit whose message says
---"audit", and all of the current quarter.

---@param time number
---@return integer quarters since the year 0
local function quarter(time)
  local date = os.date("!*t", math.floor(time))
  return date.year * 4 + (date.month - 1) // 3
end

---@param versions lamina.policy.Version[] oldest first
---@param context lamina.policy.Context
---@return integer[] dropped
return function(versions, context)
  local dropped = {}
  for _, version in ipairs(versions) do
    if version.latest or quarter(version.time) >= quarter(context.now) then break end
    local ends_a_quarter = quarter(version.superseded_at) > quarter(version.time)
    local audited = (version.message or ""):lower():find("audit", 1, true)
    if not (ends_a_quarter or audited) then dropped[#dropped + 1] = version.version end
  end
  return dropped
end
