---Finds what a mistyped name was meant to be.
local spelling = {}

---How many bytes must be added, removed, replaced or swapped to turn one text into the other.
---@param a string
---@param b string
---@return integer
local function edit_distance(a, b)
  local distances = {}
  for i = 0, #a do
    distances[i] = {}
    for j = 0, #b do
      local best = math.max(i, j)
      if i > 0 and j > 0 then
        local replaced = distances[i - 1][j - 1] + (a:byte(i) == b:byte(j) and 0 or 1)
        best = math.min(replaced, distances[i - 1][j] + 1, distances[i][j - 1] + 1)
      end
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        best = math.min(best, distances[i - 2][j - 2] + 1)
      end
      distances[i][j] = best
    end
  end
  return distances[#a][#b]
end

---@param name string
---@param known string[]
---@return string? nearest within two slips, whatever the case; nil if none is
function spelling.nearest(name, known)
  local best, allowed = nil, math.min(2, #name // 3)
  for _, candidate in ipairs(known) do
    local may_be_near = math.abs(#candidate - #name) <= allowed
    local distance = may_be_near and edit_distance(name:lower(), candidate:lower()) or math.maxinteger
    if distance <= allowed then
      best, allowed = candidate, distance
    end
  end
  return best
end

return spelling
