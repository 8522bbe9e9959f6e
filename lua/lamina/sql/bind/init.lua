---The third pass: finds what each name means, gives each expression a type, and makes a logical plan.
local Scope = require("lamina.sql.bind.scope")
local conversion = require("lamina.sql.bind.conversion")
local core = require("lamina.core")
local expressions = require("lamina.sql.bind.expressions")
local exprs = require("lamina.sql.tree.exprs")
local queries = require("lamina.sql.bind.queries")
local lexicon = require("lamina.sql.parse.lexicon")
local tables = require("lamina.sql.bind.tables")
local types = require("lamina.sql.tree.types")

local bind = {}

bind.query = queries.bind

---A query of a statement. The values of one with `targets` are converted as a write to those does.
---@class lamina.sql.Root
---@field query lamina.sql.Ast
---@field targets? lamina.Column[]
---@field table? string whose columns those are
---@field rows_before? integer of a long VALUES

---@param binder lamina.sql.Binder
---@param root lamina.sql.Root
---@param at lamina.sql.Ast
---@param count integer
local function check_width(binder, root, at, count)
  if count ~= #root.targets then
    local names = {}
    for index, target in ipairs(root.targets) do
      names[index] = target.name
    end
    local message = "the insert into '%s' gives %d values for %d columns (%s)"
    binder:fail(at, message, root.table, count, #names, table.concat(names, ", "))
  end
end

---@param value lamina.sql.Expr
---@param target lamina.Column
---@param row? integer
---@return lamina.sql.Expr
local function assigned(value, target, row)
  if value.kind == "host" then
    value = exprs.copy(value)
    value.is_stored = true
  end
  local converted = conversion.to(value, types.named(target.type), "assign", "")
  if converted.label == "" then
    converted.label = row and row > 1 and ("row %d: column '%s'"):format(row, target.name)
      or ("column '%s'"):format(target.name)
  end
  return converted
end

---Each value goes straight to its column's type, and not to one that it shares with those of other rows.
---@param outer lamina.sql.Scope
---@param root lamina.sql.Root
---@param body lamina.sql.Ast
---@return lamina.sql.Relation
local function assigned_values(outer, root, body)
  local scope, targets = Scope.new(outer.binder, outer, nil, "VALUES"), assert(root.targets)
  local all, columns, names = {}, {}, {}
  for index, row in ipairs(body.rows) do
    check_width(outer.binder, root, row[1] or body, #row)
    for place, cell in ipairs(row) do
      local target = targets[place]
      local node = cell.kind == "default" and tables.default(target, cell.from) or cell
      local value = expressions.value(scope, node)
      all[#all + 1] = assigned(value, target, (root.rows_before or 0) + index)
    end
  end
  for place, target in ipairs(targets) do
    columns[place], names[place] = exprs.column(types.named(target.type), target.name), target.name
    columns[place].is_json = target.type == "json" or nil
  end
  local plan = { kind = "values", row_count = #body.rows, exprs = all, columns = columns }
  return { plan = plan, values = columns, names = names }
end

---@param scope lamina.sql.Scope
---@param root lamina.sql.Root
---@return lamina.sql.Relation
local function bind_root(scope, root)
  local query, targets = root.query, root.targets
  if targets and query.body.kind == "values" and not (query.with or query.order or query.limit) then
    return assigned_values(scope, root, query.body)
  end
  local relation, values = queries.bind(scope, query), {}
  if targets then
    check_width(scope.binder, root, query, #relation.values)
  end
  for index, value in ipairs(relation.values) do
    local target = targets and targets[index]
    values[index] = target and conversion.marked(assigned(value, target), target.type == "json")
      or conversion.settled(value)
  end
  return { plan = relation.plan, values = values, names = relation.names }
end

---@param binder lamina.sql.Binder
---@param roots lamina.sql.Root[]
---@param with? lamina.sql.Ast which they all read
---@return lamina.sql.Relation[]
function bind.roots(binder, roots, with)
  local scope, relations = queries.scope_of(Scope.new(binder), with), {}
  binder.root = bind_root
  for index, root in ipairs(roots) do
    relations[index] = bind_root(scope, root)
  end
  return relations
end

local QUOTE, NINE = ("'9"):byte(1, 2)

---The bulk path of a long VALUES: literals become, in place, what a write converts as it would convert them.
---@param rows any[][]
---@param targets lamina.Column[]
---@return boolean fit false if a row has another number of values
function bind.literals(rows, targets)
  local is_exact = {}
  for place, target in ipairs(targets) do
    is_exact[place] = types.named(target.type).precision ~= nil or target.type == "float"
  end
  for _, row in ipairs(rows) do
    if #row ~= #targets then
      return false
    end
    for place = 1, #row do
      local text = row[place]
      local first = text:byte()
      if first == QUOTE then
        row[place] = lexicon.unquote(text)
      elseif first > NINE then
        row[place] = core.null
      elseif not is_exact[place] or text:find("[eE]") then
        row[place] = tonumber(text)
      end
    end
  end
  return true
end

return bind
