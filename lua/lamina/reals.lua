---Doubles as text.
local reals = {}

---@param real number finite
---@return string # the fewest digits that read back exactly, and never as an integer
function reals.shortest(real)
  local text
  for digits = 15, 17 do
    text = ("%." .. digits .. "g"):format(real)
    if tonumber(text) == real then
      break
    end
  end
  return text:find("[.e]") and text or text .. ".0"
end

return reals
