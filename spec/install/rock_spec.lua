-- LuaRocks builds Lamina from nothing, so this file does that once, and without optimisation unless --long.
local Installation = require("spec.install.installation")
local lamina = require("lamina")
local support = require("spec.support")

local ROCK = "lamina-" .. lamina.version .. "-1"

-- Debian's packages stand in for the rocks that Lamina depends on, and no server is asked for anything.
local CONFIGURATION = [[
rocks_servers = {}
rocks_provided = { argparse = "0.7.1-1", dkjson = "2.6-1", lpeg = "1.0.2-1", readline = "3.2-1" }
]]

local LUAROCKS = 'LUAROCKS_CONFIG="$PWD/luarocks.lua" luarocks --lua-version 5.4 '

describe("the rock", function()
  local site

  lazy_setup(function()
    site = Installation.new()
    site.dir:write("luarocks.lua", CONFIGURATION)
    -- The repository is made of the files as they are now, committed or not.
    site:ok([[
      mkdir source
      tar -C "$CHECKOUT" --exclude=./build --exclude=./build.luarocks --exclude=./.git -cf - . | tar -C source -xf -
      git -C source init -q
      git -C source add .
      git -C source -c user.name=spec -c user.email=spec@localhost commit -qm Source
    ]])
    local rockspec = support.read_file(ROCK .. ".rockspec")
    site.dir:write(ROCK .. ".rockspec", (rockspec:gsub("git%+file://%.", "git+file://" .. site.dir:file("source"))))
    local build_type = os.getenv("LAMINA_LONG") and "" or "CMAKE_BUILD_TYPE=None CMAKE_GENERATOR=Ninja "
    site:ok(("mkdir builds\nTMPDIR=$PWD/builds %s%s--tree rocks install %s.rockspec\nrm -rf source builds")
      :format(build_type, LUAROCKS, ROCK))
  end)

  lazy_teardown(function() site:close() end)

  it("installs from a git URL, and runs the main job once the source and the build are gone", function()
    site:assert_loads_from("rocks", "rocks/bin/lamina-lua")
    site:assert_main_job("rocks/bin")
  end)

  it("is found by a stock Lua on LuaRocks' paths", function()
    site:assert_loads_from("rocks", ('eval "$(%s--tree rocks path)"; lua5.4'):format(LUAROCKS))
  end)

  it("keeps a whole prefix in its directory", function()
    local prefix = site:ok(LUAROCKS .. "--tree rocks show --rock-dir lamina"):match("[^\n]+") .. "/prefix"
    site:assert_c_program(prefix)
    assert.is_true(support.exists(prefix .. "/share/man/man1/lamina.1"))
  end)

  it("packs into a binary rock, which installs in another tree and can be removed whole", function()
    site:ok(LUAROCKS .. "--tree rocks pack lamina\n" .. LUAROCKS .. "--tree other install lamina-*.rock")
    site:assert_loads_from("other", "other/bin/lamina-lua")
    site:assert_main_job("other/bin")
    site:ok(LUAROCKS .. "--tree other remove lamina")
    assert.are.equal("", site:ok("find other ! -type d ! -name 'manifest*'"))
  end)
end)
