---Runs CREATE VIEW and DROP VIEW. The engine keeps a view as a table without rows, which has the text of the
---query and the columns that it had then. bind/views.lua puts the query in its place.
local Program = require("lamina.sql.program")
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local parse = require("lamina.sql.parse")
local quoting = require("lamina.sql.tree.quoting")
local types = require("lamina.sql.tree.types")

local views = {}

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param text string
---@return lamina.Column[]
local function columns_of(call, txn, text)
  local own_call, columns = setmetatable({ script = text }, { __index = call }), {}
  local program <close> = Program.compile(own_call, txn, { { query = parse.query(text) } })
  for place, name in ipairs(program.names) do
    local type = program.types[place]
    local type_name = program.json_places[place] and "json" or type == types.ANY and "string" or type.name
    columns[place] = { name = name, type = type_name }
  end
  return columns
end

---@type lamina.sql.Handler
function views.create(call, statement)
  local name, text = statement.table, statement.text
  if statement.columns then
    local names = quoting.names(statement.columns)
    text = ("SELECT * FROM (%s) AS %s (%s)"):format(text, quoting.name(name), names)
  end
  return call.session:write(nil, function(txn)
    local id = txn:find_view(name)
    if id and statement.if_not_exists then
      return
    end
    local definition = { name = name, columns = columns_of(call, txn, text), view = text }
    if not (id and statement.replaces) then
      txn:create_table(definition)
      return
    end
    local savepoint <close> = core.arrow.savepoint(txn, name)
    txn:replace_table(id, definition)
    columns_of(call, txn, text) -- It fails if the view now reads itself.
    savepoint:keep()
  end, name)
end

---@type lamina.sql.Handler
function views.drop(call, statement)
  return call.session:write(nil, function(txn)
    local id, problem = txn:find_view(statement.table)
    if id then
      txn:alter_table(id, { { kind = "drop_table" } })
    elseif not statement.if_exists or txn:find_table(statement.table) then
      errors.raise("not_found", "%s", problem)
    end
  end, statement.table)
end

return views
