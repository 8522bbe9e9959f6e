---Makes the four values of a generic `for` over something that holds a version. The version is released
---after the last item, or when the loop is left.
local Holder = require("lamina.holder")

---@generic T
---@param handle lamina.core.Handle? closing it releases everything that `step` uses
---@param step fun(): T?
---@param limit? integer
---@return fun(): T? iterator
---@return nil
---@return nil
---@return lamina.Holder
return function(handle, step, limit)
  local holder = Holder.new(handle)
  local left = limit or math.maxinteger
  if left == 0 then
    holder:close()
  end
  local function iterator()
    if not holder.handle then
      return nil
    end
    local item = step()
    left = left - 1
    if item == nil or left == 0 then
      holder:close()
    end
    return item
  end
  return iterator, nil, nil, holder
end
