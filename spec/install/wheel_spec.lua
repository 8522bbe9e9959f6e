local Installation = require("spec.install.installation")
local lamina = require("lamina")
local page = require("spec.manual.page")
local support = require("spec.support")

local SPEC = "spec/install/wheel_spec.lua"
local PYTHON = os.getenv("LAMINA_WHEEL_PYTHON")

-- There is no index, so the environment has pyarrow and the build's backend. pip reads 0 as "no isolation".
local ENVIRONMENT = [[
  . "$HOME/venv/bin/activate"
  pip() { python -m pip "$@"; }
  unset PYTHONPATH LAMINA_PYTHON
  export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0 PIP_NO_CACHE_DIR=1
]]
local UNOPTIMISED = "export SKBUILD_CMAKE_BUILD_TYPE=Unoptimised\n"

local function assert_installs(commands)
  local site <close> = Installation.new()
  site:copy_source()
  site:ok(('"%s" -m venv --system-site-packages --without-pip venv'):format(PYTHON))
  local build = os.getenv("LAMINA_LONG") and "" or UNOPTIMISED
  site:ok(ENVIRONMENT .. build .. "cd source\n" .. commands .. "cd ..; rm -rf source")
  site.dir:write("job.py", [[
import importlib.metadata, importlib.resources, lamina
db = lamina.Database("shop.db")
db.write("t", [{"n": 1}, {"n": 2}])
db.execute("DELETE FROM t WHERE n = 1")
db.export("t", "t.parquet")
marker = importlib.resources.files("lamina") / "py.typed"
print(importlib.metadata.version("lamina"), marker.is_file())
print(*{line.split()[-1] for line in open("/proc/self/maps") if "/liblamina" in line})
]])
  local printed = site:ok(ENVIRONMENT .. "python job.py")
  support.contains(printed, lamina.version .. " True\n")
  for library in printed:match("\n(.+)"):gmatch("%S+") do
    support.contains(library, "/site-packages/lamina/_prefix/")
  end
  -- The command finds its own Python, whichever is on the PATH.
  assert.are.equal("n\n2\n2\n", site:ok([[
    venv/bin/lamina load shop.db t t.parquet >/dev/null
    venv/bin/lamina export shop.db t
  ]]))
  site:assert_loads_from("venv", "venv/bin/lamina-lua")
end

describe("pip", function()
  local has_python = PYTHON and io.open(PYTHON)
  local check = has_python and it or pending

  check("builds a wheel from a git repository, whose package and programs work outside it", function()
    assert_installs(page.left_to(SPEC, "docs/install.md")[1])
  end)

  if os.getenv("LAMINA_LONG") then
    check("installs from a checkout", function()
      assert_installs(page.left_to(SPEC, "docs/python.md")[1])
    end)
  end
end)
