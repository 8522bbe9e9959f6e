---Iterators over what the database holds.
local Guard = require("lamina.base.guard")

local iterate = {}

---Counts the iterators that have come to their end. If it grows while some function is called, that function
---was reading the database, and not an iterator that had been used up before.
iterate.endings = 0

---Counts the calls of iterators that had already said that they were at their end.
iterate.calls_in_vain = 0

---Makes the four values of a generic `for` over something that holds a version. The version is released
---after the last item, or when the loop is left.
---@generic T
---@param handle { close: function }? closing it releases everything that `step` uses
---@param step fun(): T?
---@param limit? integer
---@return fun(): T? iterator
---@return nil
---@return nil
---@return lamina.Guard
function iterate.over(handle, step, limit)
  local guard = Guard.new(handle --[[@as lamina.core.Handle?]])
  local left = limit or math.maxinteger
  if left == 0 then
    guard:close()
  end
  local used_up = false
  local function iterator()
    if not guard.handle then
      iterate.calls_in_vain, used_up = iterate.calls_in_vain + (used_up and 1 or 0), true
      return nil
    end
    local item = step()
    left = left - 1
    if item == nil or left == 0 then
      iterate.endings, used_up = iterate.endings + 1, item == nil
      guard:close()
    end
    return item
  end
  return iterator, nil, nil, guard
end

return iterate
