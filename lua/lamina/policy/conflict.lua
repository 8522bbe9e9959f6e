---Puts the engine's questions about concurrent commits to the table's conflict policy.
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local host = require("lamina.policy.host")

local conflict = {}

---@param operation lamina.core.Operation
---@return string
local function describe(operation)
  return operation.column and ("%s of column %s"):format(operation.kind, operation.column) or operation.kind
end

---Raises `schema_conflict` unless the policy lets both operations commit.
---@param policy_path string?
---@param question lamina.core.Question
function conflict.judge(policy_path, question)
  local mine, theirs = question.mine, question.theirs
  local admitted, reason = host.ask {
    kind = "conflict",
    policy_path = policy_path,
    context = host.context(question.table, core.now()),
    facts = { mine, theirs },
  }
  if not admitted then
    errors.raise("schema_conflict", "%s (table %s: this commit's %s, and the %s in version %d)",
      reason or "the conflict policy refuses this commit",
      question.table.name, describe(mine), describe(theirs), theirs.version)
  end
end

return conflict
