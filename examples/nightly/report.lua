---A long report. Its lines and its total come from one version, whatever is loaded or cleaned meanwhile.
---
---    lamina-lua report.lua DB
local lamina = require("lamina")

local db <close> = lamina.attach((...))
local view <close> = db:at {}

print("stock at version " .. view:version())
for item in view:table("stock"):scan() do
  print(("item %d: %d left"):format(item.item, item.units))
end
local total = view:query("SELECT sum(units) AS units FROM stock")[1].units
print(("%d units at version %d; the latest is %d"):format(total, view:version(), db:version()))
