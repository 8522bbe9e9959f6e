---Typed expressions, which the binder makes and the engine runs. None changes once it is made, and one may
---be an operand of several others.
local types = require("lamina.sql.tree.types")

local exprs = {}

---@class lamina.sql.Expr
---@field kind "constant"|"column"|"parameter"|"cast"|"call"|"host"|"scalar"|"exists"|"in_plan"|"measure"
---@field type lamina.sql.Type
---@field [integer] lamina.sql.Expr operands
---@field value? lamina.Value of a constant; nil is NULL, and a decimal or a time is its text
---@field name? string of a column or a function
---@field number? integer of a parameter; 0 is the time at which the statement started
---@field mode? lamina.sql.CastMode
---@field label? string starts the message of a failure
---@field sql? string of a host function: SQLite's expression, with a `?` for each operand
---@field is_volatile? boolean a host function that gives something else each time
---@field never_null? boolean a host function whose NULL means that it could not read its operands
---@field is_stored? boolean a host function whose value goes into a column, and so has to fit one
---@field can_fail? boolean a host function that refuses some values
---@field relation? lamina.sql.Relation of a subquery
---@field free? lamina.sql.Expr[] the columns from outside that a subquery reads
---@field collation? { name: string, is_explicit: boolean }
---@field exactly? fun(): lamina.sql.Expr? the decimal that a double stands for, where that is known
---@field [string] any

---@alias lamina.sql.CastMode "cast"|"try"|"assign"|"exact"

---@alias lamina.sql.Columns table<lamina.sql.Expr, true>

---@param type lamina.sql.Type
---@param value? lamina.Value
---@return lamina.sql.Expr
function exprs.constant(type, value)
  return { kind = "constant", type = type, value = value }
end

---A column is one object, from the operator that makes it to every expression that reads it.
---@param type lamina.sql.Type
---@param name? string
---@return lamina.sql.Expr
function exprs.column(type, name)
  return { kind = "column", type = type, name = name }
end

---@param value lamina.sql.Expr
---@param name? string
---@return lamina.sql.Expr column that could hold the value
function exprs.column_for(value, name)
  local collation = value.collation and { name = value.collation.name, is_explicit = false }
  name = name or value.name
  local column = { kind = "column", type = value.type, name = name, collation = collation, value_of = value }
  column.is_json = value.is_json
  return column
end

---@param name string one of those in lamina_query.h
---@param type lamina.sql.Type
---@param operands lamina.sql.Expr[] which become the node
---@return lamina.sql.Expr
function exprs.call(name, type, operands)
  local node = operands --[[@as lamina.sql.Expr]]
  node.kind, node.name, node.type = "call", name, type
  return node
end

---@param name string
---@param ... lamina.sql.Expr
---@return lamina.sql.Expr
function exprs.test(name, ...)
  return { kind = "call", name = name, type = types.TEST, ... }
end

---@param name "and"|"or"
---@param tests lamina.sql.Expr[] at least one
---@return lamina.sql.Expr
function exprs.connect(name, tests)
  return #tests == 1 and tests[1] or exprs.call(name, types.TEST, table.move(tests, 1, #tests, 1, {}))
end

