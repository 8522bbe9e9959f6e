-- Statements with their answers, as specs.
--
-- Each statement ends a line with ";", or with "=>" and its answer on that line or the next: rows between ";"
-- and cells between "|", as Lua reads them; or "no rows"; or "error" and its code, if that is fixed, with
-- words of its message after a colon. A cell after "~" is a number, however it is written.
local assert = require("luassert")
local helper = require("spec.sql.helper")

local function split(text, separator)
  local parts = {}
  for part in (text .. separator):gmatch("(.-)" .. separator) do
    parts[#parts + 1] = part:match("^%s*(.-)%s*$")
  end
  return parts
end

local function parse(script)
  local steps, pending = {}, ""
  for line in script:gsub("=>%s*\n%s*", "=> "):gmatch("%s*([^\n]+)") do
    pending = pending .. line .. " "
    local text, answer = pending:match("^(.-)%s*=> (.*) $")
    if text or line:find(";$") then
      steps[#steps + 1], pending = { text = text or pending, answer = answer }, ""
    end
  end
  assert(#steps > 0 and not pending:find("%S"), "the last statement has no end")
  return steps
end

local function same_cell(found, expected)
  local number = tonumber(expected:match("^~(.*)") or "")
  if number then
    return tonumber(found) ~= nil and math.abs(tonumber(found) - number) <= 1e-13 * math.abs(number)
  end
  return found:gsub("^%-nan$", "nan") == expected
end

local function same_rows(lines, answer)
  local rows = answer == "no rows" and {} or split(answer, ";")
  if #lines ~= #rows then return false end
  for index, row in ipairs(rows) do
    local found, expected = split(lines[index], "|"), split(row, "|")
    if #found ~= #expected then return false end
    for place, cell in ipairs(expected) do
      if not same_cell(found[place], cell) then return false end
    end
  end
  return true
end

local function same_error(raised, answer)
  local code, words = answer:match("^error ?([%w_]*):?(.*)")
  if not code or type(raised) ~= "table" or (code ~= "" and raised.code ~= code) then return false end
  if raised.message:find("syntax error") and not words:find("syntax error") then return false end
  for _, word in ipairs(split(words, ",")) do
    if not raised.message:find(word, 1, true) then return false end
  end
  return true
end

-- What went wrong in one step, if anything did.
local function problem_of(db, step)
  local ok, result = pcall(helper.lines, db, step.text)
  if ok and (not step.answer or same_rows(result, step.answer)) then return nil end
  if not ok and step.answer and same_error(result, step.answer) then return nil end
  return ("%s\n    expected %s\n    but got  %s"):format(step.text, step.answer or "success",
    ok and table.concat(result, "; ") or "error " .. tostring(type(result) == "table" and result.code) .. ": "
    .. tostring(result))
end

-- Returns a function that makes the body of a spec from a script. That runs `setup` and the script on a new
-- database, with pushdown and without.
return function(setup)
  return function(script)
    return function()
      for _, pushdown in ipairs { "true", "false" } do
        local db, _ <close> = helper.open(("SET lamina.pushdown = %s; %s"):format(pushdown, setup or ""))
        local problems = {}
        for _, step in ipairs(parse(script)) do
          problems[#problems + 1] = problem_of(db, step)
        end
        assert(#problems == 0, ("with lamina.pushdown = %s:\n%s"):format(pushdown,
          table.concat(problems, "\n")))
      end
    end
  end
end
