---The window functions that the engine computes: ranks as it sorts, and measures over the frames of those.
---SQLite keeps the rest.
local exprs = require("lamina.sql.tree.exprs")
local plans = require("lamina.sql.tree.plans")
local types = require("lamina.sql.tree.types")
local words = require("lamina.sql.tree.words")

local ranks = {}

local PLACES = { row_number = 1, rank = 2, dense_rank = 3 }
local ASCENDING = { descending = false, nulls_first = true }
local DIRECTIONS = { lag = -1, lead = 1, PRECEDING = -1, FOLLOWING = 1 }
local PARTITION, PEERS = { kind = "partition", offset = 0 }, { kind = "peers", offset = 0 }
local IGNORES_FRAME = words.set("percent_rank cume_dist ntile")
local TAKES_ANY_FRAME = words.set([[count sum avg percentile stddev_samp stddev_pop var_samp var_pop
  first_value last_value]])
local ONLY_GROWS = words.set("min max")

---@alias lamina.sql.FrameEnd { kind: "partition"|"peers"|"row", offset: integer }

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

---@param distance lamina.sql.Expr
---@param direction integer
---@return lamina.sql.FrameEnd?
local function row_at(distance, direction)
  local rows = distance.kind == "constant" and math.type(distance.value) == "integer" and distance.value
  return rows and rows >= 0 and { kind = "row", offset = rows * direction } or nil
end

---@param unit string
---@param bound lamina.sql.Bound
---@return lamina.sql.FrameEnd?
local function frame_end(unit, bound)
  if bound.side == "CURRENT ROW" then
    return unit == "ROWS" and { kind = "row", offset = 0 } or PEERS
  elseif not bound.offset then
    return PARTITION
  end
  return unit == "ROWS" and row_at(bound.offset, DIRECTIONS[bound.side]) or nil
end

---@param window lamina.sql.Plan
---@param call lamina.sql.WindowCall
---@return table? measure for the engine, if it has one that means the same
local function measure_of(window, call)
  local measure, frame = { name = call.name, type = call.type, first = PARTITION, last = PEERS }, call.frame
  for index, place in ipairs(call.arguments) do
    measure[index] = window.exprs[place]
  end
  if DIRECTIONS[call.name] then
    local row = row_at(call.second or exprs.constant(types.BIGINT, 1), DIRECTIONS[call.name])
    return row and { measure[1], measure[3], name = "first_value", type = call.type, first = row, last = row }
  elseif IGNORES_FRAME[call.name] then
    local is_fixed = not call.first or exprs.is_invariant(call.first)
    return is_fixed and measure or nil
  elseif frame then
    measure.first, measure.last = frame_end(frame.unit, frame.first), frame_end(frame.unit, frame.last)
  end
  local excludes = frame and frame.exclude and frame.exclude ~= "NO OTHERS"
  local is_known = TAKES_ANY_FRAME[call.name]
    or ONLY_GROWS[call.name] and measure.first == PARTITION and not call.collation
  return is_known and not excludes and measure.first and measure.last and measure or nil
end

---@param window lamina.sql.Plan
---@param call lamina.sql.WindowCall
---@return lamina.sql.Plan rank without its input, and without columns for the calls
local function rank_of(window, call)
  local rank = { kind = "rank", exprs = {}, order = {}, columns = {}, partition_count = #call.partition }
  for at, place in ipairs(call.partition) do
    rank.exprs[at], rank.order[at] = window.exprs[place], ASCENDING
  end
  for _, term in ipairs(call.order) do
    rank.exprs[#rank.exprs + 1], rank.order[#rank.order + 1] = window.exprs[term.place], term
  end
  return rank
end

---@param left lamina.sql.Plan
---@param right lamina.sql.Plan
---@return boolean
local function sort_alike(left, right)
  local alike = left.partition_count == right.partition_count and #left.exprs == #right.exprs
  for at, term in ipairs(alike and left.order or plans.NONE) do
    local other = right.order[at]
    alike = alike and left.exprs[at] == right.exprs[at] and not term.descending == not other.descending
      and not term.nulls_first == not other.nulls_first
  end
  return alike
end

---Calls over one window share a sort.
---@alias lamina.sql.WindowSort { rank: lamina.sql.Plan, frames: lamina.sql.Plan }

---@param sorts lamina.sql.WindowSort[]
---@param rank lamina.sql.Plan
---@param place integer? of a column of the rank that has to be free
---@return lamina.sql.WindowSort
local function sort_for(sorts, rank, place)
  for _, sort in ipairs(sorts) do
    if sort_alike(sort.rank, rank) and not sort.rank.columns[place] then
      return sort
    end
  end
  local frames = { rank, kind = "frames", exprs = {}, columns = {}, measures = {} }
  table.insert(sorts, { rank = rank, frames = frames })
  return sorts[#sorts]
end

---@param window lamina.sql.Plan over an improved input
---@param above lamina.sql.Expr[] the tests that will be applied to its rows
---@return lamina.sql.Plan
function ranks.split_off(window, above)
  local rest, sorts = exprs.copy(window), {}
  rest.calls, rest.columns = {}, {}
  for index, call in ipairs(window.calls) do
    local column, place, measure = window.columns[index], PLACES[call.name], measure_of(window, call)
    if place and #call.partition + #call.order > 0 then
      sort_for(sorts, rank_of(window, call), place).rank.columns[place] = column
    elseif measure then
      local frames = sort_for(sorts, rank_of(window, call)).frames
      table.insert(frames.measures, measure)
      table.insert(frames.columns, column)
      table.move(measure, 1, #measure, #frames.exprs + 1, frames.exprs)
    else
      table.insert(rest.calls, call)
      table.insert(rest.columns, column)
    end
  end
  local plan = #rest.calls > 0 and rest or window[1]
  for _, sort in ipairs(sorts) do
    for _, place in pairs(PLACES) do
      sort.rank.columns[place] = sort.rank.columns[place] or exprs.column(types.BIGINT)
    end
    sort.rank[1], plan = plan, #sort.frames.measures > 0 and sort.frames or sort.rank
  end
  -- Only the last may leave rows out, since the others have to see them all.
  if #sorts > 0 and plan.kind == "rank" then
    plan.row_count = upper_bound(above or plans.NONE, plan.columns[PLACES.row_number])
      or upper_bound(above or plans.NONE, plan.columns[PLACES.rank])
  end
  return plan
end

return ranks
