---The program's side of the background thread, which runs `lamina.policy.rounds` in its own Lua state.
local core = require("lamina.core")

local DEFAULT_INTERVAL_SECONDS = 5
local COMMITS_PER_PART = 4096

---@class lamina.policy.Background
---@field private thread lamina.core.BackgroundHandle
local Background = {}
Background.__index = Background

---Starts the engine's thread, or shares the one that it has, whose options then stand.
---@param db lamina.core.Db
---@param options { interval: number?, policy_path: string? }
---@return lamina.policy.Background
function Background.start(db, options)
  local interval = options.interval or DEFAULT_INTERVAL_SECONDS
  local thread = core.background.start(db, interval, package.path, options.policy_path or "")
  return setmetatable({ thread = thread }, Background)
end

---A busy writer fills many small parts in one interval, and each of them slows every look-up.
---@param version integer that has just been committed
function Background:keep_up_with(version)
  if version % COMMITS_PER_PART == 0 then
    self.thread:hasten()
  end
end

---@return string[] messages of what failed in the last round
function Background:errors()
  local messages = {}
  for message in self.thread:report():gmatch("([^\0]*)\0") do
    messages[#messages + 1] = message
  end
  return messages
end

return Background
