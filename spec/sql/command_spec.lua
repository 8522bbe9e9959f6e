local support = require("spec.support")
local uv = require("luv")

local SETUP = "CREATE TABLE items (id int, name string); INSERT INTO items VALUES (1, 'a,b'), (20, NULL)"
local ENDLESS = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n) SELECT max(i), 'x' FROM n"

local function sql(dir, arguments, stdin)
  return support.run("lamina", { "sql", dir:file("db"), table.unpack(arguments) }, { stdin = stdin })
end

describe("lamina sql", function()
  it("prints commits, and rows as a table, CSV or JSON", function()
    local dir <close> = support.temp_dir()
    assert.equal("version 1: no rows changed\nversion 2: 2 inserted\n", sql(dir, { SETUP }).stdout)
    assert.matches("^id  name\n%-%-  %-%-%-%-\n 1  a,b\n20", sql(dir, { "SELECT * FROM items" }).stdout)
    assert.same(
      { status = 0, stdout = 'id,name\n1,"a,b"\n', stderr = "" },
      sql(dir, { "--format", "csv" }, "DELETE FROM items WHERE id = 20;\nSELECT *\nFROM items;\n")
    )
    local json = sql(dir, { "SELECT * FROM items VERSION AS OF 2", "--format", "json" }).stdout
    assert.same({ { id = 1, name = "a,b" }, { id = 20 } }, (require("dkjson").decode(json)))
  end)

  it("takes statements that begin with a comment for no option", function()
    local dir <close> = support.temp_dir()
    sql(dir, { SETUP })
    for _, comment in ipairs { "-- a=1", "--format=x" } do
      assert.equal("n\n1\n", sql(dir, { comment .. "\nSELECT 1 AS n", "--format", "csv" }).stdout)
    end
    assert.equal(2, sql(dir, { "--formats", "csv" }).status)
  end)

  it("stops at the first failure, with one line", function()
    local dir <close> = support.temp_dir()
    sql(dir, { SETUP })
    local result = sql(dir, {}, "SELECT 1;\nSELECT price FROM items;\nDROP TABLE items")
    assert.same({ 1, "lamina: no such column: price (line 2, column 8)\n" }, { result.status, result.stderr })
    result = sql(dir, { "BEGIN; DELETE FROM items" })
    assert.equal(1, result.status)
    support.contains(result.stderr, "rolled back")
    assert.equal("n\n2\n", sql(dir, { "SELECT count(*) AS n FROM items", "--format", "csv" }).stdout)
  end)

  it("creates no database unless it creates a table", function()
    local dir <close> = support.temp_dir()
    for _, text in ipairs { "SHOW TABLES", "DELETE FROM items", "CREATE TABLE" } do
      assert.equal(1, sql(dir, { text }).status)
    end
    assert.same({}, support.list(dir.path))
  end)
end)

describe("the SQL shell", function()
  -- Runs the shell on a terminal. Each step waits for its first text, and then types or calls its second.
  local function converse(dir, steps)
    local input, output, screen, seen, step, status = uv.new_pipe(), uv.new_pipe(), "", 0, 1, nil
    local command = ("echo $$ >%s; exec env TERM=dumb LAMINA_HISTORY=%s %s sql %s"):format(
      support.quote(dir:file("pid")),
      support.quote(dir:file("history")),
      support.quote(support.program("lamina")),
      support.quote(dir:file("db"))
    )
    local options = { args = { "60", "script", "-qec", command, "/dev/null" }, stdio = { input, output } }
    local process = assert(uv.spawn("timeout", options, function(code) status = code end))
    output:read_start(function(_, text)
      screen = screen .. (text or "")
      while steps[step] do
        local _, last = screen:find(steps[step][1], seen + 1, true)
        if not last then
          break
        end
        local action = steps[step][2] or ""
        if type(action) == "function" then
          action()
        else
          input:write(action)
        end
        seen, step = last, step + 1
      end
    end)
    uv.run()
    for _, handle in ipairs { input, output, process } do
      handle:close()
    end
    uv.run()
    assert.same({ 0, #steps + 1 }, { status, step }, screen)
  end

  it("takes statements over several lines, completes names, times, and keeps a history", function()
    local dir <close> = support.temp_dir()
    sql(dir, { SETUP })
    converse(dir, {
      { "lamina> ", "SELECT na\t|| ';\n" },
      { "... ", "' AS text FROM IT\tWHERE id = 1;\n" },
      { "a,b;" },
      { "1 row (" },
      { "lamina> ", "SELECT price FROM items;\n" },
      { "no such column: price" },
      { "lamina> ", ".schema items\n" },
      { "CREATE TABLE items" },
      { "lamina> ", "erase from items where name = 'secret';\n" },
      { "nothing changed" },
      { "lamina> ", "\4" },
    })
    support.contains(support.read_file(dir:file("history")), "SELECT price FROM items;")
    assert.not_matches("secret", support.read_file(dir:file("history")))
  end)

  it("cancels a statement or a line at Ctrl-C, and goes on", function()
    local dir <close> = support.temp_dir()
    sql(dir, { SETUP })
    converse(dir, {
      { "lamina> ", "SELECT 6 * 7; INSERT INTO items " .. ENDLESS .. ";\n" },
      { "1 row (", "\3" },
      { "interrupted" },
      { "lamina> ", "DROP TABLE\n" },
      { "... ", "\3" },
      { "lamina> ", "SELECT count(*) * 111 FROM items;\n" },
      { "222" },
      { "lamina> ", ".quit\n" },
    })
  end)

  it("notices an interrupt that does not wake it, as when another thread takes the signal", function()
    local dir <close> = support.temp_dir()
    local function interrupt_another_thread()
      local pid = support.read_file(dir:file("pid")):match("%d+")
      local threads = support.list("/proc/" .. pid .. "/task")
      assert(uv.kill(tonumber(threads[1] ~= pid and threads[1] or threads[2]), "sigint"))
    end
    converse(dir, {
      { "lamina> ", "DROP TABLE\n" },
      { "... ", interrupt_another_thread },
      { "lamina> ", ".quit\n" },
    })
  end)
end)
