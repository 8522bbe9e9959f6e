---What differs when a person is watching: colour, and text that cannot move the cursor.
local terminal = {}

local DESCRIPTORS = { stdin = 0, stdout = 1, stderr = 2 }
local STYLES = { bold = 1, dim = 2, red = 31, green = 32, yellow = 33 }
local ESCAPES = { ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }

-- Ranges of code points that do not take one column, in order: first, last, columns.
local WIDTHS = {
  { 0x0300, 0x036F, 0 }, -- combining accents
  { 0x1100, 0x115F, 2 }, -- Hangul letters
  { 0x200B, 0x200F, 0 }, -- joiners and direction marks
  { 0x2E80, 0xA4CF, 2 }, -- Chinese and Japanese
  { 0xAC00, 0xD7A3, 2 }, -- Hangul syllables
  { 0xF900, 0xFAFF, 2 }, -- compatibility ideographs
  { 0xFE00, 0xFE0F, 0 }, -- variation selectors
  { 0xFF01, 0xFF60, 2 }, -- full-width forms
  { 0x1F300, 0x1FAFF, 2 }, -- emoji
  { 0x20000, 0x3FFFD, 2 }, -- rare ideographs
}

---@type table<string, boolean>
local attached = {}

---@param stream "stdin"|"stdout"|"stderr"
---@return boolean
function terminal.is_attached(stream)
  if attached[stream] == nil then
    attached[stream] = os.execute("test -t " .. DESCRIPTORS[stream]) == true
  end
  return attached[stream]
end

---Whether the stream is a terminal that understands escape sequences.
---@param stream "stdout"|"stderr"
---@return boolean
function terminal.is_capable(stream)
  return terminal.is_attached(stream) and os.getenv("TERM") ~= "dumb"
end

---Styles text for standard output, if that is a terminal and NO_COLOR is not set.
---@param style "bold"|"dim"|"red"|"green"|"yellow"
---@param text string
---@return string
function terminal.paint(style, text)
  if (os.getenv("NO_COLOR") or "") ~= "" or not terminal.is_capable("stdout") then
    return text
  end
  return ("\27[%dm%s\27[0m"):format(STYLES[style], text)
end

---@param byte string
---@return string
local function escape_byte(byte)
  return ESCAPES[byte] or ("\\x%02x"):format(byte:byte())
end

---@param character string
---@return string
local function escape_character(character)
  return ("\\u{%x}"):format(utf8.codepoint(character))
end

---Spells out control characters and bytes that are not UTF-8, so the text is one harmless line.
---@param text string
---@return string
function terminal.escape(text)
  if not text:find("[^ -~]") then
    return text
  end
  if not utf8.len(text) then
    return (text:gsub("[^ -~]", escape_byte))
  end
  local escaped = text
    :gsub("[\0-\31\127]", escape_byte)
    :gsub("\xC2[\x80-\x9F]", escape_character) -- The second set of control characters.
    :gsub("\xE2\x80[\xA8-\xAE]", escape_character) -- Line separators, and overrides of direction.
    :gsub("\xE2\x81[\xA6-\xA9]", escape_character)
  return escaped
end

---@param code_point integer
---@return integer
local function columns_of(code_point)
  for _, range in ipairs(WIDTHS) do
    if code_point <= range[2] then
      return code_point >= range[1] and range[3] or 1
    end
  end
  return 1
end

---The number of columns that escaped text takes.
---@param text string
---@return integer
function terminal.width(text)
  if not text:find("[\x80-\xFF]") then
    return #text
  end
  local width = 0
  for _, code_point in utf8.codes(text) do
    width = width + columns_of(code_point)
  end
  return width
end

return terminal
