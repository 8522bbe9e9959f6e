---Changes columns, and renames or drops the table, only from Monday to Friday (in UTC).

---@param commit lamina.policy.Commit
---@param context lamina.policy.Context
return function(commit, context)
  local weekday = os.date("!*t", context.now).wday -- Sunday is 1.
  if weekday > 1 and weekday < 7 then return true end
  for _, operation in ipairs(commit.operations) do
    if operation.column or operation.kind:find("_table$") then
      return false, "the schema does not change at the weekend"
    end
  end
  return true
end
