---Keeps only the versions in which a balance was negative.

---@param versions lamina.policy.Version[]
return function(versions)
  local dropped = {}
  for _, version in ipairs(versions) do
    local accounts = version:table()
    if not accounts or accounts:count { where = { balance = { lt = 0 } } } == 0 then
      dropped[#dropped + 1] = version.version
    end
  end
  return dropped
end
