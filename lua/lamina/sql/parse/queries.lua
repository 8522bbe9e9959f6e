---The grammar of queries.
local expressions = require("lamina.sql.parse.expressions")
local limits = require("lamina.sql.tree.limits")
local words = require("lamina.sql.tree.words")

local queries = {}

local STARTS_JOIN = words.set("NATURAL LEFT RIGHT FULL INNER CROSS OUTER")
local SORTS = words.set("SORT CLUSTER DISTRIBUTE")
local POINT_SCALES =
{ VERSION = "version", SYSTEM_VERSION = "version", TIMESTAMP = "time", SYSTEM_TIME = "time" }
local STARTS_EXPRESSION = words.set("( - + NOT CASE EXISTS")
local SET_OPERATORS = words.set("UNION INTERSECT EXCEPT")
local GROUPING_FORMS = words.set("ROLLUP CUBE")

---@param cursor lamina.sql.Cursor
---@return boolean
local function at_point(cursor)
  local skipped = cursor.key == "FOR" and 1 or 0
  local scale = skipped == 1 and cursor:peek() or cursor.key
  return POINT_SCALES[scale] ~= nil and cursor:peek(skipped + 1) == "AS" and cursor:peek(skipped + 2) == "OF"
end

---Some words start a clause only with what follows them, and are otherwise names.
---@param cursor lamina.sql.Cursor
---@return boolean
local function at_clause(cursor)
  local key = cursor.key
  if key == "QUALIFY" then
    local next, kind = cursor:peek()
    return STARTS_EXPRESSION[next] or kind ~= "symbol" and kind ~= "end" and not words.RESERVED[next]
      and not STARTS_JOIN[next]
  end
  return STARTS_JOIN[key]
    or (SORTS[key] or key == "INDEXED") and cursor:peek() == "BY"
    or key == "WINDOW" and cursor:peek(2) == "AS"
    or key == "LATERAL" and cursor:peek() == "VIEW"
    or key == "FETCH" and (cursor:peek() == "FIRST" or cursor:peek() == "NEXT")
    or key == "TABLESAMPLE" and cursor:peek() == "("
    or at_point(cursor)
end

---@param cursor lamina.sql.Cursor
---@return string?
function queries.alias(cursor)
  if cursor:accept("AS") or cursor.kind == "string" or cursor:at_name() and not at_clause(cursor) then
    return cursor:name("an alias")
  end
end

---@param cursor lamina.sql.Cursor
---@return { is_time: boolean, value: lamina.sql.Ast }
function queries.point(cursor)
  cursor:tolerate("FOR")
  cursor:note("VERSION")
  local scale = POINT_SCALES[cursor.key] or cursor:fail("TIMESTAMP")
  cursor:advance()
  cursor:expect("AS", "OF")
  return { is_time = scale == "time", value = expressions.single(cursor) }
end

---@param cursor lamina.sql.Cursor
---@return boolean # this ON belongs to an INSERT, and not to a join
function queries.at_conflict(cursor)
  return cursor.key == "ON" and cursor:peek() == "CONFLICT"
    and (cursor:peek(2) == "(" or cursor:peek(2) == "DO")
end

local joined ---@type fun(cursor: lamina.sql.Cursor, count: { tables: integer }): lamina.sql.Ast

---@param cursor lamina.sql.Cursor
---@param count { tables: integer }
---@return lamina.sql.Ast
local function parenthesised_source(cursor, count)
  local from = cursor.from
  cursor:advance()
  cursor:enter()
  local node
  if expressions.STARTS_QUERY[cursor.key] then
    node, count.tables = { kind = "derived", from = from, query = queries.query(cursor) }, count.tables + 1
  else
    node = joined(cursor, count)
    if node.kind == "derived" and not node.alias and expressions.CONTINUES_QUERY[cursor.key] then
      node.query = queries.query(cursor, node.query)
    end
  end
  cursor:leave()
  cursor:expect(")")
  return node
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
local function named_source(cursor)
  if not (cursor:at_name() or cursor.kind == "string") then
    cursor:fail("a table or a subquery")
  elseif cursor.key == "LATERAL" and cursor:peek() == "(" then
    cursor:unsupported("LATERAL")
  end
  cursor:tolerate_phrase("MAIN", ".")
  local node = { kind = "table", from = cursor.from, name = cursor:table_name() }
  if cursor.key == "(" then
    cursor:enter()
    node.arguments = cursor:tolerate_phrase("(", ")") and {} or cursor:group(expressions.any)
    cursor:leave()
  elseif at_point(cursor) then
    node.point = queries.point(cursor)
  end
  return node
