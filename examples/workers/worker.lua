---One of several processes that serve a queue of jobs: `lamina-lua worker.lua DB NAME`.
---Its event loop sleeps until some process commits.
local lamina = require("lamina")
local uv = require("luv")

local path, name = ...
local db <close> = lamina.open(path, { busy_timeout = 60 })

---If two workers take the same job, one of them has a conflict, and is run again.
---@return boolean found
local function do_a_job()
  local found
  db:transaction(function(tx)
    local job = tx:query("SELECT id, amount FROM jobs WHERE worker IS NULL ORDER BY id LIMIT 1")[1]
    found = job ~= nil
    if job then
      tx:table("jobs"):update { set = { worker = name }, key = { job.id } }
      tx:table("invoices"):insert { job = job.id, amount = job.amount }
    end
  end)
  return found
end

local notifier <close> = db:notifier()

local function work()
  notifier:clear() -- Before reading, so that no commit is missed.
  while do_a_job() do end
end

uv.new_poll(notifier:fd()):start("r", work)
uv.new_signal():start("sigterm", uv.stop)
work()
uv.run()
