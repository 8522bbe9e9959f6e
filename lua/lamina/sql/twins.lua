---SQLite cannot hold NaN, nor a decimal of more than 15 digits. Each column that can has a hidden twin,
---which a query that shows the column selects as well, and from which the value is put right.
local nodes = require("lamina.sql.nodes")
local quoting = require("lamina.sql.quoting")

---@param item lamina.sql.Fragment
---@return boolean
local function is_star(item)
  return nodes.key(item[#item]) == "*"
end

---@param items lamina.sql.Fragment[]
---@param width integer
---@return table<integer, lamina.sql.Fragment> items by result column; empty for one of several stars
local function items_by_column(items, width)
  local by_column, first, last = {}, 1, #items
  while first <= last and not is_star(items[first]) do
    by_column[first], first = items[first], first + 1
  end
  while first <= last and not is_star(items[last]) do
    by_column[width - #items + last], last = items[last], last - 1
  end
  for place = first, width - #items + last do
    by_column[place] = first == last and items[first] or nil
  end
  return by_column
end

---@param item lamina.sql.Fragment? nil if it is not known
---@param twin string
---@param reads_subquery boolean? then an unqualified twin might belong to another row than its column
---@return string?
local function reference(item, twin, reads_subquery)
  local qualifier = nil
  if item then
    local column, table_name, next = nodes.column_at(item, 1)
    local only_alias_follows = #item <= next or #item == next + 1 and item[next].key == "AS"
    if not (is_star(item) or column and only_alias_follows) then
      return nil
    end
    qualifier = table_name
  end
  if qualifier then
    return quoting.quoted_name(qualifier) .. "." .. quoting.quoted_name(twin)
  end
  return not reads_subquery and quoting.quoted_name(twin) or nil
end

---Adds the twins to a query that has been prepared without them. Where that cannot be, it stays as it is.
---@param query lamina.core.Query
---@param select lamina.sql.SelectParts
---@param write fun(extra_columns: string): string
return function(query, select, write)
  local width = query:width()
  local items = items_by_column(select.items, width)
  local places, columns = {}, {}
  for place = 1, width do
    local _, _, twin = query:column(place)
    local column = twin and reference(items[place], twin, select.reads_subquery)
    if column then
      places[#places + 1], columns[#columns + 1] = place, ", " .. column
    end
  end
  if #places > 0 and query:prepare(write(table.concat(columns))) then
    for index = #places, 1, -1 do
      query:pair_twin(places[index])
    end
  end
end
