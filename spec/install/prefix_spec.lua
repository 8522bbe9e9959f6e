local Installation = require("spec.install.installation")
local lamina = require("lamina")
local page = require("spec.manual.page")
local support = require("spec.support")

describe("a prefix that was installed and then moved", function()
  local site

  lazy_setup(function()
    site = Installation.new()
    site:ok([[cmake --install "$BUILD" --prefix first && mv first "new place"]])
  end)

  lazy_teardown(function() site:close() end)

  it("uses its own files alone", function()
    site:assert_loads_from("new place", [["new place/bin/lamina-lua"]])
    site:ok([[new*/bin/lamina sql db "CREATE TABLE t (n int)" && new*/bin/lamina clean db]])
    assert.are.equal("", site:ok([[find "new place" -type l -lname '/*']]))
    local linkage = site:ok([[find "new place" -name '*.so' -exec readelf -d {} +]])
    assert.not_matches(Installation.CHECKOUT, linkage, 1, true)
  end)

  it("works through a symbolic link, and from a stock Lua", function()
    local printed = site:ok([[ln -s "$PWD/new place/bin/lamina" link && ./link --version]])
    assert.are.equal("lamina " .. lamina.version .. "\n", printed)
    site:assert_loads_from("new place", [[
      P="$PWD/new place"
      LUA_PATH="$P/share/lua/5.4/?.lua;$P/share/lua/5.4/?/init.lua;;" \
      LUA_CPATH="$P/lib/lua/5.4/?.so;;" lua5.4]])
  end)

  it("serves a C program through pkg-config", function()
    site:assert_c_program("$PWD/new place")
    local version = site:ok([[PKG_CONFIG_PATH="new place/lib/pkgconfig" pkg-config --modversion lamina]])
    assert.are.equal(lamina.version .. "\n", version)
  end)

  it("has a library with a soname, which exports the headers' functions and nothing else", function()
    support.contains(site:ok([[readelf -d "new place/lib/liblamina.so"]]), "soname: [liblamina.so.1]")
    local declared = {}
    local header = site:ok([[cat "$CHECKOUT"/engine/include/*.h]]):gsub("/%*.-%*/", "")
    for name in header:gmatch("(lamina_[%w_]+)%(") do
      declared[#declared + 1] = name .. "\n"
    end
    table.sort(declared)
    local exports = [[nm -D --defined-only --format=just-symbols "new place/lib/%s" | LC_ALL=C sort]]
    assert.are.equal(table.concat(declared), site:ok(exports:format("liblamina.so")))
    local of_module = site:ok(exports:format("lua/5.4/lamina/core.so"))
    assert.are.equal("", (of_module:gsub("luaopen_lamina_[%w_]+\n", "")))
  end)

  it("has a man page with every command, option and example of the help", function()
    local man = site:ok([[groff -man -ww -Tascii -P-cbou -rLL=1000n new*/share/man/man1/lamina.1 2>&1]])
    assert.not_matches("warning", man)
    local listing = site:ok([["new place/bin/lamina" --help]]):match("\nCommands:(.-)\n\n")
    for name in listing:gmatch("\n   (%l+)") do
      local help = site:ok(([["new place/bin/lamina" %s --help]]):format(name))
      local heading = help:match("^Usage: ([^\n]+)")
      support.contains(man, heading)
      local section = man:sub(select(2, man:find(heading, 1, true))):gsub("\n   lamina .*", "")
      for option in help:gmatch("\n   (%-%-[%l-]+)") do
        support.contains(section, option)
      end
      for example in help:match("\nExamples:(.*)"):gmatch("\n +([^\n]+)") do
        support.contains(section, example)
      end
    end
    support.contains(man, "lamina load DB TABLE FILE...")
  end)
end)

describe("the manual's commands", function()
  local SPEC = "spec/install/prefix_spec.lua"

  it("install a prefix, and build a C program with it", function()
    local site <close> = Installation.new()
    local commands = page.left_to(SPEC, "docs/install.md")[1]
    site:copy_source()
    -- Only --long builds anew.
    if not os.getenv("LAMINA_LONG") then
      commands = commands:match("cmake %-%-install.*"):gsub(" build ", ' "$BUILD" ')
    end
    site:ok("cd source\n" .. commands .. "rm -rf build")
    support.contains(site:ok("cd source\n" .. page.left_to(SPEC, "docs/c.md")[1]), "version 2: summit 4.0")
    local printed = site:ok("cd source\n" .. page.left_to(SPEC, "docs/c.md")[2])
    support.contains(printed, "order 1 is version 2\norder 2 is version 3\nrefused: constraint\n")
    support.contains(printed, "\n30 cents in all\n")
    support.contains(printed, '"dropped":{"orders":[1,2]}')
    support.contains(printed, "version 2 has been dropped")
    site:ok("rm -rf source")
    site:assert_loads_from(".local", ".local/bin/lamina-lua")
  end)
end)

describe("the package that cpack builds", function()
  it("unpacks to a prefix that runs the main job", function()
    local site <close> = Installation.new()
    site:ok(([[
      cpack --config "$BUILD/CPackConfig.cmake" -B packages
      tar -xzf packages/lamina-%s-linux-*.tar.gz
      rm -r packages
      mv lamina-* unpacked
    ]]):format(lamina.version))
    site:assert_loads_from("unpacked", "unpacked/bin/lamina-lua")
    site:assert_main_job("unpacked/bin")
  end)
end)
