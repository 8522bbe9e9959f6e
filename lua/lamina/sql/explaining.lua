---EXPLAIN: the rewrite of a write, then the steps that run.
local Program = require("lamina.sql.program")
local Result = require("lamina.sql.result")
local lookup = require("lamina.read.lookup")
local describing = require("lamina.sql.plan.describing")
local quoting = require("lamina.sql.tree.quoting")
local sources = require("lamina.sql.sources")
local words = require("lamina.sql.tree.words")
local writes = require("lamina.sql.writes")

local REWRITTEN = words.set("insert update delete merge")

---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
---@return lamina.sql.Insert[]?
local function roots_of(txn, statement)
  if REWRITTEN[statement.kind] then
    local model <close> = txn:table(lookup.find(txn, statement.table))
    return writes.rewrite(statement, model)
  elseif statement.kind == "create" and statement.query then
    local function explain()
      return "CREATE TABLE " .. quoting.name(statement.table)
    end
    return { { query = statement.query, places = {}, explain = explain } }
  end
  return statement.query and { { query = statement.query, places = {} } }
end

---With ANALYZE the queries run, but their rows are dropped, so a write changes nothing.
---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param explain lamina.sql.Statement
---@param roots lamina.sql.Insert[]
---@return string[] lines
local function described(call, txn, explain, roots)
  local lines = {}
  Program.compile(call, txn, roots, explain.statement.with, function(program, planner)
    local _ <close> = program
    local holdings <close> = sources.holdings()
    local run = explain.analyze and assert(program:start(call, txn, holdings, true))
    local description = { planner = planner, lines = lines, seen = {} }
    description.profile = run and function(step)
      return run:profile(step.node)
    end or nil
    for index, root in ipairs(roots) do
      if root.explain or #roots == 1 then
        lines[#lines + 1] = root.explain and root.explain()
        local _ = run and run:count(index)
        describing.add(description, program.steps[index], root.explain and "  " or "")
      end
    end
  end)
  return lines
end

---@type lamina.sql.Handler
return function(call, explain)
  local txn, _ <close> = call.session:read()
  local roots, rows = roots_of(txn, explain.statement), {}
  local lines = roots and described(call, txn, explain, roots)
    or { words.upper(explain.statement.kind):gsub("_", " ") .. ", which runs no query" }
  for index, line in ipairs(lines) do
    rows[index] = { plan = line }
  end
  return nil, Result.of_rows({ "plan" }, rows)
end
