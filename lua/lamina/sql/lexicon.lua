---SQL's tokens, as SQLite reads them, in LPeg. Each pattern that captures also skips the space after it.
local fold = require("lamina.sql.folding")
local lpeg = require("lpeg")

local C, Carg, Cp, Ct, P, R, S, V = lpeg.C, lpeg.Carg, lpeg.Cp, lpeg.Ct, lpeg.P, lpeg.R, lpeg.S, lpeg.V

local lexicon = {}

-- SQLite would take a NUL for the end of the text, so no token has one.
local character = 1 - P("\0")
local digit = R("09")
local letter = R("az", "AZ", "\128\255") + "_"
local word_character = letter + digit + "$"

local comment = "--" * (character - "\n") ^ 0 + "/*" * (character - "*/") ^ 0 * "*/"
local space = (S(" \t\n\r\f") + comment + "\239\187\191") ^ 0

---@param quote string
local function quoted(quote)
  return quote * ((character - quote) ^ 1 + P(quote .. quote)) ^ 0 * quote
end

local word = letter * word_character ^ 0
local name = quoted('"') + quoted("`") + "[" * (character - "]") ^ 0 * "]"
local string_literal = quoted("'")
local blob = S("xX") * string_literal
local exponent = S("eE") * S("+-") ^ -1 * digit ^ 1
local decimal = (digit ^ 1 * ("." * digit ^ 0) ^ -1 + "." * digit ^ 1) * exponent ^ -1
local number = "0" * S("xX") * R("09", "af", "AF") ^ 1 + decimal
local parameter = "?" * digit ^ 0 + S(":@$#") * word_character ^ 1
local long_symbol = P("->>") + "->" + "||" + "<=" + ">=" + "<>" + "<<" + ">>" + "!=" + "=="
local symbol = long_symbol + (character - S("();'\"`[") - "/*")

---Text between quotes as it is meant.
---@param text string
---@return string
local function unquote(text)
  local quote, inside = text:sub(1, 1), text:sub(2, -2)
  if quote == "[" or not inside:find(quote, 1, true) then
    return inside
  end
  return (inside:gsub(quote .. quote, quote))
end

---@param pattern any
---@param complete? fun(node: lamina.sql.Node, text: string)
local function token(kind, pattern, complete)
  return Cp() * C(pattern) / function(from, text)
    local node = { kind = kind, from = from, to = from + #text, text = text }
    if complete then
      complete(node, text)
    end
    return node
  end * space
end

local function complete_word(node, text)
  node.key, node.value = text:upper(), text
end

local function complete_quoted(node, text)
  node.value = unquote(text)
end

local function complete_symbol(node, text)
  node.key = text
end

---@param node lamina.sql.Node
---@param found { parameters: lamina.sql.Node[] }
local function collect_parameter(node, found)
  table.insert(found.parameters, node)
  return node
end

local function make_group(from, list, to)
  local group = fold(list) --[[@as lamina.sql.Node]]
  group.kind, group.from, group.to = "group", from, to
  return group
end

---Matches a keyword in any case, without the space after it.
---@param keyword string in upper case
function lexicon.keyword(keyword)
  local pattern = P(true)
  for upper in keyword:gmatch(".") do
    pattern = pattern * S(upper .. upper:lower())
  end
  return pattern * -word_character
end

local word_node = token("word", word, complete_word)
local leaf = token("blob", blob)
  + word_node
  + token("number", number)
  + token("string", string_literal, complete_quoted)
  + token("name", name, complete_quoted)
  + token("parameter", parameter) * Carg(1) / collect_parameter
  + token("symbol", ".", complete_symbol) * token("name", word, function(node, text)
    node.value = text -- After a dot, no word is a keyword.
  end) ^ -1
  + token("symbol", symbol, complete_symbol)

---The patterns for nodes. They take the extra argument `{ parameters = {} }`.
---@param closing any matches a closing parenthesis
---@return any item a token, a group, or all from CASE to END, whose WHEN and THEN must end nothing else
---@return any group
function lexicon.items(closing)
  local case, ending = lexicon.keyword("CASE"), lexicon.keyword("END")
  local rules = {
    "item",
    item = V("group") + #case * word_node * (V("item") - ending) ^ 0 * (#ending * word_node) ^ -1 + leaf,
    group = Cp() * "(" * space * Ct(V("item") ^ 0) * closing * Cp() / make_group * space,
  }
  local item = P(rules)
  rules[1] = "group"
  return item, P(rules)
end

lexicon.space = space
lexicon.word = word
lexicon.digits = digit ^ 1
lexicon.name = C(word) + name / unquote
-- Hive writes strings in either kind of quotes.
lexicon.string = (string_literal + quoted('"')) / unquote

-- Rows of short literals need no rewriting, so a large VALUES is not cut into tokens.
local short_number = S("+-") ^ -1 * #decimal * (digit + ".") ^ -15 * -(word_character + ".")
local plain_word = lexicon.keyword("NULL") + lexicon.keyword("TRUE") + lexicon.keyword("FALSE")
local plain_cell = space * (string_literal + short_number + plain_word + blob) * space
lexicon.plain_row = token("verbatim", "(" * plain_cell * ("," * plain_cell) ^ 0 * ")")

local any_token = string_literal + name + word + symbol + S("()")

---Matches up to a statement's semicolon, or to a quote or comment that is never closed.
lexicon.statement_text = space * (((character - S(";'\"`[-/")) ^ 1 + any_token) * space) ^ 0

---@param text string
---@return boolean complete it leaves no statement, quote or comment open
function lexicon.is_complete(text)
  return ((lexicon.statement_text * ";") ^ 0 * space * -1):match(text) ~= nil
end

---@param text string
---@param position integer
---@return string? token
function lexicon.token_at(text, position)
  return C(number + any_token + ";"):match(text, position)
end

return lexicon
