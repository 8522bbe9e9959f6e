-- Some library functions are wrapped for the budget. They must still do what Lua's own do.
local Fixture = require("spec.policies.fixture")
local support = require("spec.support")

-- Runs the body of a function here and as a policy, and compares the text that it returns.
local function assert_as_in_lua(f, body)
  local expected = assert(load(body))()
  local file = f.dir:write("compare.lua", ([[
    local text = (function() %s end)()
    assert(text == %q, text)
    return function() return {} end]]):format(body, expected))
  assert.has_no.errors(function() f.db:clean { policy_file = file } end)
end

describe("in a policy", function()
  it("random patterns match as they do in Lua", function()
    support.seed()
    local f <close> = Fixture.new()
    local ITEMS = {
      "a", "b", ".", "%a*", "a+", ".-", "b?", "[^a]*", "[]a]-", "[%]b]+", "%b()", "%f[b]", "%(", "(a*)",
      "(.)%1",
      "()", "(b-)", "$*", "^?", "%s+",
    }
    local function pick(choices, count)
      return table.concat(support.generate(1, count, function() return choices[math.random(#choices)] end))
    end
    local cases = support.generate(1, 300, function()
      local pattern = pick({ "", "", "^" }, 1) .. pick(ITEMS, math.random(4)) .. pick({ "", "", "$" }, 1)
      local subject = pick({ "a", "a", "b", "(", ")", " ", "]" }, math.random(0, 24))
      return ("{ %q, %q, %d }"):format(subject, pattern, math.random(-3, 3))
    end)
    assert_as_in_lua(f, [[
      local found = {}
      local function note(...)
        for index = 1, select("#", ...) do found[#found + 1] = tostring((select(index, ...))) end
      end
      for _, case in ipairs { ]] .. table.concat(cases, ", ") .. [[ } do
        local subject, pattern, from = table.unpack(case)
        note(subject:find(pattern, from))
        note(subject:match(pattern))
        note(subject:gsub(pattern, "<%0>"))
        for first, second in subject:gmatch(pattern, from) do note(first, second) end
      end
      return table.concat(found, "|")]])
  end)

  it("everyday patterns fit the budget on the longest message", function()
    local f <close> = Fixture.new()
    assert_as_in_lua(f, [[
      local message = ("word, "):rep(10000) .. "audit 2024"
      local _, words = message:gsub("%w+", "")
      return words .. #message:match("^(.-),(.-),(.-),(.-)$") .. message:match("^.*audit%s+(%d+)")]])
  end)

  it("tables and protected calls work as they do in Lua", function()
    local f <close> = Fixture.new()
    assert_as_in_lua(f, [[
      local list = { 3, 1, 2 }
      table.insert(list, 5)
      table.insert(list, 1, 9)
      table.insert(list, #list + 1, 7)
      local seen = { table.remove(list, 2), table.remove(list), tostring(table.remove(list, #list + 1)) }
      seen[#seen + 1] = table.concat(list)
      table.sort(list)
      table.move(list, 1, 2, 3)
      seen[#seen + 1] = tostring(table.remove({}, 0)) .. tostring((pcall(table.insert, list, 9, 0)))
      seen[#seen + 1] = select(2, xpcall(error, string.upper, "oops", 0))
      seen[#seen + 1] = select(2, xpcall(math.abs, error, -1))
      return table.concat(list) .. ("ab"):rep(2, "-") .. table.concat(seen, " ")]])
  end)
end)
