---The window functions that only number rows, which the engine computes as it sorts.
local exprs = require("lamina.sql.tree.exprs")
local plans = require("lamina.sql.tree.plans")
local types = require("lamina.sql.tree.types")

local ranks = {}

local PLACES = { row_number = 1, rank = 2, dense_rank = 3 }
local ASCENDING = { descending = false, nulls_first = true }

---@param list lamina.sql.Expr[]
---@param column lamina.sql.Expr
---@return integer? most that the tests let the column be
local function upper_bound(list, column)
  for _, test in ipairs(list) do
    local is_bound = test.kind == "call" and (test.name == "=" or test.name == "<=" or test.name == "<")
    if is_bound and test[1] == column and math.type(test[2].value) == "integer" then
      return math.max(test[2].value --[[@as integer]], 1)
    end
  end
end

---@param input lamina.sql.Plan
---@param window lamina.sql.Plan
---@param index integer of the call
---@return lamina.sql.Plan
local function rank_of(input, window, index)
  local call = window.calls[index] --[[@as lamina.sql.WindowCall]]
  local rank = { input, kind = "rank", exprs = {}, order = {}, columns = {} }
  rank.partition_count = #call.partition
  for at, place in ipairs(call.partition) do
    rank.exprs[at], rank.order[at] = window.exprs[place], ASCENDING
  end
  for _, term in ipairs(call.order) do
    rank.exprs[#rank.exprs + 1], rank.order[#rank.order + 1] = window.exprs[term.place], term
  end
  for name, place in pairs(PLACES) do
    rank.columns[place] = name == call.name and window.columns[index] or exprs.column(types.BIGINT)
  end
  return rank
end

---@param window lamina.sql.Plan over an improved input
---@param above lamina.sql.Expr[] the tests that will be applied to its rows
---@return lamina.sql.Plan
function ranks.split_off(window, above)
  local rest, numbering = exprs.copy(window), {}
  rest.calls, rest.columns = {}, {}
  for index, call in ipairs(window.calls) do
    if PLACES[call.name] and #call.partition + #call.order > 0 then
      numbering[#numbering + 1] = index
    else
      table.insert(rest.calls, call)
      table.insert(rest.columns, window.columns[index])
    end
  end
  local plan = #rest.calls > 0 and rest or window[1]
  for _, index in ipairs(numbering) do
    plan = rank_of(plan, window, index)
  end
  -- Only the last may leave rows out, since the others have to see them all.
  local last = numbering[#numbering]
  if last and window.calls[last].name ~= "dense_rank" then
    plan.row_count = upper_bound(above or plans.NONE, window.columns[last])
  end
  return plan
end

return ranks
