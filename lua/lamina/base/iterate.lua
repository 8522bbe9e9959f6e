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
---@param step fun(handle: any, argument: any): T?
---@param limit? integer
---@param argument? any
---@return fun(): T? iterator
---@return nil
---@return nil
---@return lamina.Guard
function iterate.over(handle, step, limit, argument)
  -- The guard has all the state, since each further upvalue would be an allocation. `left` is false once
  -- the iterator has said that it is at its end.
  local guard = { handle = handle, step = step, left = limit or math.maxinteger, argument = argument }
  setmetatable(guard, Guard)
  if limit == 0 then
    Guard.close(guard)
  end
  local function iterator()
    if not guard.handle then
      iterate.calls_in_vain, guard.left = iterate.calls_in_vain + (guard.left and 0 or 1), false
      return nil
    end
    local item = guard.step(guard.handle, guard.argument)
    guard.left = item ~= nil and (guard.left or 1) - 1
    if item == nil or guard.left == 0 then
      iterate.endings = iterate.endings + 1
      Guard.close(guard)
    end
    return item
  end
  return iterator, nil, nil, guard
end

return iterate
