---Reports the commit that a command made.
local cells = require("lamina.cli.cells")
local failure = require("lamina.cli.failure")
local output = require("lamina.cli.output")
local words = require("lamina.cli.words")

local commits = {}

local FIELDS = { "version", "time", "inserted", "updated", "deleted", "changed", "replayed" }
local OCCASIONAL = { "reverted", "skipped", "erased", "pending", "rolled_back", "same_key", "unreached" }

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

---Says what an erasure has left, and fails if it is not finished.
---@param commit lamina.Commit|lamina.Erasure
function commits.warn_of_remains(commit)
  for _, place in ipairs(commit.unreached or {}) do
    output.complain("not erased: " .. place)
  end
  if (commit.same_key or 0) > 0 then
    output.complain(("not erased: %s that once had the key of an erased one")
      :format(words.count(commit.same_key, "other row")))
  end
  if commit.pending then
    failure.raise("locked", "no new read shows the rows, but their files stay until earlier readers end")
  end
end

return commits
