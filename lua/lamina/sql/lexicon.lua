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

---Each kind of node is made in one go, since a table that grows is built twice.
---@param pattern any
---@param make fun(from: integer, text: string): lamina.sql.Node
local function token(pattern, make)
  return Cp() * C(pattern) / make * space
end

local function plain_token(kind, pattern)
  return token(pattern, function(from, text)
    return { kind = kind, from = from, to = from + #text, text = text }
  end)
end

local function quoted_token(kind, pattern)
  return token(pattern, function(from, text)
    return { kind = kind, from = from, to = from + #text, text = text, value = unquote(text) }
  end)
end

local function make_word(from, text)
  return { kind = "word", from = from, to = from + #text, text = text, key = text:upper(), value = text }
end

local function make_name(from, text)
  return { kind = "name", from = from, to = from + #text, text = text, value = text }
end

local function make_symbol(from, text)
  return { kind = "symbol", from = from, to = from + #text, text = text, key = text }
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

local keyword = lexicon.keyword

---@param keywords string separated by spaces
function lexicon.any_keyword(keywords)
  local pattern = P(false)
  for each in keywords:gmatch("%S+") do
    pattern = pattern + keyword(each)
  end
  return pattern
end

local case, ending, when = keyword("CASE"), keyword("END"), keyword("WHEN")

local word_node = token(word, make_word)
local leaf = plain_token("blob", blob)
  + word_node
  + plain_token("number", number)
  + quoted_token("string", string_literal)
  + quoted_token("name", name)
  + plain_token("parameter", parameter) * Carg(1) / collect_parameter
  + token(".", make_symbol) * token(word, make_name) ^ -1 -- After a dot, no word is a keyword.
  + token(symbol, make_symbol)

---Matches one item and captures nothing. It leaves out the space after it, and fails at any parameter.
---@param excluded any fails there too, at any depth
local function passing_over(excluded)
  local other_token = word + string_literal + number + name + "." * (space * word) ^ -1 + (symbol - parameter)
  return P {
    "item",
    item = "(" * (space * V("item")) ^ 0 * space * ")"
      + case * (space * -ending * V("item")) ^ 0 * space * ending
      + (other_token - case - excluded),
  }
end

local starts_query = lexicon.any_keyword("SELECT WITH VALUES")
-- A CAST to one of these is never rewritten.
local sqlite_type = lexicon.any_keyword([[INT INTEGER BIGINT SMALLINT TINYINT REAL DOUBLE TEXT VARCHAR CHAR
  BLOB]])

-- Where there may be something for the dialect to rewrite, or a table for it to look up.
local needs_reading = starts_query
  + lexicon.any_keyword("TRY_CAST SORT CLUSTER")
  + keyword("AS") * space * -sqlite_type
  + lexicon.any_keyword("DATE TIMESTAMP") * space * "'"
  + keyword("IN") * space * -P("(")

---Only three lists have no limit: the values after IN, the rows of VALUES and the branches of a CASE. A run
---of their elements that needs no reading can be a single node.
---@param closing any
---@return table rules
local function bulk_rules(closing)
  local function run(element, separator)
    return plain_token("bulk", element * (space * separator * space * element) ^ 0)
  end
  local function up_to(stop)
    return -stop * V("inert") * (space * -stop * V("inert")) ^ 0 * #(space * stop)
  end
  local comma = token(",", make_symbol)
  local values = run(up_to(S(",)")), ",") + (V("item") - ",") ^ 0
  local rows = run(#P("(") * V("inert"), ",") + V("group")
  local another_row = "," * space * "("
  local branch = when * space * up_to(when + keyword("ELSE") + ending)
  return {
    inert = passing_over(needs_reading),
    branches = run(branch, ""),
    starts_list = #(keyword("IN") * space * "(" * space * -starts_query + keyword("VALUES") * space * "("),
    list = #keyword("IN") * word_node * V("values")
      + #keyword("VALUES") * word_node * rows * (#another_row * comma * rows) ^ 0 * -another_row,
    values = Cp() * "(" * space * Ct(values * (comma * values) ^ 0) * closing * Cp() / make_group * space,
  }
end

---The rules for nodes, to be part of a grammar, which takes the extra argument `{ parameters = {} }`. An
---`item` is a token, a `group`, or all from CASE to END, whose WHEN and THEN must end nothing else.
---@param closing any matches a closing parenthesis
---@param in_bulk boolean with `bulk` nodes, which cost less than tokens but cannot be looked into
---@return table rules
function lexicon.rules(closing, in_bulk)
  local never = P(false)
  local rules = in_bulk and bulk_rules(closing) or { branches = never, starts_list = never, list = never }
  -- What has failed is not tried in another way, or the time would double with each level that is left open.
  local is_nested = "(" + V("starts_list") + case
  local case_body = (V("branches") + (V("item") - ending)) ^ 0 * -is_nested
  rules.item = V("group")
    + #case * word_node * case_body * (#ending * word_node) ^ -1
    + V("starts_list") * V("list")
    + (leaf - is_nested)
  rules.group = Cp() * "(" * space * Ct(V("item") ^ 0) * closing * Cp() / make_group * space
  return rules
end

lexicon.space = space
lexicon.word = word
lexicon.digits = digit ^ 1
lexicon.name = C(word) + name / unquote
-- Hive writes strings in either kind of quotes.
lexicon.string = (string_literal + quoted('"')) / unquote

-- A row is only cut into tokens if it may need rewriting, as a long number does that goes into a decimal.
local short_number = (digit + ".") ^ -15 * -(word_character + ".")
local long_number = #decimal * -short_number
local plain_row = #P("(") * passing_over(needs_reading + keyword("DEFAULT") + long_number)
lexicon.plain_row = plain_token("verbatim", plain_row)

local ROWS_IN_BATCH = 100
local unread_row = #P("(") * passing_over(P(false))
local unread_rows = P { V("row") * (space * "," * space * V("row")) ^ -(ROWS_IN_BATCH - 1), row = unread_row }

---Rows without parameters, to be read when their turn comes.
lexicon.batch = Cp() * unread_rows * Cp() / function(from, to)
  return { kind = "batch", from = from, to = to }
end * space

local any_token = string_literal + name + word + symbol + S("()")

---Matches up to a statement's semicolon, or to a quote or comment that is never closed.
local statement_text = space * (((character - S(";'\"`[-/")) ^ 1 + any_token) * space) ^ 0

---@param text string
---@return boolean complete it leaves no statement, quote or comment open
function lexicon.is_complete(text)
  return ((statement_text * ";") ^ 0 * space * -1):match(text) ~= nil
end

---@param text string
---@param position integer
---@return string? token
function lexicon.token_at(text, position)
  return C(number + any_token + ";"):match(text, position)
end

return lexicon
