---Reads a WHERE that only compares columns with literals, all of which must hold.
local nodes = require("lamina.sql.nodes")

local key = nodes.key

local criteria = {}

---@class lamina.sql.Criterion
---@field column integer
---@field comparison string
---@field operands lamina.sql.Fragment[]

---@class lamina.sql.Columns
---@field places table<string, integer> by name in lower case
---@field [integer] lamina.Column

local COMPARISONS = { ["="] = "=", ["=="] = "=", ["<>"] = "<>", ["!="] = "<>" }
local NEVER_COLUMNS = nodes.set("NULL CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP")
local MIRRORED = { ["<"] = ">", ["<="] = ">=", [">"] = "<", [">="] = "<=" }

---@param columns lamina.sql.Columns
---@param list lamina.sql.Fragment|lamina.sql.Node
---@param first integer
---@return integer? column
---@return integer next
local function column_at(columns, list, first)
  local name, _, next = nodes.column_at(list, first)
  return name and not NEVER_COLUMNS[key(list[first])] and columns.places[name:lower()] or nil, next
end

---@param columns lamina.sql.Columns
---@param list lamina.sql.Fragment|lamina.sql.Node
---@param last? integer
---@return integer? column if `list`, up to `last`, names one
function criteria.whole_column(columns, list, last)
  local column, next = column_at(columns, list, 1)
  return next == (last or #list) + 1 and column or nil
end

---@param list lamina.sql.Fragment|lamina.sql.Node
---@param first integer
---@return lamina.sql.Fragment operand perhaps no literal
---@return integer next
local function operand_at(list, first)
  local last = (key(list[first]) == "-" or key(list[first]) == "+") and first + 1 or first
  return nodes.slice(list, first, last), last + 1
end

---@param columns lamina.sql.Columns
---@param criterion lamina.sql.Criterion
---@return boolean
local function has_only_literals(columns, criterion)
  local is_text, is_plain = columns[criterion.column].type == "string", true
  for _, operand in ipairs(criterion.operands) do
    is_plain = is_plain and nodes.is_literal(operand)
    nodes.walk(operand, function(list)
      for _, node in ipairs(list) do
        -- TRUE can name a column, and a cast can bring a collation to text.
        local names_column = node.kind == "word" and columns.places[node.value:lower()]
        is_plain = is_plain and not names_column and not (is_text and node.kind == "cast")
      end
    end)
  end
  return is_plain
end

---@param list lamina.sql.Fragment|lamina.sql.Node
---@param at integer just after the column
---@return { [1]: string, [2]: lamina.sql.Fragment[] }[]? comparisons
---@return integer? next
local function comparisons_at(list, at)
  local word = key(list[at])
  if COMPARISONS[word] or MIRRORED[word] then
    local operand, next = operand_at(list, at + 1)
    return { { COMPARISONS[word] or word, { operand } } }, next
  elseif word == "IS" and key(list[at + 1]) == "NULL" then
    return { { "IS NULL", {} } }, at + 2
  elseif word == "IS" and key(list[at + 1]) == "NOT" and key(list[at + 2]) == "NULL" then
    return { { "IS NOT NULL", {} } }, at + 3
  elseif word == "IN" and nodes.is_group(list[at + 1]) then
    return { { "IN", nodes.split(list[at + 1]) } }, at + 2
  elseif word == "BETWEEN" then
    local low, between = operand_at(list, at + 1)
    local high, next = operand_at(list, between + 1)
    return key(list[between]) == "AND" and { { ">=", { low } }, { "<=", { high } } } or nil, next
  end
end

---@param columns lamina.sql.Columns
---@param list lamina.sql.Fragment|lamina.sql.Node
---@param first integer
---@param found lamina.sql.Criterion[]
---@return integer? next nil if there is no such comparison
local function read_comparison(columns, list, first, found)
  local column, at = column_at(columns, list, first)
  local comparisons, next
  if column then
    comparisons, next = comparisons_at(list, at)
  else
    local operand, operator = operand_at(list, first)
    local comparison = COMPARISONS[key(list[operator])] or MIRRORED[key(list[operator])]
    column, next = column_at(columns, list, operator + 1)
    comparisons = comparison and { { comparison, { operand } } }
  end
  if not (column and comparisons) then
    return nil
  end
  for _, comparison in ipairs(comparisons) do
    found[#found + 1] = { column = column, comparison = comparison[1], operands = comparison[2] }
    if not has_only_literals(columns, found[#found]) then
      return nil
    end
  end
  return next
end

---@param columns lamina.sql.Columns
---@param list lamina.sql.Fragment|lamina.sql.Node
---@param found lamina.sql.Criterion[]
---@return boolean
local function read_conjunction(columns, list, found)
  local first = 1
  while true do
    local next
    if nodes.is_group(list[first]) then
      next = read_conjunction(columns, list[first], found) and first + 1
    else
      next = read_comparison(columns, list, first, found)
    end
    if not next or key(list[next]) ~= "AND" then
      return next == #list + 1
    end
    first = next + 1
  end
end

---@param definition lamina.core.Definition
---@return lamina.sql.Columns
function criteria.columns_of(definition)
  local columns = { places = {} }
  for place, column in ipairs(definition.columns) do
    columns[place], columns.places[column.name:lower()] = column, place
  end
  return columns
end

---@param columns lamina.sql.Columns
---@param where lamina.sql.Fragment?
---@return lamina.sql.Criterion[]? criteria nil for any other WHERE
function criteria.read(columns, where)
  local found = {}
  return (not where or read_conjunction(columns, where, found)) and found or nil
end

return criteria
