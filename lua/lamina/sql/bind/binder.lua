---What the binder knows about one statement, and what it finds out.
local core = require("lamina.core")
local places = require("lamina.sql.tree.places")
local types = require("lamina.sql.tree.types")

---A table that a statement reads. Each run finds it anew, since it may name a parameter's version.
---@class lamina.sql.Source
---@field number integer among those of its statement
---@field node lamina.sql.Ast the table in FROM
---@field id integer
---@field definition lamina.core.Definition
---@field model lamina.core.Table open while the statement is compiled
---@field rows integer

---What a program has assumed about a parameter: `classify` of its value gives `expected`.
---@class lamina.sql.Assumption
---@field number integer
---@field classify fun(value: any): any
---@field expected any

---@class lamina.sql.Binder
---@field script string the statement's, or that of the view that is being bound
---@field view? lamina.sql.OpenView
---@field view_count? integer
---@field arguments table<integer, lamina.Value>
---@field assumptions lamina.sql.Assumption[] those about a value come after that about its type
---@field private parameter_types table<integer, lamina.sql.Type>
---@field once? lamina.sql.Frame the source of a MERGE
---@field source_of fun(node: lamina.sql.Ast): lamina.sql.Source
---@field query fun(scope: lamina.sql.Scope, query: lamina.sql.Ast): lamina.sql.Relation for subqueries
---@field root fun(scope: lamina.sql.Scope, root: lamina.sql.Root): lamina.sql.Relation
local Binder = {}
Binder.__index = Binder

---@param script string
---@param arguments table<integer, lamina.Value>
---@param source_of fun(node: lamina.sql.Ast): lamina.sql.Source
---@param query fun(scope: lamina.sql.Scope, query: lamina.sql.Ast): lamina.sql.Relation
---@return lamina.sql.Binder
function Binder.new(script, arguments, source_of, query)
  return setmetatable({
    script = script,
    arguments = arguments,
    assumptions = {},
    parameter_types = {},
    source_of = source_of,
    query = query,
  }, Binder)
end

---@param at { from: integer }
---@param message string a format
---@param ... any
---@return any never
function Binder:fail(at, message, ...)
  return places.raise("invalid", self.script, at.from, message:format(...))
end

local math_type, utf8_length, null = math.type, utf8.len, core.null

---@param value any
---@return lamina.sql.Type? nil if it is no value
local function type_of(value)
  local kind = math_type(value) or type(value)
  if kind == "integer" then
    return types.BIGINT
  elseif kind == "string" then
    return utf8_length(value) and types.STRING or types.BINARY
  elseif kind == "float" then
    return types.DOUBLE
  elseif kind == "boolean" then
    return types.BOOLEAN
  end
  return (value == nil or value == null) and types.NULL or nil
end

---A statement is compiled for the types of its arguments.
---@param node lamina.sql.Ast a parameter
---@return lamina.sql.Type
function Binder:parameter_type(node)
  local number = node.number
  if not self.parameter_types[number] then
    local value = self.arguments[number]
    local kind = type(value) == "table" and (getmetatable(value) or {}).host_name or type(value)
    self.parameter_types[number] = type_of(value)
      or self:fail(node, "a parameter is a %s, not a boolean, number, string or lamina.null", kind)
    table.insert(self.assumptions, { number = number, classify = type_of, expected = type_of(value) })
  end
  return self.parameter_types[number]
end

---Lua has no decimals, so a host gives their digits as text, with a mark.
---@param node lamina.sql.Ast a parameter
---@return boolean
function Binder:is_decimal(node)
  local mark = self.arguments[-node.number]
  table.insert(self.assumptions, { number = -node.number, classify = type, expected = type(mark) })
  return mark ~= nil
end

---Looks at the value of a literal or a parameter. A run with another answer needs another program.
---@generic T
---@param expr lamina.sql.Expr
---@param classify fun(value: any): T
---@return T? nil if the expression is neither, or NULL
function Binder:observe(expr, classify)
  if expr.kind == "constant" and expr.value ~= nil then
    return classify(expr.value)
  elseif expr.kind ~= "parameter" or expr.number == 0 or expr.type == types.NULL then
    return nil
  end
  local expected = classify(self.arguments[expr.number])
  table.insert(self.assumptions, { number = expr.number, classify = classify, expected = expected })
  return expected
end

return Binder
