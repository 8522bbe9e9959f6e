---The tests that a scan takes over, with which the engine skips blocks and finds keys.
local exprs = require("lamina.sql.tree.exprs")
local types = require("lamina.sql.tree.types")

local scans = {}

---@class lamina.sql.Condition
---@field column lamina.sql.Expr
---@field test "eq"|"ne"|"lt"|"le"|"gt"|"ge"|"any_of"
---@field values lamina.sql.Expr[]
---@field null_matches? boolean
---@field original lamina.sql.Expr

local TESTS =
{ ["="] = "eq", is = "eq", ["<>"] = "ne", ["<"] = "lt", ["<="] = "le", [">"] = "gt", [">="] = "ge" }
local MIRRORED = { eq = "eq", ne = "ne", lt = "gt", le = "ge", gt = "lt", ge = "le" }

---The engine compares exact numbers whatever their types, so a cast that changes no value can go.
---@param value lamina.sql.Expr
---@param own lamina.sql.Columns
---@return lamina.sql.Expr? column of the table
local function stored_column(value, own)
  while value.kind == "cast" do
    local from, to = value[1].type, value.type
    local widens = from.precision and to.precision and from.scale <= to.scale
      and from.precision - from.scale <= to.precision - to.scale
    if from.code ~= to.code and not widens then
      return nil
    end
    value = value[1]
  end
  return own[value] and value.place > 0 and value or nil
end

---@param test lamina.sql.Expr
---@param own lamina.sql.Columns
---@return lamina.sql.Condition?
local function shape_of(test, own)
  local name = test.kind == "call" and test.name
  if name == "not" then
    local inner = shape_of(test[1], own)
    if inner and inner.test == "eq" then
      inner.test = "ne"
      return inner
    end
    return nil
  end
  local column = stored_column(name and test[1] or test, own)
  if not name then
    return column and { column = column, test = "eq", values = { exprs.constant(types.BOOLEAN, true) } }
  elseif name == "is_null" then
    local values = column and { exprs.constant(column.type) }
    return column and { column = column, test = "eq", values = values, null_matches = true }
  elseif name == "in" then
    return column and { column = column, test = "any_of", values = table.move(test, 2, #test, 1, {}) }
  elseif not TESTS[name] then
    return nil
  elseif column then
    return { column = column, test = TESTS[name], values = { test[2] }, null_matches = name == "is" }
  end
  column = stored_column(test[2], own)
  local mirrored = MIRRORED[TESTS[name]]
  return column and { column = column, test = mirrored, values = { test[1] }, null_matches = name == "is" }
end

---@param test lamina.sql.Expr
---@param own lamina.sql.Columns
---@return lamina.sql.Condition?
function scans.condition(test, own)
  local condition = shape_of(test, own)
  if not condition or exprs.reads_any(condition.values, own) or exprs.is_volatile(condition.values) then
    return nil
  end
  local type = condition.column.type
  -- For a float or a double, the engine would round the value first.
  if type.is_real and condition.values[1].type.code ~= type.code then
    return nil
  end
  condition.original = test
  return condition
end

---@param source lamina.sql.Source
---@param conditions lamina.sql.Condition[]
---@return integer? count of the keys that they list, if they fix each column of the key
function scans.keys_sought(source, conditions)
  local listed, count = {}, 1.0
  for _, condition in ipairs(conditions) do
    if condition.test == "eq" or condition.test == "any_of" then
      listed[condition.column.name] = #condition.values
    end
  end
  for _, name in ipairs(source.definition.key) do
    if not listed[name] then
      return nil
    end
    count = count * listed[name]
  end
  return #source.definition.key > 0 and count or nil
end

---A query that is only the engine's `get`, which needs neither a scan nor a run.
---@class lamina.sql.Lookup
---@field definition lamina.core.Definition
---@field key lamina.sql.Expr[] parameters and constants
---@field selected? string[] the table's column under each result column, unless they are all, as they are
---@field wanted string|false those as `get` takes them

---@param relation lamina.sql.Relation that has been improved
---@param names string[] of its columns, no two alike
---@return lamina.sql.Lookup?
function scans.lookup(relation, names)
  local scan, values = relation.plan, {}
  local definition = scan.keys_sought and not scan.source.node.point and scan.source.definition
  if not definition or #scan.conditions ~= #definition.key then
    return nil
  end
  for _, condition in ipairs(scan.conditions) do
    local value, type = condition.values[1], condition.column.type
    local is_plain = value.kind == "parameter" and value.number > 0
      or value.kind == "constant" and value.value ~= nil
    local fits = type.is_integer and value.type.is_integer or type == types.STRING and value.type == type
    if condition.test ~= "eq" or not (is_plain and fits) then
      return nil
    end
    values[condition.column.name] = value
  end
  local key, selected, is_selected, is_whole = {}, {}, {}, #names == #definition.columns
  for index, name in ipairs(definition.key) do
    key[index] = values[name]
  end
  for index, value in ipairs(relation.values) do
    if not (value.source and value.place > 0) then
      return nil
    end
    selected[index], is_whole = value.name, is_whole and value.name == names[index]
    is_selected[value.name] = true
  end
  if is_whole then
    return { definition = definition, key = key, wanted = false }
  end
  local wanted = {}
  for place, column in ipairs(definition.columns) do
    wanted[place] = is_selected[column.name] and "\1" or "\0"
  end
  return { definition = definition, key = key, selected = selected, wanted = table.concat(wanted) }
end

return scans
