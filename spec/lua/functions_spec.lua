local lamina = require("lamina")
local support = require("spec.support")

describe("a function as `where`", function()
  for _, count in ipairs { 12, support.LARGE } do
    it(("answers as the same conditions do, on %d rows and a transaction's own"):format(count), function()
      local dir <close> = support.temp_dir()
      local db <close> = support.open(dir)
      local function make(id)
        return { id = id, Kind = "k" .. id % 3, n = id % 4 > 0 and id % 7 or nil }
      end
      db:create_table("t", {
        columns = {
          { name = "id", type = "int" },
          { name = "Kind", type = "string" },
          { name = "n", type = "int" },
        },
      }):insert(support.generate(1, count, make))
      local tx <close> = db:begin()
      local t = tx:table("t")
      t:insert(support.generate(count + 1, 2 * count, make))

      local function answers(where)
        return {
          rows = support.rows(t, "id", { where = where, columns = { "ID", "kind", "row__id" } }),
          count = t:count { where = where },
          groups = t:aggregate { where = where, group_by = "KIND", select = { n = "sum(n)" } },
        }
      end
      local expected = answers { n = { gt = 2 } }
      assert.are.equal(3, #expected.groups)
      assert.are.same(expected, answers(function(row) return row.n and row.n > 2 end))
      assert.are.same(answers { id = 0 }, answers(function() return false end))
      local function is_null(row) return row.n == lamina.null end
      assert.are.equal(count // 2, t:count { where = is_null, nulls = true })
      local function is_nil(row) return row.n == nil end
      t:update { where = is_nil, set = function(row) return { n = row.n or -1 } end }
      assert.are.equal(count // 2, t:count { where = { n = -1 } })
      t:update { where = { n = -1 }, set = { n = lamina.null } }
      t:delete { where = is_nil }
      assert.are.equal(2 * count - count // 2, t:count())
    end)
  end
end)
