-- Each limit of docs/limits.md: what is at it works, and what is far past it is refused in little memory.
local lamina = require("lamina")
local memory = require("spec.limits.memory")
local scratch = require("spec.support.scratch")
local support = require("spec.support")

local MIB = memory.MIB

local function numbered(count, format, separator)
  return table.concat(support.generate(1, count, function(i) return format:format(i) end), separator)
end

local function columns(count)
  return support.generate(1, count, function(i) return { name = "c" .. i, type = "int" } end)
end

describe("a limit #slow", function()
  local s, db, t

  before_each(function()
    s = scratch { threads = 2 }
    db = s.db
    t = s:create("t", { "k string", "v string", "n int" }, { key = { "k" } })
    t:insert { k = "a", n = 1 }
  end)

  after_each(function()
    s:close()
  end)

  -- Running out of memory is `limit` too, so the message has to name the limit.
  local function refuses(words, action, mebibytes)
    local version = db:version()
    local _ <close> = memory.cap(mebibytes or 64)
    support.raises("limit", action, words)
    assert.are.equal(version, db:version())
  end

  local function refuses_sql(words, text)
    refuses(words, function() db:exec(text) end)
  end

  local function refuses_file(words, name, text)
    local path = s.dir:write(name, text)
    refuses(words, function() db:load("f", path) end)
  end

  it("on memory is real, and leaves the database usable", function()
    refuses("out of memory", function() db:query("SELECT length(randomblob(200000000))") end)
    assert.are.equal(1, db:query("SELECT n FROM t")[1].n)
  end)

  it("on memory is an error, however little is missing to write or read a large value", function()
    local noise <close> = assert(io.open("/dev/urandom"))
    local value = noise:read(33 * MIB) -- Too large for malloc to find room in what it has kept.
    local large = s:create("large", { "v binary" })
    local function caps_refused(action)
      for refused = 0, 50 do
        local _ <close> = memory.cap(16 + 24 * refused)
        local ok, problem = pcall(action)
        if ok then
          return refused
        end
        assert(problem == "not enough memory" or problem.code == "limit", problem)
      end
      error("no cap was enough")
    end
    assert.is_true(caps_refused(function() large:insert { v = value } end) > 0)
    assert.is_true(caps_refused(function() assert(support.rows(large)[1].v == value) end) > 0)
    assert.are.equal(1, large:count())
  end)

  it("holds for columns", function()
    local widest = db:create_table("widest", { columns = columns(4096) })
    widest:insert { c4096 = 1 }
    assert.are.equal(1, widest:count { where = { c4096 = 1 } })
    refuses("4096 columns", function() widest:add_column { name = "more", type = "int" } end)
    refuses("4096 columns", function() db:create_table("w", { columns = columns(10000) }) end)
    refuses_sql("4096 columns", "CREATE TABLE w (" .. numbered(5000, "c%d int", ",") .. ")")
    refuses_file("4096 columns", "f.csv", numbered(50000, "c%d", ","))
    refuses_file("4096 columns", "f.jsonl", "{" .. numbered(50000, '"c%d":1', ",") .. "}")
  end)

  it("holds for the columns that SQL reads", function()
    db:create_table("widest", { columns = columns(4096) })
    db:exec("INSERT INTO widest (c1996) VALUES (1); UPDATE widest SET c1 = c1996 + 1")
    assert.are.equal(2, db:query("SELECT * FROM widest")[1].c1)
    assert.are.equal(3, #db:query("SELECT * FROM table_changes('widest', 0)"))
    assert.are.equal(2, db:query("SELECT *, lag(c1) OVER () FROM widest")[1].c1)
    refuses_sql("too many columns",
      "SELECT *, group_concat(c1) OVER (ORDER BY c1 ROWS 1 PRECEDING) FROM widest")
    refuses_sql("too many columns", "SELECT n" .. (", n"):rep(2000) .. " FROM t")
  end)

  for _, case in ipairs {
    { "a table's name", 255, function(text) db:create_table(text, { columns = columns(1) }) end },
    { "a table's new name", 255, function(text) db:rename_table("t", text) end },
    { "a column's name", 255, function(text) t:add_column { name = text, type = "int" } end },
    { "a name in SQL", 255, function(text) db:exec("ALTER TABLE t RENAME COLUMN n TO " .. text) end },
    { "a name in a header", 255, function(text) db:load("f", s.dir:write("f.csv", text .. "\n1\n")) end },
    { "a tag", 255, function(text) db:tag(text) end },
    { "a job", 255, function(text) t:insert({ k = "b" }, { job = text }) end },
    { "a stage's job", 255, function(text) lamina.stage(s.path, "t", { job = text }):abort() end },
    { "a property's name", 255, function(text) t:set { [text] = "v" } end },
    { "a property's value", 65536, function(text) t:set { note = text } end },
    { "a message", 65536, function(text) t:insert({ k = "b" }, { message = text }) end },
    { "a comment", 65536, function(text) t:change_comment("v", text) end },
    { "a key", 8192, function(text) t:insert { k = text:sub(3) } end },
  } do
    local what, limit, use = table.unpack(case)
    it("holds for " .. what, function()
      for _, size in ipairs { limit + 1, MIB } do
        refuses(limit .. " bytes", function() use(("x"):rep(size)) end)
      end
      use(("x"):rep(limit))
    end)
  end

  it("holds for a partition", function()
    local parted = s:create("parted", { "n int", "p string" }, { partition_by = { "p" } })
    refuses("8192 bytes", function() parted:insert { p = ("x"):rep(8190) } end)
    assert.are.equal(1, parted:insert { p = ("x"):rep(8189) }.inserted)
  end)

  it("holds for properties", function()
    local properties = {}
    for i = 1, 4096 do
      properties["p" .. i] = "v"
    end
    t:set(properties)
    refuses("4096 properties", function() t:set { more = "v" } end)
  end)

  it("holds for a value and a row", function()
    local longest = ("x"):rep(MIB):rep(64)
    local longer = longest .. "x"
    refuses("67108864", function() t:insert { k = "b", v = longer } end)
    refuses("67108864", function() db:exec("INSERT INTO t VALUES ('b', ?, 1)", longer) end)
    refuses("64 MiB", function() db:exec("INSERT INTO t VALUES ('b', zeroblob(70000000), 1)") end, 128)
    refuses_sql("too big", "SELECT zeroblob(300000000)")
    local five = s:create("five", { "a binary", "b binary", "c binary", "d binary", "e binary" })
    refuses("268435456 bytes", function()
      five:insert { a = longest, b = longest, c = longest, d = longest, e = "x" }
    end)
    five:insert { a = longest }
    assert.is_true(support.rows(five)[1].a == longest)
  end)

  for _, case in ipairs {
    { "a cell", "f.csv", 'a,b\n1,"', "64 MiB", 640 },
    { "a line", "f.jsonl", '{"a": "', "256 MiB", 1200 },
  } do
    local what, name, start, words, mebibytes = table.unpack(case)
    it("holds for " .. what .. " that goes on for 64 GiB", function()
      local path = s.dir:write(name, start)
      assert(os.execute("truncate -s 64G " .. support.quote(path)))
      refuses(words, function() db:load("f", path) end, mebibytes)
    end)
  end

  it("holds for a line from a pipe that never ends", function()
    local pipe <close> = assert(io.popen("cat /dev/zero"))
    refuses("256 MiB", function() db:load("f", pipe) end)
    assert.are.same({}, support.list(s.path .. "/staging"))
  end)

  it("holds for the nesting of JSON", function()
    refuses_file("256 levels", "f.jsonl", '{"a":' .. ("["):rep(MIB))
    local deepest = s.dir:write("g.jsonl", '{"a":' .. ("["):rep(255) .. ("]"):rep(255) .. "}")
    assert.are.equal(1, db:load("g", deepest).inserted)
  end)

  it("holds for the size of a statement, and not of a script", function()
    local text = ("x"):rep(1000):rep(16000)
    refuses_sql("16777216 bytes", "SELECT '" .. text .. text .. "'")
    refuses_sql("16777216 bytes", "SELECT 1" .. ("+1"):rep(1024):rep(9 * 1024))
    local script = "INSERT INTO t VALUES ('b', '%s', 2); DELETE FROM t WHERE v = '%s'"
    db:exec(script:format(text, text:sub(-MIB)))
    assert.is_true(t:get("b").v == text)
  end)

  it("holds for the nesting of a statement", function()
    for _, form in ipairs {
      { "(", ")", 50 },
      { "(SELECT ", ")", 10 },
      { "abs(", ")", 20 },
      { "CASE WHEN n THEN ", " END", 10 },
      { "CAST(", " AS decimal(9,0))", 5 },
    } do
      local opening, closing, allowed = table.unpack(form)
      local function nested(depth)
        return "SELECT " .. opening:rep(depth) .. "n" .. closing:rep(depth) .. " + 0 AS n FROM t"
      end
      assert.are.equal(1, tonumber(db:query(nested(allowed))[1].n))
      refuses_sql("nested too deeply", nested(10000))
    end
    refuses_sql("nested too deeply", "SELECT " .. ("("):rep(MIB))
  end)

  it("holds for the operators, tables, parts and parameters of a statement", function()
    assert.are.equal(900, db:query("SELECT n" .. (" + n"):rep(899) .. " AS n FROM t")[1].n)
    refuses_sql("maximum depth 1000", "SELECT n" .. (" + n"):rep(5000) .. " FROM t")
    refuses_sql("maximum depth 1000", "SELECT count(*) FROM t WHERE n = 1" .. (" AND n = 1"):rep(5000))
    assert.are.equal(1, #db:query("SELECT 1 FROM " .. numbered(64, "t t%d", ", ")))
    refuses_sql("64 tables", "SELECT 1 FROM " .. numbered(65, "t t%d", ", "))
    assert.are.equal(500, #db:query(numbered(500, "SELECT %d", " UNION ALL ")))
    refuses_sql("too many terms", numbered(5000, "SELECT %d", " UNION ALL "))
    refuses_sql("32766 parameters", "SELECT ?32767")
  end)

  for _, case in ipairs {
    { "maximum depth 1000", "SELECT 1", "+1" },
    { "maximum depth 1000", "DELETE FROM t WHERE n = 1", " OR (n = 2 AND k = 'a')" },
    { "maximum depth 1000", "SELECT 1 FROM t WHERE 1", " AND n NOT BETWEEN 1 AND 2" },
    { "maximum depth 1000", "SELECT 1 FROM t WHERE 1", " OR n IS NOT DISTINCT FROM -2" },
    { "maximum depth 1000", "UPDATE t SET v = v", " || CASE n WHEN 1 THEN lower(k) END" },
    { "maximum depth 1000", "SELECT 1", " OR 1" .. (" AND 1"):rep(900) },
    { "nested too deeply", "SELECT ", "NOT ", "1" },
    { "500 parts", "SELECT 1", " UNION SELECT 1" },
    { "100 WHEN clauses", "MERGE INTO t USING t s ON 1", " WHEN MATCHED AND 1 THEN DELETE" },
    { "64 tables", "SELECT 1 FROM (t", ", t", ")" },
    { "64 tables", "SELECT 1 FROM t", " LEFT JOIN t ON 1" },
    { "32766 parameters", "SELECT 1 IN (?", ", ?", ")" },
    { "up to 2000", "SELECT 1", ", 1" },
    { "up to 2000", "SELECT 1 FROM t GROUP BY n", ", n" },
    { "up to 2000", "SELECT max(1", ", 1", ")" },
    { "up to 2000", "UPDATE t SET n = 1", ", n = 1" },
    { "up to 2000", "INSERT INTO t (n", ", n", ") VALUES (1)" },
    { "up to 2000", "INSERT INTO t VALUES (1", ", 1", ")" },
    { "4096 columns", "CREATE TABLE w (n int", ", n int", ")" },
    { "4096 properties", "ALTER TABLE t SET TBLPROPERTIES (a = b", ", a = b", ")" },
  } do
    local words, head, unit, tail = table.unpack(case)
    it(("holds for 4 MiB of %s%s"):format(head, unit:sub(1, 40)), function()
      local text = head .. unit:rep(4 * MIB // #unit) .. (tail or "")
      refuses(words, function() db:exec(text) end, 32)
    end)
  end

  for _, unit in ipairs { " a", "(1)", ".a", " 'a'", " AS a", " WHERE 1", " NOT", " SELECT 1" } do
    it(("is not needed to refuse 4 MiB of %s in little memory"):format(unit), function()
      local text = "SELECT 1;\nSELECT a" .. unit:rep(4 * MIB // #unit)
      local _ <close> = memory.cap(32)
      support.raises("invalid", function() db:exec(text) end, "syntax error", "line 2")
    end)
  end

  it("holds for the clauses of a MERGE", function()
    local function merge(clauses)
      return "MERGE INTO t USING t s ON t.k = s.k "
        .. numbered(clauses, "WHEN MATCHED AND s.n = %d THEN DELETE", " ")
    end
    refuses_sql("100 WHEN clauses", merge(2000))
    assert.are.equal(1, db:exec(merge(100)).deleted)
  end)

  it("holds for a sum", function()
    local big = s:create("big", { "n bigint" })
    big:insert { { n = math.maxinteger }, { n = 1 } }
    refuses("overflow", function() big:aggregate { select = { total = "sum(n)" } } end)
    refuses_sql("overflow", "SELECT sum(n) FROM big")
  end)
end)
