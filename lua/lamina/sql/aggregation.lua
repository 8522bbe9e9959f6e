---Recognises the aggregates that the engine's kernels can work out: count, sum, min, max and avg of one
---table's columns, grouped by its columns, under simple criteria. The groups become a table, over which
---SQLite runs the rest: expressions around the measures, HAVING, ORDER BY and LIMIT.
---
---It only sees queries that SQLite has accepted, and gives up at anything that it does not know.
local Text = require("lamina.sql.text")
local core = require("lamina.core")
local criteria = require("lamina.sql.criteria")
local nodes = require("lamina.sql.nodes")
local quoting = require("lamina.sql.quoting")

local key, whole_column = nodes.key, criteria.whole_column

local aggregation = { TABLE_NAME = quoting.INTERNAL .. "groups" }

---@class lamina.sql.Aggregation
---@field columns lamina.sql.Columns
---@field groups integer[]
---@field measures { func: string, column: integer? }[]
---@field criteria lamina.sql.Criterion[]
---@field operands lamina.sql.Parts a query for the criteria's operands
---@field rest lamina.sql.Parts the query over the groups

local MEASURES = nodes.set("COUNT SUM MIN MAX AVG")
local SUMMABLE = nodes.set("int bigint float double decimal")
local NEVER = nodes.set("SELECT VALUES OVER FILTER WINDOW")
local ROW_IDS = nodes.set("rowid oid _rowid_ row__id version__id")
-- Any other function could be an aggregate.
local SCALARS = nodes.set([[ABS CEIL CEILING COALESCE DATE DATETIME FLOOR FORMAT HEX IFNULL IIF INSTR
  JULIANDAY LENGTH LN LOG LOWER LTRIM NULLIF POW POWER PRINTF QUOTE ROUND RTRIM SQRT STRFTIME SUBSTR SUBSTRING
  TRIM TYPEOF UNIXEPOCH UPPER]])

