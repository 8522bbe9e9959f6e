---Finds the forms in a run of tokens that SQLite lacks or reads otherwise, and folds each into one node:
---casts to Lamina's types, time travel, and `table_changes`.
local nodes = require("lamina.sql.nodes")

local key = nodes.key

-- SQLite casts to the rest as Lamina would, or means something of its own by them.
local REWRITTEN_TYPES = nodes.set("boolean float decimal date timestamp")
local REWRITTEN_SPELLINGS = nodes.set("STRING BINARY VARBINARY")
local STARTS_CAST = nodes.set("CAST TRY_CAST DATE TIMESTAMP")
local STARTS_CLAUSE = nodes.set("FROM JOIN SORT CLUSTER")
local TYPED_LITERALS = nodes.set("DATE TIMESTAMP")
local AS_OF_VERSION = nodes.set("VERSION SYSTEM_VERSION")
local AS_OF_TIME = nodes.set("TIMESTAMP SYSTEM_TIME")
local ENDS_FROM = nodes.set("SELECT WHERE GROUP HAVING WINDOW ORDER LIMIT VALUES")
local STARTS_TABLE = nodes.set("FROM JOIN ,")
local NO_ALIAS = nodes.set([[ON USING JOIN INNER LEFT RIGHT FULL CROSS NATURAL WHERE GROUP HAVING WINDOW
  ORDER LIMIT UNION INTERSECT EXCEPT INDEXED NOT]])
-- SQLite finds these before any virtual table.
local SQLITE_TABLES = nodes.set("sqlite_master sqlite_schema sqlite_temp_master sqlite_temp_schema")

---@param word lamina.sql.Node
---@param group lamina.sql.Node
---@return lamina.sql.Node?
local function fold_cast(word, group)
  local type, as = nodes.cast_type(group)
  local lenient = word.key == "TRY_CAST"
  local differs = type and (REWRITTEN_TYPES[type:match("^%a+")] or REWRITTEN_SPELLINGS[group[as + 1].key])
  if not (differs or type and lenient) then
    return nil
  end
  local operand = nodes.slice(group, 1, as - 1)
  return { kind = "cast", from = word.from, to = group.to, operand = operand, type = type, lenient = lenient }
end

---@param word lamina.sql.Node
---@param following lamina.sql.Node?
---@return lamina.sql.Node? cast that stands for both
local function cast_of(word, following)
  if not following then
    return nil
  elseif (word.key == "CAST" or word.key == "TRY_CAST") and following.kind == "group" then
    return fold_cast(word, following)
  elseif TYPED_LITERALS[word.key] and following.kind == "string" then
    local type = word.key:lower()
    return { kind = "cast", from = word.from, to = following.to, operand = { following }, type = type }
  end
end

---@param list lamina.sql.Fragment
---@param first integer just after a table's name
---@return { is_time: boolean, value: lamina.sql.Fragment }? point
---@return integer next
local function point_at(list, first)
  local at = key(list[first]) == "FOR" and first + 1 or first
  local word, value = key(list[at]), list[at + 3]
  local is_point = (AS_OF_VERSION[word] or AS_OF_TIME[word]) and key(list[at + 1]) == "AS"
  if not (is_point and key(list[at + 2]) == "OF" and value) then
    return nil, first
  end
  local has_two_nodes = value.key == "-" or value.kind == "word" and nodes.is_group(list[at + 4])
  local last = at + (has_two_nodes and 4 or 3)
  return { is_time = AS_OF_TIME[word] or false, value = nodes.slice(list, at + 3, last) }, last + 1
end

---@param node lamina.sql.Node?
---@return boolean
local function starts_alias(node)
  return node ~= nil and (node.kind == "string" or nodes.name(node) ~= nil and not NO_ALIAS[node.key])
end

---@param list lamina.sql.Fragment
---@param first integer where FROM expects a table
---@return lamina.sql.Node? table
---@return integer next
local function table_at(list, first)
  if list[first].kind == "string" then -- Here SQLite takes it for a name.
    list[first].kind = "name"
  end
  local name = nodes.name(list[first])
  if not name then
    return nil, first
  end
  ---@type lamina.sql.Node
  local node = { kind = "table", from = list[first].from, to = list[first].to, name = name }
  local next
  if list[first].key == "TABLE_CHANGES" and nodes.is_group(list[first + 1]) then
    node.name, node.arguments, next = nil, nodes.split(list[first + 1]), first + 2
  else
    node.point, next = point_at(list, first + 1)
    local alias = key(list[next]) == "AS" and next + 1 or next
    if not node.point and starts_alias(list[alias]) then
      node.point, next = point_at(list, alias + 1)
      node.alias = node.point and list[alias].value
      next = node.point and next or first + 1
    end
    if not node.point and not SQLITE_TABLES[name:lower()] then
      return nil, first
    end
  end
  node.to = list[math.min(next - 1, #list)].to
  if not node.alias and not starts_alias(list[next]) then
    node.alias = name
  end
  return node, next
end

---@param list lamina.sql.Fragment
---@return lamina.sql.Fragment
local function fold_casts(list)
  local folded, index = {}, 1
  while list[index] do
    local node = list[index]
    local cast = node.kind == "word" and key(list[index - 1]) ~= "." and cast_of(node, list[index + 1])
    folded[#folded + 1] = cast or node
    index = index + (cast and 2 or 1)
  end
  return folded
end

---Hive's two ways to sort are ORDER BY.
---@param list lamina.sql.Fragment
---@param index integer
local function respell_sort(list, index)
  local node = list[index]
  if (node.key == "SORT" or node.key == "CLUSTER") and key(list[index + 1]) == "BY" then
    node.kind, node.key, node.text = "verbatim", "ORDER", "ORDER"
  end
end

---@param list lamina.sql.Fragment
---@param keys table<string, boolean>
---@return boolean
local function has_any(list, keys)
  for index = 1, #list do
    if keys[list[index].key] then
      return true
    end
  end
  return false
end

---@param list lamina.sql.Fragment whose groups have been folded already
---@param is_from? boolean the list is, or starts with, what follows a FROM
---@return lamina.sql.Fragment
local function fold(list, is_from)
  list = has_any(list, STARTS_CAST) and fold_casts(list) or list
  if not (is_from or has_any(list, STARTS_CLAUSE)) then
    return list
  end
  local folded, index, previous = {}, 1, is_from and "FROM" or nil
  while list[index] do
    respell_sort(list, index)
    local node, next = nil, index
    if is_from and STARTS_TABLE[previous] then
      node, next = table_at(list, index)
      if nodes.is_group(list[index]) then -- Perhaps a join in parentheses.
        local group = list[index]
        node, next = fold(group, true) --[[@as lamina.sql.Node]], index + 1
        node.kind, node.from, node.to = "group", group.from, group.to
      end
    end
    if not node then
      node, next = list[index], index + 1
    end
    if node.key == "FROM" and previous ~= "DISTINCT" or node.key == "JOIN" then
      is_from = true
    elseif ENDS_FROM[node.key] then
      is_from = false
    end
    folded[#folded + 1], index, previous = node, next, node.key
  end
  return folded
end

return fold
