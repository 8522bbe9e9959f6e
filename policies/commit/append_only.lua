---Admits new rows, and no change to those that are there.

---@param commit lamina.policy.Commit
---@param context lamina.policy.Context
---@return boolean admitted
---@return string? reason
return function(commit, context)
  for _, operation in ipairs(commit.operations) do
    if operation.kind == "drop_table" then
      return false, ("%s is append-only, and cannot be dropped"):format(context.table)
    elseif operation.kind == "erase" then
      return false, ("%s is append-only, and none of its rows can be erased"):format(context.table)
    end
  end
  if commit.updated == 0 and commit.deleted == 0 then return true end
  return false, ("%s is append-only, but this commit updates %d and deletes %d of its rows")
    :format(context.table, commit.updated, commit.deleted)
end
