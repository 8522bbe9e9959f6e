-- Copies an open database into `target` as a crash would leave it, and writes its description beside it.
local damage = require("spec.faults.damage")
local describe = require("spec.format.describe")
local support = require("spec.support")

local SCRIPT = [[
  rm -rf "$target" && mkdir -p "$target" && cp -r "$source" "$target/db" && cd "$target/db" &&
  rm -f HOLDER SOCKET JOURNAL store/LOCK store/LOG* store/OPTIONS-* && find . -name '*.log' -empty -delete
]]

return function(db, dir, target)
  local image <close> = damage.crash(dir:file("db"))
  local copied = support.shell(SCRIPT, { env = { source = image:file("db"), target = target } })
  assert(copied.status == 0, copied.stderr)
  support.write_file(target .. "/description.txt", describe(db))
end
