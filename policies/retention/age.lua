---Keeps a version while any moment within `retention.keep` of now can still read it.
local duration = require("lamina.policies.duration")

---@param versions lamina.policy.Version[] oldest first
---@param context lamina.policy.Context
---@return integer[] dropped
return function(versions, context)
  local horizon = context.now - duration.seconds(context.properties["retention.keep"] or "7 days")
  local dropped = {}
  for _, version in ipairs(versions) do
    if version.latest or version.superseded_at > horizon then break end
    dropped[#dropped + 1] = version.version
  end
  return dropped
end
