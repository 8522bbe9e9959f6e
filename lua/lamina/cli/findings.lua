---Prints what `check` or `repair` has found: a line for each finding, or a JSON array.
local cells = require("lamina.cli.cells")
local output = require("lamina.cli.output")

---@param format "text"|"json"
---@param findings string[]
---@param if_none string
return function(format, findings, if_none)
  if format == "json" then
    output.line(cells.json(findings))
  elseif #findings == 0 then
    output.line(if_none)
  else
    for _, finding in ipairs(findings) do
      output.line(cells.display(finding))
    end
  end
end
