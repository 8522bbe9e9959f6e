-- usage: victim.lua DATABASE FIRST_STEP [MAINTENANCE_INTERVAL]
-- Runs the workload, and prints "done N" after each step. After an error it prints "error CODE MESSAGE",
-- and "state ..." with what the same handle still reads.
local lamina = require("lamina")
local workload = require("spec.faults.workload")

local path, first_step, interval = arg[1], tonumber(arg[2]), tonumber(arg[3] or "")
local db

local function say(line)
  io.stdout:write(line .. "\n"):flush()
end

local ok, problem = pcall(function()
  db = lamina.open(path, { maintenance_interval = interval or false })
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
