local Fixture = require("spec.policies.fixture")
local budget = require("lamina.policy.budget")
local support = require("spec.support")

local DROP_FIRST = "return function(versions) return { versions[1].version } end"

-- A table with the versions 1 to 3, whose retention policy has this text.
local function with_policy(text, name)
  local f = Fixture.new {
    properties = { ["retention.policy"] = name or "mine" },
    policies = { ["retention/" .. (name or "mine")] = text },
  }
  f:commit(2)
  return f
end

-- Running out of the real budget takes up to seconds, so all but one of these specs have a small one.
local REAL_BUDGET = budget.BASE

before_each(function()
  budget.BASE = { steps = 500000, bytes = 24 * 1024 * 1024, seconds = REAL_BUDGET.seconds }
end)

after_each(function()
  budget.BASE = REAL_BUDGET
end)

describe("a policy's name", function()
  it("finds the user's file before the shipped one, which it can still require", function()
    local f <close> = with_policy([[
      local shipped = require("lamina.policies.retention.unreferenced")
      return function(...) return { shipped(...)[2] } end]], "unreferenced")
    assert.are.same({ t = { 2 } }, f.db:clean().dropped)
  end)

  it("is looked for in each directory of policy_path", function()
    local first <close>, second = support.temp_dir(), support.temp_dir()
    local _ <close> = second
    second:write("retention/mine.lua", DROP_FIRST)
    local f <close> = Fixture.new {
      properties = { ["retention.policy"] = "mine" },
      open = { policy_path = first.path .. ":" .. second.path },
    }
    f:commit(1)
    assert.are.same({ t = { 1 } }, f.db:clean().dropped)
  end)

  it("is all that a database stores, so without the file no code runs and nothing is dropped", function()
    local f <close> = with_policy(DROP_FIRST)
    f.db:close()
    f.db = support.open(f.dir)
    support.raises("policy", function() f.db:clean() end, "table t", "'mine'")
    assert.are.same({ 1, 2, 3 }, f:versions())
  end)

  it("follows edits to the file and to what it requires", function()
    local f <close> = with_policy("return function() return {} end")
    assert.are.same({}, f.db:clean().dropped)
    f:write_policy("retention/mine", "return require('retention.other')")
    f:write_policy("retention/other", "return function() return { 1 } end")
    assert.are.same({ t = { 1 } }, f.db:clean().dropped)
    f:write_policy("retention/other", "return function() return { 2 } end")
    assert.are.same({ t = { 2 } }, f.db:clean().dropped)
  end)
end)