---@param item lamina.sql.Fragment
---@return string? alias in lower case
---@return integer last the end of its expression
local function alias_of(item)
  if key(item[#item - 1]) == "AS" then
    return item[#item].value:lower(), #item - 2
  end
  return nil, #item
end

---@param self lamina.sql.Aggregation
---@param word lamina.sql.Node
---@param arguments lamina.sql.Node
---@return lamina.sql.Node? reference to the measure's column
local function add_measure(self, word, arguments)
  local only = #arguments == 1 and arguments[1] or {}
  local counts_rows = word.key == "COUNT" and (only.key == "*" or only.kind == "number")
  local column = whole_column(self.columns, arguments)
  local needs_number = word.key == "SUM" or word.key == "AVG"
  local fits = column and (not needs_number or SUMMABLE[self.columns[column].type:match("%a+")])
  if not (counts_rows or fits) then
    return nil
  end
  local func, number = word.key:lower(), #self.measures + 1
  for index, measure in ipairs(self.measures) do
    number = measure.func == func and measure.column == column and index or number
  end
  self.measures[number] = { func = func, column = column }
  -- Like an aggregate's value, and unlike a column, this has no affinity.
  local text = ('(+"%smeasure:%d")'):format(quoting.INTERNAL, number)
  return { kind = "verbatim", from = word.from, to = arguments.to, text = text }
end

---@param word lamina.sql.Node
---@param arguments lamina.sql.Node
---@return boolean
local function is_scalar(word, arguments)
  if word.key == "MIN" or word.key == "MAX" then
    return #nodes.split(arguments) > 1
  end
  return word.key ~= nil and (SCALARS[word.key] or core.sql.is_keyword(word.key))
end

---@param self lamina.sql.Aggregation
---@param list lamina.sql.Fragment|lamina.sql.Node
---@param ungrouped table<string, boolean> names that must not occur outside measures
---@return lamina.sql.Fragment? rewritten with columns of the groups' table for the measures
local function replace_measures(self, list, ungrouped)
  local rewritten, index = {}, 1
  while list[index] do
    local node, following = list[index], list[index + 1] ---@type lamina.sql.Node?, lamina.sql.Node?
    ---@cast node -nil
    local name = nodes.name(node)
    if name and following and following.kind == "group" then
      if not is_scalar(node, following) then
        node, index = MEASURES[node.key] and add_measure(self, node, following) or nil, index + 1
      end
    elseif name and (ungrouped[name:lower()] or ROW_IDS[name:lower()]) then
      return nil
    elseif node.kind == "group" then
      local group = replace_measures(self, node, ungrouped) --[[@as lamina.sql.Node?]]
      if group then
        group.kind, group.from, group.to = "group", node.from, node.to
      end
      node = group
    elseif node.kind == "cast" then
      local operand = replace_measures(self, node.operand, ungrouped)
      node = operand and setmetatable({ operand = operand }, { __index = node })
    end
    if not node or node.kind == "bulk" or NEVER[node.key] then
      return nil
    end
    rewritten[#rewritten + 1], index = node, index + 1
  end
  return rewritten
end

---A term of GROUP BY is a column, or names a result column that is one, by number or alias.
---@param columns lamina.sql.Columns
---@param term lamina.sql.Fragment
---@param items lamina.sql.Fragment[]
---@return integer? column
local function group_column(columns, term, items)
  local column = whole_column(columns, term)
  if column or #term > 1 then
    return column
  end
  local name = nodes.name(term[1])
  for index, item in ipairs(items) do
    local alias, last = alias_of(item)
    if term[1].text == tostring(index) or name and name:lower() == alias then
      return whole_column(columns, item, last)
    end
  end
end

---@param self lamina.sql.Aggregation
---@param shape lamina.sql.Shape
---@return table<string, boolean>? ungrouped the names of the other columns
local function read_groups(self, shape)
  local ungrouped = {}
  for name in pairs(self.columns.places) do
    ungrouped[name] = true
  end
  for _, term in ipairs(nodes.split(shape.clauses.GROUP or {})) do
    local column = group_column(self.columns, term, shape.items)
    if not column then
      return nil
    end
    local name = self.columns[column].name:lower()
    if ungrouped[name] then
      self.groups[#self.groups + 1], ungrouped[name] = column, nil
    end
  end
  return ungrouped
end

local DIRECTIONS = nodes.set("ASC DESC NULLS")

---@param self lamina.sql.Aggregation
---@param shape lamina.sql.Shape
---@param ungrouped table<string, boolean>
---@return lamina.sql.Parts?
local function rewrite_order(self, shape, ungrouped)
  local aliases, terms = {}, {}
  for _, item in ipairs(shape.items) do
    aliases[alias_of(item) or ""] = true
  end
  for index, term in ipairs(nodes.split(shape.clauses.ORDER)) do
    -- Only here does an alias win over a column of its name.
    local name = (#term == 1 or DIRECTIONS[term[2].key]) and nodes.name(term[1])
    terms[index] = name and aliases[name:lower()] and term or replace_measures(self, term, ungrouped)
    if not terms[index] then
      return nil
    end
  end
  return { " ORDER BY ", Text.join(terms, ", ") }
end

---@param self lamina.sql.Aggregation
---@param shape lamina.sql.Shape
---@param alias string
---@param ungrouped table<string, boolean>
---@return lamina.sql.Parts?
local function rewrite_rest(self, shape, alias, ungrouped)
  local items, clauses = {}, shape.clauses
  for index, item in ipairs(shape.items) do
    -- An ungrouped column here fails to compile, and the name could as well be an alias.
    items[index] = key(item[#item]) ~= "*" and replace_measures(self, item, {})
    if not items[index] then
      return nil
    end
  end
  local is_aggregate = #self.groups + #self.measures > 0
  local having = clauses.HAVING and replace_measures(self, clauses.HAVING, ungrouped)
  local order = clauses.ORDER and rewrite_order(self, shape, ungrouped)
  if not is_aggregate or clauses.HAVING and not having or clauses.ORDER and not order then
    return nil
  end
  return {
    shape.distinct and "SELECT DISTINCT " or "SELECT ",
    Text.join(items, ", "),
    (" FROM %s AS %s"):format(quoting.quoted_name(aggregation.TABLE_NAME), quoting.quoted_name(alias)),
    having and { " WHERE ", having } or "",
    order or "",
    clauses.LIMIT and { " LIMIT ", clauses.LIMIT } or "",
  }
end

---@param self lamina.sql.Aggregation
---@param definition lamina.core.Definition
---@return boolean
local function fixes_key(self, definition)
  local fixed = {}
  for _, criterion in ipairs(self.criteria) do
    if criterion.comparison == "=" or criterion.comparison == "IN" then
      fixed[criterion.column] = true
    end
  end
  for _, name in ipairs(definition.key) do
    if not fixed[self.columns.places[name:lower()]] then
      return false
    end
  end
  return #definition.key > 0
end

---@param shape lamina.sql.Shape
---@param definition lamina.core.Definition of the query's only table
---@return lamina.sql.Aggregation?
function aggregation.recognise(shape, definition)
  local alias = shape.alias
  if not alias then
    return nil
  end
  local columns = criteria.columns_of(definition)
  local self = { columns = columns, groups = {}, measures = {} }
  local ungrouped = read_groups(self, shape)
  self.rest = ungrouped and rewrite_rest(self, shape, alias, ungrouped)
  self.criteria = self.rest and criteria.read(columns, shape.clauses.WHERE)
  if not self.criteria or fixes_key(self, definition) then
    return nil
  end
  local rows = {}
  for _, criterion in ipairs(self.criteria) do
    for _, operand in ipairs(criterion.operands) do
      rows[#rows + 1] = { "(", operand, ")" }
    end
  end
  self.operands = #rows > 0 and { "VALUES ", Text.join(rows, ", ") } or "VALUES (NULL)"
  return self
end

return aggregation
