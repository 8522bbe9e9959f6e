---Makes the four values of a generic `for` over something that holds a version. The version is released
---after the last item, or when the loop is left.
local Guard = require("lamina.guard")

---@generic T
---@param handle lamina.core.Handle? closing it releases everything that `step` uses
---@param step fun(): T?
---@param limit? integer
---@return fun(): T? iterator
---@return nil
---@return nil
---@return lamina.Guard
return function(handle, step, limit)
  local guard = Guard.new(handle)
  local left = limit or math.maxinteger
  if left == 0 then
    guard:close()
  end
  local function iterator()
    if not guard.handle then
      return nil
    end
    local item = step()
    left = left - 1
    if item == nil or left == 0 then
      guard:close()
    end
    return item
  end
  return iterator, nil, nil, guard
end
