---Every order names a customer who exists. Set it on both `orders` and `customers`.

---@param commit lamina.policy.Commit
---@param context lamina.policy.Context
return function(commit, context)
  for _, operation in ipairs(commit.operations) do
    if operation.kind:find("^rename") then return false, "the rule depends on these names" end
  end
  local orders, customers = commit:table("orders"), commit:table("customers")
  for change in commit:changes() do
    local id = context.table == "orders" and change.after and change.after.customer
      or context.table == "customers" and change.before and change.before.id
    local missing = id and not (customers and customers:get(id))
    if missing and orders and orders:count { where = { customer = id } } > 0 then
      return false, ("an order would name customer %s, who does not exist"):format(id)
    end
  end
  return true
end
