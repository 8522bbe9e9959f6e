---Walks over the tokens of one statement, and remembers what was looked for at the current one.
local errors = require("lamina.base.errors")
local lexicon = require("lamina.sql.parse.lexicon")
local limits = require("lamina.sql.tree.limits")
local places = require("lamina.sql.tree.places")
local words = require("lamina.sql.tree.words")

local match, token, upper, RESERVED = lexicon.token.match, lexicon.token, words.upper, words.RESERVED

local LONGEST_SHOWN_TOKEN = 40
local CLOSERS = { ["'"] = "'", ['"'] = '"', ["`"] = "`", ["["] = "]", ["/"] = "*/" }

---@class lamina.sql.Cursor
---@field script string
---@field kind lamina.sql.TokenKind of the current token
---@field text string
---@field key? string a word in upper case, or a symbol
---@field from integer where the current token starts
---@field next integer where the one after it starts
---@field passed integer just past the last token that was taken
---@field parameter_count integer
---@field parameter_numbers table<string, integer> of those that have names
---@field has_parameter_as_point? boolean which table is read depends on a parameter
---@field last_parameter? integer its position
---@field nesting integer
---@field query fun(cursor: lamina.sql.Cursor, first: lamina.sql.Ast?): lamina.sql.Ast for subqueries
---@field private expected string[]
---@field private expected_count integer
local Cursor = {}
Cursor.__index = Cursor

---A node of the syntax tree. Its operands are its array; the grammar shows the fields of each kind.
---@class lamina.sql.Ast
---@field kind string
---@field from integer its position in the script
---@field [integer] lamina.sql.Ast
---@field [string] any

---@param script string
---@param position integer
---@param query fun(cursor: lamina.sql.Cursor, first: lamina.sql.Ast?): lamina.sql.Ast
---@return lamina.sql.Cursor
function Cursor.new(script, position, query)
  local cursor = setmetatable({
    script = script,
    kind = "end",
    text = "",
    key = "",
    from = position,
    next = position,
    passed = position,
    parameter_count = 0,
    parameter_numbers = {},
    nesting = 0,
    query = query,
    expected = {},
    expected_count = 0,
  }, Cursor)
  cursor:advance()
  return cursor
end

---@return string text of the token that it leaves
function Cursor:advance()
  local left, from = self.text, self.next
  local text, kind, next = match(token, self.script, from)
  self.passed, self.from, self.next = self.from + #left, from, next
  self.text, self.kind, self.expected_count = text, kind, 0
  self.key = kind == "word" and upper(text) or kind == "symbol" and text or nil
  return left
end

---@param position integer just past something that was read without tokens
function Cursor:jump(position)
  self.from, self.text, self.next = position, "", lexicon.space:match(self.script, position)
  self:advance()
end

---@param distance? integer 1 by default
---@return string? key of a later token
---@return lamina.sql.TokenKind kind
function Cursor:peek(distance)
  local text, kind, next = "", "end", self.next
  for _ = 1, distance or 1 do
    text, kind, next = match(token, self.script, next)
  end
  return kind == "word" and upper(text) or kind == "symbol" and text or nil, kind
end

---@param label string what could have stood here
function Cursor:note(label)
  local count = self.expected_count + 1
  self.expected[count], self.expected_count = label, count
end

---Takes the token if it is this keyword or symbol.
---@param key string
---@return boolean
function Cursor:accept(key)
  if self.key == key then
    self:advance()
    return true
  end
  local count = self.expected_count + 1
  self.expected[count], self.expected_count = key, count
  return false
end

---As `accept`, for a spelling that a syntax error need not suggest.
---@param key string
---@return boolean
function Cursor:tolerate(key)
  return self.key == key and self:accept(key)
end

---@param ... string keywords or symbols in a row
function Cursor:expect(...)
  for index = 1, select("#", ...) do
    if not self:accept((select(index, ...))) then
      self:fail()
    end
  end
end

---Takes a phrase if its first word is there.
---@param first string
---@param ... string
---@return boolean
function Cursor:accept_phrase(first, ...)
  if not self:accept(first) then
    return false
  end
  self:expect(...)
  return true
end

---Takes a phrase if its first two words are there, since the first alone could be a name.
---@param first string
---@param second string
---@param ... string
---@return boolean
function Cursor:tolerate_phrase(first, second, ...)
  return self.key == first and self:peek() == second and self:accept_phrase(first, second, ...)
end

