---Corrects one month of flights, deletes the cancelled ones, and compares the result with the first version.
---
---    lamina run DB correct.lua
local lamina = require("lamina")

local flights = db:table("flights")

local corrected = assert(flights:update({
  where = { month = 3, dep_delay = { is_null = false } },
  set = function(flight)
    return { dep_delay = flight.dep_delay - 10 }
  end,
}, { message = "March's clocks were ten minutes fast" }))
print(("corrected %d flights in version %d"):format(corrected.updated, corrected.version))

local cancelled = { dep_time = lamina.null }
local removed = assert(flights:delete({ where = cancelled }, { message = "Drop cancelled flights" }))
print(("deleted %d flights in version %d"):format(removed.deleted, removed.version))

local per_carrier = { group_by = { "carrier" }, select = { flights = "count(*)", delay = "avg(dep_delay)" } }
local original <close> = flights:at { version = flights:history()[1].version }
local at_first = {}
for _, group in ipairs(original:aggregate(per_carrier)) do
  at_first[group.carrier] = group
end

local LINE = "%-10s %17d %12d %20.4f %15.4f"
print("\ncarrier     flights at first  flights now  mean delay at first  mean delay now")
for _, now in ipairs(flights:aggregate(per_carrier)) do
  local first = at_first[now.carrier]
  print(LINE:format(now.carrier, first.flights, now.flights, first.delay, now.delay))
end
