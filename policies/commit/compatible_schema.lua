---Keeps the programs that read a table working: no column or table is dropped, renamed or retyped.
local BREAKING = {
  drop = "dropped",
  rename = "renamed",
  change_type = "retyped",
  drop_table = "dropped",
  rename_table = "renamed",
}

---@param commit lamina.policy.Commit
---@param context lamina.policy.Context
---@return boolean admitted
---@return string? reason
return function(commit, context)
  for _, operation in ipairs(commit.operations) do
    if BREAKING[operation.kind] then
      local subject = operation.column and "column " .. operation.column or "table " .. context.table
      return false, ("%s cannot be %s"):format(subject, BREAKING[operation.kind])
    end
  end
  return true
end
