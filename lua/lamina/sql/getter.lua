---`SELECT columns FROM t WHERE key = ?` is the engine's `get`, which is quicker than the way through SQLite.
local criteria = require("lamina.sql.criteria")
local nodes = require("lamina.sql.nodes")

---@class lamina.sql.Getter
---@field private definition lamina.core.Definition
---@field private key { parameter: integer, fits: fun(value: any): boolean }[]
---@field private selected? table<string, string> the table's column under each result column, unless `*`
local Getter = {}
Getter.__index = Getter

local function is_integer(value)
  return math.type(value) == "integer"
end

local function is_text(value)
  return type(value) == "string" and utf8.len(value) ~= nil
end

-- Any other value is compared by SQLite's rules.
local FITS = { int = is_integer, bigint = is_integer, string = is_text }

---@param columns lamina.sql.Columns
---@param items lamina.sql.Fragment[]
---@param names string[] of the result columns
---@return table<string, string>? selected nil unless each item is a column
local function selected_columns(columns, items, names)
  local selected = {}
  for index, item in ipairs(items) do
    local has_alias = nodes.key(item[#item - 1]) == "AS"
    local place = criteria.whole_column(columns, item, has_alias and #item - 2 or #item)
    if not place then
      return nil
    end
    selected[names[index]] = columns[place].name
  end
  return selected
end

---@param columns lamina.sql.Columns
---@param key_names string[]
---@param where lamina.sql.Fragment?
---@return table[]? key nil unless `where` equates each of its columns with a parameter, and says no more
local function key_parameters(columns, key_names, where)
  local conditions, parameters, key = criteria.read(columns, where) or {}, {}, {}
  for _, criterion in ipairs(conditions) do
    parameters[criterion.column] = criterion.comparison == "=" and criterion.operands[1][1].number
  end
  for index, name in ipairs(key_names) do
    local place = columns.places[name:lower()]
    key[index] = { parameter = parameters[place], fits = FITS[columns[place].type] }
    if not (key[index].parameter and key[index].fits) then
      return nil
    end
  end
  return #key > 0 and #key == #conditions and key or nil
end

---@param shape lamina.sql.Shape of a query that SQLite has accepted
---@param source lamina.sql.Source its only one
---@param names string[] of its result columns
---@return lamina.sql.Getter?
function Getter.recognise(shape, source, names)
  local clauses, definition = shape.clauses, source.definition
  local reads_latest = shape.alias and not source.node.point
  if not reads_latest or clauses.GROUP or clauses.HAVING or clauses.ORDER or clauses.LIMIT then
    return nil
  end
  local columns = criteria.columns_of(definition)
  local selects_all = #clauses.SELECT == 1 and clauses.SELECT[1].key == "*"
  local selected = selected_columns(columns, shape.items, names)
  local key = (selects_all or selected) and key_parameters(columns, definition.key, clauses.WHERE)
  return key and setmetatable({ definition = definition, key = key, selected = selected }, Getter) or nil
end

---@param reader lamina.core.Db|lamina.core.Txn
---@param arguments table<integer, lamina.Value>
---@return lamina.Row|false|nil row false if the arguments or the table are not what it was made for
function Getter:get(reader, arguments)
  local key, values = self.key, { nil }
  for index = 1, #key do
    values[index] = arguments[key[index].parameter]
    if not key[index].fits(values[index]) then
      return false
    end
  end
  local row = reader:get(self.definition, false, table.unpack(values))
  if not (row and self.selected) then
    return row
  end
  local narrowed = {}
  for name, column in pairs(self.selected) do
    narrowed[name] = row[column]
  end
  return narrowed
end

return Getter
