---Reads a share such as "0.25" or "25%", and raises if `text` is not one.
---@param text string
---@return number share from 0 to 1
return function(text)
  local digits, percent = tostring(text):match("^%s*([%d.]+)%s*(%%?)%s*$")
  local share = digits and tonumber(percent == "" and digits or digits .. "e-2")
  if not share or share > 1 then
    error(("'%s' is not a share from 0 to 1, such as '0.25' or '25%%'"):format(text), 2)
  end
  return share
end
