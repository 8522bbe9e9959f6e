---The clauses of a simple SELECT.
local nodes = require("lamina.sql.nodes")

---@class lamina.sql.Shape
---@field head lamina.sql.Fragment all before FROM
---@field tail lamina.sql.Fragment the rest
---@field has_with boolean
---@field distinct boolean
---@field items lamina.sql.Fragment[] the result columns
---@field clauses table<string, lamina.sql.Fragment> by their first word, and without their keywords

local COMPOUNDS = nodes.set("UNION INTERSECT EXCEPT VALUES")
local CLAUSES = nodes.set("SELECT FROM WHERE GROUP HAVING ORDER LIMIT")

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
    distinct = quantifier == "DISTINCT",
    items = nodes.split(nodes.slice(selected, has_quantifier and 2 or 1)),
    clauses = clauses,
  }
end
