---Keeps the column `stock` from going below zero.

---@param commit lamina.policy.Commit
return function(commit)
  for change in commit:changes() do
    local item = change.after
    if item and item.stock and item.stock < 0 then
      return false, ("item %s would have a stock of %s"):format(item.id, item.stock)
    end
  end
  return true
end
