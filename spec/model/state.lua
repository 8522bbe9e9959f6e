-- One version of one table, as plain Lua tables.
--
--   state   { columns, indexes, rows }: `rows` maps each value of the column `id`, unique even without a key,
--           to a record
--   column  { id, name, type, types, default, comment, fixed }: `types` is its chain, `default` has the
--           first of them, and DDL leaves `fixed` columns alone. Never changed once made. It may be
--           `not_null`, have a `later` default as { value, type }, or be `checked`: see state.violation.
--           The automatic column, if there is one, is called `number`.
--   index   { name, columns, unique }, with the ids of the columns. Never changed once made.
--   record  { identity, version, cells, types }: one version of a row. `cells` and `types` go by column
--           id. `identity` is shared by all versions of the row, and learns the engine's row id.
local lamina = require("lamina")
local values = require("spec.model.values")

local state = {}

function state.copy(map)
  local copy = {}
  for key, value in pairs(map) do
    copy[key] = value
  end
  return copy
end

function state.find(columns, id)
  for index, column in ipairs(columns) do
    if column.id == id then
      return column, index
    end
  end
end

function state.types(columns)
  local types = {}
  for _, column in ipairs(columns) do
    types[column.id] = column.type
  end
  return types
end

function state.same_columns(a, b)
  for index = 1, math.max(#a.columns, #b.columns) do
    if values.show(a.columns[index]) ~= values.show(b.columns[index]) then
      return false
    end
  end
  return values.show(a.indexes or {}) == values.show(b.indexes or {})
end

function state.names(current, index)
  local names = {}
  for place, id in ipairs(index.columns) do
    names[place] = state.find(current.columns, id).name
  end
  return names
end

-- The ids of the rows in order, since `pairs` would make a seed's history differ from run to run.
function state.ids(rows)
  local ids = {}
  for id in pairs(rows) do
    ids[#ids + 1] = id
  end
  table.sort(ids)
  return ids
end

local function convert_along(chain, type, value)
  for start, link in ipairs(chain) do
    if link == type then
      for step = start + 1, #chain do
        value = values.convert(value, chain[step])
      end
      return value
    end
  end
  return values.ANY -- Written under a wider type, which a restore has since taken back.
end

function state.default(column)
  return convert_along(column.types, column.types[1], column.default)
end

-- What a new row gets. Rows that were stored without the column keep the first default.
function state.present_default(column)
  if column.later then
    return convert_along(column.types, column.later.type, column.later.value)
  end
  return state.default(column)
end

function state.cell(record, column)
  local type = record.types[column.id]
  if type == column.type then
    return record.cells[column.id]
  elseif type == nil then
    return state.default(column)
  end
  return convert_along(column.types, type, record.cells[column.id])
end

-- The record as a row by column name.
function state.row(record, columns)
  local row = {}
  for _, column in ipairs(columns) do
    row[column.name] = state.cell(record, column)
  end
  return row
end

-- The same as a program reads it.
function state.read(record, columns)
  local row = {}
  for _, column in ipairs(columns) do
    row[column.name] = values.in_lua(state.cell(record, column), column.type)
  end
  return row
end

-- The name of a unique index in which two rows have the same values, if there is one.
function state.duplicate(current)
  for _, index in ipairs(current.indexes) do
    local seen = {}
    for _, record in pairs(index.unique and current.rows or {}) do
      local key = ""
      for _, id in ipairs(index.columns) do
        local value = state.cell(record, (state.find(current.columns, id)))
        key = key and value ~= nil and ("%s %q"):format(key, tostring(value))
      end
      if seen[key] then
        return index.name
      end
      seen[key or {}] = true
    end
  end
end

state.CHECK = "%s IS NULL OR id %% 13 <> 0"

-- Words of the message about a rule that some row breaks, if one does.
function state.violation(current)
  for _, column in ipairs(current.columns) do
    for id, record in pairs((column.not_null or column.checked) and current.rows or {}) do
      local is_null = state.cell(record, column) == nil
      if is_null and column.not_null or not is_null and column.checked and id % 13 == 0 then
        return "of table"
      end
    end
  end
  return state.duplicate(current) and "unique index"
end

function state.equal(a, b, columns)
  for _, column in ipairs(columns) do
    if state.cell(a, column) ~= state.cell(b, column) then
      return false
    end
  end
  return true
end

-- What turns one map of rows into another: an array of { op, id, identity, before, after }.
function state.changes(old, new)
  local changes = {}
  local function add(op, id, before, after)
    local identity = (before or after).identity
    changes[#changes + 1] = { op = op, id = id, identity = identity, before = before, after = after }
  end
  for id, before in pairs(old) do
    local after = new[id]
    if not after or after.identity ~= before.identity then
      add("delete", id, before, nil)
    elseif after ~= before then
      add("update", id, before, after)
    end
  end
  for id, after in pairs(new) do
    if not old[id] or old[id].identity ~= after.identity then
      add("insert", id, nil, after)
    end
  end
  return changes
end

local comparisons = {
  eq = function(a, b) return a == b end,
  ne = function(a, b) return a ~= b end,
  lt = function(a, b) return a < b end,
  le = function(a, b) return a <= b end,
  gt = function(a, b) return a > b end,
  ge = function(a, b) return a >= b end,
}

local function holds(test, operand, value, type)
  if test == "is_null" then
    return (value == nil) == operand
  elseif test == "any_of" then
    for _, choice in ipairs(operand) do
      if choice == value or (choice == lamina.null and value == nil) then
        return true
      end
    end
    return false
  end
  return value ~= nil and comparisons[test](values.rank(value, type), values.rank(operand, type))
end

function state.matches(record, columns, where)
  for _, column in ipairs(columns) do
    local tests = where[column.name]
    if tests then
      for test, operand in pairs(tests) do
        if not holds(test, operand, state.cell(record, column), column.type) then
          return false
        end
      end
    end
  end
  return true
end

-- The rows that match, by id.
function state.select(current, where)
  local rows = {}
  for id, record in pairs(current.rows) do
    if state.matches(record, current.columns, where) then
      rows[id] = record
    end
  end
  return rows
end

local function random_tests(column)
  local test = values.pick { "eq", "ne", "lt", "le", "gt", "ge", "any_of", "is_null" }
  if test == "is_null" then
    return { is_null = values.chance(0.5) }
  elseif test == "any_of" then
    local last = values.chance(0.3) and lamina.null or values.random(column.type)
    return { any_of = { values.random(column.type), values.random(column.type), last } }
  end
  return { [test] = values.random(column.type) }
end

-- A `where` for about `size` neighbouring rows, or for a value of some column, or both.
function state.random_where(current, size)
  local where = {}
  local column = values.pick(current.columns)
  if column.name == "p" then
    where.p = { eq = values.pick { "a", "b", "c" } }
  elseif not column.fixed and values.chance(0.6) then
    where[column.name] = random_tests(column)
  end
  if not next(where) or values.chance(0.7) then
    local ids = state.ids(current.rows)
    local first = math.random(math.max(#ids - size // 2, 1))
    local low, high = ids[first] or 0, ids[math.min(first + size - 1, #ids)] or 0
    where.id = size <= 2 and { any_of = { low, high } } or { ge = low, le = high }
  end
  return where
end

return state
