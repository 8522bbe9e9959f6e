std = "lua54"
max_line_length = 110
include_files = { "**/*.lua", ".busted", ".luacheckrc" }
exclude_files = { "build/", "build.luarocks/" }

files["spec"] = { std = "+busted" }
files["examples/policies/spec"] = { std = "+busted" }

-- Scripts for `lamina run` are given the open database.
files["examples"] = { read_globals = { "db" } }
