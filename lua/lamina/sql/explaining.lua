---EXPLAIN: the rewrite of a write, then how SQLite and the engine share each query.
local Result = require("lamina.sql.result")
local Select = require("lamina.sql.select")
local definitions = require("lamina.definitions")
local errors = require("lamina.errors")
local quoting = require("lamina.sql.quoting")
local sources = require("lamina.sql.sources")
local writes = require("lamina.sql.writes")

local REWRITTEN = { insert = true, update = true, delete = true, merge = true }

---@param call lamina.sql.Call
---@param plan lamina.sql.Plan
---@return string
local function describe_aggregation(call, plan)
  local aggregation = assert(plan.aggregation)
  local columns, measures, groups, criteria = aggregation.columns, {}, {}, {}
  for index, measure in ipairs(aggregation.measures) do
    measures[index] = ("%s(%s)"):format(measure.func, measure.column and columns[measure.column].name or "*")
  end
  for index, place in ipairs(aggregation.groups) do
    groups[index] = columns[place].name
  end
  for index, criterion in ipairs(aggregation.criteria) do
    local first, last = criterion.operands[1], criterion.operands[#criterion.operands]
    local operands = first and call.script:sub(first[1].from, last[#last].to - 1)
    operands = criterion.comparison == "IN" and "(" .. (operands or "") .. ")" or operands
    criteria[index] = table.concat({ columns[criterion.column].name, criterion.comparison, operands }, " ")
  end
  return ("AGGREGATE %s, pushed down: measures (%s)%s%s"):format(
    quoting.name(plan.sources[1].definition.name),
    table.concat(measures, ", "),
    #groups > 0 and ", group by (" .. table.concat(groups, ", ") .. ")" or "",
    #criteria > 0 and ", filter " .. table.concat(criteria, " AND ") or ""
  )
end

---@param call lamina.sql.Call
---@param plan lamina.sql.Plan
---@param detail string a line of SQLite's plan
---@return string
local function reword(call, plan, detail)
  local name, access = detail:match("^%u+ (.-) VIRTUAL TABLE INDEX %d+:(.*columns %(.*)")
  if not name then
    return detail
  elseif plan.aggregation then
    return describe_aggregation(call, plan)
  end
  local by_key = access:match("^by key, (.*)")
  return by_key and ("SEARCH %s by key, pushed down: %s"):format(name, by_key)
    or ("SCAN %s, pushed down: %s"):format(name, access)
end

---Replaces the plan's statement, so the plan has to be released afterwards.
---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param plan lamina.sql.Plan
---@param indent string
---@param lines string[]
local function add_plan(call, txn, plan, indent, lines)
  local compiled, message, code = plan.query:prepare("EXPLAIN QUERY PLAN " .. plan.sql)
  if not compiled then -- The prefix takes one more level of SQLite's parser.
    errors.raise(code, message)
  end
  local run <close> = plan.query:start(txn, call.now)
  local indents = { [0] = indent }
  for _, row in ipairs(Result.of_run({ "id", "parent", "unused", "detail" }, run):all()) do
    local own_indent = indents[row.parent] or indent
    lines[#lines + 1] = own_indent .. reword(call, plan, row.detail)
    indents[row.id] = own_indent .. "  "
  end
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
---@param lines string[]
local function explain_write(call, txn, statement, lines)
  local model <close> = txn:table(definitions.find(txn, statement.table))
  for _, step in ipairs(writes.rewrite(statement, model)) do
    local holdings <close> = sources.holdings()
    local _, plan = writes.start_step(call, txn, holdings, step, model:definition())
    holdings:close()
    lines[#lines + 1] = step.explain()
    add_plan(call, txn, plan, "  ", lines)
    step.select:release()
  end
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param query lamina.sql.Fragment
---@param lines string[]
local function explain_query(call, txn, query, lines)
  local select, holdings <close> = Select.of_query(query), sources.holdings()
  local _, plan = select:start(call, txn, holdings)
  holdings:close()
  add_plan(call, txn, plan, #lines > 0 and "  " or "", lines)
  select:release()
end

---@type lamina.sql.Handler
return function(call, explain)
  local txn, _ <close> = call.session:read()
  local statement, lines = explain.statement, {}
  if REWRITTEN[statement.kind] then
    explain_write(call, txn, statement, lines)
  elseif statement.kind == "select" then
    explain_query(call, txn, statement.query, lines)
  elseif statement.query then
    lines[1] = "CREATE TABLE " .. quoting.name(statement.table)
    explain_query(call, txn, statement.query, lines)
  else
    lines[1] = statement.kind:upper():gsub("_", " ") .. ", which runs no query"
  end
  local rows = {}
  for index, line in ipairs(lines) do
    rows[index] = { plan = line }
  end
  return nil, Result.of_rows({ "plan" }, rows)
end
