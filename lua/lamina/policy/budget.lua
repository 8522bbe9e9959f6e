---What one call of a policy may use.
local budget = {}

---@alias lamina.policy.Allowance { steps: number, bytes: number, seconds: number }

---@type lamina.policy.Allowance
budget.BASE = { steps = 20e6, bytes = 64 * 1024 * 1024, seconds = 2 }

---What each item of its input adds, so that a long history is no failure.
---@type lamina.policy.Allowance
budget.PER_ITEM = { steps = 10000, bytes = 1024, seconds = 200e-6 }

local STEPS_PER_HOOK = 1000

---Calls a function of the program's own like `pcall`, but ends it when it has run out of instructions.
---@param body function
---@param reading lamina.policy.Reading its input
---@return boolean ok
---@return any result
function budget.call(body, reading)
  local thread, steps = coroutine.create(body), 0
  local function spend()
    steps = steps + STEPS_PER_HOOK
    if steps <= budget.BASE.steps + budget.PER_ITEM.steps * reading:items() then return end
    debug.sethook(spend, "", 1) -- So that no pcall carries on.
    error("over its instruction budget", 2)
  end
  debug.sethook(thread, spend, "", STEPS_PER_HOOK)
  local ok, result = coroutine.resume(thread)
  local yielded = coroutine.status(thread) == "suspended"
  debug.sethook(thread)
  coroutine.close(thread)
  if yielded then return false, "a policy cannot yield" end
  return ok, result
end

return budget
