---Keeps the table's newest `retention.keep` versions.

---@param versions lamina.policy.Version[] oldest first
---@param context lamina.policy.Context
---@return integer[] dropped
return function(versions, context)
  local keep = tonumber(context.properties["retention.keep"])
  if not keep or keep < 1 then
    error("set retention.keep to the number of versions to keep")
  end
  local dropped = {}
  for index = 1, #versions - keep do
    dropped[index] = versions[index].version
  end
  return dropped
end