---@param labels string[]
---@param count integer
---@return string
local function one_of(labels, count)
  local choices, seen = {}, {}
  for index = 1, count do
    local label = labels[index]
    if not seen[label] then
      seen[label], choices[#choices + 1] = true, label:find("^[A-Za-z]") and label or '"' .. label .. '"'
    end
  end
  local last = table.remove(choices)
  return #choices > 0 and table.concat(choices, ", ") .. " or " .. last or last
end

---@param text string
---@return string
local function show(text)
  local shown = text:sub(1, LONGEST_SHOWN_TOKEN + 1):match("^[^\n]*")
  if #shown > LONGEST_SHOWN_TOKEN then
    shown = shown:sub(1, LONGEST_SHOWN_TOKEN):gsub("[\194-\244][\128-\191]*$", "")
  end
  return '"' .. shown .. (shown == text and '"' or '..."')
end

---Raises a syntax error at the current token.
---@param label? string one more thing that was expected
function Cursor:fail(label)
  if label then
    self:note(label)
  end
  local closer = self.kind == "broken" and CLOSERS[self.text]
  local problem
  if self.kind == "broken" and self.script:find("\0", self.from, true) then
    problem = "expected text without a NUL byte"
  elseif closer then
    local opened = self.text == "/" and "comment" or "quote"
    problem = ("expected a closing %s for the %s that starts here"):format(closer, opened)
  else
    local found = self.kind == "end" and "the end" or show(self.text)
    problem = ("expected %s, but found %s"):format(one_of(self.expected, self.expected_count), found)
  end
  errors.raise("invalid", "syntax error at %s: %s", places.describe(self.script, self.from), problem)
end

---@param what string
---@param advice? string
function Cursor:unsupported(what, advice)
  local message = what .. " is not supported" .. (advice and "; " .. advice or "")
  places.raise("invalid", self.script, self.from, message)
end

---@param message string
---@param limit integer
function Cursor:exceed(message, limit)
  places.raise("limit", self.script, self.from, message:format(limit))
end

---Enters a level of nesting, which `leave` ends.
function Cursor:enter()
  self.nesting = self.nesting + 1
  if self.nesting > limits.NESTING then
    self:exceed("the statement is nested too deeply; it may have %d levels", limits.NESTING)
  end
end

function Cursor:leave()
  self.nesting = self.nesting - 1
end

---@return boolean # the token is a name even where a keyword could stand
function Cursor:at_name()
  return self.kind == "name" or self.kind == "word" and not RESERVED[self.key]
end

---Takes a name where nothing else can stand, so any word will do.
---@param label string
---@return string
function Cursor:name(label)
  if self.kind == "word" then
    return self:advance()
  elseif self.kind ~= "name" and self.kind ~= "string" then
    self:fail(label)
  end
  return lexicon.unquote(self:advance())
end

---Hive writes strings in either kind of quotes.
---@return boolean
function Cursor:at_string()
  return self.kind == "string" or self.kind == "name" and self.text:sub(1, 1) == '"'
end

---@return string
function Cursor:string()
  if not self:at_string() then
    self:fail("a string")
  end
  return lexicon.unquote(self:advance())
end

---@return string digits
function Cursor:integer()
  if not self.text:find("^[0-9]+$") then
    self:fail("a number")
  end
  return self:advance()
end

---@param from integer
---@return string # what has been taken since that position
function Cursor:since(from)
  return self.script:sub(from, self.passed - 1)
end

---Takes items with commas between.
---@generic T
---@param item fun(cursor: lamina.sql.Cursor): T
---@param limit? number
---@param excess? string the message past the limit
---@return T[]
function Cursor:list(item, limit, excess)
  local items, count = { (item(self)) }, 1
  limit = limit or limits.LIST
  while self:accept(",") do
    if count == limit then
      self:exceed(excess or "a list has too many columns or terms; it may have up to %d", count)
    end
    count = count + 1
    items[count] = item(self)
  end
  return items
end

---As `list`, in parentheses.
---@generic T
---@param item fun(cursor: lamina.sql.Cursor): T
---@param limit? number
---@param excess? string
---@return T[]
function Cursor:group(item, limit, excess)
  self:expect("(")
  local items = self:list(item, limit, excess)
  self:expect(")")
  return items
end

---@return string
function Cursor:column_name()
  return self:name("a column's name")
end

---@return string
function Cursor:table_name()
  return self:name("a table's name")
end

return Cursor
