---Drops no column or table unless the commit's message names a ticket, such as OPS-123.

---@param commit lamina.policy.Commit
return function(commit)
  for _, operation in ipairs(commit.operations) do
    local drops = operation.kind == "drop" or operation.kind == "drop_table"
    if drops and not (commit.message or ""):find("%u+%-%d+") then
      return false, "a drop needs a ticket in its message, such as OPS-123"
    end
  end
  return true
end
