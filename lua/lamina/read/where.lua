---`where`: a table of conditions, which the engine tests, or a function of the row, which Lua calls.
local check = require("lamina.base.check")
local core = require("lamina.core")
local errors = require("lamina.base.errors")

---@alias lamina.Predicate fun(row: lamina.Row): any
---@alias lamina.Where table<string, any>|lamina.Predicate

local where = {}

local COMPARISONS = { eq = true, ne = true, lt = true, le = true, gt = true, ge = true }

local operands = check.array_of(check.any)

---@param column string
---@param test any
---@param operand any
---@return lamina.core.Condition
local function condition(column, test, operand)
  if test == "any_of" then
    return { column = column, test = test, values = operands(operand, "any_of") }
  elseif test == "is_null" then
    return { column = column, test = check.boolean(operand, test) and "eq" or "ne", values = { core.null } }
  elseif not COMPARISONS[test] then
    check.refuse(test, ("a test of '%s'"):format(column), "one of eq, ne, lt, le, gt, ge, any_of and is_null")
  end
  return { column = column, test = test, values = { operand } }
end

---@param value any
---@param what string
---@return lamina.core.Condition[]|lamina.Predicate
function where.check(value, what)
  if type(value) == "function" then
    return value
  elseif type(value) ~= "table" then
    check.refuse(value, what, "a table of conditions or a function")
  end
  local filter = { nil } -- With room for one.
  for column, tests in pairs(value) do
    check.string(column, "each name in where")
    if type(tests) ~= "table" then
      filter[#filter + 1] = { column = column, test = "eq", values = { tests } }
    elseif next(tests) == nil then
      -- `{ gt = x }` with a nil x must not come to mean every row.
      errors.raise("invalid", "the condition on '%s' is empty", column)
    else
      for test, operand in pairs(tests) do
        filter[#filter + 1] = condition(column, test, operand)
      end
    end
  end
  return filter
end

---@param source lamina.core.Table
---@param key any the key's values in order or by name, or its only value
---@return lamina.core.Condition[] filter that passes at most one row
function where.of_key(source, key)
  local definition, values, filter = source:definition(), {}, {}
  if #definition.key == 0 then
    errors.raise("invalid", "table '%s' has no primary key", definition.name)
  end
  local given = 0
  for at, value in pairs(type(key) == "table" and key or { key }) do
    local name = type(at) == "string" and definition.columns[source:column(at)].name or definition.key[at]
    values[name or at], given = value, given + 1
  end
  for index, name in ipairs(definition.key) do
    if values[name] == nil or values[name] == core.null then
      errors.raise("invalid", "a key cannot be nil, and this one has no value for '%s'", name)
    elseif type(values[name]) == "table" then
      errors.raise("invalid", "a key takes a value for '%s', not a table; for a condition, use where", name)
    end
    filter[index] = condition(name, "eq", values[name])
  end
  if given > #filter then
    local message = "the key of table '%s' is (%s), and %d values are given"
    errors.raise("invalid", message, definition.name, table.concat(definition.key, ", "), given)
  end
  return filter
end

---@param checked lamina.core.Condition[]|lamina.Predicate|nil
---@return lamina.core.Condition[]? filter
---@return lamina.Predicate? predicate
function where.split(checked)
  if type(checked) == "function" then
    return nil, checked
  end
  return checked, nil
end

---@param scan lamina.core.Scan
---@param nulls boolean?
---@param predicate? lamina.Predicate
---@return fun(): lamina.Row? iterator over those rows that pass the function, if there is one
function where.matches(scan, nulls, predicate)
  local next_row = scan.next
  return function()
    local row = next_row(scan, nulls)
    while predicate and row and not predicate(row) do
      row = next_row(scan, nulls)
    end
    return row
  end
end

---Scans every column, and after them the hidden columns among `extra`.
---@param source lamina.core.Table
---@param extra string[] names in their own spelling
---@param order_by? (string|string[])[]
---@param after? lamina.Row
---@return lamina.core.Scan
function where.scan_whole_rows(source, extra, order_by, after)
  local names, present = {}, {}
  for index, column in ipairs(source:definition().columns) do
    names[index], present[column.name] = column.name, true
  end
  for _, name in ipairs(extra) do
    if not present[name] then
      names[#names + 1] = name
    end
  end
  return source:scan(names, nil, order_by, after)
end

---For calls that run wholly in the engine: a function becomes the list of the row ids that pass it.
---@param source lamina.core.Table
---@param checked lamina.core.Condition[]|lamina.Predicate|nil
---@param nulls boolean?
---@return lamina.core.Condition[]?
function where.as_filter(source, checked, nulls)
  local filter, predicate = where.split(checked)
  if not predicate then
    return filter
  end
  local scan <close> = where.scan_whole_rows(source, { "ROW__ID" })
  local ids = {}
  for row in where.matches(scan, nulls) do
    local id = row.ROW__ID
    row.ROW__ID = nil
    if predicate(row) then
      ids[#ids + 1] = id
    end
  end
  return { { column = "ROW__ID", test = "any_of", values = ids } }
end

return where
