---Puts what a commit does to one table to that table's commit policies.
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local host = require("lamina.policy.host")

local review = {}

---@param text string? the property `commit.policy`
---@return string[] names
function review.names(text)
  local names = {}
  if text == nil or text == "" or text == "none" then return names end
  for name in text:gmatch("[^,]*") do
    names[#names + 1] = name:match("^%s*(.*%S)") or ""
  end
  return names
end

---@param txn lamina.core.Txn
---@param facts lamina.core.Review
---@return lamina.policy.Subject
local function subject_of(txn, facts)
  local function open(key)
    if key == "before" then return txn:table_before(facts.id) end
    local id = key == "after" and facts.id or txn:find_table(key:sub(#"named " + 1))
    return id and txn:table(id)
  end

  local function changes()
    local source <close> = open(facts.commit.after and "after" or "before")
    local feed = assert(source):own_feed()
    local function step()
      local change = feed:next(false, true)
      if not change then return nil end
      -- The commit has no number or time yet, nor have its new rows their ids.
      local before = change.before
      return { op = change.op, row_id = before and change.row_id, before = before, after = change.after }
    end
    return step, feed
  end

  local commit = facts.commit
  return { open = open, changes = changes, changed_rows = commit.inserted + commit.updated + commit.deleted }
end

---Raises `constraint` unless all of them admit it.
---@param policy_path string?
---@param txn lamina.core.Txn
---@param facts lamina.core.Review
function review.judge(policy_path, txn, facts)
  local context, subject = host.context(facts, core.now()), subject_of(txn, facts)
  for _, name in ipairs(review.names(facts.properties["commit.policy"])) do
    local admitted, reason = host.ask {
      kind = "commit",
      name = name,
      policy_path = policy_path,
      context = context,
      facts = { facts.commit },
      subject = subject,
    }
    if not admitted then
      errors.raise("constraint", "%s (the commit policy %s of table %s)",
        reason or "the commit is refused", name, facts.name)
    end
  end
end

return review
