---The queries that SQLite runs as steps of a plan. Its tables `i1`, `i2` and so on are the step's inputs,
---whose columns `c1`, `c2` and so on already order and compare as they should.
local quoting = require("lamina.sql.tree.quoting")
local words = require("lamina.sql.tree.words")

local sqlite_steps = {}

-- SQLite would add these up in doubles, or lacks them. It calls the engine's in their place.
local ENGINE_MEASURES = words.set("sum avg percentile stddev_samp stddev_pop var_samp var_pop")

---@param count integer
---@param format string
---@return string[]
local function numbered(count, format)
  local list = {}
  for index = 1, count do
    list[index] = format:format(index)
  end
  return list
end

---@param columns lamina.sql.Expr[]
---@return table<lamina.sql.Expr, string>
local function names_of(columns)
  local names = {}
  for index, column in ipairs(columns) do
    names[column] = "i1.c" .. index
  end
  return names
end

---@param term { descending: boolean, nulls_first: boolean }
---@return string
local function direction(term)
  return (term.descending and " DESC" or "") .. (term.nulls_first and " NULLS FIRST" or " NULLS LAST")
end

---@param step lamina.sql.Step takes the offset as an argument
---@param bound lamina.sql.Bound
---@return string
local function frame_bound(step, bound)
  if not bound.offset then
    return bound.side == "CURRENT ROW" and bound.side or "UNBOUNDED " .. bound.side
  end
  table.insert(step.exprs, bound.offset)
  return ("?%d %s"):format(#step.exprs, bound.side)
end

---@param step lamina.sql.Step
---@param call lamina.sql.WindowCall
---@param name_at fun(place: integer): string
---@return string
local function over(step, call, name_at)
  local partition, order, frame = {}, {}, call.frame
  for index, place in ipairs(call.partition) do
    partition[index] = name_at(place)
  end
  for index, term in ipairs(call.order) do
    order[index] = name_at(term.place) .. direction(term)
  end
  -- With any EXCLUDE, SQLite adds up each frame anew. Its group_concat needs that, as it slides wrongly.
  local exclude = frame and frame.exclude ~= "NO OTHERS" and frame.exclude
    or call.name == "group_concat" and "NO OTHERS"
  return (" OVER (%s %s %s)"):format(
    #partition > 0 and "PARTITION BY " .. table.concat(partition, ", ") or "",
    #order > 0 and "ORDER BY " .. table.concat(order, ", ") or "",
    frame and ("%s BETWEEN %s AND %s %s"):format(frame.unit, frame_bound(step, frame.first),
      frame_bound(step, frame.last), exclude and "EXCLUDE " .. exclude or "") or ""
  )
end

---@param step lamina.sql.Step with its input, and the columns that pass through; this completes it
---@param plan lamina.sql.Plan
---@param needed lamina.sql.Columns
function sqlite_steps.window(step, plan, needed)
  local names, results = names_of(step[1].columns), {}
  local function name_at(place)
    return names[plan.exprs[place]]
  end
  for index, column in ipairs(step.columns) do
    results[index] = names[column]
  end
  step.measures = {}
  for index, call in ipairs(plan.calls) do
    local name, arguments, operands = call.name, {}, {}
    for at, place in ipairs(call.arguments) do
      arguments[at], operands[at] = name_at(place), plan.exprs[place]
    end
    if ENGINE_MEASURES[name] then
      operands.name, operands.type = name, call.type
      table.insert(step.measures, operands)
      name = "measure" .. #step.measures
    elseif call.collation then
      arguments[1] = arguments[1] .. " COLLATE " .. call.collation.name
    end
    if needed[plan.columns[index]] then
      local window = over(step, call, name_at)
      table.insert(results, ("%s(%s)%s"):format(name, table.concat(arguments, ", "), window))
      table.insert(step.columns, plan.columns[index])
    end
  end
  step.sql = ("SELECT %s FROM i1"):format(#results > 0 and table.concat(results, ", ") or "1")
end

---@param step lamina.sql.Step as for `window`
---@param plan lamina.sql.Plan
---@param needed lamina.sql.Columns
function sqlite_steps.unnest(step, plan, needed)
  local names, results, arguments = names_of(step[1].columns), {}, {}
  for index, column in ipairs(step.columns) do
    results[index] = names[column]
  end
  for _, column in ipairs(plan.columns) do
    if needed[column] then
      local name = column.name == "origin" and "i1.rowid" or "j." .. quoting.quoted_name(column.name)
      table.insert(results, name)
      table.insert(step.columns, column)
    end
  end
  for index, operand in ipairs(plan.exprs) do
    arguments[index] = names[operand]
  end
  step.sql = ("SELECT %s FROM i1 %s JOIN %s(%s) AS j"):format(
    #results > 0 and table.concat(results, ", ") or "1",
    plan.is_outer and "LEFT" or "CROSS",
    plan.name,
    table.concat(arguments, ", ")
  )
end

---For each row of the table, `restart` hands its values to a later input, as parameters.
---@param plan lamina.sql.Plan
---@return string sql whose parameters are the limit and the offset
function sqlite_steps.recursive(plan)
  local width, parts, order = #plan.columns, { "SELECT * FROM i1" }, {}
  local current = table.concat(numbered(width, "r.c%d"), ", ")
  for index = 2, #plan do
    parts[index] = ("SELECT i.* FROM r CROSS JOIN i%d(restart(%d, %s)) AS i"):format(index, index, current)
  end
  for index, term in ipairs(plan.order) do
    order[index] = term.place .. direction(term)
  end
  return ("WITH RECURSIVE r(%s) AS (%s %s LIMIT ?1 OFFSET ?2) SELECT * FROM r"):format(
    table.concat(numbered(width, "c%d"), ", "),
    table.concat(parts, plan.is_distinct and " UNION " or " UNION ALL "),
    #order > 0 and "ORDER BY " .. table.concat(order, ", ") or ""
  )
end

return sqlite_steps
