---Checks the form of a policy's answer, and returns a plain copy. This runs under the policy's budget,
---because even reading a table can run the policy's code.
local plain = require("lamina.policy.plain")

local answers = {}

local MAX_REASON_BYTES = 1000

---@param value any
---@return string
local function describe(value)
  if type(value) == "string" then
    return string.format("the text %q", string.sub(value, 1, 40))
  end
  if type(value) == "number" or type(value) == "boolean" or value == nil then
    return tostring(value)
  end
  return "a " .. type(value)
end

---@param value any
---@param expected string
local function refuse(value, expected)
  error(string.format("answered with %s instead of %s", describe(value), expected), 0)
end

---@generic T
---@param value any
---@param expected string
---@param read_element fun(element: any): T
---@return T[]
local function read_array(value, expected, read_element)
  if type(value) ~= "table" then refuse(value, expected) end
  local elements, count = {}, 0
  for index, element in ipairs(value) do
    elements[index] = read_element(element)
  end
  for _ in pairs(value) do
    count = count + 1
  end
  if count ~= #elements then
    error("answered with a table with holes or names instead of " .. expected, 0)
  end
  return elements
end

---@param noun string
---@return fun(value: any): integer[]
local function numbers(noun)
  local function read_number(value)
    return type(value) == "number" and math.tointeger(value) or refuse(value, "a " .. noun)
  end
  local expected = "an array of " .. noun .. "s"
  return function(value)
    return read_array(value, expected, read_number)
  end
end

answers.retention = numbers("version number")
answers.failed_writes = numbers("write id")

---@param merges any
---@return integer[][]
function answers.compaction(merges)
  return read_array(merges, "arrays of part ids", numbers("part id"))
end

---@param admitted any
---@param reason any
---@return boolean admitted
---@return string? reason
function answers.conflict(admitted, reason)
  if type(admitted) ~= "boolean" then refuse(admitted, "true or false") end
  if admitted or reason == nil then return admitted end
  if type(reason) ~= "string" then refuse(reason, "a message") end
  return false, string.sub(reason, 1, MAX_REASON_BYTES)
end

answers.commit = answers.conflict

---@param row any
---@return lamina.Row|false
function answers.merge(row)
  if row ~= false and type(row) ~= "table" then refuse(row, "a row or false") end
  return plain(row, "the row")
end

---@param where any
---@return table?
function answers.expiry(where)
  if where ~= nil and type(where) ~= "table" then refuse(where, "a where or nil") end
  local conditions = plain(where, "where")
  -- `{ at = x }` with a nil x must not come to mean every row.
  if conditions and next(conditions) == nil then error("answered with an empty where", 0) end
  return conditions
end

return answers
