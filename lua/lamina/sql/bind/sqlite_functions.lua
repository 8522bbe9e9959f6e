---The long tail of functions, which SQLite computes.
local conversion = require("lamina.sql.bind.conversion")
local core = require("lamina.core")
local quoting = require("lamina.sql.tree.quoting")
local types = require("lamina.sql.tree.types")
local words = require("lamina.sql.tree.words")

local convert = conversion.to

local sqlite_functions = {}

local MOST_ARGUMENTS = 127

---The result, the least and the most arguments, and a letter for how each is handed over. The last two
---letters repeat.
---@type table<string, { type: lamina.sql.Type, least: integer, most: integer, forms: string }>
local SIGNATURES = {}

---@param names string
---@param type lamina.sql.Type
---@param least integer
---@param most integer?
---@param forms string d a double, i an integer, t text, v any value, j a value that goes into JSON
local function declare(names, type, least, most, forms)
  for name in pairs(words.set(names)) do
    SIGNATURES[name] = { type = type, least = least, most = most or MOST_ARGUMENTS, forms = forms }
  end
end

declare("acos acosh asin asinh atan atanh cos cosh degrees exp ln log10 log2 radians sin sinh sqrt tan tanh",
  types.DOUBLE, 1, 1, "d")
declare("atan2 pow power", types.DOUBLE, 2, 2, "dd")
declare("log", types.DOUBLE, 1, 2, "dd")
declare("pi", types.DOUBLE, 0, 0, "")
declare("random", types.BIGINT, 0, 0, "")
declare("randomblob zeroblob", types.BINARY, 1, 1, "i")
declare("char", types.STRING, 0, nil, "ii")
declare("unicode", types.BIGINT, 1, 1, "t")
declare("soundex", types.STRING, 1, 1, "t")
declare("hex quote", types.STRING, 1, 1, "v")
declare("instr", types.BIGINT, 2, 2, "vv")
declare("typeof", types.STRING, 1, 1, "a")
declare("glob", types.TEST, 2, 2, "tt")
declare("printf format", types.STRING, 1, nil, "vv")
declare("sqlite_version sqlite_source_id", types.STRING, 0, 0, "")
declare("date", types.DATE, 0, nil, "vv")
declare("datetime", types.TIMESTAMP, 0, nil, "vv")
declare("time", types.STRING, 0, nil, "vv")
declare("strftime", types.STRING, 1, nil, "vv")
declare("julianday", types.DOUBLE, 0, nil, "vv")
declare("unixepoch", types.BIGINT, 0, nil, "vv")
declare("json", types.JSON, 1, 1, "v")
declare("json_quote", types.JSON, 1, 1, "j")
declare("json_array", types.JSON, 0, nil, "jj")
declare("json_object", types.JSON, 0, nil, "tj")
declare("json_insert json_replace json_set", types.JSON, 1, nil, "vtj")
declare("json_patch", types.JSON, 2, 2, "vv")
declare("json_remove", types.JSON, 1, nil, "vv")
declare("->", types.JSON, 2, 2, "vv")
declare("->>", types.ANY, 2, 2, "vv")
declare("json_extract", types.ANY, 1, nil, "vv")
declare("json_type", types.STRING, 1, 2, "vv")
declare("json_array_length", types.BIGINT, 1, 2, "vv")
declare("json_valid", types.BIGINT, 1, 1, "v")

local VOLATILE = words.set("random randomblob")
local TIME_FUNCTIONS = words.set("date datetime time strftime julianday unixepoch")

---@param value lamina.sql.Expr
---@return lamina.sql.Expr # of a type that SQLite has; decimals and times are their text
local function plain(value)
  local type = value.type.reads_as
  if type.kind == "decimal" or type.is_time then
    return conversion.text(value)
  end
  return convert(value, type == types.BOOLEAN and types.BIGINT or type)
end

sqlite_functions.plain = plain

---SQLite marks a value as JSON only on its way from one function to the next, so the call has to show it.
---@param value lamina.sql.Expr
---@return string sql
---@return lamina.sql.Expr[] operands
local function into_json(value)
  local type = value.type.reads_as
  if value.kind == "host" and value.name == "json_extract" then
    return value.sql, value
  elseif value.json_type then
    return "iif(? IN ('array', 'object'), json(?), ?)", { value.json_type, value, value }
  elseif value.is_json or value.type == types.JSON or type.kind == "decimal" or type.is_real then
    return "json(?)", { conversion.text(value) } -- A number keeps all its digits.
  end
  return "?", { plain(value) }
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param name string
---@param form string
---@param value lamina.sql.Expr
---@return string sql
---@return lamina.sql.Expr[] operands
local function handed_over(binder, at, name, form, value)
  if form == "j" then
    return into_json(value)
  elseif form == "d" or form == "i" then
    value = convert(conversion.number(binder, at, name, value), form == "d" and types.DOUBLE or types.BIGINT)
  end
  if form == "t" or form == "a" then
    return "?", { convert(value, form == "t" and types.STRING or types.ANY) }
  end
  return "?", { plain(value) }
end

---A function that we do not know may be a newer SQLite's.
---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param name string
---@param count integer
---@return table signature
local function ask_sqlite(binder, at, name, count)
  local call = ("%s(%s)"):format(quoting.quoted_name(name), ("?"):rep(count, ","))
  local problem = core.sql.check("SELECT 1 WHERE " .. call)
  if problem then
    binder:fail(at, "%s", problem)
  end
  return { type = types.ANY, least = count, most = count, forms = "vv" }
end

---@param binder lamina.sql.Binder
---@param at lamina.sql.Ast
---@param name string
---@param arguments lamina.sql.Expr[]
---@return lamina.sql.Expr
function sqlite_functions.call(binder, at, name, arguments)
  local signature = SIGNATURES[name] or ask_sqlite(binder, at, name, #arguments)
  if #arguments < signature.least or #arguments > signature.most then
    binder:fail(at, "wrong number of arguments to function %s()", name)
  end
  local forms, pieces = signature.forms, {}
  local node = { kind = "host", type = signature.type, name = name, is_volatile = VOLATILE[name] }
  for index, argument in ipairs(arguments) do
    local place = index <= #forms and index or #forms - (index - #forms) % 2
    local sql, operands = handed_over(binder, at, name, forms:sub(place, place), argument)
    pieces[index] = sql
    table.move(operands, 1, #operands, #node + 1, node)
  end
  node.sql = name:find("^%-") and table.concat(pieces, " " .. name .. " ")
    or ("%s(%s)"):format(quoting.quoted_name(name), table.concat(pieces, ", "))
  node.never_null = TIME_FUNCTIONS[name]
  node.can_fail = node.never_null or name ~= "json_valid" and (name:find("^json") or name:find("^%-")) ~= nil
  return node
end

return sqlite_functions
