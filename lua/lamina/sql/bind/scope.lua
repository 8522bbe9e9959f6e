---What the names of a query mean.
local words = require("lamina.sql.tree.words")

local lower = words.lower

---@class lamina.sql.Entry
---@field name string
---@field value lamina.sql.Expr
---@field is_hidden? boolean from `*`

---The tables of a FROM, or of a part of it.
---@class lamina.sql.Frame
---@field plan lamina.sql.Plan
---@field entries lamina.sql.Entry[] by their names alone
---@field tables { alias: string, entries: lamina.sql.Entry[] }[]
---@field is_current? boolean it has the row at hand of a recursive table
---@field shared? lamina.sql.Relation its rows, if they are read several times
---@field places table<lamina.sql.Entry, integer>? of each entry among the values of those

---@class lamina.sql.Scope
---@field binder lamina.sql.Binder
---@field parent? lamina.sql.Scope
---@field frame? lamina.sql.Frame
---@field common_tables? table<string, lamina.sql.CommonTable> by name in lower case
---@field aliases? fun(name: string): lamina.sql.Expr? the result columns, where a clause may name them
---@field hits integer how many names have been found here
---@field clause? string the one being bound, if it takes no aggregates
---@field takes_windows? boolean
---@field measures lamina.sql.Measures
---@field windows lamina.sql.Windows
---@field named_windows? lamina.sql.Ast[]
local Scope = {}
Scope.__index = Scope

local AMBIGUOUS = {}

---@type table<lamina.sql.Entry[], table<string, lamina.sql.Entry>>
local indexes = setmetatable({}, { __mode = "k" })

---@param binder lamina.sql.Binder
---@param parent? lamina.sql.Scope
---@param frame? lamina.sql.Frame
---@param clause? string
---@return lamina.sql.Scope
function Scope.new(binder, parent, frame, clause)
  local scope = { binder = binder, parent = parent, frame = frame, clause = clause, hits = 0 }
  return setmetatable(scope, Scope)
end

---A table's own column comes before a hidden one of another.
---@param entries lamina.sql.Entry[]
---@param name string in lower case
---@return lamina.sql.Entry? entry
---@return boolean is_ambiguous
function Scope.entry(entries, name)
  local index = indexes[entries]
  if not index then
    index = {}
    for _, entry in ipairs(entries) do
      local key = lower(entry.name)
      local earlier = index[key]
      if not earlier or earlier.is_hidden and not entry.is_hidden then
        index[key] = entry
      elseif not entry.is_hidden or earlier.is_hidden then
        index[key] = AMBIGUOUS
      end
    end
    indexes[entries] = index
  end
  return index[name], index[name] == AMBIGUOUS
end

---@param node lamina.sql.Ast a name
---@return string
local function spelt(node)
  return node.qualifier and node.qualifier .. "." .. node.name or node.name
end

---@param node lamina.sql.Ast a name
---@return lamina.sql.Entry?
function Scope:own_entry(node)
  local frame, name, found, is_ambiguous = self.frame, lower(node.name), nil, false
  if frame and not node.qualifier then
    found, is_ambiguous = Scope.entry(frame.entries, name)
  elseif frame then
    local qualifier = lower(node.qualifier)
    for _, table in ipairs(frame.tables) do
      local entry = table.alias == qualifier and Scope.entry(table.entries, name)
      if entry then
        found, is_ambiguous = entry, found ~= nil or entry == AMBIGUOUS
      end
    end
  end
  if is_ambiguous then
    self.binder:fail(node, "ambiguous column name: %s", spelt(node))
  end
  return found
end

---@param node lamina.sql.Ast a name
---@return lamina.sql.Expr? value
---@return string? name in the spelling of its table
function Scope:find(node)
  local scope = self ---@type lamina.sql.Scope?
  while scope do
    local entry = scope:own_entry(node)
    local value = entry and entry.value or not node.qualifier and scope.aliases and scope.aliases(node.name)
    if value then
      scope.hits = scope.hits + 1
      return value, entry and entry.name
    end
    scope = scope.parent
  end
end

---@param node lamina.sql.Ast a name
---@return any never
function Scope:refuse_name(node)
  local advice = node.quote == '"' and "; a string takes single quotes" or ""
  return self.binder:fail(node, "no such column: %s%s", spelt(node), advice)
end

---@param name string
---@return fun(): lamina.sql.CommonTable? # those of that name, from the innermost WITH outwards
function Scope:common_tables_named(name)
  local scope, key = self, lower(name) ---@type lamina.sql.Scope?, string
  return function()
    while scope do
      local found = scope.common_tables and scope.common_tables[key]
      scope = scope.parent
      if found then
        return found
      end
    end
  end
end

return Scope
