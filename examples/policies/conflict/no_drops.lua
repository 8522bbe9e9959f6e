---Forbids dropping a column beside any other change to its table, even a delete or an added column, and
---leaves the rest to the default policy. A conflict policy is only asked about concurrent commits.
local hudi = require("lamina.policies.conflict.hudi")

---@param mine lamina.policy.Operation
---@param theirs lamina.policy.Operation committed first
---@param context lamina.policy.Context
---@return boolean admitted
---@return string? reason
return function(mine, theirs, context)
  if mine.kind == "drop" then
    return false, ("%s cannot be dropped while others are changing %s"):format(mine.column, context.table)
  end
  return hudi(mine, theirs)
end
