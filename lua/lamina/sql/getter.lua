---`SELECT * FROM t WHERE key = ?` is the engine's `get`, in half the time that the way through SQLite takes.
local criteria = require("lamina.sql.criteria")

---@class lamina.sql.Getter
---@field private definition lamina.core.Definition
---@field private key { parameter: integer, fits: fun(value: any): boolean }[]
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

---@param shape lamina.sql.Shape of a query that SQLite has accepted
---@param source lamina.sql.Source its only one
---@return lamina.sql.Getter?
function Getter.recognise(shape, source)
  local clauses, definition = shape.clauses, source.definition
  local selects_all = #clauses.SELECT == 1 and clauses.SELECT[1].key == "*"
  local reads_latest = shape.alias and not source.node.point
  local has_more = clauses.GROUP or clauses.HAVING or clauses.ORDER or clauses.LIMIT
  if not (selects_all and reads_latest) or has_more then
    return nil
  end
  local columns = criteria.columns_of(definition)
  local conditions, parameters, key = criteria.read(columns, clauses.WHERE) or {}, {}, {}
  for _, criterion in ipairs(conditions) do
    parameters[criterion.column] = criterion.comparison == "=" and criterion.operands[1][1].number
  end
  for index, name in ipairs(definition.key) do
    local place = columns.places[name:lower()]
    key[index] = { parameter = parameters[place], fits = FITS[columns[place].type] }
    if not (key[index].parameter and key[index].fits) then
      return nil
    end
  end
  if #key == 0 or #key ~= #conditions then
    return nil
  end
  return setmetatable({ definition = definition, key = key }, Getter)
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
  return reader:get(self.definition, false, table.unpack(values))
end

return Getter
