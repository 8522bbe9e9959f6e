---Drops every version as soon as no reader uses it.

---@param versions lamina.policy.Version[] oldest first
---@return integer[] dropped
return function(versions)
  local dropped = {}
  for _, version in ipairs(versions) do
    if not version.latest and version.readers == 0 then
      dropped[#dropped + 1] = version.version
    end
  end
  return dropped
end
