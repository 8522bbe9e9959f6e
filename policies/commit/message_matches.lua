---Wants the Lua pattern `commit.message_pattern` in every commit's message; by default, any text.

---@param commit lamina.policy.Commit
---@param context lamina.policy.Context
---@return boolean admitted
---@return string? reason
return function(commit, context)
  local pattern = context.properties["commit.message_pattern"]
  if commit.message and commit.message:find(pattern or "%S") then return true end
  return false, "the commit needs a message" .. (pattern and (" that matches '%s'"):format(pattern) or "")
end
