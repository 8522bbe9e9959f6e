---Writes the rows of an ON CONFLICT DO NOTHING, but for those that repeat a key of the same statement.
---Whether a row is dropped depends on which of those before it were, so no join can tell.
local core = require("lamina.core")

local distinct = {}

-- The first keys stay in a Lua table, which spares most statements the cost of opening a set that spills.
local MOST_HELD_BYTES = 4 << 20
local BYTES_PER_KEY = 64

---@class lamina.sql.SeenKeys
---@field private held table<string, true>
---@field private bytes integer
---@field private spilled? lamina.core.KeySet
local Seen = {}
Seen.__index = Seen

---@param key string
---@return boolean
function Seen:has(key)
  return self.held[key] or self.spilled ~= nil and self.spilled:has(key)
end

---@param key string that it lacks
function Seen:add(key)
  self.bytes = self.bytes + #key + BYTES_PER_KEY
  if self.bytes <= MOST_HELD_BYTES then
    self.held[key] = true
  else
    self.spilled = self.spilled or core.sql.key_set()
    self.spilled:add(key)
  end
end

function Seen:__close()
  local _ <close> = self.spilled
end

---@param row lamina.Row
---@param names string[]
---@param number integer of the constraint
---@param places integer[] of its columns
---@return string? # equal for equal values; nil if one is NULL, which equals nothing
local function key_of(row, names, number, places)
  local texts = { tostring(number) }
  for index, place in ipairs(places) do
    local value = row[names[place]]
    if value == core.null then
      return nil
    end
    texts[index + 1] = ("%q"):format(value == 0 and 0 or value)
  end
  return table.concat(texts, ",")
end

---@param run lamina.core.Run
---@param write lamina.core.Write
---@param insert lamina.sql.Insert the run's only root, which has every column
function distinct.write(run, write, insert)
  local seen <close>, names = setmetatable({ held = {}, bytes = 0 }, Seen), {}
  for place, column in ipairs(insert.targets) do
    names[place] = column.name
  end
  for row in function() return run:next(names, true) end do
    local keys, is_new = {}, true
    for number, places in ipairs(insert.distinct) do
      local key = key_of(row, names, number, places)
      keys[#keys + 1], is_new = key, is_new and not (key and seen:has(key))
    end
    if is_new then
      for _, key in ipairs(keys) do
        seen:add(key)
      end
      write:row(row)
    end
  end
end

return distinct
