---Lets no change to a column commit beside anything else on its table.
local DDL = { add = true, rename = true, change_type = true, change_comment = true, drop = true }

---@param mine lamina.policy.Operation
---@param theirs lamina.policy.Operation committed first
---@return boolean admitted
---@return string? reason
return function(mine, theirs)
  if DDL[mine.kind] or DDL[theirs.kind] then
    return false, "the strict policy lets no schema change commit beside another change"
  end
  return true
end
