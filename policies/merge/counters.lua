---As `columns`, but the columns that `merge.counters` lists take both differences.
local columns = require("lamina.policies.merge.columns")
local decimal = require("lamina.policies.decimal")

---@param base any
---@param mine any
---@param theirs any
---@return any sum nil if it wraps around
local function add_both(base, mine, theirs)
  if type(base) == "string" then return decimal.add(theirs, decimal.subtract(mine, base)) end
  local sum = theirs + (mine - base)
  return math.abs(theirs + 0.0 + mine - base - sum) < 2 ^ 63 and sum or nil
end

---@param base lamina.Row
---@param mine lamina.Row
---@param theirs lamina.Row committed first
---@param context lamina.policy.Context
---@return lamina.Row|false merged
return function(base, mine, theirs, context)
  local counts, sums = {}, {}
  for name in (context.properties["merge.counters"] or ""):lower():gmatch("[^,]+") do
    counts[name:match("^%s*(.*%S)") or ""] = true
  end
  for column, start in pairs(base) do
    local left, right = mine[column], theirs[column]
    if counts[column:lower()] and left and right and left ~= start and right ~= start then
      sums[column] = add_both(start, left, right)
      if sums[column] then mine[column] = start end
    end
  end
  local merged = columns(base, mine, theirs)
  for column, sum in pairs(merged and sums or {}) do
    merged[column] = sum
  end
  return merged
end
