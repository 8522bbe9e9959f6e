---Exact sums of decimals, which rows hold as text such as "-3.50".
local decimal = {}

---@param text string
---@return integer sign
---@return string whole
---@return string fraction
local function split(text)
  local minus, whole, fraction = tostring(text):match("^(%-?)(%d+)%.?(%d*)$")
  if not whole then error(("'%s' is not a decimal"):format(text), 0) end
  return minus == "" and 1 or -1, whole, fraction
end

---@param places integer[] the sum in each decimal place, from the right
---@param sign integer
---@return string? digits of the total times `sign`, unless that is negative
local function carry_through(places, sign)
  local digits, carry = {}, 0
  for place, sum in ipairs(places) do
    digits[place], carry = (sign * sum + carry) % 10, (sign * sum + carry) // 10
  end
  return carry >= 0 and carry .. table.concat(digits):reverse() or nil
end

---@param left string
---@param right string
---@param factor integer of `right`
---@return string
local function combine(left, right, factor)
  local scale = math.max(#select(3, split(left)), #select(3, split(right)))
  local places = {}
  for index, text in ipairs { left, right } do
    local sign, whole, fraction = split(text)
    local digits = (whole .. fraction .. ("0"):rep(scale - #fraction)):reverse()
    for place = 1, #digits do
      places[place] = (places[place] or 0) + (index == 2 and factor or 1) * sign * (digits:byte(place) - 48)
    end
  end
  local positive = carry_through(places, 1)
  local digits = positive or assert(carry_through(places, -1))
  local whole = digits:sub(1, #digits - scale):match("^0*(%d+)$")
  return (positive and "" or "-") .. whole .. (scale > 0 and "." .. digits:sub(-scale) or "")
end

---@param left string
---@param right string
---@return string
function decimal.add(left, right)
  return combine(left, right, 1)
end

---@param left string
---@param right string
---@return string
function decimal.subtract(left, right)
  return combine(left, right, -1)
end

return decimal
