---Lets two updates of one row both stand if they change different columns. Equal changes to one column are
---a conflict too, since each may be an increment.

---@param left any
---@param right any
---@return boolean
local function same(left, right)
  return left == right or (left ~= left and right ~= right) -- NaN is not equal to itself.
end

---@param base lamina.Row
---@param mine lamina.Row
---@param theirs lamina.Row committed first
---@return lamina.Row|false merged
return function(base, mine, theirs)
  local merged = {}
  for _, row in ipairs { base, mine, theirs } do -- A row has no field for a NULL.
    for column in pairs(row) do
      if same(mine[column], base[column]) then
        merged[column] = theirs[column]
      elseif same(theirs[column], base[column]) then
        merged[column] = mine[column]
      else
        return false
      end
    end
  end
  return merged
end
