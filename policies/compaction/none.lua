---Merges nothing. The engine still merges what it must to keep the number of parts bounded.

---@return integer[][] merges
return function()
  return {}
end
