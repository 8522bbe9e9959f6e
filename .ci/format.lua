-- Rewrites Lua files in the style that codestyle-check wants. Run by lua-language-server, whose
-- interpreter has the formatter built in, from the root of the checkout.
local formatter = require("code_format")

local CREATED = 1
local root = "file:///project"
assert(formatter.update_config(CREATED, root, ".editorconfig"))

for _, path in ipairs(arg) do
  local source <close> = assert(io.open(path, "rb"))
  local text = source:read("a")
  local parsed, formatted = formatter.format(root .. "/" .. path, text, {})
  if not parsed then
    error(("%s: %s"):format(path, formatted or "syntax error"), 0)
  end
  if formatted ~= text then
    local target <close> = assert(io.open(path, "wb"))
    assert(target:write(formatted))
  end
end
