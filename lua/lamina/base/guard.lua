---Closes a handle at the end of a block, unless the block has given it away by then. It lets a function that
---returns a handle clean up if it fails halfway.

---@class lamina.Guard
---@field handle? lamina.core.Handle
local Guard = {}
Guard.__index = Guard

---@param handle? lamina.core.Handle
---@return lamina.Guard
function Guard.new(handle)
  return setmetatable({ handle = handle }, Guard)
end

---@return lamina.core.Handle? handle which is now the caller's to close
function Guard:give_away()
  local handle = self.handle
  self.handle = nil
  return handle
end

function Guard:close()
  local handle = self.handle
  if handle then
    self.handle = nil
    handle:close()
  end
end

Guard.__close = Guard.close

return Guard
