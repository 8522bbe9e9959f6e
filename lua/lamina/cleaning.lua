---`db:clean`, in the process that holds the database or in another.
local clean = require("lamina.policy.clean")
local requests = require("lamina.requests")

local cleaning = {}

---Retention policies run in the caller's process, since they may be its own code. A holder elsewhere only
---gets their answers.
---@param connection lamina.Connection
---@param options? lamina.CleanOptions
---@return lamina.Cleaning
function cleaning.run(connection, options)
  if not connection.attached then
    return clean.run(connection.db, connection.policy_path, options)
  end
  local checked = clean.check(options)
  -- Only the holder knows of its own readers.
  local readers = requests.call(connection, "readers", { table = checked.table })
  return requests.call(connection, "clean", {
    table = checked.table,
    dry_run = checked.dry_run,
    explain = checked.explain,
    now = checked.now,
    drops = clean.choose_drops(connection.db, connection.policy_path, checked, readers),
  })
end

return cleaning
