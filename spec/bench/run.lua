-- One engine's way through some steps: calls its session, checks the answers against the model, and records
-- figures under the names that targets.lua uses.
local check = require("spec.bench.check")

local Run = {}
Run.__index = Run

Run.TRIES = 3

function Run.new(session, plan, budget, figures)
  local run = { session = session, plan = plan, model = plan.first:copy(), budget = budget }
  run.figures = figures or {}
  return setmetatable(run, Run)
end

-- Calls an operation once for each argument, or until the budget is spent, and keeps the best mean so far.
-- Returns the answers and the number of calls: none, if the engine does not have the operation.
function Run:each(figure, operation, arguments)
  local result = self.session:call(operation, arguments, self.budget)
  assert(result or self.session.name ~= "lamina", "Lamina lacks the operation " .. operation)
  if not result then return {}, 0 end
  self.figures[figure] = math.min(result.seconds / result.done, self.figures[figure] or math.huge)
  return result.answers, result.done
end

-- Calls an operation without recording a figure, and returns its answer.
function Run:untimed(operation, argument)
  return self.session:call(operation, { argument or true }, 0).answers[1]
end

function Run:query(figure, operation, argument, verify)
  for _ = 1, Run.TRIES do
    local answers, done = self:each(figure, operation, { argument })
    if done > 0 then verify(answers[1]) end
  end
end

function Run:grouped(figure, operation, argument, groups)
  self:query(figure, operation, argument, function(rows) check.groups(rows, groups) end)
end

function Run:look_up(figure, operation)
  for try, ids in ipairs(self.plan.gets) do
    local rows, done = self:each(figure, operation, ids)
    for index = 1, done do
      check.flight(rows[index], self.model:flight(ids[index]))
    end
    if try == 1 then self.figures[figure .. "_first_pass"] = self.figures[figure] end
  end
end

function Run:insert(figure, inserts)
  local _, done = self:each(figure, "insert", inserts)
  for index = 1, done do
    self.model:put(inserts[index][1])
  end
  self:check_table()
end

function Run:update(figure, updates)
  local _, done = self:each(figure, "update", updates)
  for index = 1, done do
    self.model:set_delay(updates[index].id, updates[index].delay)
  end
  self:check_table()
end

-- Follows each step that writes, since the next may hide a lost write by changing the same rows.
function Run:check_table()
  check.groups(self:untimed("group_by"), self.model:by_carrier())
end

return Run
