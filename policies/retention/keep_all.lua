---The default: keeps every version.

---@return integer[] dropped
return function()
  return {}
end
