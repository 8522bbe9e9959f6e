---Makes a read-only array whose elements are read when they are asked for.
---@generic T
---@param read fun(index: integer): T?
---@param count fun(): integer
---@return T[]
return function(read, count)
  local in_use = setmetatable({}, { __mode = "v" }) -- While an element is held, it keeps its identity.
  local behaviour = { __len = count, __pairs = ipairs, __metatable = false }

  function behaviour.__index(_, key)
    local index = type(key) == "number" and math.tointeger(key)
    if not index or index < 1 then return nil end
    local element = in_use[index] or read(index)
    in_use[index] = element
    return element
  end

  function behaviour.__newindex()
    error("the list is read-only: copy what you want to change", 2)
  end

  return setmetatable({}, behaviour)
end
