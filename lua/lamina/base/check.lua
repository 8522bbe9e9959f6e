---Checks of what callers pass in. Each raises `invalid` with a message that names the argument.
local errors = require("lamina.base.errors")

local check = {}

---Checks a value that is not nil, and returns it in the form that the library works with.
---@alias lamina.Checker fun(value: any, what: string): any

---@param value any
---@return string
local function show(value)
  if type(value) == "string" then
    return ("'%s'"):format(#value > 40 and value:sub(1, 40) .. "..." or value)
  elseif type(value) == "number" or type(value) == "boolean" or value == nil then
    return tostring(value)
  end
  return "a " .. type(value)
end

check.show = show

---@param value any
---@param what string
---@param expected string
function check.refuse(value, what, expected)
  errors.raise("invalid", "%s must be %s, not %s", what, expected, show(value))
end

---@param name string
---@param expected string
---@return lamina.Checker
local function of_type(name, expected)
  return function(value, what)
    if type(value) ~= name then
      check.refuse(value, what, expected)
    end
    return value
  end
end

check.boolean = of_type("boolean", "true or false")
check.string = of_type("string", "a string")
check.table = of_type("table", "a table")
check.callback = of_type("function", "a function")

---@type lamina.Checker
function check.any(value)
  return value
end

---@param least integer
---@param most? integer
---@return lamina.Checker
function check.integer(least, most)
  local expected = most and ("an integer from %d to %d"):format(least, most)
    or ("an integer, %d or more"):format(least)
  return function(value, what)
    local integer = type(value) == "number" and math.tointeger(value)
    if not integer or integer < least or (most and integer > most) then
      check.refuse(value, what, expected)
    end
    return integer
  end
end

check.count = check.integer(0)

---@param ... string
---@return lamina.Checker
function check.one_of(...)
  local choices = { ... }
  local expected = ("one of '%s'"):format(table.concat(choices, "', '"))
  return function(value, what)
    for _, choice in ipairs(choices) do
      if value == choice then
        return value
      end
    end
    check.refuse(value, what, expected)
  end
end

---Refuses a table with holes or named fields, of which a loop would silently see only a part.
---@param value any
---@param what string
---@return any[]
function check.array(value, what)
  check.table(value, what)
  local count = 0
  for _ in pairs(value) do
    count = count + 1
  end
  for index = 1, count do
    if value[index] == nil then
      errors.raise("invalid", "%s must be an array, without holes or named fields", what)
    end
  end
  return value
end

---@param item lamina.Checker
---@return lamina.Checker checker that returns a new array
function check.array_of(item)
  return function(value, what)
    local items, each = {}, "each of " .. what
    for index, element in ipairs(check.array(value, what)) do
      items[index] = item(element, each)
    end
    return items
  end
end

local strings = check.array_of(check.string)

---An array of strings, or one string in its place.
---@type lamina.Checker
function check.strings(value, what)
  return type(value) == "string" and { value } or strings(value, what)
end

---@param map table<string, any>
---@param what string
---@return string[] keys sorted, so that nothing depends on the order of `pairs`
function check.keys(map, what)
  local keys = {}
  for key in pairs(check.table(map, what)) do
    keys[#keys + 1] = check.string(key, "each name in " .. what)
  end
  table.sort(keys)
  return keys
end

---Adds up sets of known options.
---@param ... table<string, lamina.Checker>
---@return table<string, lamina.Checker>
function check.union(...)
  local union = {}
  for _, known in ipairs { ... } do
    for name, checker in pairs(known) do
      union[name] = checker
    end
  end
  return union
end

---@param options any nil or a table
---@param known table<string, lamina.Checker>
---@param call string
---@return table<string, any> checked a new table
function check.options(options, known, call)
  local checked = {}
  if options == nil then
    return checked
  elseif type(options) ~= "table" then
    check.refuse(options, "the options of " .. call, "a table")
  end
  for name, value in pairs(options) do
    local checker = known[name]
    if not checker then
      local names = table.concat(check.keys(known, call), ", ")
      errors.raise("invalid", "%s has no option %s; it takes %s", call, show(name), names)
    end
    checked[name] = checker(value, name)
  end
  return checked
end

---Makes every method of a finished class refuse a call like `db.tables()`, where `db:tables()` was meant.
---@param class table
---@param variable string what the manual calls an instance
function check.methods(class, variable)
  for name, method in pairs(class) do
    if type(method) == "function" and name ~= "new" and not name:find("^__") then
      class[name] = function(self, ...)
        if getmetatable(self) ~= class then
          errors.raise("invalid", "%s is a method: call it as %s:%s(...)", name, variable, name)
        end
        return method(self, ...)
      end
    end
  end
end

return check
