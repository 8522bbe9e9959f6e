---Checks Lamina's own table properties when they are set, so that a slip does not wait for a cleaning.
local duration = require("lamina.policies.duration")
local errors = require("lamina.base.errors")
local host = require("lamina.policy.host")
local property_names = require("lamina.policy.property_names")
local review = require("lamina.policy.review")
local share = require("lamina.policies.share")
local sources = require("lamina.policy.sources")

local properties = {}

local HUDI_FAILED_WRITES = "hoodie.cleaner.policy.failed.writes"
local FAILED_WRITES = "failed_writes.policy"

---@param text string
local function read_count(text)
  local count = text:find("^%s*%d+%s*$") and math.tointeger(tonumber(text))
  if not count or count < 1 then
    error(("'%s' is not a number of versions, from 1"):format(text), 0)
  end
end

---How each shipped retention policy reads `retention.keep`.
local KEEP_READERS = { age = duration.seconds, last_n = read_count, tiered = duration.tiers }

---@param text string
local function read_any_keep(text)
  for _, read in pairs(KEEP_READERS) do
    if pcall(read, text) then return end
  end
  error(("'%s' is not a duration ('7 days'), a number of versions or tiers ('30 daily')"):format(text), 0)
end

---@param text string
local function read_insert_mode(text)
  if text ~= "append" and text ~= "replace" then
    error(("'%s' is not append or replace"):format(text), 0)
  end
end

---Lua finds a fault in a pattern only when a match gets that far, and by then no commit could mend it.
---@param text string
local function read_pattern(text)
  local place, open, closed = 1, {}, {}
  while place <= #text do
    local item = text:match("^%%b..", place) or text:match("^%%[^bf]", place) or text:match("^[^%%[]", place)
    if not item then
      local start = text:match("^%%f%[%^?()", place) or text:match("^%[%^?()", place) or #text + 1
      local stop = start
      repeat
        stop = stop + (text:sub(stop, stop) == "%" and 2 or 1)
      until stop > #text or text:sub(stop, stop) == "]"
      item = stop <= #text and text:sub(place, stop) or nil
    end
    if item == "(" then
      closed[#closed + 1], open[#open + 1] = false, #closed + 1
    elseif item == ")" and #open > 0 then
      closed[table.remove(open)] = true
    elseif not item or item == ")" or (item:find("^%%%d") and not closed[tonumber(item:sub(2))]) then
      break
    end
    place = place + #item
  end
  if place <= #text or #open > 0 then error(("'%s' is not a Lua pattern"):format(text), 0) end
end

local READERS = {
  ["commit.max_loss"] = share,
  ["commit.message_pattern"] = read_pattern,
  ["expiry.after"] = duration.seconds,
  ["failed_writes.timeout"] = duration.seconds,
  ["failed_writes.staged_timeout"] = duration.seconds,
  ["insert.mode"] = read_insert_mode,
}

---@param name string
---@param read fun(text: string)
---@param text string?
local function check(name, read, text)
  if not text then return end
  local ok, problem = pcall(read, text)
  if not ok then errors.raise("invalid", "%s: %s", name, problem) end
end

---@param policy_path string?
---@param kind lamina.policy.Kind
---@param name string
---@return lamina.policy.Source?
local function find_policy(policy_path, kind, name)
  return sources.is_name(name) and sources.find(policy_path, kind .. "." .. name) or nil
end

---@param policy_path string?
---@param kind lamina.policy.Kind
---@param name string?
local function require_policy(policy_path, kind, name)
  if name and not find_policy(policy_path, kind, name) then
    errors.raise("invalid", sources.describe_missing(policy_path, kind, name))
  end
end

---What a policy of the user's makes of `retention.keep` is its own affair.
---@param policy_path string?
---@param after table<string, string> the table's properties after the change
---@param set table<string, string>
local function check_keep(policy_path, after, set)
  if not (set["retention.keep"] or set["retention.policy"]) then return end
  local name = after["retention.policy"] or host.DEFAULTS.retention
  local source = find_policy(policy_path, "retention", name)
  if not (source and source.shipped) then return end
  if KEEP_READERS[name] then
    check("retention.keep for the policy " .. name, KEEP_READERS[name], after["retention.keep"])
  else
    check("retention.keep", read_any_keep, set["retention.keep"])
  end
end

---@param set table<string, string>
---@return table<string, string> set a copy, in Lamina's spelling
local function respell(set)
  local respelled = {}
  for name, value in pairs(set) do
    respelled[name] = value
  end
  local hudi_value = set[HUDI_FAILED_WRITES]
  if hudi_value then
    local policy = hudi_value:lower()
    if policy ~= "lazy" and policy ~= "eager" then
      errors.raise("invalid", "%s: '%s' is not LAZY or EAGER", HUDI_FAILED_WRITES, hudi_value)
    elseif (set[FAILED_WRITES] or policy) ~= policy then
      errors.raise("invalid", "%s and %s are one property, and disagree", HUDI_FAILED_WRITES, FAILED_WRITES)
    end
    respelled[HUDI_FAILED_WRITES], respelled[FAILED_WRITES] = nil, policy
  end
  return respelled
end

---Raises `invalid` for a wrong value, and returns the change as it is to be stored.
---@param policy_path string?
---@param current table<string, string>
---@param set? table<string, string>
---@param reset? string[]
---@return table<string, string> set
---@return string[] reset
function properties.prepare(policy_path, current, set, reset)
  property_names.check(current, set or {}, reset or {})
  set = respell(set or {})
  for kind in pairs(host.DEFAULTS) do
    require_policy(policy_path, kind, set[kind .. ".policy"])
  end
  for _, name in ipairs(review.names(set["commit.policy"])) do
    require_policy(policy_path, "commit", name)
  end
  for name, read in pairs(READERS) do
    check(name, read, set[name])
  end

  local after, respelled_reset = {}, {}
  for name, value in pairs(current) do
    after[name] = value
  end
  for index, name in ipairs(reset or {}) do
    respelled_reset[index] = name == HUDI_FAILED_WRITES and FAILED_WRITES or name
    after[respelled_reset[index]] = nil
  end
  for name, value in pairs(set) do
    after[name] = value
  end
  check_keep(policy_path, after, set)
  return set, respelled_reset
end

return properties