end

---@param cursor lamina.sql.Cursor
---@param count { tables: integer }
---@return lamina.sql.Ast
local function source(cursor, count)
  local from = cursor.from
  local node
  if cursor.key == "(" then
    node = parenthesised_source(cursor, count)
  else
    node, count.tables = named_source(cursor), count.tables + 1
  end
  if count.tables > limits.JOINED_TABLES then
    cursor:exceed("a join may have at most %d tables", limits.JOINED_TABLES)
  end
  local alias = queries.alias(cursor)
  if alias then
    node.alias, node.column_names = alias, cursor.key == "(" and cursor:group(cursor.column_name) or nil
  end
  if node.kind == "table" and not node.point and at_point(cursor) then
    node.point = queries.point(cursor)
  end
  if (node.point or node.arguments) and (cursor.last_parameter or 0) > from then
    cursor.has_parameter_as_point = true
  end
  cursor:tolerate_phrase("NOT", "INDEXED")
  if cursor.key == "INDEXED" or cursor.key == "LATERAL" or cursor.key == "TABLESAMPLE" then
    cursor:unsupported(cursor.key)
  end
  return node
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast? join without its sides
local function join_operator(cursor)
  local node = { kind = "join", from = cursor.from, type = "inner" }
  if cursor:accept(",") or cursor:accept("JOIN") then
    return node
  elseif not STARTS_JOIN[cursor.key] then
    return nil
  end
  node.natural = cursor:tolerate("NATURAL")
  if cursor.key == "LEFT" or cursor.key == "RIGHT" or cursor.key == "FULL" then
    node.type = words.lower(cursor:advance())
    if cursor.key == "SEMI" or cursor.key == "ANTI" then
      cursor:unsupported(cursor.key .. " JOIN", "write EXISTS or NOT EXISTS")
    end
    cursor:accept("OUTER")
  elseif not cursor:tolerate("INNER") then
    cursor:tolerate("CROSS")
  end
  cursor:expect("JOIN")
  return node
end

function joined(cursor, count)
  local node = source(cursor, count)
  for join in join_operator, cursor do
    join.left, join.right = node, source(cursor, count)
    if not join.natural and not queries.at_conflict(cursor) then
      join.on = cursor:accept("ON") and expressions.any(cursor) or nil
      join.using = not join.on and cursor:accept("USING") and cursor:group(cursor.column_name) or nil
    end
    node = join
  end
  return node
end

---One table, subquery or join in parentheses.
---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
function queries.source(cursor)
  return source(cursor, { tables = 0 })
end

---All that follows a FROM.
---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
function queries.sources(cursor)
  local from = cursor.from
  local node = joined(cursor, { tables = 0 })
  node.written = cursor:since(from)
  return node
end

---@param cursor lamina.sql.Cursor
---@return table item a `value` with its text and alias, or a `star`
local function select_item(cursor)
  local from = cursor.from
  if cursor:accept("*") then
    return { star = true, from = from }
  elseif cursor.script:byte(cursor.next) == ("."):byte() and cursor:peek(2) == "*" and cursor:at_name() then
    local qualifier = cursor:table_name()
    cursor:expect(".", "*")
    return { star = true, from = from, qualifier = qualifier }
  end
  local value = expressions.any(cursor)
  local written = value.kind ~= "name" and cursor:since(from) or nil
  return { value = value, written = written, alias = queries.alias(cursor) }
end

queries.item = select_item

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
local function group_term(cursor)
  if GROUPING_FORMS[cursor.key] and cursor:peek() == "(" then
    cursor:unsupported(cursor.key, "write a UNION ALL")
  elseif cursor.key == "GROUPING" and cursor:peek() == "SETS" then
    cursor:unsupported("GROUPING SETS", "write a UNION ALL")
  elseif cursor.key == "ALL" then
    cursor:unsupported("GROUP BY ALL")
  end
  local term = expressions.any(cursor)
  if cursor.key == "WITH" and GROUPING_FORMS[cursor:peek()] then
    cursor:unsupported("WITH " .. cursor:peek(), "write a UNION ALL")
  end
  return term
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
local function named_window(cursor)
  local name = cursor:name("a window's name")
  cursor:expect("AS")
  local window = expressions.window(cursor)
  window.name = name
  return window
end

