---SQL's tokens, in LPeg.
local lpeg = require("lpeg")

local C, Cc, Cp, P, R, S = lpeg.C, lpeg.Cc, lpeg.Cp, lpeg.P, lpeg.R, lpeg.S

local lexicon = {}

-- Names pass through C strings, so no token has a NUL.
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
local exponent = S("eE") * S("+-") ^ -1 * digit ^ 1
local decimal = (digit ^ 1 * ("." * digit ^ 0) ^ -1 + "." * digit ^ 1) * exponent ^ -1
local number = ("0" * S("xX") * R("09", "af", "AF") ^ 1 + decimal) * -word_character
local parameter = "?" * digit ^ 0 + S(":@$#") * word_character ^ 1
local symbol = P("->>") + "->" + "||" + "<=>" + "<=" + ">=" + "<>" + "<<" + ">>" + "!=" + "==" + "::"
  + (character - S("'\"`[") - "/*")

---@param kind lamina.sql.TokenKind
---@param pattern any
local function token(kind, pattern)
  return C(pattern) * Cc(kind)
end

---@alias lamina.sql.TokenKind
---| "word"
---| "name" # in quotes
---| "number"
---| "string"
---| "blob"
---| "parameter"
---| "symbol"
---| "end"
---| "broken" # a NUL, a malformed number, or a quote or comment that is never closed

---Captures a token's text and kind, and where the next one starts.
lexicon.token = (
  token("blob", S("xX") * string_literal)
  + token("word", word)
  + token("number", number)
  + token("string", string_literal)
  + token("name", name)
  + token("parameter", parameter)
  + token("broken", digit * word_character ^ 0)
  + token("symbol", symbol)
  + token("broken", 1)
  + token("end", true)
) * space * Cp()

lexicon.space = space

---The name or the value of a setting, as Hive writes them without quotes.
lexicon.setting = C((word_character + S(".-")) ^ 1)

---The value of a SET, which ends with its line.
lexicon.rest_of_line = C((string_literal + (character - S(";\n"))) ^ 0)

local null = S("nN") * S("uU") * S("lL") * S("lL")

---@param value any
local function row_of(value)
  return "(" * space * value * space * ("," * space * value * space) ^ 0 * ")"
end

local literal = P("-") ^ -1 * decimal * -word_character + string_literal + null

---Passes over a row of literals, without the space after it. It is much quicker than taking each token.
lexicon.plain_row = row_of(literal)

---Captures the literals of such a row in a table, and where the next row starts.
lexicon.literals = lpeg.Ct(row_of(C(literal))) * space * P(",") ^ -1 * space * Cp()

local uneventful = (character - S(";'\"`[-/")) ^ 1

---Passes over a statement up to its semicolon, or to a quote or comment that is never closed.
lexicon.statement = space * ((uneventful + string_literal + name + (symbol - ";")) * space) ^ 0

local complete_statements = (lexicon.statement * ";") ^ 0 * space * -1

---@param text string
---@return boolean complete it leaves no statement, quote or comment open
function lexicon.is_complete(text)
  return complete_statements:match(text) ~= nil
end

---@param text string with its quotes
---@return string # as it is meant
function lexicon.unquote(text)
  local quote, inside = text:sub(1, 1), text:sub(2, -2)
  if quote == "[" or not inside:find(quote, 1, true) then
    return inside
  end
  return (inside:gsub(quote .. quote, quote))
end

return lexicon
