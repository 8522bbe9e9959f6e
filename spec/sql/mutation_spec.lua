local helper = require("spec.sql.helper")
local support = require("spec.support")

local MUTATIONS = tonumber(os.getenv("LAMINA_SQL_MUTATIONS")) or 2000

local SETUP = [[
  CREATE TABLE t (a int PRIMARY KEY, b string, m decimal(18,2), d double) PARTITIONED BY (p date);
  INSERT INTO t VALUES (1, 'x', 1.5, 2, '2020-01-01'), (2, NULL, NULL, NULL, NULL)
]]

local STATEMENTS = {
  "SELECT b , count ( * ) AS n , sum ( t . a ) FROM t WHERE a IN ( 1 , 2 ) AND m BETWEEN - 1 AND 9 "
  .. "GROUP BY 1 HAVING max ( d ) > 0 ORDER BY n DESC LIMIT 3",
  "SELECT DISTINCT x . * , CAST ( p AS timestamp ) FROM t VERSION AS OF 2 x JOIN table_changes ( 't' , 0 ) c",
  "WITH w AS ( SELECT m FROM t ) INSERT OVERWRITE t PARTITION ( p = DATE '2020-01-02' ) ( a ) "
  .. "SELECT m FROM w",
  "INSERT INTO t ( a , m ) VALUES ( 3 , CAST ( 1.5 AS decimal ( 4 , 2 ) ) ) , ( 4 , DEFAULT )",
  "UPDATE t x SET b = CASE WHEN a THEN 'y' END , m = - 1.5 WHERE a = ?",
  "MERGE INTO t USING t s ON t . a = s . a WHEN MATCHED AND s . d THEN UPDATE SET d = s . d "
  .. "WHEN NOT MATCHED THEN INSERT ( a , m ) VALUES ( 5 , 1 ) WHEN NOT MATCHED BY SOURCE THEN DELETE",
  "CREATE TABLE u ( a decimal ( 4 , 2 ) DEFAULT - 1 COMMENT 'c' ) TBLPROPERTIES ( 'k' = 'v' )",
  "CREATE TABLE u AS SELECT CAST ( a AS int ) AS i , m , a + 1 FROM t UNION SELECT 1 , 2 , 3",
  "ALTER TABLE t CHANGE COLUMN b c string COMMENT 'c'",
  "EXPLAIN SELECT * FROM t WHERE a = ?",
  "RESTORE TABLE t TO VERSION AS OF 2",
  "TRUNCATE TABLE t PARTITION ( p = '2020-01-01' )",
}

local function tokens_of(text)
  return support.collect(text:gmatch("%S+"))
end

local VOCABULARY = tokens_of(table.concat(STATEMENTS, " ") .. [[ () "" NULL TRUE x'00' 1e999 0x10 ' " -- % ]])

local function mutate(text)
  local tokens = tokens_of(text)
  for _ = 1, math.random(2) do
    local place, choice = math.random(#tokens), math.random(3)
    if choice <= 2 then
      table.remove(tokens, place)
    end
    if choice >= 2 then
      table.insert(tokens, place, VOCABULARY[math.random(#VOCABULARY)])
    end
  end
  return table.concat(tokens, " ")
end

describe("a damaged statement", function()
  it("runs, or raises an error with a code and holds nothing", function()
    support.seed()
    local db, _ <close> = helper.open(SETUP)
    for _ = 1, MUTATIONS do
      local text = mutate(STATEMENTS[math.random(#STATEMENTS)])
      local tx <close> = db:begin()
      local _, parameters = text:gsub("?", "")
      local ran, problem = pcall(tx.exec, tx, text, table.unpack({ 1, 1, 1 }, 1, parameters))
      assert(ran or type(problem) == "table" and problem.code, ("%s in %s"):format(problem, text))
      assert.equal(1, db:stats().readers, text)
    end
  end)
end)
