---The lines of EXPLAIN for the steps that run.
local estimates = require("lamina.sql.plan.estimates")
local exprs = require("lamina.sql.tree.exprs")
local plans = require("lamina.sql.tree.plans")
local quoting = require("lamina.sql.tree.quoting")
local words = require("lamina.sql.tree.words")

local describing = {}

local INFIX = words.set("and or = <> < <= > >= is + - * / % & | << >> like regexp")
local TESTS = { eq = "=", ne = "<>", lt = "<", le = "<=", gt = ">", ge = ">=" }
local LONGEST_TEXT = 400

local shown ---@type fun(value: lamina.sql.Expr, room: { left: integer }, is_operand: boolean?): string

---@param values lamina.sql.Expr[]
---@param room { left: integer } how many more nodes may be shown
---@param separator? string
---@return string
local function listed(values, room, separator)
  local texts = {}
  for index, value in ipairs(values) do
    texts[index] = shown(value, room, separator ~= nil)
    if room.left <= 0 then
      break
    end
  end
  return table.concat(texts, separator or ", ")
end

function shown(value, room, is_operand)
  local kind, name = value.kind, value.name --[[@as string]]
  room.left = room.left - 1
  if room.left < 0 then
    return "..."
  elseif kind == "constant" then
    local text = value.value == nil and "NULL" or quoting.value(value.value, value.type.name)
    return #text > LONGEST_TEXT and "'...'" or text
  elseif kind == "column" then
    return name and quoting.name(name) or value.value_of and shown(value.value_of, room, is_operand)
      or value.shown or "?"
  elseif kind == "parameter" then
    return value.number == 0 and "CURRENT_TIMESTAMP" or "?" .. value.number
  elseif kind == "cast" then
    if value[1].type.code == value.type.code then
      return shown(value[1], room, is_operand)
    end
    return ("CAST(%s AS %s)"):format(shown(value[1], room), value.type.name)
  elseif value.relation then
    return kind == "exists" and "EXISTS (subquery)" or kind == "scalar" and "(subquery)" or "IN (subquery)"
  elseif kind == "measure" then
    local arguments = table.move(value, 1, #value - (value.is_filtered and 1 or 0), 1, {})
    local text = #arguments > 0 and listed(arguments, room) or "*"
    return ("%s(%s%s)"):format(name, value.distinct and "DISTINCT " or "", text)
  elseif kind == "call" and INFIX[name] then
    return (is_operand and "(%s)" or "%s"):format(listed(value, room, " " .. words.upper(name) .. " "))
  end
  return ("%s(%s)"):format(name, listed(value, room))
end

---@param values lamina.sql.Expr[]
---@param separator? string
---@return string
local function list(values, separator)
  return listed(values, { left = 60 }, #values > 1 and separator or nil)
end

---@param condition lamina.sql.Condition
---@return string
local function condition_text(condition)
  local name = quoting.name(condition.column.name)
  if condition.test == "any_of" then
    return name .. " IN (...)"
  end
  local test = TESTS[condition.test]
  if condition.null_matches then
    test = test == "=" and "IS" or "IS NOT"
  end
  return ("%s %s %s"):format(name, test, list(condition.values))
end

---@param scan lamina.sql.Plan
---@return string
local function access_text(scan)
  local name, terms = quoting.name(scan.source.definition.name), {}
  local index = scan.ordered_by or scan.search and scan.search.index
  if not index and not scan.keys_sought then
    return "SCAN " .. name
  end
  for place, term in ipairs(scan.order or plans.NONE) do
    terms[place] = quoting.name(term.name) .. (term.descending and " DESC" or "")
  end
  return ("SEARCH %s by %s%s%s"):format(name,
    index and index.name and "index " .. quoting.name(index.name) or "key",
    scan.order and (", in order (%s)"):format(table.concat(terms, ", ")) or "",
    scan.order and #scan.exprs > 0 and (" from (%s)"):format(list(scan.exprs)) or "")
end

---@type table<string, fun(step: lamina.sql.Step): string?>
local kinds = {}

function kinds.scan(step)
  local definition, is_read, names, filters, prunes = step.plan.source.definition, {}, {}, {}, false
  for index, condition in ipairs(step.conditions) do
    is_read[condition.column], filters[index] = true, condition_text(condition)
    for _, partition in ipairs(definition.partition_by) do
      prunes = prunes or partition == condition.column.name
    end
  end
  exprs.reads(step.columns, is_read)
  for _, column in ipairs(step.plan.columns) do
    names[#names + 1] = is_read[column] and column.place > 0 and quoting.name(column.name) or nil
  end
  return ("%s, pushed down: columns (%s)%s%s"):format(
    access_text(step.plan),
    table.concat(names, ", "),
    #filters > 0 and ", filter " .. table.concat(filters, " AND ") or "",
    prunes and ", partitions pruned" or ""
  )
end

function kinds.changes(step)
  local name, filters = quoting.name(step.plan.source.definition.name), {}
  for index, condition in ipairs(step.conditions) do
    filters[index] = condition_text(condition)
  end
  local pushed = #filters > 0 and ", pushed down: filter " .. table.concat(filters, " AND ") or ""
  return "CHANGES " .. name .. pushed
end

function kinds.filter(step)
  return "FILTER " .. list { step.condition }
end

function kinds.project(step)
  local computed = {}
  for _, value in ipairs(step.exprs) do
    computed[#computed + 1] = (value[1] or value.relation) and value or nil
  end
  return #computed > 0 and "COMPUTE " .. list(computed) or nil
end

function kinds.join(step)
  local tests = {}
  for index, key in ipairs(step.keys) do
    tests[index] = exprs.test(key.null_matches and "is" or "=", key.left, key.right)
  end
  tests[#tests + 1] = step.condition
  local method = step.band and "RANGE" or #step.keys > 0 and "HASH" or "LOOP"
  return ("%s %s JOIN%s"):format(method, words.upper(step.join):gsub("_", " "),
    #tests > 0 and " ON " .. list(tests, " AND ") or "")
end

function kinds.aggregate(step)
  local groups = #step.exprs > 0 and (", group by (%s)"):format(list(step.exprs)) or ""
  return ("AGGREGATE measures (%s)%s"):format(list(step.measures), groups)
end

function kinds.sort(step)
  local terms = {}
  for index, term in ipairs(step.order) do
    terms[index] = list { step[1].columns[term.place] } .. (term.descending and " DESC" or "")
  end
  return ("%s BY %s"):format(words.upper(step.kind), table.concat(terms, ", "))
end

kinds.rank = kinds.sort

function kinds.window(step)
  return "WINDOW " .. list(assert(step.plan).columns)
end

function kinds.limit(step)
  local offset = step.exprs[2].value == 0 and "" or " OFFSET " .. list { step.exprs[2] }
  return "LIMIT " .. list { step.exprs[1] } .. offset
end

function kinds.sqlite(step)
  local plan = assert(step.plan)
  return "SQLITE " .. (plan.kind == "window" and "WINDOW " .. list(plan.columns) or plan.name or "RECURSIVE")
end

function kinds.concat()
  return "UNION ALL"
end

function kinds.values()
  return "VALUES"
end

function kinds.share()
  return "SHARED"
end

---@param step lamina.sql.Step
---@return lamina.sql.Step[]
local function subplans(step)
  local lists, found = { step.exprs, step.measures or plans.NONE, { step.condition } }, {}
  for _, condition in ipairs(step.conditions or plans.NONE) do
    lists[#lists + 1] = condition.values
  end
  for _, key in ipairs(step.keys or plans.NONE) do
    lists[#lists + 1] = { key.left, key.right }
  end
  for _, values in ipairs(lists) do
    exprs.any(values, function(node)
      found[#found + 1] = node.step
    end)
  end
  return found
end

---@class lamina.sql.Description
---@field planner lamina.sql.Planner
---@field lines string[]
---@field seen table<lamina.sql.Step, true>
---@field profile? fun(step: lamina.sql.Step): integer, integer, integer rows, nanoseconds and spilled bytes

---@param description lamina.sql.Description
---@param step lamina.sql.Step
---@param is_alone boolean
---@return string
local function figures(description, step, is_alone)
  local plan = step.plan or step[1].plan
  local estimate = plan and ("about %.0f"):format(estimates.rows(description.planner, plan))
  if not description.profile then
    -- A plan that only reads a table leaves nothing to choose.
    return estimate and not is_alone and (" (rows: %s)"):format(estimate) or ""
  end
  local rows, nanoseconds, spilled = description.profile(step)
  return (" (rows: %d%s; %d.%03d ms%s)"):format(
    rows,
    estimate and ", expected " .. estimate or "",
    nanoseconds // 1000000,
    nanoseconds // 1000 % 1000,
    spilled > 0 and (", %d bytes spilled"):format(spilled) or ""
  )
end

---@param description lamina.sql.Description
---@param step lamina.sql.Step
---@param indent string
---@param has_parent? boolean
function describing.add(description, step, indent, has_parent)
  local line = kinds[step.kind](step)
  if description.seen[step] then
    table.insert(description.lines, indent .. line .. ", as above")
    return
  elseif line then
    local is_alone = not has_parent and #step == 0
    table.insert(description.lines, indent .. line .. figures(description, step, is_alone))
    description.seen[step], indent, has_parent = true, indent .. "  ", true
  end
  for _, input in ipairs(step) do
    describing.add(description, input, indent, has_parent)
  end
  for _, subplan in ipairs(subplans(step)) do
    if not description.seen[subplan] then
      table.insert(description.lines, indent .. "SUBQUERY")
      describing.add(description, subplan, indent .. "  ", true)
    end
  end
end

return describing
