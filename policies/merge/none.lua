---The default: of two concurrent updates of one row, the second is a conflict.

---@return false
return function()
  return false
end
