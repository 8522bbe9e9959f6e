---Assumes a single writer: a commit rolls back every other unfinished write on its table.
local lazy = require("lamina.policies.failed_writes.lazy")

---@param writes lamina.policy.Write[]
---@param context lamina.policy.Context
---@return integer[] ids to roll back
return function(writes, context)
  -- A cleaning cannot tell the one writer from a leftover, except by its heartbeat.
  if context.event ~= "commit" then return lazy(writes, context) end
  local failed = {}
  for index, write in ipairs(writes) do
    failed[index] = write.id
  end
  return failed
end
