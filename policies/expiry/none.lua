---The default: no row expires.

---@return nil
return function()
  return nil
end
