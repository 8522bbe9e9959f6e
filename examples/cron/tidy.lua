---Nightly upkeep, which also works while an application holds the database. It keeps the last version of each
---day for good, and all versions for a week; then it checks the database and backs it up.
---
---    15 3 * * *  lamina run /srv/shop.db /srv/tidy.lua /srv/backups
local backups = assert(..., "usage: lamina run DB tidy.lua BACKUP_DIRECTORY")

local DAY = 24 * 60 * 60

---@param versions lamina.policy.Version[] oldest first
---@param context lamina.policy.Context
---@return integer[] dropped
local function daily_after_a_week(versions, context)
  local dropped = {}
  for _, version in ipairs(versions) do
    if version.latest or version.superseded_at > context.now - 7 * DAY then break end
    if version.superseded_at // DAY == version.time // DAY then dropped[#dropped + 1] = version.version end
  end
  return dropped
end

local cleaning = db:clean { policy = daily_after_a_week }
for name, versions in pairs(cleaning.dropped) do
  print(("%s: dropped %s"):format(name, table.concat(versions, ", ")))
end

-- An error ends `lamina run` with status 1 and a line on standard error, which cron mails.
local problems = db:check()
assert(#problems == 0, table.concat(problems, "; "))
db:backup(backups .. os.date("!/%Y-%m-%d.db"))
