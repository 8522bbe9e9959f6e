-- A shop's till, which records sales in the warehouse while the pipeline runs: one for each line of its
-- input, which is a day. It prints each as CSV, so that the pipeline can reconcile them.
local lamina = require("lamina")

local db <close> = lamina.open(arg[1])
local sales = db:table("sales")

local count = 0
for day in io.lines() do
  count = count + 1
  local sale = { id = -count, day = day, customer = 1, amount = ("%d.99"):format(count), revision = 1 }
  sales:insert(sale, { message = "till: a sale" })
  print(("%d,%s,%s"):format(sale.id, sale.day, sale.amount))
end
