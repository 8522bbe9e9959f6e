---The clauses of a simple SELECT.
local nodes = require("lamina.sql.nodes")

---@class lamina.sql.Shape
---@field head lamina.sql.Fragment all before FROM
---@field tail lamina.sql.Fragment the rest
---@field has_with boolean
---@field alias? string of the one table that it reads, if its FROM has nothing else
---@field distinct boolean
---@field items lamina.sql.Fragment[] the result columns
---@field clauses table<string, lamina.sql.Fragment> by their first word, and without their keywords

local COMPOUNDS = nodes.set("UNION INTERSECT EXCEPT VALUES")
local CLAUSES = nodes.set("SELECT FROM WHERE GROUP HAVING ORDER LIMIT")

---@param from lamina.sql.Fragment
---@return string? alias
local function only_table(from)
  local first, last = from[1] or {}, from[#from] or {}
  local is_table = nodes.name(first) or first.kind == "table" and first.name
  local has_only_alias = #from <= 2 or #from == 3 and from[2].key == "AS"
  return is_table and has_only_alias and (last.alias or last.value) or nil
end

---@param query lamina.sql.Fragment
---@return lamina.sql.Shape? shape nil for a compound or VALUES
return function(query)
  local clauses, current, from = {}, {}, #query + 1
  for index, node in ipairs(query) do
    local previous = nodes.key(query[index - 1])
    if COMPOUNDS[node.key] then
      return nil
    elseif CLAUSES[node.key] and not (node.key == "FROM" and previous == "DISTINCT") then
      current = {}
      clauses[node.key] = current
      from = node.key == "FROM" and index or from
    elseif not (node.key == "BY" and #current == 0) then
      current[#current + 1] = node
    end
  end
  local selected = clauses.SELECT
  if not selected then
    return nil
  end
  local quantifier = nodes.key(selected[1])
  local has_quantifier = quantifier == "DISTINCT" or quantifier == "ALL"
  return {
    head = nodes.slice(query, 1, from - 1),
    tail = nodes.slice(query, from),
    has_with = query[1].key == "WITH",
    alias = query[1].key ~= "WITH" and only_table(clauses.FROM or {}) or nil,
    distinct = quantifier == "DISTINCT",
    items = nodes.split(nodes.slice(selected, has_quantifier and 2 or 1)),
    clauses = clauses,
  }
end
