---The grammar of expressions, with SQLite's precedence.
local lexicon = require("lamina.sql.parse.lexicon")
local limits = require("lamina.sql.tree.limits")
local places = require("lamina.sql.tree.places")
local words = require("lamina.sql.tree.words")

local expressions = {}

local OR, AND, NOT, EQUALITY, ORDERING, BITWISE, SUM, PRODUCT, CONCATENATION, COLLATION, SIGN, CONVERSION =
  1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12

local PRECEDENCE = {}
for level, keys in pairs {
  [OR] = "OR",
  [AND] = "AND",
  [EQUALITY] = "= == <> != <=> IS IN NOT LIKE ILIKE GLOB REGEXP RLIKE MATCH BETWEEN ISNULL NOTNULL",
  [ORDERING] = "< <= > >=",
  [BITWISE] = "& | << >>",
  [SUM] = "+ -",
  [PRODUCT] = "* / %",
  [CONCATENATION] = "|| -> ->>",
  [COLLATION] = "COLLATE",
  [CONVERSION] = "::",
} do
  for key in keys:gmatch("%S+") do
    PRECEDENCE[key] = level
  end
end

local SYNONYMS = { ["=="] = "=", ["!="] = "<>", ["<=>"] = "is" }
local PATTERN_FUNCTIONS =
{ LIKE = "like", ILIKE = "like", GLOB = "glob", REGEXP = "regexp", RLIKE = "regexp" }
local TYPE_QUALIFIERS = words.set("PRECISION VARYING WITH WITHOUT TIME ZONE")
local QUANTIFIERS = words.set("ANY SOME ALL")
local FRAME_UNITS = words.set("ROWS RANGE GROUPS")
local STARTS_WINDOW_CLAUSE = words.set("PARTITION ORDER ROWS RANGE GROUPS")
local TRIMMED_SIDES = { BOTH = "trim", LEADING = "ltrim", TRAILING = "rtrim" }
local STARTS_QUERY = words.set("SELECT WITH VALUES")
local CONTINUES_QUERY = words.set("UNION INTERSECT EXCEPT ORDER LIMIT")

expressions.STARTS_QUERY, expressions.CONTINUES_QUERY = STARTS_QUERY, CONTINUES_QUERY

local expression ---@type fun(cursor: lamina.sql.Cursor, least: integer?): lamina.sql.Ast

---Records how deep a node is, since every later pass recurses that far.
---@param cursor lamina.sql.Cursor
---@param node lamina.sql.Ast
---@param first? integer the operands before this one have been counted
---@return lamina.sql.Ast node
local function measured(cursor, node, first)
  local depth = node.depth or 1
  for index = first or 1, #node do
    depth = math.max(depth, node[index].depth or 1)
  end
  if depth >= limits.DEPTH then
    cursor:exceed("an expression is past the maximum depth %d; write a long OR with IN", limits.DEPTH)
  end
  node.depth = depth + 1
  return node
end

---@param cursor lamina.sql.Cursor
---@param from integer
---@param operator string
---@param left lamina.sql.Ast
---@param right? lamina.sql.Ast
---@return lamina.sql.Ast
local function operation(cursor, from, operator, left, right)
  return measured(cursor, { left, right, kind = "operator", from = from, operator = operator })
end

---@param cursor lamina.sql.Cursor
---@param least? integer
---@return lamina.sql.Ast
local function nested(cursor, least)
  cursor:enter()
  local node = expression(cursor, least)
  cursor:leave()
  return node
end

---@param cursor lamina.sql.Cursor
---@return string spelling
function expressions.type(cursor)
  local key = cursor.key
  if cursor.kind ~= "word" or words.RESERVED[key] or key == "PRIMARY" or key == "COMMENT" then
    cursor:fail("a type")
  end
  local spelling = cursor:advance()
  if cursor.key == "<" then
    cursor:unsupported("a nested type")
  end
  while #spelling < 100 do
    if TYPE_QUALIFIERS[cursor.key] then
      spelling = spelling .. " " .. cursor:advance()
    elseif cursor.key == "(" then
      spelling = ("%s(%s)"):format(spelling, table.concat(cursor:group(cursor.integer), ","))
    else
      break
    end
  end
  return spelling
end

