-- No answer depends on the locale that the program has set.
local support = require("spec.support")

local NUMERIC = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'

local PROGRAM = [[
  if not os.setlocale("comma", "numeric") then os.exit(77) end
  local db <close> = require("lamina").open("db", { sync = false })
  io.write(db:query([=[SELECT concat('{"a": 0.125}' ->> 'a', ' ',
    (SELECT sum(value) FROM json_each('[1.5, 2]')),
    ' ', 1.5e0 + '0.25', ' ', ? * 3, ' ', printf('%.1f', 2.5e0)) AS text]=], 0.1)[1].text)
]]

describe("under a locale with a decimal comma", function()
  it("a point is still a point, also in JSON", function()
    local dir <close> = support.temp_dir()
    dir:write("numeric", NUMERIC)
    dir:write("program.lua", PROGRAM)
    local command = "cd %s && localedef -c -i ./numeric ./comma >/dev/null 2>&1; LOCPATH=$PWD %s program.lua"
    local lua = support.quote(support.program("lamina-lua"))
    local result = support.shell(command:format(support.quote(dir:file(".")), lua))
    if result.status == 77 then
      pending("localedef cannot make a locale here")
    end
    assert.equal("0.125 3.5 1.75 0.3 2.5", result.stdout, result.stderr)
  end)
end)
