---Words and names, which SQL compares without regard to ASCII case in any locale.
local core = require("lamina.core")

local words = {}

words.lower = core.sql.lower
words.upper = core.sql.upper

---@param list string separated by spaces
---@return table<string, true>
function words.set(list)
  local set = {}
  for word in list:gmatch("%S+") do
    set[word] = true
  end
  return set
end

---These are names only in quotes, or where nothing but a name can stand.
words.RESERVED = words.set([[ALL AND AS BETWEEN CASE COLLATE DEFAULT DELETE DISTINCT ELSE ESCAPE EXCEPT EXISTS
  FROM GROUP HAVING IN INSERT INTERSECT INTO IS ISNULL JOIN LIMIT NOT NOTNULL NULL ON OR ORDER RETURNING
  SELECT SET THEN UNION UPDATE USING VALUES WHEN WHERE]])

return words