describe("a policy", function()
  it("may be saved with a byte order mark, a #! line and CRLF", function()
    local f <close> = with_policy("\239\187\191#!/usr/bin/lua5.4\r\n" .. DROP_FIRST .. "\r\n")
    assert.are.same({ t = { 1 } }, f.db:clean().dropped)
  end)

  it("is given the versions and the context", function()
    local f <close> = Fixture.new { created = "2020-01-01", properties = { owner = "sales" } }
    f:create("other", nil, "2020-01-02")
    f:append(1, { time = "2020-01-03 00:00:00.5", message = "second" })
    f.db:tag("b", 1)
    f.db:tag("a", 2)
    local _ <close> = f.db:at {}
    local file = f.dir:write("facts.lua", [[
      return function(versions, context)
        local first, last = versions[1], versions[#versions]
        assert(#versions == 2 and versions[0] == nil and versions[3] == nil and versions[1] == first)
        assert(first.version == 1 and first.time == 1577836800 and first.superseded_at == 1578009600.5)
        assert(table.concat(first.tags, " ") == "a b" and first.message == nil)
        assert(first.latest == false and first.readers == 0)
        assert(last.version == 3 and last.latest and last.superseded_at == nil and last.readers == 1)
        assert(last.message == "second" and #last.tags == 0 and os.date("!%F", last.time) == "2020-01-03")
        assert(context.table == "t" and context.now == 1600000000 and context.properties.owner == "sales")
        error("all as expected")
      end]])
    local options = { table = "t", policy_file = file, now = 1600000000 }
    support.raises("policy", function() f.db:clean(options) end, "facts.lua:10: all as expected")
  end)

  it("sees only the listed globals", function()
    local f <close> = with_policy [[
      local names = {}
      for name in pairs(_G) do names[#names + 1] = name end
      for name in pairs(os) do names[#names + 1] = "os." .. name end
      table.sort(names)
      error(table.concat(names, " ") .. ".")]]
    support.raises("policy", function() f.db:clean() end,
      ": _G _VERSION assert error getmetatable ipairs math "
      .. "next os os.date os.time pairs pcall print rawequal rawget rawlen rawset require select "
      .. "setmetatable string table tonumber tostring type utf8 xpcall.")
  end)

  it("cannot change the program's libraries, or another policy's", function()
    local f <close> = with_policy [[
      string.format, math.floor, getmetatable("").__index, leaked = nil, nil, nil, true
      return function(_, context) context.properties["retention.policy"] = nil; return {} end]]
    f.db:clean()
    assert.are.equal("1", ("%d"):format(math.floor(1.5)))
    assert.is_nil(rawget(_G, "leaked"))
    assert.are.equal("mine", f.t:properties()["retention.policy"])
    f.t:set { ["retention.policy"] = "tiered", ["retention.keep"] = "1 yearly" }
    assert.are.same({ t = { 1, 2, 3 } }, f.db:clean().dropped)
  end)

  it("cannot drop the latest, a tagged or a referenced version", function()
    local f <close> = with_policy("return function() return { 4, 3, 2, 1, 1 } end")
    f:commit(1)
    f.db:tag("keep", 1)
    local _ <close> = f.db:at { version = 2 }
    assert.are.same({ t = { 3 } }, f.db:clean().dropped)
  end)

  it("has a budget that grows with the history it reads", function()
    local f <close> = with_policy [[
      return function(versions)
        for _ in ipairs(versions) do
          for _ = 1, 9000 do end
        end
        return { 1 }
      end]]
    f:commit(100)
    assert.are.same({ t = { 1 } }, f.db:clean().dropped)
  end)
end)

describe("a broken policy drops nothing, and names its file and line", function()
  local function fails(f, ...)
    support.raises("policy", function() f.db:clean() end, ...)
    assert.are.same({ 1, 2, 3 }, f:versions())
  end

  local INSTRUCTIONS, MEMORY = "over its instruction budget", "over its memory budget"
  local SLOW_SUBJECT = "('a'):rep(5000)"
  local LONG = "('a'):rep(1e3):rep(1e4)"
  local VAST = "setmetatable({}, { __len = function() return 1 << 60 end })"

  -- Each runs as line 2 of a function that goes on to drop version 1.
  for _, case in ipairs {
    { "error('oops')", "oops" },
    { "error('oops', 0)", "oops" },
    { "error({})", "raised a table" },
    { "local x = = 1", "unexpected symbol" },
    { "io.open('file')", "'io'" },
    { "coroutine.wrap(function() while true do end end)()", "'coroutine'" },
    { "require('io')", "no such policy" },
    { "require('lamina.core')", "no such policy" },
    { "require('../policies/retention/mine')", "no such policy" },
    { "versions[1] = nil", "read-only" },
    { "setmetatable({}, { __gc = function() while true do end end })", "__gc" },
    { "string.find(nil, 'a')", "bad argument" },
    { "local function f() return f() + 1 end f()", "" },
    { "while true do end", INSTRUCTIONS },
    { "while true do pcall(function() while true do end end) end", INSTRUCTIONS },
    { "local function spin() while true do end end xpcall(spin, spin)", INSTRUCTIONS },
    { "local t = {} while true do t[#t + 1] = ('x'):rep(1e3):rep(1e3) end", MEMORY },
    { "local s = 'x' while true do s = s .. s end", MEMORY },
    { "pcall(string.rep, 'x', 1e9)", MEMORY },
    { "string.rep('', 1e18)", INSTRUCTIONS },
    { "table.move({}, 1, 1e18, 2)", INSTRUCTIONS },
    { "table.insert(" .. VAST .. ", 1, 0)", INSTRUCTIONS },
    { "table.remove(" .. VAST .. ", 1)", INSTRUCTIONS },
    { "local _ = " .. SLOW_SUBJECT .. ":find('.-.-.-.-b')", INSTRUCTIONS },
    { "string.match(" .. SLOW_SUBJECT .. ", ('a?'):rep(60) .. 'b')", INSTRUCTIONS },
    { "string.gsub('b' .. " .. SLOW_SUBJECT .. ", 'a*a*a*b', '')", INSTRUCTIONS },
    { "for _ in ('('):rep(1e6):gmatch('%b()') do end", INSTRUCTIONS },
    { "string.find(" .. LONG .. ", ('a'):rep(1e3):rep(1e3) .. 'b', 1, true)", INSTRUCTIONS },
  } do
    it(case[1], function()
      local f <close> = with_policy("return function(versions)\n" .. case[1] .. "\nreturn { 1 } end")
      fails(f, "retention/mine.lua:2: ", case[2])
    end)
  end

  for _, answer in ipairs {
    "nil", "true", "1", "'1'", "{ 1, '2' }", "{ 1, 1.5 }", "{ 1, 0 / 0 }", "{ 1, 0 }", "{ 1, 4 }",
    "{ 1, nil, 2 }", "{ 1, all = true }", "{ [2] = true }", "versions",
  } do
    it("return " .. answer, function()
      local f <close> = with_policy("\nreturn function(versions) return " .. answer .. " end")
      fails(f, "retention/mine.lua:2: answered with")
    end)
  end

  it("a loop, under the real budget", function()
    budget.BASE = REAL_BUDGET
    local f <close> = with_policy("return function()\nfor _ = 1, 1e7 do end\nwhile true do end end")
    fails(f, "retention/mine.lua:3: " .. INSTRUCTIONS)
  end)

  it("a loop of few but slow instructions", function()
    budget.BASE.steps, budget.BASE.seconds = math.huge, 0.2
    local f <close> = with_policy("return function() local s = " .. LONG .. " while s <= s do end end")
    fails(f, "retention/mine.lua:1: over its time budget")
  end)

  it("a function that is given to clean, and loops or yields", function()
    local f <close> = Fixture.new()
    local function spin() while true do end end
    local function keep_spinning() while true do pcall(spin) end end
    for _, policy in ipairs { spin, keep_spinning } do
      support.raises("policy", function() f.db:clean { policy = policy } end, "host_spec.lua:", INSTRUCTIONS)
    end
    support.raises("policy", function() f.db:clean { policy = coroutine.yield } end, "cannot yield")
  end)

  it("an answer without end", function()
    local f <close> = with_policy("return function() return setmetatable({}, { __index = rawlen }) end")
    fails(f, "retention/mine.lua:1: over its")
  end)

  it("a file that loops while it loads, requires itself, returns no function or is bytecode", function()
    local f <close> = with_policy("\nwhile true do end")
    fails(f, "retention/mine.lua:2: " .. INSTRUCTIONS)
    f:write_policy("retention/mine", "local mine = require('retention.mine')\nreturn mine")
    fails(f, "retention/mine.lua:1: ", "has not finished loading")
    f:write_policy("retention/mine", "return {}")
    fails(f, "retention/mine.lua", "must return a function")
    f:write_policy("retention/mine", string.dump(assert(load(DROP_FIRST))))
    fails(f, "retention/mine.lua", "binary chunk")
    f:write_policy("retention/mine", DROP_FIRST)
    assert.are.same({ t = { 1 } }, f.db:clean().dropped)
  end)

  it("in a later table", function()
    local f <close> = with_policy(DROP_FIRST)
    f:write_policy("retention/broken", "return function() error('oops') end")
    f:create("later", { ["retention.policy"] = "broken" })
    fails(f, "table later", "retention/broken.lua:1: oops")
  end)
end)
