---Refuses a commit that shrinks the table by more than the share `commit.max_loss`.
local share = require("lamina.policies.share")

---@param commit lamina.policy.Commit
---@param context lamina.policy.Context
---@return boolean admitted
---@return string? reason
return function(commit, context)
  local lost = commit.deleted - commit.inserted
  -- Counting reads the whole table, after which any concurrent write is a conflict.
  if lost <= 0 then return true end
  local limit, rows = context.properties["commit.max_loss"] or "0.5", commit.before:count()
  if lost / rows <= share(limit) then return true end
  return false, ("%s would shrink from %d rows to %d, and commit.max_loss is %s")
    :format(context.table, rows, rows - lost, limit)
end
