---Writes the SQL that SQLite is given: the script's own text, but for the nodes that are rewritten. It
---remembers where each piece came from, so that SQLite's errors and column names can be told in the user's
---words.
local core = require("lamina.core")
local nodes = require("lamina.sql.nodes")
local quoting = require("lamina.sql.quoting")

---SQL of our own, a fragment of the script, one node, or a list of any of these.
---@alias lamina.sql.Parts string|table

---@class lamina.sql.Text
---@field script string
---@field names table<string, string> all that might name a table, by its lower case
---@field tables table<string, lamina.sql.Node> the `table` nodes, by the name that SQLite knows them under
---@field parameters integer[] the numbers of those that occur
---@field fragments lamina.sql.Fragment[] all that occur, also inside others
---@field private pieces string[]
---@field private origins (integer|false)[] where each piece starts in the script
---@field private highest_parameter integer
---@field private respellings { first: integer, last: integer, from: integer, to: integer }[] the outermost
---casts and respelt numbers, in order, each with its place in the SQL and in the script
---@field private size integer of the SQL so far
local Text = {}
Text.__index = Text

local IN_PARENTHESES = nodes.set("group cast verbatim")
local WITH_NUMBERS = nodes.set("number bulk verbatim")
local SQLITE_TYPES = { string = "TEXT", binary = "BLOB", int = "INT", bigint = "INT", double = "REAL" }

---@param script string
---@param parts lamina.sql.Parts
---@return lamina.sql.Text
function Text.new(script, parts)
  local text = setmetatable({
    script = script,
    names = {},
    tables = {},
    parameters = {},
    fragments = {},
    pieces = {},
    origins = {},
    highest_parameter = 0,
    respellings = {},
    size = 0,
  }, Text)
  text:add(parts)
  return text
end

---@private
---@param piece string
---@param origin? integer
function Text:put(piece, origin)
  local count = #self.pieces + 1
  self.pieces[count], self.origins[count] = piece, origin or false
  self.size = self.size + #piece
end

