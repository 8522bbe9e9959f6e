---Lua has one kind of string, and to SQLite no text equals a blob. So a parameter is bound as a blob where
---it is compared with a binary column, or is given the name of one.
local nodes = require("lamina.sql.nodes")

local key = nodes.key

-- What may stand between a column and a parameter, alone or several in a row.
local LINKS = nodes.set("= == <> != < <= > >= IS NOT DISTINCT FROM IN BETWEEN AS")

---@param sources lamina.sql.Source[]
---@return table<string, boolean> is_binary by name in lower case: in every table that has such a column
local function binary_columns(sources)
  local is_binary = {}
  for _, source in ipairs(sources) do
    for _, column in ipairs(source.definition.columns) do
      local name = column.name:lower()
      is_binary[name] = is_binary[name] ~= false and column.type == "binary"
    end
  end
  return is_binary
end

---@param list lamina.sql.Fragment
---@param index integer
---@return integer next the first place after `index` that holds no link
local function skip_links(list, index)
  repeat
    index = index + 1
  until not LINKS[key(list[index])]
  return index
end

---@param list lamina.sql.Fragment
---@param column integer its place
---@return lamina.sql.Fragment operands that follow it
local function operands_after(list, column)
  local first = skip_links(list, column)
  if first == column + 1 then
    return {}
  elseif key(list[first - 1]) == "BETWEEN" and key(list[first + 1]) == "AND" then
    return { list[first], list[first + 2] }
  end
  return nodes.is_group(list[first]) and nodes.slice(list[first], 1) or { list[first] }
end

---@param text lamina.sql.Text
---@param sources lamina.sql.Source[] those that it reads
---@return table<integer, boolean> is_blob by the parameter's number
return function(text, sources)
  local is_binary, is_blob = binary_columns(sources), {}
  local function names_binary(name)
    return name and is_binary[name:lower()]
  end
  local function mark(operands)
    for _, operand in ipairs(operands) do
      if operand.number then
        is_blob[operand.number] = true
      end
    end
  end
  for _, list in ipairs(text.fragments) do
    for index, node in ipairs(list) do
      if names_binary(nodes.name(node)) then
        mark(operands_after(list, index))
      elseif node.number and names_binary((nodes.column_at(list, skip_links(list, index)))) then
        mark { node }
      end
    end
  end
  return is_blob
end
