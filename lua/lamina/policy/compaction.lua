---Merges the parts that a table's compaction policy names.
local lookup = require("lamina.read.lookup")
local errors = require("lamina.base.errors")
local host = require("lamina.policy.host")

local compaction = {}

---@param parts lamina.policy.Part[]
---@param merges integer[][]
---@return string? fault
function compaction.verify(parts, merges)
  local unused = {}
  for _, part in ipairs(parts) do
    unused[part.id] = part
  end
  for _, ids in ipairs(merges) do
    for _, id in ipairs(ids) do
      if not unused[id] then
        return ("answered with %d, which is not the id of a part, or with it twice"):format(id)
      elseif #ids > 1 and not unused[id].open then
        return ("would merge the closed part %d with others"):format(id)
      end
      unused[id] = nil
    end
  end
end

---@param policy_path string?
---@param txn lamina.core.Txn
---@param entry lamina.core.TableEntry
---@param now integer
---@return integer[][] merges
function compaction.decide(policy_path, txn, entry, now)
  if entry.dropped then return {} end
  txn:await_merges(entry.id)
  local stored <close> = txn:table(entry.id)
  local parts = stored:list_parts()
  return (host.ask {
    kind = "compaction",
    policy_path = policy_path,
    context = host.context(entry, now),
    facts = { parts },
    verify = function(merges) return compaction.verify(parts, merges) end,
  })
end

---@param db lamina.core.Db
---@param table_id integer
---@param merges integer[][]
function compaction.apply(db, table_id, merges)
  for _, ids in ipairs(merges) do
    if #ids > 0 then
      local ok, problem = pcall(db.merge, db, table_id, ids)
      -- A part is not found when another merge has taken it since the policy was asked.
      if not ok and not errors.is(problem, "not_found") then error(problem, 0) end
    end
  end
end

---Merges all that is open, whatever the policy says.
---@param db lamina.core.Db
---@param name string? of one table, instead of all
function compaction.compact(db, name)
  for _, id in ipairs(lookup.ids(db, name, false)) do
    db:compact(id)
  end
end

return compaction
