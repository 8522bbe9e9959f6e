---Asks a table's retention policy which versions to drop. The engine spares those that are in use.
local Handles = require("lamina.policy.handles")
local Reading = require("lamina.policy.reading")
local answers = require("lamina.policy.answers")
local budget = require("lamina.policy.budget")
local errors = require("lamina.base.errors")
local host = require("lamina.policy.host")

local retention = {}

---@alias lamina.policy.Override lamina.policy.Source|function

---@param latest integer
---@param numbers integer[]
---@return string? fault
function retention.verify(latest, numbers)
  for _, number in ipairs(numbers) do
    if number < 1 or number > latest then
      return ("answered with %d, which is no version"):format(number)
    end
  end
end

---A function is the program's own code, so it runs without a sandbox.
---@param policy function
---@param subject lamina.policy.Subject
---@param context lamina.policy.Context
---@param verify fun(numbers: integer[]): string?
---@return integer[]
local function ask_function(policy, subject, context, verify)
  local reading <close> = Reading.new(subject)
  local handles <close> = Handles.new(function(...) return reading:answer(...) end)
  local function decide() return answers.retention(policy(handles:versions(), context)) end
  local ok, answer = budget.call(decide, reading)
  if not ok and errors.is(answer) then error(answer, 0) end
  local fault = not ok and tostring(answer) or verify(answer)
  if fault then
    errors.raise("policy", "the retention policy of table %s failed: %s", context.table, fault)
  end
  return answer
end

---@param policy_path string?
---@param txn lamina.core.Txn
---@param versions lamina.policy.Versions
---@param context lamina.policy.Context
---@param override? lamina.policy.Override instead of the policy that the table names
---@return integer[] versions to drop
local function ask(policy_path, txn, versions, context, override)
  local function verify(numbers) return retention.verify(txn:version(), numbers) end

  local subject = { versions = versions, open = function(number) return versions:open(number) end }
  if type(override) == "function" then
    return ask_function(override, subject, context, verify)
  end
  return (host.ask {
    kind = "retention",
    policy_path = policy_path,
    context = context,
    source = override,
    facts = {},
    subject = subject,
    verify = verify,
  })
end

---An answer that rests on a stale count could drop versions that the policy means to keep. So it is then
---asked again, about a list that has been read whole.
---@param policy_path string?
---@param txn lamina.core.Txn
---@param versions lamina.policy.Versions
---@param context lamina.policy.Context
---@param override? lamina.policy.Override instead of the policy that the table names
---@return integer[] versions to drop
function retention.decide(policy_path, txn, versions, context, override)
  local ok, answer = pcall(ask, policy_path, txn, versions, context, override)
  if versions:has_shifted() then
    versions:read_all()
    return ask(policy_path, txn, versions, context, override)
  end
  return ok and answer or error(answer, 0)
end

---@class lamina.KeptVersion
---@field version integer
---@field reason "latest"|"tagged"|"read"|"policy"
---@field tags string[]
---@field readers integer

---@param version lamina.policy.Version
---@param spared boolean the engine did not drop it, though the policy named it
---@return "latest"|"tagged"|"read"|"policy"
local function reason_to_stay(version, spared)
  if version.latest then return "latest" end
  if #version.tags > 0 then return "tagged" end
  if version.readers > 0 or spared then return "read" end
  return "policy"
end

---Says why each version that was not dropped stays.
---@param versions lamina.policy.Versions read to its end
---@param proposed integer[] what the policy answered
---@param dropped integer[] what the engine agreed to
---@return lamina.KeptVersion[]
function retention.explain(versions, proposed, dropped)
  local fate, kept = {}, {}
  for _, number in ipairs(proposed) do
    fate[number] = "spared"
  end
  for _, number in ipairs(dropped) do
    fate[number] = "dropped"
  end
  for index = 1, versions.known do
    local version = assert(versions:get(index))
    if fate[version.version] ~= "dropped" then
      kept[#kept + 1] = {
        version = version.version,
        reason = reason_to_stay(version, fate[version.version] == "spared"),
        tags = version.tags,
        readers = version.readers,
      }
    end
  end
  return kept
end

return retention
