---The names of Lamina's own properties. Any other name is the user's, so a slip would be stored without
---effect, and leave in force a default that may drop history.
local errors = require("lamina.base.errors")
local spelling = require("lamina.base.spelling")

local property_names = {}

local OWN = {
  "commit.max_loss",
  "commit.message_pattern",
  "commit.policy",
  "compaction.policy",
  "conflict.policy",
  "expiry.after",
  "expiry.column",
  "expiry.policy",
  "failed_writes.policy",
  "failed_writes.staged_timeout",
  "failed_writes.timeout",
  "hoodie.cleaner.policy.failed.writes",
  "insert.mode",
  "merge.counters",
  "merge.policy",
  "retention.keep",
  "retention.policy",
}

---Two other letters make another short word, and not a slip: `commit.max_rows` is the user's own.
---@param name string
---@param own string
---@return boolean
local function ends_in_another_word(name, own)
  local stem, word = own:match("^(.*[._])(%a+)$")
  return #name == #own and name:sub(1, #stem) == stem and not spelling.nearest(name:sub(#stem + 1), { word })
end

---@param name string
local function refuse_near_miss(name)
  for _, own in ipairs(OWN) do
    if own == name then return end
  end
  local meant = spelling.nearest((name:gsub("policies$", "policy")), OWN)
  if meant and not ends_in_another_word(name, meant) then
    errors.raise("invalid", "there is no property '%s'; did you mean '%s'?", name, meant)
  end
end

---A near miss that the table already has can still be reset.
---@param current table<string, string>
---@param set table<string, string>
---@param reset string[]
function property_names.check(current, set, reset)
  for name in pairs(set) do
    refuse_near_miss(name)
  end
  for _, name in ipairs(reset) do
    if not current[name] then
      refuse_near_miss(name)
    end
  end
end

return property_names
