---Compiles the checks of tables into programs that the engine runs by itself; engine/query/checks.h has their
---form. The stored text of a check has a mark in the place of each column, so that it follows renames.
local Binder = require("lamina.sql.bind.binder")
local Cursor = require("lamina.sql.parse.cursor")
local Scope = require("lamina.sql.bind.scope")
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local expressions = require("lamina.sql.bind.expressions")
local exprs = require("lamina.sql.tree.exprs")
local parse = require("lamina.sql.parse")
local quoting = require("lamina.sql.tree.quoting")
local types = require("lamina.sql.tree.types")
local words = require("lamina.sql.tree.words")

local checks = {}

local NULL, VALUE, COLUMN, CAST, CALL, PROVIDED = 0, 1, 2, 3, 4, 5
local CAST_MODES = { cast = 0, try = 1, assign = 2, exact = 3 }
local MARK = "\1"
local MOST_NODES = 100000
local MOST_DEPTH = 900
local LONGEST_NAME = 240

---@class lamina.sql.CheckProgram
---@field [integer] string its pieces
---@field columns string[]
---@field numbers table<lamina.sql.Expr, integer> of those, from 1

local function refuse_subquery()
  errors.raise("invalid", "a CHECK cannot have a subquery")
end

local UNSTEADY_FUNCTIONS = words.set("sqlite_version sqlite_source_id")
local UNSTEADY_MODIFIERS = words.set("now localtime utc")

---A time function is also refused the clock when it runs, since a row's value could be 'now'.
---@param node lamina.sql.Expr
---@return boolean # it may give another answer for the same row
local function is_unsteady(node)
  if node.kind ~= "host" then
    return node.kind == "parameter"
  elseif not node.never_null then
    return node.is_volatile or UNSTEADY_FUNCTIONS[node.name]
  end
  for _, operand in ipairs(node) do
    local value = (operand.kind == "cast" and operand[1] or operand).value
    if type(value) == "string" and UNSTEADY_MODIFIERS[words.lower(value)] then
      return true
    end
  end
  return #node < (node.name == "strftime" and 2 or 1)
end

---@param program lamina.sql.CheckProgram
---@param node lamina.sql.Expr
---@param depth integer
local function encode(program, node, depth)
  local kind, code, value = node.kind, node.type.code, node.value
  local function put(tag, rest)
    program[#program + 1] = string.pack("<BI3", tag, code) .. rest
  end
  if #program > MOST_NODES or depth > MOST_DEPTH then
    errors.raise("limit", "a CHECK may have %d terms, and %d levels", MOST_NODES, MOST_DEPTH)
  elseif kind == "constant" and value == nil then
    put(NULL, "")
  elseif kind == "constant" and node.type == types.ANY then
    put(CAST, "\0")
    local held = math.type(value) == "integer" and types.BIGINT or math.type(value) and types.DOUBLE
      or utf8.len(value --[[@as string]]) and types.STRING or types.BINARY
    encode(program, exprs.constant(held, value), depth + 1)
  elseif kind == "constant" then
    local text = math.type(value) == "float" and core.sql.spell(value --[[@as number]]) or tostring(value)
    put(VALUE, string.pack(">s8", text))
  elseif kind == "column" then
    put(COLUMN, string.pack(">I8", program.numbers[node] - 1))
  elseif kind == "call" then
    put(CALL, string.pack(">s8I8", node.name, #node))
  elseif is_unsteady(node) then
    errors.raise("invalid", "a CHECK cannot %s, since a row that has passed could fail later",
      (kind == "parameter" or node.never_null) and "read the clock or the local zone" or "call " .. node.name)
  elseif kind == "host" then
    put(PROVIDED, string.pack(">s8s8I8", node.name, (node.never_null and "!" or " ") .. node.sql, #node))
  elseif kind ~= "cast" then
    errors.raise("invalid", "%s is not supported in a CHECK", node.name or "this expression")
  elseif code ~= node[1].type.code then
    put(CAST, string.char(CAST_MODES[node.mode]))
  end
  for _, operand in ipairs(node) do
    encode(program, operand, depth + 1)
  end
end

---@param text string
---@param uses table<integer, integer> the number of the column whose name starts at each position
---@return string
local function marked(text, uses)
  local pieces, copied = {}, 1
  for position = 1, #text do
    if uses[position] then
      local cursor = Cursor.new(text, position, refuse_subquery)
      repeat
        cursor:advance()
      until not cursor:tolerate(".")
      pieces[#pieces + 1] = text:sub(copied, position - 1) .. MARK .. uses[position] .. MARK
      copied = cursor.passed
    end
  end
  return table.concat(pieces) .. text:sub(copied)
end

---@param definition { name: string, columns: lamina.Column[] }
---@param text string
---@return lamina.core.Check check without a name
local function compile(definition, text)
  if text:find(MARK, 1, true) then
    errors.raise("invalid", "the text of a CHECK cannot have the control character 1")
  end
  local entries, uses, program = {}, {}, { columns = {}, numbers = {} }
  for place, column in ipairs(definition.columns) do
    local type = types.named(core.type_name(column.type))
    entries[place] = { name = column.name, value = exprs.column(type, column.name) }
    entries[place].value.is_json = column.type == "json" or nil
  end
  local own = { alias = words.lower(definition.name), entries = entries }
  local frame = { entries = entries, tables = { own } }
  local scope = Scope.new(Binder.new(text, {}, refuse_subquery, refuse_subquery), nil, frame, "a CHECK")
  function scope.find(_, node)
    local column, name = Scope.find(scope, node)
    if column then
      program.columns[#program.columns + 1] = not program.numbers[column] and name or nil
      program.numbers[column] = program.numbers[column] or #program.columns
      uses[node.from] = program.numbers[column]
    end
    return column, name
  end

  local node = parse.expression(text)
  encode(program, expressions.test(scope, node), 1)
  return { columns = program.columns, text = marked(node.written, uses), program = table.concat(program) }
end

---@param definition { name: string, columns: lamina.Column[], checks: lamina.core.Check[]? } of their table
---@param declared lamina.Check[]
---@return lamina.core.Check[]
function checks.compile(definition, declared)
  local compiled, taken = {}, {}
  for _, list in ipairs { declared, definition.checks } do
    for _, check in ipairs(list) do
      taken[words.lower(check.name or "")] = true
    end
  end
  for index, check in ipairs(declared) do
    local made = compile(definition, check.expression)
    local stem = definition.name .. (#made.columns == 1 and "_" .. made.columns[1] or "") .. "_check"
    stem = #stem > LONGEST_NAME and "check" or stem
    local name, number = check.name or stem, 1
    while not check.name and taken[words.lower(name)] do
      number = number + 1
      name = stem .. "_" .. number
    end
    compiled[index], made.name, taken[words.lower(name)] = made, name, true
  end
  return compiled
end

---@param stored lamina.core.Check[]
---@return lamina.Check[]
function checks.describe(stored)
  local described = {}
  for index, check in ipairs(stored) do
    local expression = check.text:gsub(MARK .. "(%d+)" .. MARK, function(number)
      return quoting.name(check.columns[tonumber(number)])
    end)
    described[index] = { name = check.name, expression = expression }
  end
  return described
end

return checks
