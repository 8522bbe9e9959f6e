---Books a seat on flight 1 for four passengers, each in a commit of its own, and says who is refused.
---
---    lamina run DB book.lua AGENT
local agent = ...
local bookings = db:table("bookings")

for number = 1, 4 do
  local booking = { flight = 1, email = ("passenger%d@%s.example"):format(number, agent), fare = "89.90" }
  local booked, outcome = pcall(bookings.insert, bookings, booking)
  if not booked then
    local problem = outcome --[[@as lamina.Error]]
    assert(problem.code == "constraint", problem)
    print("refused: " .. problem.message)
  end
end
