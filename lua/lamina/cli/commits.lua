---Reports the commit that a command made.
local cells = require("lamina.cli.cells")
local output = require("lamina.cli.output")
local words = require("lamina.cli.words")

local commits = {}

local FIELDS = { "version", "time", "inserted", "updated", "deleted", "changed", "replayed" }
local OCCASIONAL = { "reverted", "skipped" }

---@param format "text"|"json"
---@param commit lamina.Commit
function commits.print(format, commit)
  local fields = { table.unpack(FIELDS) }
  for _, name in ipairs(OCCASIONAL) do
    fields[#fields + 1] = commit[name] and name or nil
  end
  output.line(format == "json" and cells.json(cells.object(fields, commit)) or words.commit(commit))
  output.flush()
end

return commits