---@param test lamina.sql.Expr
---@param name "and"|"or"
---@param into? lamina.sql.Expr[]
---@return lamina.sql.Expr[] terms
function exprs.terms(test, name, into)
  into = into or {}
  if test.kind == "call" and test.name == name then
    for _, term in ipairs(test) do
      exprs.terms(term, name, into)
    end
  else
    into[#into + 1] = test
  end
  return into
end

---@generic T: table
---@param node T
---@return T
function exprs.copy(node)
  local copy = {}
  for key, value in pairs(node) do
    copy[key] = value
  end
  return copy
end

---Rebuilds expressions from the top down, and shares what does not change.
---@param replace fun(node: lamina.sql.Expr): lamina.sql.Expr? nil goes on to the node's operands
---@return fun(node: lamina.sql.Expr): lamina.sql.Expr
function exprs.rewriter(replace)
  local done = {}
  local function rewrite(node)
    local result = done[node] or replace(node)
    if not result then
      result = node
      for index = 1, #node do
        local operand = rewrite(node[index])
        if operand ~= node[index] then
          result = result == node and exprs.copy(node) or result
          result[index], result.exactly = operand, nil
        end
      end
    end
    if node[1] or result ~= node then
      done[node] = result
    end
    return result
  end
  return rewrite
end

---@param node lamina.sql.Expr|lamina.sql.Expr[]
---@param found fun(node: lamina.sql.Expr): any
---@param seen? table
---@return boolean # `found` is true of the node or of an operand at any depth, but for constants
function exprs.any(node, found, seen)
  if node.kind and found(node) then
    return true
  end
  for index = 1, #node do
    local operand = node[index]
    if not operand[1] then
      if operand.kind ~= "constant" and found(operand) then
        return true
      end
    elseif not (seen and seen[operand]) then
      seen = seen or {}
      seen[operand] = true
      if exprs.any(operand, found, seen) then
        return true
      end
    end
  end
  return false
end

---@param node lamina.sql.Expr|lamina.sql.Expr[]
---@param into? lamina.sql.Columns
---@return lamina.sql.Columns columns that it reads, also in its subqueries
function exprs.reads(node, into)
  local columns = into or {}
  exprs.any(node, function(each)
    if each.kind == "column" then
      columns[each] = true
    elseif each.free then
      for _, column in ipairs(each.free) do
        columns[column] = true
      end
    end
  end)
  return columns
end

---@param node lamina.sql.Expr|lamina.sql.Expr[]
---@param columns lamina.sql.Columns
---@return boolean
function exprs.reads_any(node, columns)
  return exprs.any(node, function(each)
    return columns[each] or each.free and exprs.reads_any(each.free, columns)
  end)
end

---@param node lamina.sql.Expr
---@return boolean?
local function is_variable(node)
  return node.kind == "column" or node.is_volatile or node.free and #node.free > 0
end

---@param node lamina.sql.Expr|lamina.sql.Expr[]
---@return boolean # it has one value throughout a run
function exprs.is_invariant(node)
  return not exprs.any(node, is_variable)
end

---@param node lamina.sql.Expr
---@return boolean?
local function is_volatile(node)
  return node.is_volatile
end

---@param node lamina.sql.Expr|lamina.sql.Expr[]
---@return boolean
function exprs.is_volatile(node)
  return exprs.any(node, is_volatile)
end

---@param node lamina.sql.Expr
---@return lamina.sql.Relation?
local function relation_of(node)
  return node.relation
end

---@param node lamina.sql.Expr|lamina.sql.Expr[]
---@return boolean
function exprs.has_subquery(node)
  return exprs.any(node, relation_of)
end

---@param ignores_numbers? boolean of parameters
---@return fun(node: lamina.sql.Expr): integer # equal for expressions that are written alike
function exprs.fingerprinter(ignores_numbers)
  local by_node, by_text, count = {}, {}, 0
  local function fingerprint(node)
    if not by_node[node] then
      local text = node
      if node.kind ~= "column" and not node.relation and not node.is_volatile then
        local value = math.type(node.value) == "float" and ("f" .. string.pack("n", node.value)) or node.value
        local code = node.type.soft and -node.type.code or node.type.code
        local number = not ignores_numbers and node.number
        local parts = { node.kind, code, node.sql or node.name or node.mode or number or "" }
        for index, operand in ipairs(node) do
          parts[index + 3] = fingerprint(operand)
        end
        local collation = node.collation and node.collation.name
        parts[#parts + 1] = ("%s%s%s"):format(node.distinct, node.is_filtered, collation)
        text = table.concat(parts, " ") .. (value == nil and "" or "=" .. tostring(value))
      end
      count = count + 1
      by_text[text] = by_text[text] or count
      by_node[node] = by_text[text]
    end
    return by_node[node]
  end
  return fingerprint
end

return exprs
