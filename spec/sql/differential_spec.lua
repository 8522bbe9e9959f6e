local generator = require("spec.sql.generator")
local helper = require("spec.sql.helper")
local support = require("spec.support")

local ROUNDS = tonumber(os.getenv("LAMINA_SQL_ROUNDS")) or 60
local QUERIES_PER_ROUND = 15
-- So rows are read from parts, from small commits, and from the open transaction.
local BEFORE_ROUND = { [1] = "OPTIMIZE t; OPTIMIZE u", [4] = "BEGIN", [9] = "COMMIT" }

local function sorted(lines)
  table.sort(lines)
  return lines
end

describe("random statements", function()
  for _, pushdown in ipairs { "true", "false" } do
    it("give SQLite's answers with lamina.pushdown = " .. pushdown, function()
      support.seed()
      local db, _ <close> = helper.open(([[
        SET lamina.pushdown = %s;
        CREATE TABLE t (id bigint PRIMARY KEY, %s) PARTITIONED BY (p int);
        CREATE TABLE u (id bigint, %s, p int)
      ]]):format(pushdown, generator.LAMINA_COLUMNS, generator.LAMINA_COLUMNS))
      local sqlite <close> = helper.sqlite()
      -- SQLite 3.40 can lose matches in an automatic index that has a collation.
      sqlite.exec("PRAGMA automatic_index = 0")

      local function write(text)
        sqlite.exec(text)
        db:exec(text)
      end
      local function compare(text, cause)
        assert.same(sorted(sqlite.lines(text)), sorted(helper.lines(db, text)), cause or text)
      end

      for _, name in ipairs { "t", "u" } do
        sqlite.exec(("CREATE TABLE %s (id INTEGER, %s)"):format(name, generator.SQLITE_COLUMNS))
        write(("INSERT INTO %s VALUES %s"):format(name, generator.rows(1, 50)))
      end
      for round = 1, ROUNDS do
        db:exec(BEFORE_ROUND[round % 10] or "")
        local statement = generator.write(50 + round * 5)
        write(statement)
        compare(generator.everything("t"), statement)
        compare(generator.everything("u"), statement)
        for _ = 1, QUERIES_PER_ROUND do
          compare(generator.query())
        end
      end
    end)
  end
end)
