---The default: merges a part that is a quarter dead with the parts that hold its kills, and four or more
---neighbouring open parts of like size. A row is thus rewritten a few times as its table grows.
local DEAD_SHARE = 0.25
local PARTS_PER_MERGE = 4
local LIKE_SIZE_RATIO = 3
local SMALL_BYTES = 64 * 1024 -- Parts below this size are all alike.

---@param open lamina.policy.Part[]
---@return integer[] ids of the parts that are a quarter dead, and of those that may hold their kills
local function wasteful(open)
  local ids = {}
  for _, part in ipairs(open) do
    local is_wasteful = part.dead_rows > 0 and part.dead_rows >= part.rows * DEAD_SHARE
    if is_wasteful or (#ids > 0 and part.kills ~= 0) then ids[#ids + 1] = part.id end
  end
  -- On its own a part would come out as it went in: its kills are still among the recent small commits.
  return #ids > 1 and ids or {}
end

---@param open lamina.policy.Part[]
---@param first integer
---@return integer[] ids of the parts from `first` on, for as long as they are of like size
local function run_from(open, first)
  local ids, smallest, largest = {}, math.huge, 0
  for index = first, #open do
    local bytes = math.max(open[index].bytes, SMALL_BYTES)
    smallest, largest = math.min(smallest, bytes), math.max(largest, bytes)
    if largest > smallest * LIKE_SIZE_RATIO then break end
    ids[#ids + 1] = open[index].id
  end
  return ids
end

---@param parts lamina.policy.Part[] oldest first
---@return integer[][] merges
return function(parts)
  local open = {}
  for _, part in ipairs(parts) do
    if part.open then open[#open + 1] = part end
  end

  local ids = wasteful(open)
  if #ids > 0 then return { ids } end

  local merges, first = {}, 1
  while first <= #open do
    local run = run_from(open, first)
    if #run >= PARTS_PER_MERGE then
      merges[#merges + 1] = run
      first = first + #run
    else
      first = first + 1
    end
  end
  return merges
end
