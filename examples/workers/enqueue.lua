---Adds a day's jobs, once however often it is run, and waits until the workers have done them.
---
---    0 6 * * *  lamina run /srv/jobs.db /srv/enqueue.lua $(date +\%F)
local day = assert(..., "usage: lamina run DB enqueue.lua DAY")
local jobs = db:table("jobs")

local rows = {}
for n = 1, 20 do
  rows[n] = { id = ("%s/%02d"):format(day, n), amount = 5 }
end
jobs:insert(rows, { job = day })

local seen = db:version()
while db:query("SELECT id FROM jobs WHERE worker IS NULL LIMIT 1")[1] do
  seen = assert(db:wait(seen, 60), "no worker is running")
end
local billed = db:query("SELECT count(*) AS n, sum(amount) AS total FROM invoices")[1]
print(("%s: %d invoices, for %d in all"):format(day, billed.n, billed.total))
