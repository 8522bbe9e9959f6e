-- A small statement without options takes a short way through the library, and must behave like any other.
local lamina = require("lamina")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local null = lamina.null

local function array_of(count)
  return support.generate(1, count, function(i) return { id = 100 + i, part = "a" } end)
end

local STATEMENTS = {
  { "insert", { id = 1, part = "a", doc = { tags = { 1, 2 } } } },
  { "insert", { { id = 2, part = "a" }, { ID = 3, part = "b", n = 3 } } },
  { "insert", { part = "c" } },
  { "insert", { id = 1, part = "a" } },
  { "insert", { { id = 7, part = "a" }, { id = 8, part = "a", n = "x" } } },
  { "insert", { { id = 7, part = "a" }, 8 } },
  { "insert", { { id = 7, part = "a" }, [3] = { id = 8, part = "a" } } },
  { "insert", { { id = 7, part = "a" }, id = 8 } },
  { "insert", { id = 7, part = "a", missing = 1 } },
  { "insert", {} },
  { "insert", { columns = { "id" } } },
  { "insert", { part = "d" } },
  { "upsert", array_of(64) },
  { "upsert", array_of(65) },
  { "upsert", { id = 1, part = "a", n = 5 } },
  { "update", { set = { n = 6, doc = { 1 } }, where = { id = 1, part = "a" } } },
  { "update", { set = { n = 7 }, where = { id = 1.0, part = "a" } } },
  { "update", { set = { n = 8 }, where = { id = 1.5, part = "a" } } },
  { "update", { set = { n = 9 }, where = { id = "x", part = "a" } } },
  { "update", { set = { n = 10 }, where = { id = null, part = "a" } } },
  { "update", { set = { n = 11 }, where = { id = 1, part = "a", n = 0 } } },
  { "update", { set = { n = 12 }, where = { id = 1, n = 7 } } },
  { "update", { set = { n = 13 }, where = { id = { le = 2 }, part = "a" } } },
  { "update", { set = { n = 14 }, key = 1 } },
  { "update", { set = { n = 15 }, key = { 1, "a" } } },
  { "update", { set = { n = 16 }, key = 1, where = { id = 1, part = "a" } } },
  { "update", { set = { n = 17 }, where = { id = 1, part = "a" }, returning = "n" } },
  { "update", { set = { n = 18 }, where = { id = 1, part = "a" }, wrong = true } },
  { "update", { set = { id = 2 }, where = { id = 1, part = "a" } } },
  { "update", { set = { id = 50 }, where = { id = 1, part = "a" } } },
  { "update", { set = { n = "x" }, where = { id = 2, part = "a" } } },
  { "update", { set = { n = "x" }, where = { id = 99, part = "a" } } },
  { "update", { set = { n = null }, where = { id = 2, part = "a" } } },
  { "update", { set = {}, where = { id = 2, part = "a" } } },
  { "update", { where = { id = 2, part = "a" } } },
  { "delete", { set = { n = 1 }, where = { id = 2, part = "a" } } },
  { "delete", { where = { id = 2, part = "a" } } },
  { "delete", { where = { id = 2, part = "a" } } },
  { "delete", { where = { id = 3 } } },
  { "delete", { key = 50 } },
  { "delete", { where = {} } },
}

local function outcome(t, call, ...)
  local succeeded, result = pcall(t[call], t, ...)
  if not succeeded then return { result.code, result.message } end
  result.time = result.time:match("^%d+%-%d+%-%d+ %d+:%d+:%d+") ~= nil
  return result
end

describe("a small statement", function()
  for _, key in ipairs { { "id" }, { "id", "part" }, {} } do
    it(("does the same with and without options, by the key (%s)"):format(table.concat(key, ", ")), function()
      local function create(scratch)
        local columns = { { name = "id", type = "bigint", auto = true }, "part string", "n int", "doc json" }
        return scratch:create("t", columns, { key = key[1] and key })
      end
      local one <close> = new_scratch()
      local other <close> = new_scratch()
      local short, usual = create(one), create(other)
      for number, statement in ipairs(STATEMENTS) do
        local call, argument = table.unpack(statement)
        assert.are.same(outcome(usual, call, argument, {}), outcome(short, call, argument), number)
        assert.are.same(support.rows(usual), support.rows(short), number)
      end
      assert.is_true(short:count() > 0)
    end)
  end
end)
