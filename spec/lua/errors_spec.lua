local support = require("spec.support")

describe("an error", function()
  local dir
  before_each(function() dir = support.temp_dir() end)
  after_each(function() dir:close() end)

  local OPENING = 'local db = require("lamina").open("db"); db:exec "CREATE TABLE t (id int PRIMARY KEY)"\n'

  local function run(program, ...)
    dir:write("script.lua", OPENING .. table.concat({ ... }, "\n"))
    return support.run(program, program == "lamina" and { "run", "db", "script.lua" } or { "script.lua" }, {
      cwd = dir.path,
    })
  end

  for kind, lines in pairs {
    ["the library"] = { "", 'db:table("nowhere")' },
    ["the engine"] = { "", 'db:table("t"):insert { { id = 1 }, { id = 1 } }' },
    ["SQL"] = { "", 'db:exec "SELECT nothing FROM t"' },
    ["a transaction"] = { "db:transaction(function(tx)", 'tx:table("t"):insert { x = 1 }', "end)" },
    ["a coroutine"] = { "coroutine.wrap(function()", 'db:table("nowhere")', "end)()" },
    ["a call that was caught"] = { "local _, raised = pcall(function()", "db:tag(1) end)", "error(raised)" },
  } do
    it(("from %s is printed with the caller's file and line if nothing catches it"):format(kind), function()
      local result = run("lamina-lua", table.unpack(lines))
      assert.are.equal(1, result.status)
      assert.matches("^[^\n]*: script%.lua:3: %S", result.stderr)
    end)
  end

  it("has that line once under `lamina run`", function()
    assert.are.equal("lamina: script.lua:2: there is no table 'nowhere'\n",
      run("lamina", 'db:table("nowhere")').stderr)
  end)

  it("is only its message to the program that catches it", function()
    local result = run("lamina-lua", 'local _, e = pcall(db.table, db, "x")',
      'print(e.where, e.message, e, tostring(e), "" .. e, ("%s"):format(e))')
    assert.are.equal("script.lua:2" .. ("\tthere is no table 'x'"):rep(5) .. "\n", result.stdout)
  end)
end)
