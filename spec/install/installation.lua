-- A scratch directory to install into, whose commands see nothing of the checkout.
local assert = require("luassert")
local lfs = require("lfs")
local support = require("spec.support")

local Installation = {}
Installation.__index = Installation

Installation.CHECKOUT = lfs.currentdir()

function Installation.new()
  return setmetatable({ dir = support.temp_dir() }, Installation)
end

function Installation:close()
  self.dir:close()
end

Installation.__close = Installation.close

-- Asserts that a script succeeds, and returns its output. `$CHECKOUT` and `$BUILD` name those directories.
function Installation:ok(script)
  local preamble = "set -e; unset LUA_PATH LUA_CPATH LUA_PATH_5_4 LUA_CPATH_5_4 LAMINA_BIN\n"
  local result = support.shell(preamble .. script, {
    cwd = self.dir.path,
    env = { CHECKOUT = Installation.CHECKOUT, BUILD = support.program(".."), HOME = self.dir.path },
  })
  assert.are.equal(0, result.status, script .. "\n" .. result.stdout .. result.stderr)
  return result.stdout
end

-- Copies the files as they are now, committed or not, to the git repository "source".
function Installation:copy_source()
  self:ok([[
    mkdir source
    tar -C "$CHECKOUT" --exclude='./build*' --exclude=./.git -cf - . | tar -C source -xf -
    git -C source init -q
    git -C source add .
    git -C source -c user.name=spec -c user.email=spec@localhost commit -qm Source
  ]])
end

-- Runs the demo, and SQL under a shipped policy, with the programs in `bin`.
function Installation:assert_main_job(bin)
  local path = ('PATH="$PWD/%s:$PATH"\n'):format(bin)
  local story = self:ok(('LAMINA_BIN="%s" "$CHECKOUT/examples/demo/run"'):format(bin))
  support.contains(story, "version 1: 182,500 inserted")
  support.contains(story, "\nidentical\n$ lamina check air.db\nok\n")
  assert.are.equal("n\n3\n", self:ok(path .. [[
    lamina sql kept.db --format csv "
      CREATE TABLE t (n int) MULTI_VERSIONED ON sequence KEEP 1; INSERT INTO t VALUES (1), (2)"
    lamina clean kept.db >/dev/null
    if lamina export kept.db t --at 1; then exit 1; fi
    lamina sql kept.db --format csv "SELECT sum(n) AS n FROM t"
    rm -r kept.db
  ]]))
end

-- Asserts that the Lua that `command` starts takes every part of Lamina from under `directory`.
function Installation:assert_loads_from(directory, command)
  self.dir:write("origins.lua", [[
    print(select(2, require("lamina")))
    print(package.searchpath("lamina.policies.duration", package.path))
    for line in io.lines("/proc/self/maps") do
      local library = line:match("/.*/liblamina%.so.*") or line:match("/.*/core%.so")
      if library then print(library) end
    end
  ]])
  local origins = self:ok(command .. " origins.lua")
  support.contains(origins, "/liblamina.so.1\n")
  for origin in origins:gmatch("[^\n]+") do
    support.contains(origin, self.dir.path:match("[^/]+$") .. "/" .. directory .. "/")
  end
end

-- Builds and runs the example that uses the header alone, with the flags of the pkg-config file.
function Installation:assert_c_program(prefix)
  support.contains(self:ok(([[
    export PKG_CONFIG_PATH="%s/lib/pkgconfig"
    eval cc -o readings '"$CHECKOUT/examples/c/readings.c"' "$(pkg-config --cflags --libs lamina)"
    LD_LIBRARY_PATH="$PKG_CONFIG_PATH/.." ./readings readings.db
    rm -r readings readings.db
  ]]):format(prefix)), "version 2")
end

return Installation
