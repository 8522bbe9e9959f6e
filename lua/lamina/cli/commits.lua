---Reports the commit that a command made.
local cells = require("lamina.cli.cells")
local output = require("lamina.cli.output")
local words = require("lamina.cli.words")

local commits = {}

local FIELDS = { "version", "time", "inserted", "updated", "deleted", "changed", "replayed" }

---@param format "text"|"json"
---@param commit lamina.Commit
function commits.print(format, commit)
  output.line(format == "json" and cells.json(cells.object(FIELDS, commit)) or words.commit(commit))
  output.flush()
end

return commits
