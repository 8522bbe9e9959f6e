-- usage: victim.lua DATABASE FIRST_STEP SYNC [MAINTENANCE_INTERVAL]
-- Runs the workload, and prints "done N" after each step. After an error it prints "error CODE MESSAGE",
-- and "state ..." with what the same handle still reads.
local lamina = require("lamina")
local workload = require("spec.faults.workload")

local path, first_step, sync, interval = arg[1], tonumber(arg[2]), arg[3] == "true", tonumber(arg[4] or "")
local db

local function say(line)
  io.stdout:write(line .. "\n"):flush()
end

local ok, problem = pcall(function()
  db = lamina.open(path, { sync = sync, maintenance_interval = interval or false })
  for step = first_step, #workload.steps do
    workload.steps[step](db, path)
    say("done " .. step)
  end
end)

if not ok then
  say(("error %s %s"):format(problem.code, problem))
  if db then
    say("state " .. workload.state(db):gsub("\n", "|"))
  end
end
if db then
  db:close()
end
