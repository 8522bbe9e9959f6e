---The default, and the setting for concurrent writers: rolls a write back only when it has been silent
---for `failed_writes.timeout`, or has waited for its publisher for `failed_writes.staged_timeout`.
local duration = require("lamina.policies.duration")

---@param text string?
---@param default number
---@return number
local function seconds(text, default)
  return text and duration.seconds(text) or default
end

---@param writes lamina.policy.Write[]
---@param context lamina.policy.Context
---@return integer[] ids to roll back
return function(writes, context)
  local timeout = seconds(context.properties["failed_writes.timeout"], 2 * 60)
  local staged_timeout = seconds(context.properties["failed_writes.staged_timeout"], 24 * 60 * 60)
  local failed = {}
  for _, write in ipairs(writes) do
    local silence = context.now - write.heartbeat_at
    if silence > (write.finished and staged_timeout or timeout) then
      failed[#failed + 1] = write.id
    end
  end
  return failed
end
