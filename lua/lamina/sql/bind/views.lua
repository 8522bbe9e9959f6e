---Binds the query of a view in the place of its name.
local Scope = require("lamina.sql.bind.scope")
local errors = require("lamina.base.errors")
local parse = require("lamina.sql.parse")
local words = require("lamina.sql.tree.words")

-- Views that each read another twice would otherwise double the statement at every level.
local MOST_VIEWS = 1000
local MOST_NESTED = 32

---A view that is being bound.
---@class lamina.sql.OpenView
---@field name string
---@field point? table of the tables that it reads
---@field depth integer
---@field outer? lamina.sql.OpenView

---@param binder lamina.sql.Binder
---@param node lamina.sql.Ast
---@param name string
---@return lamina.sql.OpenView
local function enter(binder, node, name)
  local outer = binder.view
  local view = { name = name, point = node.point, outer = outer, depth = outer and outer.depth + 1 or 1 }
  while outer do
    if outer.name == name and not view.point then
      binder:fail(node, "the view '%s' reads itself", name)
    end
    outer = outer.outer
  end
  binder.view_count = (binder.view_count or 0) + 1
  if binder.view_count > MOST_VIEWS or view.depth > MOST_NESTED then
    errors.raise("limit", "a statement may read views %d times, and %d deep", MOST_VIEWS, MOST_NESTED)
  end
  return view
end

---A view has the columns that it was made with, also where it was written with a `*`.
---@param binder lamina.sql.Binder
---@param definition lamina.core.Definition
---@return lamina.sql.Relation
local function bind_query(binder, definition)
  local relation, by_name = binder.query(Scope.new(binder), parse.query(binder.script)), {}
  for index, name in ipairs(relation.names) do
    local key = words.lower(name)
    by_name[key] = by_name[key] == nil and relation.values[index]
  end
  local values, names = {}, {}
  for index, column in ipairs(definition.columns) do
    values[index], names[index] = by_name[words.lower(column.name)], column.name
    if not values[index] then
      local problem = values[index] == nil and "no such column" or "ambiguous column name"
      errors.raise("invalid", "%s: %s", problem, column.name)
    end
  end
  return { plan = relation.plan, values = values, names = names }
end

---@param binder lamina.sql.Binder
---@param node lamina.sql.Ast a name in FROM
---@return lamina.sql.Relation? nil if it is a table's
return function(binder, node)
  local definition = binder.source_of(node).definition
  if not definition.view then
    return nil
  end
  local script, outer = binder.script, binder.view
  binder.view = enter(binder, node, definition.name)
  binder.script = definition.view
  local bound, result = pcall(bind_query, binder, definition)
  binder.script, binder.view = script, outer
  if bound then
    return result
  elseif type(result) == "table" and not outer then
    local problem = result --[[@as lamina.Error]]
    errors.raise(problem.code, "the view '%s' cannot be read: %s", definition.name, problem.message)
  end
  error(result, 0)
end
