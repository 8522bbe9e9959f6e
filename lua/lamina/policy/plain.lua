---Copies what a policy hands over into plain data. Reading a table can run the policy's code, and one table
---or string may be in it many times, so the copy is made under the policy's budget and has a limit.
local MAX_DEPTH = 4
local MAX_TEXT_BYTES = 512 * 1024 * 1024

---@param value any
---@param what string
---@return any copy
return function(value, what)
  local bytes = 0
  local function copy(item, depth)
    local kind = type(item)
    if kind == "table" then
      if depth == MAX_DEPTH then error(what .. " is nested too deeply", 0) end
      local fields = {}
      for key, field in pairs(item) do
        fields[copy(key, depth + 1)] = copy(field, depth + 1)
      end
      return fields
    elseif kind == "string" then
      bytes = bytes + #item
      if bytes > MAX_TEXT_BYTES then error(what .. " has too much text", 0) end
    elseif kind == "function" then
      error(what .. " has a function in the place of a value", 0)
    end
    return item
  end
  return copy(value, 0)
end
