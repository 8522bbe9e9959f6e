---The pieces that expressions and queries are cut into. The dialect knows their tokens and parentheses, and
---the few forms that it rewrites; what they mean is SQLite's business.
local core = require("lamina.core")

---@alias lamina.sql.Token "word"|"name"|"string"|"number"|"blob"|"parameter"|"symbol"

---Only long statements have the last two kinds: `bulk` is the text of many elements of a list, and `batch`
---the place of rows that have not been read yet.
---@class lamina.sql.Node
---@field kind lamina.sql.Token|"group"|"verbatim"|"cast"|"table"|"bulk"|"batch"
---@field from integer where it starts in the script
---@field to integer just past its end
---@field text? string a token as it was written
---@field key? string a word in upper case, or a symbol
---@field value? string a word, name or string without its quotes
---@field number? integer of a parameter, from 1 in each statement
---@field operand? lamina.sql.Fragment of a cast
---@field type? string of a cast, in Lamina's spelling
---@field lenient? boolean a TRY_CAST
---@field name? string of a table, unless it is `table_changes`
---@field alias? string of a table, unless one follows it
---@field point? { is_time: boolean, value: lamina.sql.Fragment } after AS OF
---@field arguments? lamina.sql.Fragment[] of `table_changes`
---@field [integer] lamina.sql.Node what is inside a group's parentheses

---Nodes that follow each other in the script.
---@class lamina.sql.Fragment
---@field [integer] lamina.sql.Node
---@field shown? string for EXPLAIN, if the dialect made it up

local nodes = {}

---@param words string separated by spaces
---@return table<string, boolean>
function nodes.set(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end

---@param node lamina.sql.Node?
---@return string? key
function nodes.key(node)
  return node and node.key
end

---@param node lamina.sql.Node?
---@return string? name if the node could be one
function nodes.name(node)
  return node and (node.kind == "word" or node.kind == "name") and node.value or nil
end

---@param node lamina.sql.Node?
---@return boolean
function nodes.is_group(node)
  return node ~= nil and node.kind == "group"
end

---@param list lamina.sql.Fragment|lamina.sql.Node
---@param first integer
---@param last? integer
---@return lamina.sql.Fragment
function nodes.slice(list, first, last)
  return table.move(list, first, last or #list, 1, {})
end

---@param list lamina.sql.Fragment|lamina.sql.Node
---@return lamina.sql.Fragment[] pieces between the commas; none for an empty list
function nodes.split(list)
  local pieces = { #list > 0 and {} or nil }
  for _, node in ipairs(list) do
    if node.key == "," then
      pieces[#pieces + 1] = {}
    else
      table.insert(pieces[#pieces], node)
    end
  end
  return pieces
end

---Reads `column` or `table.column`.
---@param list lamina.sql.Fragment|lamina.sql.Node
---@param first integer
---@return string? column
---@return string? qualifier
---@return integer next the place after it
function nodes.column_at(list, first)
  local name = nodes.name(list[first])
  if name and nodes.key(list[first + 1]) == "." then
    return nodes.name(list[first + 2]), name, first + 3
  end
  return name, nil, first + 1
end

local LITERAL_KINDS = nodes.set("string number blob parameter")
local LITERAL_WORDS = nodes.set("NULL TRUE FALSE")

---True for a literal or a parameter, also with a sign, a cast or parentheses.
---@param list lamina.sql.Fragment|lamina.sql.Node
---@return boolean
function nodes.is_literal(list)
  local sign = nodes.key(list[1])
  local node = list[#list]
  if #list ~= ((sign == "-" or sign == "+") and 2 or 1) then
    return false
  elseif node.kind == "cast" or node.kind == "group" then
    return nodes.is_literal(node.operand or node)
  end
  return LITERAL_KINDS[node.kind] or LITERAL_WORDS[node.key] or false
end

---@param list lamina.sql.Fragment|lamina.sql.Node
---@return string? digits if it is a number in decimal notation, perhaps with a sign or parentheses
function nodes.digits(list)
  if #list == 1 and nodes.is_group(list[1]) then
    return nodes.digits(list[1])
  end
  local sign, number = #list == 2 and list[1].key or "", list[#list]
  local is_number = #list <= 2 and number ~= nil and number.kind == "number" and not number.text:find("[xX]")
  return is_number and (sign == "" or sign == "-" or sign == "+") and sign .. number.text or nil
end

---@param group lamina.sql.Node
---@param first integer
---@return string
local function spell_type(group, first)
  local words = {}
  for index = first, #group do
    local node = group[index]
    words[#words + 1] = node.text or ("(%s)"):format(spell_type(node, 1))
  end
  return (table.concat(words, " "):gsub(" ?([(,]) ?", "%1"))
end

---@param group lamina.sql.Node what follows the word CAST
---@return string? type in Lamina's spelling, if it is one of Lamina's; a bare NUMERIC is SQLite's
---@return integer as the place of AS
function nodes.cast_type(group)
  local as = #group
  while as > 0 and group[as].key ~= "AS" do
    as = as - 1
  end
  local spelling = as > 1 and spell_type(group, as + 1) or ""
  local is_known, type = pcall(core.type_name, spelling)
  local lacks_digits = is_known and type:find("^decimal") and not spelling:find("(", 1, true)
  return is_known and not lacks_digits and type or nil, as
end

---Calls `visit` with each list of nodes in a fragment, itself included.
---@param list lamina.sql.Fragment|lamina.sql.Node
---@param visit fun(list: lamina.sql.Fragment|lamina.sql.Node)
function nodes.walk(list, visit)
  visit(list)
  for _, node in ipairs(list) do
    if node.kind == "group" or node.kind == "cast" then
      nodes.walk(node.operand or node, visit)
    end
  end
end

return nodes
