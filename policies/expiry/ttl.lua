---Deletes the rows whose `expiry.column` lies more than `expiry.after` in the past. The column holds
---timestamps, dates or Unix seconds. A date counts from its end, and a NULL never expires.
local duration = require("lamina.policies.duration")

---@param context lamina.policy.Context
---@return lamina.Where
return function(context)
  local name, after = context.properties["expiry.column"], context.properties["expiry.after"]
  if not (name and after) then error("ttl needs the properties expiry.column and expiry.after") end
  local horizon = context.now - duration.seconds(after)
  for _, column in ipairs(context.columns) do
    if column.name:lower() == name:lower() and column.type == "date" then
      return { [name] = { lt = os.date("!%Y-%m-%d", math.floor(horizon)) } }
    end
  end
  return { [name] = { lt = horizon } }
end
