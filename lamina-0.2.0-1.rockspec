rockspec_format = "3.0"
package = "lamina"
version = "0.2.0-1"

-- `luarocks make` builds the checkout. docs/install.md shows how to name another git repository here.
source = { url = "git+file://." }

description = {
  summary = "An embedded store of versioned tables",
  detailed = [[
Every commit is a version that you can read, compare or go back to. Loads run beside queries, schemas
change under live writers, and a few lines of Lua decide what is kept and what may commit together.
]],
  license = "MIT",
}

supported_platforms = { "linux" }

-- CMake finds RocksDB, LZ4, GLib and SQLite with pkg-config.
dependencies = { "lua ~> 5.4", "argparse >= 0.7", "dkjson >= 2.5", "lpeg >= 1.0", "readline >= 3.0" }

build = {
  type = "cmake",
  variables = {
    CMAKE_INSTALL_PREFIX = "$(PREFIX)/prefix",
    LAMINA_ROCK_DIRECTORY = "$(PREFIX)",
    LAMINA_ROCK_TREE = "$(SCRIPTS_DIR)/..",
    LUA_PROGRAM = "$(LUA)",
  },
}