---@param cursor lamina.sql.Cursor just after the word SELECT
---@param from integer
---@return lamina.sql.Ast
local function select_core(cursor, from)
  local distinct = not cursor:tolerate("ALL") and cursor:accept("DISTINCT")
  if distinct and cursor.key == "ON" then
    cursor:unsupported("DISTINCT ON", "write QUALIFY row_number() OVER (PARTITION BY ...) = 1")
  end
  local node = { kind = "select", from = from, distinct = distinct, items = cursor:list(select_item) }
  node.source = cursor:accept("FROM") and joined(cursor, { tables = 0 }) or nil
  node.where = cursor:accept("WHERE") and expressions.any(cursor) or nil
  node.groups = cursor:accept_phrase("GROUP", "BY") and cursor:list(group_term) or nil
  node.having = cursor:accept("HAVING") and expressions.any(cursor) or nil
  node.qualify = cursor:tolerate("QUALIFY") and expressions.any(cursor) or nil
  node.windows = cursor:tolerate("WINDOW") and cursor:list(named_window) or nil
  node.qualify = node.qualify or cursor:tolerate("QUALIFY") and expressions.any(cursor) or nil
  return node
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast[]
function queries.row(cursor)
  cursor:enter()
  local row = cursor:group(expressions.or_default)
  cursor:leave()
  return row
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
local function query_term(cursor)
  local from = cursor.from
  if cursor:accept("SELECT") then
    return select_core(cursor, from)
  elseif cursor:accept("VALUES") then
    return { kind = "values", from = from, rows = cursor:list(queries.row, math.huge) }
  end
  cursor:expect("(")
  cursor:enter()
  local query = queries.query(cursor)
  cursor:leave()
  cursor:expect(")")
  return query
end

---As in SQLite, the operators have one precedence and go from left to right.
---@param cursor lamina.sql.Cursor
---@param first lamina.sql.Ast
---@return lamina.sql.Ast
local function compound(cursor, first)
  local node = { first, kind = "compound", from = cursor.from, operators = {} }
  while SET_OPERATORS[cursor.key] do
    if #node == limits.COMPOUND_PARTS then
      cursor:exceed("a compound SELECT has too many terms; it may have up to %d parts", #node)
    end
    local operator = words.upper(cursor:advance())
    if cursor.key == "ALL" and operator ~= "UNION" then
      cursor:unsupported(operator .. " ALL")
    elseif not cursor:tolerate("DISTINCT") and cursor:accept("ALL") then
      operator = "UNION ALL"
    end
    node[#node + 1] = query_term(cursor)
    node.operators[#node] = operator
  end
  return node
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
local function common_table(cursor)
  local node = { kind = "common", from = cursor.from, name = cursor:table_name() }
  node.column_names = cursor.key == "(" and cursor:group(cursor.column_name) or nil
  cursor:expect("AS")
  node.materialized = not cursor:tolerate_phrase("NOT", "MATERIALIZED") and cursor:tolerate("MATERIALIZED")
  cursor:expect("(")
  cursor:enter()
  node.query = queries.query(cursor)
  cursor:leave()
  cursor:expect(")")
  return node
end

---As in SQLite, a table that names itself is recursive with the word or without.
---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast? with whose array is the tables
function queries.with(cursor)
  local from = cursor.from
  if not cursor:accept("WITH") then
    return nil
  elseif cursor:peek() ~= "AS" and cursor:peek() ~= "(" then
    cursor:tolerate("RECURSIVE")
  end
  local node = cursor:list(common_table, math.huge) --[[@as lamina.sql.Ast]]
  node.kind, node.from, node.written = "with", from, cursor:since(from)
  return node
end

---@param cursor lamina.sql.Cursor
---@param first? lamina.sql.Ast its first term, if that has been taken
---@return lamina.sql.Ast
function queries.query(cursor, first)
  local node = { kind = "query", from = first and first.from or cursor.from }
  node.with = not first and queries.with(cursor) or nil
  node.body = first or query_term(cursor)
  cursor:note("UNION")
  if SET_OPERATORS[cursor.key] then
    node.body = compound(cursor, node.body)
  end
  if cursor.key == "DISTRIBUTE" then
    cursor:unsupported("DISTRIBUTE BY")
  elseif cursor:accept("ORDER") or cursor:tolerate("SORT") or cursor:tolerate("CLUSTER") then
    cursor:expect("BY")
    node.order = cursor:list(expressions.sort_term)
  end
  if cursor:accept("LIMIT") then
    node.limit = expressions.any(cursor)
    if cursor:accept("OFFSET") then
      node.offset = expressions.any(cursor)
    elseif cursor:tolerate(",") then
      node.offset, node.limit = node.limit, expressions.any(cursor)
    end
  elseif cursor.key == "FETCH" then
    cursor:unsupported("FETCH", "write LIMIT")
  end
  return node
end

return queries
