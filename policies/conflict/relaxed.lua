---Admits everything, so a long load survives a rename, a widening or a drop.
---The engine still refuses a commit that it cannot rebase onto the current schema.

---@return boolean admitted
return function()
  return true
end
