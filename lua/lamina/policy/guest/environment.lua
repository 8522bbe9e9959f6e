---The globals that a policy sees. Functions that could run for long without an instruction, and so
---without the budget noticing, pay for their work beforehand.
local charge = require("lamina.policy.guest.host").charge
local rehearse = require("lamina.policy.guest.backtracking")

---A search that cannot take more steps than this is charged its worst case, and not rehearsed.
local CHEAP_SEARCH_STEPS = 2000
local CHARACTERS_PER_STEP = 16

local BASIC = "_VERSION assert error getmetatable ipairs next pairs rawequal rawget rawlen rawset select "
  .. "tonumber tostring type"

---@param library table
---@return table copy which a policy may change without changing the code that guards it
local function copy_of(library)
  local copy = {}
  for name, value in pairs(library) do
    copy[name] = value
  end
  return copy
end

local globals = {}
for name in string.gmatch(BASIC, "%S+") do
  globals[name] = _G[name]
end
globals._G = globals
globals.math, globals.utf8 = copy_of(math), copy_of(utf8)
globals.string, globals.table = copy_of(string), copy_of(table)
getmetatable("").__index = globals.string

globals.os = { time = os.time }

function globals.os.date(format, time)
  return os.date(format, math.type(time) and math.floor(time) or time) -- Our times have fractions.
end

function globals.setmetatable(value, metatable)
  -- Lua runs a finalizer without hooks.
  if type(metatable) == "table" and rawget(metatable, "__gc") ~= nil then
    error("a policy cannot use __gc")
  end
  return setmetatable(value, metatable)
end

local function unless_out_of_memory(ok, ...)
  if not ok and ... == "not enough memory" then error(..., 0) end
  return ok, ...
end

function globals.pcall(...)
  return unless_out_of_memory(pcall(...))
end

-- The real xpcall would run the handler inside the hook that raised, where nothing is counted.
function globals.xpcall(body, handler, ...)
  local results = table.pack(globals.pcall(body, ...))
  if results[1] then return table.unpack(results, 1, results.n) end
  return false, (select(2, globals.pcall(handler, results[2])))
end

---@param value any
---@return number value as a float, which cannot wrap around; 0 for what the library will refuse
local function amount(value)
  return (tonumber(value) or 0) + 0.0
end

---@param value any
---@return string? text if the string library takes the value as text
local function as_text(value)
  return (type(value) == "string" or type(value) == "number") and value .. "" or nil
end

---@param pattern string
---@return integer choices at least the number of its items that can take more than one character
local function count_choices(pattern)
  local _, repetitions = string.gsub(pattern, "[*+?-]", "")
  local _, balances_and_copies = string.gsub(pattern, "%%[b%d]", "")
  charge(#pattern)
  return repetitions + balances_and_copies
end

---@param extent "first"|"all"
---@param subject any
---@param pattern any
---@param from any
---@param manner? "plain"|"unanchored"
local function pay_for_search(extent, subject, pattern, from, manner)
  subject, pattern = as_text(subject), as_text(pattern)
  if not (subject and pattern) then return end
  local choices = manner == "plain" and 0 or count_choices(pattern)
  local worst_case = (#subject + 2) ^ (choices + 1) * (#pattern + 1) / CHARACTERS_PER_STEP
  if choices == 0 or worst_case <= CHEAP_SEARCH_STEPS then return charge(worst_case) end

  from = math.tointeger(amount(from)) or 1
  from = math.max(from < 0 and #subject + from + 1 or from, 1)
  if manner ~= "unanchored" and string.sub(pattern, 1, 1) == "^" then
    return rehearse(charge, subject, string.sub(pattern, 2), from, "anchored")
  end
  return rehearse(charge, subject, pattern, from, extent)
end

function globals.string.find(subject, pattern, from, plain)
  pay_for_search("first", subject, pattern, from, plain and "plain" or nil)
  return string.find(subject, pattern, from, plain)
end

function globals.string.match(subject, pattern, from)
  pay_for_search("first", subject, pattern, from)
  return string.match(subject, pattern, from)
end

function globals.string.gmatch(subject, pattern, from)
  pay_for_search("all", subject, pattern, from, "unanchored")
  local next_match, finished = string.gmatch(subject, pattern, from), false
  local function note_end(first, ...)
    finished = first == nil
    return first, ...
  end
  -- Past its end the real iterator would repeat its last search, unpaid, on every call.
  return function()
    if not finished then return note_end(next_match()) end
  end
end

function globals.string.gsub(subject, pattern, replacement, limit)
  pay_for_search("all", subject, pattern)
  charge(#(as_text(subject) or "") * #(as_text(replacement) or "") / CHARACTERS_PER_STEP)
  return string.gsub(subject, pattern, replacement, limit)
end

function globals.string.rep(text, count, separator)
  if text == "" and (separator or "") == "" then charge(amount(count)) end -- Else memory is the limit.
  return string.rep(text, count, separator)
end

local function move(source, first, last, target, destination)
  charge(amount(last) - amount(first))
  return table.move(source, first, last, target, destination)
end
globals.table.move = move

-- The length of a table can be far above its size, and with __len need not be the same twice. So these
-- two read it once, and shift through move.

function globals.table.insert(list, ...)
  if select("#", ...) ~= 2 then return table.insert(list, ...) end
  local position, value = ...
  local length = #list
  if position < 1 or position > length + 1 then
    error("bad argument #2 to 'insert' (position out of bounds)")
  end
  move(list, position, length, position + 1)
  list[position] = value
end

function globals.table.remove(list, position)
  if position == nil then return table.remove(list) end
  local length = #list
  if position ~= length and (position < 1 or position > length + 1) then
    error("bad argument #2 to 'remove' (position out of bounds)")
  end
  local value = list[position]
  move(list, position + 1, length, position)
  list[math.max(position, length)] = nil
  return value
end

local function ascending(left, right)
  return left < right
end

function globals.table.sort(list, before)
  return table.sort(list, before or ascending)
end

return globals
