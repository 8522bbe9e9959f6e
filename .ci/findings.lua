-- findings.lua REPORT FILE...: prints what lua-language-server's JSON report says about these files, and
-- fails if it says anything.
local json = require("dkjson")

local report_file <close> = assert(io.open(arg[1]))
---@type table<string, table[]> findings by file URI
local report = assert(json.decode(report_file:read("a")))

local clean = true
for _, file in ipairs { table.unpack(arg, 2) } do
  for uri, findings in pairs(report) do
    if uri:sub(#uri - #file) == "/" .. file then
      for _, finding in ipairs(findings) do
        local start = finding.range.start
        print(("%s:%d:%d: %s [%s]"):format(file, start.line + 1, start.character + 1, finding.message,
          finding.code))
        clean = false
      end
    end
  end
end
os.exit(clean)
