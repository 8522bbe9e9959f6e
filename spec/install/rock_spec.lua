-- LuaRocks builds Lamina from nothing, so this file does that once, and without optimisation unless --long.
local Installation = require("spec.install.installation")
local page = require("spec.manual.page")
local support = require("spec.support")

local CONFIGURATION, FROM_CHECKOUT, FROM_GIT =
  table.unpack(page.left_to("spec/install/rock_spec.lua", "docs/install.md"))

local LUAROCKS = "luarocks --lua-version 5.4 "

-- Runs commands of the manual in a copy of the source, and then removes that and the build.
local function install(commands)
  local site = Installation.new()
  site.dir:write(".luarocks/config-5.4.lua", CONFIGURATION .. "rocks_servers = {}\n")
  site:copy_source()
  local quickly = os.getenv("LAMINA_LONG") and "" or "CMAKE_BUILD_TYPE=None CMAKE_GENERATOR=Ninja"
  site:ok(("mkdir tmp && export TMPDIR=$PWD/tmp %s && cd source\n%s"):format(quickly, commands))
  site:ok("rm -rf source tmp")
  return site
end

describe("the rock", function()
  local site

  lazy_setup(function() site = install(FROM_GIT) end)

  lazy_teardown(function() site:close() end)

  it("installs from a git URL, and runs the main job once the source and the build are gone", function()
    site:assert_loads_from(".luarocks", ".luarocks/bin/lamina-lua")
    site:assert_main_job(".luarocks/bin")
  end)

  it("is found by a stock Lua on LuaRocks' paths", function()
    site:assert_loads_from(".luarocks", ('eval "$(%s--tree .luarocks path)"; lua5.4'):format(LUAROCKS))
  end)

  it("keeps a whole prefix in its directory", function()
    local prefix = site:ok(LUAROCKS .. "--tree .luarocks show --rock-dir lamina"):match("[^\n]+") .. "/prefix"
    site:assert_c_program(prefix)
    assert.is_true(support.exists(prefix .. "/share/man/man1/lamina.1"))
  end)

  if os.getenv("LAMINA_LONG") then
    it("packs into a binary rock, which installs in another tree and can be removed whole", function()
      site:ok(LUAROCKS .. "--tree .luarocks pack lamina")
      site:ok(LUAROCKS .. "--tree other install lamina-*.rock")
      site:assert_loads_from("other", "other/bin/lamina-lua")
      site:assert_main_job("other/bin")
      site:ok(LUAROCKS .. "--tree other remove lamina")
      assert.are.equal("", site:ok("find other ! -type d ! -name 'manifest*'"))
    end)

    it("installs from a checkout", function()
      local made <close> = install(FROM_CHECKOUT)
      made:assert_loads_from(".luarocks", ".luarocks/bin/lamina-lua")
      made:assert_main_job(".luarocks/bin")
    end)
  end
end)