---@param cursor lamina.sql.Cursor
---@return { value: lamina.sql.Ast, descending: boolean, nulls_first: boolean }
function expressions.sort_term(cursor)
  local value = expression(cursor)
  local descending = not cursor:accept("ASC") and cursor:accept("DESC")
  local nulls_first = not descending
  if cursor:accept("NULLS") then
    nulls_first = cursor:accept("FIRST")
    if not nulls_first then
      cursor:expect("LAST")
    end
  end
  return { value = value, descending = descending, nulls_first = nulls_first }
end

---@param cursor lamina.sql.Cursor
---@return { side: string, offset: lamina.sql.Ast? } # without an offset, the side is as far as it goes
local function frame_bound(cursor)
  if cursor:accept_phrase("CURRENT", "ROW") then
    return { side = "CURRENT ROW" }
  end
  local offset = not cursor:accept("UNBOUNDED") and expression(cursor, NOT) or nil
  local side = cursor.key
  if not cursor:accept("PRECEDING") then
    cursor:expect("FOLLOWING")
  end
  return { side = side, offset = offset }
end

---@param cursor lamina.sql.Cursor
---@return table frame
local function frame(cursor)
  local result = { unit = cursor.key, last = { side = "CURRENT ROW" } }
  cursor:advance()
  local has_both = cursor:accept("BETWEEN")
  result.first = frame_bound(cursor)
  if has_both then
    cursor:expect("AND")
    result.last = frame_bound(cursor)
  end
  if cursor:accept("EXCLUDE") then
    result.exclude = cursor:accept_phrase("CURRENT", "ROW") and "CURRENT ROW"
      or cursor:accept("GROUP") and "GROUP"
      or cursor:accept("TIES") and "TIES"
      or cursor:expect("NO", "OTHERS")
  end
  return result
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
function expressions.window(cursor)
  local window = { kind = "window", from = cursor.from }
  cursor:expect("(")
  cursor:enter()
  if cursor:at_name() and not STARTS_WINDOW_CLAUSE[cursor.key] then
    window.base = cursor:name("a window's name")
  end
  window.partition = cursor:accept_phrase("PARTITION", "BY") and cursor:list(expression) or nil
  window.order = cursor:accept_phrase("ORDER", "BY") and cursor:list(expressions.sort_term) or nil
  cursor:note("a frame")
  window.frame = FRAME_UNITS[cursor.key] and frame(cursor) or nil
  cursor:leave()
  cursor:expect(")")
  return window
end

---The standard's forms of three functions, which have words in place of commas.
---@param cursor lamina.sql.Cursor
---@param name string
---@return lamina.sql.Ast[]? arguments
---@return string? name of the function that they are for
local function worded_arguments(cursor, name)
  if name == "extract" and cursor:peek() == "FROM" then
    local field = { kind = "string", from = cursor.from, value = cursor:name("a field") }
    cursor:advance()
    return { field, expression(cursor) }, name
  elseif name == "trim" and TRIMMED_SIDES[cursor.key] and not PRECEDENCE[cursor:peek()] then
    if cursor:peek() == ")" or cursor:peek() == "," then
      return nil
    end
    name = TRIMMED_SIDES[words.upper(cursor:advance())]
    local characters = cursor.key ~= "FROM" and expression(cursor) or nil
    cursor:expect("FROM")
    return { expression(cursor), characters }, name
  end
end

---@param cursor lamina.sql.Cursor
---@param node lamina.sql.Ast
local function call_suffixes(cursor, node)
  if cursor:tolerate_phrase("FILTER", "(", "WHERE") then
    node.filter = nested(cursor)
    cursor:expect(")")
  end
  if cursor.key == "WITHIN" and cursor:peek() == "GROUP" then
    cursor:unsupported("WITHIN GROUP", "write percentile(x, share)")
  elseif (cursor.key == "IGNORE" or cursor.key == "RESPECT") and cursor:peek() == "NULLS" then
    cursor:unsupported(cursor.key .. " NULLS")
  elseif cursor.key == "OVER" then
    local key, kind = cursor:peek()
    if key == "(" then
      cursor:advance()
      node.over = expressions.window(cursor)
    elseif kind == "name" or kind == "word" and not words.RESERVED[key] then
      cursor:advance()
      node.over = { kind = "window", from = cursor.from, base = cursor:name("a window's name") }
    end
  end
end