---@private
---@param cast lamina.sql.Node
function Text:add_cast(cast)
  local first, type = #self.pieces + 1, assert(cast.type)
  local start, respellings = self.size + 1, self.respellings
  -- A long literal would lose digits as a double.
  local digits = type:find("^decimal") and nodes.digits(cast.operand)
  local operand = digits and quoting.string(digits) or cast.operand
  if SQLITE_TYPES[type] then
    self:add { "CAST(", operand, " AS ", SQLITE_TYPES[type], ")" }
  else
    local name = cast.lenient and "lamina_try_cast(" or "lamina_cast("
    operand = type == "float" and { "CAST(", operand, " AS REAL)" } or operand
    local collation = (type == "date" or type == "timestamp") and " COLLATE lamina_time" or ""
    self:add { "(", name, operand, ", ", quoting.string(type), ")", collation, ")" }
  end
  self.origins[first] = cast.from
  while respellings[1] and respellings[#respellings].first > start do
    respellings[#respellings] = nil
  end
  respellings[#respellings + 1] = { first = start, last = self.size, from = cast.from, to = cast.to }
end

---A number has to be the same double here as in Lua or in a file, or a filter would miss its row.
---@private
---@param node lamina.sql.Node
function Text:add_numbers(node)
  local text, offset, position = node.text or "", node.from - 1, 1
  while true do
    local from, to, spelling = core.sql.find_risky_number(text, position)
    if not from then
      break
    end
    self:put(text:sub(position, from - 1), offset + position)
    local first = self.size + 1
    self:put(spelling)
    local respelling = { first = first, last = self.size, from = offset + from, to = offset + to }
    table.insert(self.respellings, respelling)
    position = to
  end
  self:put(text:sub(position), offset + position)
end

---@private
---@param node lamina.sql.Node
function Text:add_node(node)
  if node.kind == "group" then
    self:put(self.script:sub(node.from, (node[1] and node[1].from or node.to - 1) - 1), node.from)
    self:add_fragment(node)
    local inner_end = node[1] and node[#node].to or node.to - 1
    self:put(self.script:sub(inner_end, node.to - 1), inner_end)
  elseif node.kind == "cast" then
    self:add_cast(node)
  elseif WITH_NUMBERS[node.kind] then
    self:add_numbers(node)
  elseif node.kind == "table" then
    local name = quoting.INTERNAL .. node.from
    self.tables[name] = node
    self:put(quoting.quoted_name(name) .. (node.alias and " AS " .. quoting.quoted_name(node.alias) or ""))
  elseif node.kind == "parameter" then
    -- SQLite takes time for each numbered parameter that grows with their count.
    local is_next = node.text == "?" and node.number == self.highest_parameter + 1
    self:put(is_next and "?" or "?" .. node.number, node.from)
    self.highest_parameter = math.max(self.highest_parameter, node.number)
    table.insert(self.parameters, node.number)
  else
    local name = nodes.name(node)
    if name then
      self.names[name:lower()] = name
    end
    self:put(node.text, node.from)
  end
end

---@private
---@param fragment lamina.sql.Fragment|lamina.sql.Node
function Text:add_fragment(fragment)
  table.insert(self.fragments, fragment)
  for index, node in ipairs(fragment) do
    local previous = fragment[index - 1]
    if previous and previous.to < node.from then
      self:put(self.script:sub(previous.to, node.from - 1), previous.to)
    end
    self:add_node(node)
  end
end

---@param parts table
---@return boolean
local function is_fragment(parts)
  for _, part in ipairs(parts) do
    if type(part) ~= "table" or not part.kind then
      return false
    end
  end
  return true
end

---@param parts lamina.sql.Parts
function Text:add(parts)
  if type(parts) == "string" then
    self:put(parts)
  elseif parts.kind then
    self:add_node(parts)
  elseif is_fragment(parts) then
    self:add_fragment(parts)
  else
    for _, part in ipairs(parts) do
      self:add(part)
    end
  end
end

---@return string
function Text:sql()
  return table.concat(self.pieces)
end

---@param position integer in the SQL
---@return integer? position in the script; for SQL of our own, that of the next token there
function Text:origin(position)
  local start, last_end = 1, nil
  for index, piece in ipairs(self.pieces) do
    local origin = self.origins[index]
    if position < start + #piece then
      if origin then
        return origin + position - start
      end
      break
    end
    start, last_end = start + #piece, origin and origin + #piece or last_end
  end
  return last_end and self.script:match("^%s*()", last_end)
end

---@param position integer in the script
---@return boolean
function Text:is_in_parentheses(position)
  for _, fragment in ipairs(self.fragments) do
    for _, node in ipairs(fragment) do
      if IN_PARENTHESES[node.kind] and node.from < position and position < node.to then
        return true
      end
    end
  end
  return false
end

---@param name string that SQLite has given to a result column
---@param sql string
---@return string
function Text:original(name, sql)
  if not (self.respellings[1] and name:find("[(.]")) then
    return name
  end
  -- An expression's name is its SQL, to which a subquery adds a number if it has it twice.
  local expression = name:match("^(.*):%d+$") or name
  local first, last = sql:find(expression, 1, true)
  if not (first and last) then
    return name
  end
  local pieces = {}
  for _, respelling in ipairs(self.respellings) do
    if respelling.first >= first and respelling.last <= last then
      pieces[#pieces + 1] = sql:sub(first, respelling.first - 1)
      pieces[#pieces + 1] = self.script:sub(respelling.from, respelling.to - 1)
      first = respelling.last + 1
    end
  end
  return table.concat(pieces) .. sql:sub(first, last) .. name:sub(#expression + 1)
end

---@param list lamina.sql.Parts[]
---@param separator string
---@return lamina.sql.Parts
function Text.join(list, separator)
  local parts = {}
  for index, part in ipairs(list) do
    parts[#parts + 1] = index > 1 and separator or ""
    parts[#parts + 1] = part
  end
  return parts
end

return Text
