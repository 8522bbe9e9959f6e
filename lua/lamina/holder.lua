---Closes a handle at the end of a block, unless the block has given it away by then. It lets a function that
---returns a handle clean up if it fails halfway.

---@class lamina.Holder
---@field handle? lamina.core.Handle
local Holder = {}
Holder.__index = Holder

---@param handle? lamina.core.Handle
---@return lamina.Holder
function Holder.new(handle)
  return setmetatable({ handle = handle }, Holder)
end

---@return lamina.core.Handle? handle which is now the caller's to close
function Holder:give_away()
  local handle = self.handle
  self.handle = nil
  return handle
end

function Holder:close()
  local handle = self:give_away()
  if handle then
    handle:close()
  end
end

Holder.__close = Holder.close

return Holder
