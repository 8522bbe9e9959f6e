---Commits a transaction, and puts the questions that the engine has on the way to the tables' policies.
local conflict = require("lamina.policy.conflict")
local core = require("lamina.core")
local merge = require("lamina.policy.merge")
local review = require("lamina.policy.review")

---Rows can change again while they are merged. A transaction that never gets ahead ends in a conflict.
local MERGING_MICROSECONDS = 5000000

---@param txn lamina.core.Txn
---@param policy_path string?
---@return lamina.core.Commit
return function(txn, policy_path)
  local commit, deadline = txn:commit(), nil
  while not commit do
    for question in txn.next_question, txn do
      conflict.judge(policy_path, question)
    end
    local reviewed = false
    for facts in txn.next_review, txn do
      reviewed = true
      review.judge(policy_path, txn, facts)
    end
    local clashes = not reviewed and txn:clashes() -- A review comes only once all rows are merged.
    if clashes then
      deadline = deadline or core.monotonic() + MERGING_MICROSECONDS
      if core.monotonic() < deadline then merge.settle(policy_path, clashes) end
      clashes:close()
    end
    commit = txn:commit()
  end
  return commit
end