---@param cursor lamina.sql.Cursor at the opening parenthesis
---@param from integer
---@param name string in lower case
---@return lamina.sql.Ast
local function call(cursor, from, name)
  cursor:advance()
  cursor:enter()
  local node, meant = worded_arguments(cursor, name)
  local distinct = not node and not cursor:tolerate("ALL") and cursor:tolerate("DISTINCT")
  node = node or (cursor:tolerate("*") or cursor.key == ")") and {} or cursor:list(expression)
  if (name == "substring" or name == "substr") and #node == 1 then
    node[2] = cursor:accept("FROM") and expression(cursor) or { kind = "number", from = from, text = "1" }
    node[3] = cursor:accept("FOR") and expression(cursor) or nil
  end
  if cursor.key == "ORDER" then
    cursor:unsupported("ORDER BY in an aggregate", "sort its rows in a subquery")
  elseif cursor.key == "IGNORE" and cursor:peek() == "NULLS" then
    cursor:unsupported("IGNORE NULLS")
  end
  cursor:leave()
  cursor:expect(")")
  ---@cast node lamina.sql.Ast
  node.kind, node.from, node.name, node.distinct = "call", from, meant or name, distinct or nil
  call_suffixes(cursor, node)
  return measured(cursor, node)
end

---The operands are each WHEN and its THEN, and then the ELSE.
---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
local function case(cursor)
  local node = { kind = "case", from = cursor.from }
  cursor:advance()
  cursor:enter()
  node.subject = cursor.key ~= "WHEN" and expression(cursor) or nil
  cursor:expect("WHEN")
  repeat
    node[#node + 1] = expression(cursor)
    cursor:expect("THEN")
    node[#node + 1] = expression(cursor)
  until not cursor:accept("WHEN")
  node[#node + 1] = cursor:accept("ELSE") and expression(cursor) or { kind = "null", from = cursor.from }
  cursor:leave()
  cursor:expect("END")
  node.depth = node.subject and node.subject.depth
  return measured(cursor, node)
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
local function cast(cursor)
  local node = { kind = "cast", from = cursor.from, lenient = cursor.key == "TRY_CAST" }
  cursor:advance()
  cursor:expect("(")
  node[1] = nested(cursor)
  cursor:expect("AS")
  node.type = expressions.type(cursor)
  cursor:expect(")")
  return measured(cursor, node)
end

local UNITS = {}
for unit in pairs(words.set("YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND MILLISECOND MICROSECOND")) do
  UNITS[unit], UNITS[unit .. "S"] = words.lower(unit), words.lower(unit)
end

---@param cursor lamina.sql.Cursor
---@return boolean # INTERVAL starts one, and is not a column's name
local function at_interval(cursor)
  local key, kind = cursor:peek()
  return kind == "string" or kind == "number" or kind == "parameter" or key == "("
    or key == "-" and UNITS[cursor:peek(3)] ~= nil
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
local function interval(cursor)
  local from = cursor.from
  cursor:advance()
  local amount, unit = nested(cursor, SIGN), UNITS[cursor.key]
  if unit then
    cursor:advance()
    if cursor.key == "TO" then
      cursor:unsupported("an INTERVAL of several units", "add one for each")
    elseif cursor.key == "(" then -- The standard's precision, which changes no value.
      cursor:group(cursor.integer)
    end
  else
    local number, word = (amount.kind == "string" and amount.value or ""):match("^ *([^ ]+) +([A-Za-z]+) *$")
    unit = UNITS[word and words.upper(word)] or cursor:fail("a unit such as DAY")
    amount.value = number
  end
  return measured(cursor, { amount, kind = "interval", from = from, unit = unit })
end

---What stands in parentheses: a query, or expressions with commas between.
---@param cursor lamina.sql.Cursor
---@param limit? number
---@return lamina.sql.Ast[] items
---@return lamina.sql.Ast? query
local function parenthesised(cursor, limit)
  cursor:expect("(")
  cursor:enter()
  local items, query = {}, nil
  if STARTS_QUERY[cursor.key] then
    query = cursor.query(cursor)
  else
    items = cursor:list(expression, limit)
    if #items == 1 and items[1].kind == "subquery" then
      query = CONTINUES_QUERY[cursor.key] and cursor.query(cursor, items[1].query) or items[1].query
    end
  end
  cursor:leave()
  cursor:expect(")")
  return items, query
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
local function parameter(cursor)
  local from, text = cursor.from, cursor.text
  local name, named = text:match("^:(.+)"), cursor.parameter_numbers
  if cursor.parameter_count > 0 and (name ~= nil) ~= (next(named) ~= nil) then
    places.raise("invalid", cursor.script, from, "a statement cannot have parameters with and without names")
  elseif name then
    named[name] = named[name] or cursor.parameter_count + 1
  end
  local number = named[name] or text == "?" and cursor.parameter_count + 1
    or tonumber(text:match("^%?([0-9]+)$"))
  if not number or number == 0 then
    places.raise("invalid", cursor.script, from, "write a parameter as ?, ?1 or :name, not as " .. text)
  elseif number > limits.PARAMETERS then
    cursor:exceed("a statement may have up to %d parameters", limits.PARAMETERS)
  end
  cursor.parameter_count = math.max(cursor.parameter_count, number --[[@as integer]])
  cursor.last_parameter = from
  cursor:advance()
  return { kind = "parameter", from = from, number = number }
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
local function blob(cursor)
  local from, digits = cursor.from, cursor.text:sub(3, -2)
  if #digits % 2 == 1 or digits:find("[^0-9A-Fa-f]") then
    cursor:fail("pairs of hexadecimal digits")
  end
  cursor:advance()
  local value = digits:gsub("..", function(pair)
    return string.char(tonumber(pair, 16))
  end)
  return { kind = "blob", from = from, value = value }
end

---A column, a call, or a literal with its type before it.
---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
local function named(cursor)
  local from, key, quote = cursor.from, cursor.key, cursor.kind == "name" and cursor.text:sub(1, 1) or nil
  local name = cursor:name("a name")
  if cursor.key == "(" then
    return call(cursor, from, words.lower(name))
  elseif cursor.kind == "string" and (key == "DATE" or key == "TIMESTAMP") then
    local text = { kind = "string", from = cursor.from, value = cursor:string() }
    return { text, kind = "cast", from = from, type = key }
  elseif not cursor:tolerate(".") then
    return { kind = "name", from = from, name = name, quote = quote }
  end
  local node = { kind = "name", from = from, qualifier = name, name = cursor:column_name() }
  if key == "MAIN" and cursor:tolerate(".") then
    node.qualifier, node.name = node.name, cursor:column_name()
  end
  return node
end

---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
local function operand(cursor)
  local kind, key, from = cursor.kind, cursor.key, cursor.from
  if kind == "number" then
    return { kind = "number", from = from, text = cursor:advance() }
  elseif kind == "string" then
    return { kind = "string", from = from, value = lexicon.unquote(cursor:advance()) }
  elseif kind == "parameter" then
    return parameter(cursor)
  elseif kind == "blob" then
    return blob(cursor)
  elseif key == "(" then
    local items, query = parenthesised(cursor)
    if query then
      return { kind = "subquery", from = from, query = query }
    elseif #items == 1 then
      return items[1]
    end
    ---@cast items lamina.sql.Ast
    items.kind, items.from = "row", from
    return measured(cursor, items)
  elseif key == "-" or key == "+" or key == "~" or key == "NOT" then
    cursor:advance()
    local inner = nested(cursor, key == "NOT" and NOT or SIGN)
    -- The least bigint has no opposite, so a sign is part of its number.
    if key == "-" and inner.kind == "number" and inner.text:sub(1, 1) ~= "-" then
      return { kind = "number", from = from, text = "-" .. inner.text }
    end
    return operation(cursor, from, key == "NOT" and "not" or key, inner)
  elseif key == "NULL" then
    cursor:advance()
    return { kind = "null", from = from }
  elseif key == "CASE" then
    return case(cursor)
  elseif key == "EXISTS" then
    cursor:advance()
    local _, query = parenthesised(cursor)
    return { kind = "exists", from = from, query = query or cursor:unsupported("EXISTS without a query") }
  elseif (key == "CAST" or key == "TRY_CAST") and cursor:peek() == "(" then
    return cast(cursor)
  elseif key == "INTERVAL" and at_interval(cursor) then
    return interval(cursor)
  elseif QUANTIFIERS[key] and cursor:peek() == "(" and STARTS_QUERY[cursor:peek(2)] then
    cursor:unsupported("a comparison with " .. key, "write IN or EXISTS")
  elseif not cursor:at_name() then
    cursor:fail("an expression")
  end
  return named(cursor)
end

---@param cursor lamina.sql.Cursor
---@param from integer
---@param left lamina.sql.Ast
---@return lamina.sql.Ast
local function membership(cursor, from, left)
  local candidates, query = {}, nil
  if cursor.key ~= "(" then
    local source = { kind = "table", from = cursor.from, name = cursor:table_name() }
    if cursor.key == "(" then
      source.arguments = cursor:group(nested)
    end
    local star = { star = true, from = from }
    local everything = { kind = "select", from = from, items = { star }, source = source }
    query = { kind = "query", from = from, body = everything }
  elseif not cursor:tolerate_phrase("(", ")") then
    candidates, query = parenthesised(cursor, math.huge)
  end
  local node = { left, kind = "in", from = from, query = query }
  if not query then
    node.candidates, node.depth = candidates, measured(cursor, candidates).depth - 1
  end
  return measured(cursor, node)
end

---The operators that NOT can precede.
---@param cursor lamina.sql.Cursor
---@param left lamina.sql.Ast
---@return lamina.sql.Ast
local function predicate(cursor, left)
  local from, name = cursor.from, PATTERN_FUNCTIONS[cursor.key]
  if cursor:accept("IN") then
    return membership(cursor, from, left)
  elseif cursor:accept("BETWEEN") then
    local least = nested(cursor, NOT)
    cursor:expect("AND")
    return measured(cursor, { left, least, expression(cursor, ORDERING), kind = "between", from = from })
  elseif cursor:tolerate("NULL") then
    return operation(cursor, from, "is", left, { kind = "null", from = from })
  elseif cursor.key == "MATCH" then
    cursor:unsupported("MATCH")
  elseif not name then
    cursor:fail("LIKE")
  end
  cursor:advance()
  local pattern = expression(cursor, ORDERING)
  local escape = cursor:tolerate("ESCAPE") and expression(cursor, ORDERING) or nil
  -- SQLite's functions take the pattern first, and Spark's the text.
  local node = name == "regexp" and { left, pattern, escape } or { pattern, left, escape }
  node.kind, node.from, node.name = "call", from, name == "regexp" and "regexp_like" or name
  return measured(cursor, node)
end

---@param cursor lamina.sql.Cursor
---@param left lamina.sql.Ast
---@param level integer
---@return lamina.sql.Ast
local function continuation(cursor, left, level)
  local from, key = cursor.from, assert(cursor.key)
  if key == "IN" or key == "BETWEEN" or key == "MATCH" or PATTERN_FUNCTIONS[key] then
    return predicate(cursor, left)
  end
  cursor:advance()
  if level <= AND then
    local operator = level == AND and "and" or "or"
    local chain = left.kind == operator and left or { left, kind = operator, from = from, depth = left.depth }
    chain[#chain + 1] = expression(cursor, level + 1)
    return measured(cursor, chain, #chain)
  elseif key == "NOT" then
    return operation(cursor, from, "not", predicate(cursor, left))
  elseif key == "IS" or key == "ISNULL" or key == "NOTNULL" then
    local negated, right = key == "NOTNULL", { kind = "null", from = from }
    if key == "IS" then
      negated = cursor:accept("NOT") ~= cursor:accept_phrase("DISTINCT", "FROM")
      right = expression(cursor, ORDERING)
    end
    local test = operation(cursor, from, "is", left, right)
    return negated and operation(cursor, from, "not", test) or test
  elseif key == "COLLATE" then
    return measured(cursor, { left, kind = "collate", from = from, name = cursor:name("a collation") })
  elseif key == "::" then
    return measured(cursor, { left, kind = "cast", from = from, type = expressions.type(cursor) })
  end
  return operation(cursor, from, SYNONYMS[key] or key, left, expression(cursor, level + 1))
end

---@param cursor lamina.sql.Cursor
---@param least? integer it ends at an operator of lower precedence
---@return lamina.sql.Ast
function expression(cursor, least)
  local node = operand(cursor)
  local level = PRECEDENCE[cursor.key]
  while level and level >= (least or OR) do
    node = continuation(cursor, node, level)
    level = PRECEDENCE[cursor.key]
  end
  cursor:note("an operator")
  return node
end

expressions.any = expression

---An expression with the `written` text that EXPLAIN shows.
---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
function expressions.written(cursor)
  local from = cursor.from
  local node = expression(cursor)
  node.written = cursor:since(from)
  return node
end

---A value for a column, which may be DEFAULT.
---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
function expressions.or_default(cursor)
  local from = cursor.from
  return cursor:tolerate("DEFAULT") and { kind = "default", from = from } or expression(cursor)
end

---One operand, perhaps with a sign, where words that could be operators follow.
---@param cursor lamina.sql.Cursor
---@return lamina.sql.Ast
function expressions.single(cursor)
  local from = cursor.from
  local node = expression(cursor, SIGN)
  node.written = cursor:since(from)
  return node
end

return expressions
