---Rewrites a MERGE into one step for each WHEN. All of them read the tables as they were before it.
local Select = require("lamina.sql.select")
local Text = require("lamina.sql.text")
local errors = require("lamina.errors")
local make_step = require("lamina.sql.step")
local nodes = require("lamina.sql.nodes")
local quoting = require("lamina.sql.quoting")

---@class lamina.sql.When
---@field case "matched"|"source_only"|"target_only"
---@field condition? lamina.sql.Fragment
---@field action lamina.sql.Action
---@field all? boolean `SET *` or `INSERT *`
---@field assignments? table[]
---@field columns? string[]
---@field row? lamina.sql.Node

---The source's column of the same name for each of the target's.
---@param target lamina.sql.Target
---@return integer[] places
---@return lamina.sql.Fragment[] values
local function every_column(target)
  local source = target.statement.source
  local last = source[#source]
  local alias = last.alias or nodes.name(last)
  if not alias then
    error(errors.new("invalid", "to use * in a MERGE, give the source an alias"))
  end
  local function made(kind, text, value)
    local key = kind == "symbol" and text or nil
    return { kind = kind, from = last.from, to = last.from, text = text, value = value, key = key }
  end
  local places, values = {}, {}
  for place, column in ipairs(target.definition.columns) do
    local qualifier, name = quoting.name(alias), quoting.name(column.name)
    places[place] = place
    values[place] = {
      made("name", qualifier, alias),
      made("symbol", "."),
      made("name", name, column.name),
      shown = qualifier .. "." .. name,
    }
  end
  return places, values
end

---@param target lamina.sql.Target
---@param when lamina.sql.When
---@return integer[] places
---@return lamina.sql.Fragment[] values
local function values_of(target, when)
  if when.all then
    return every_column(target)
  elseif when.action ~= "insert" then
    return target:assigned(when.assignments or {})
  end
  local places, values = target:places(when.columns or {}), nodes.split(when.row)
  for place in ipairs(when.columns and {} or target.definition.columns) do
    places[place] = place
  end
  if #values ~= #places then
    errors.raise("invalid", "MERGE inserts %d values into %d columns", #values, #places)
  end
  return places, values
end

---@param target lamina.sql.Target
---@param when lamina.sql.When
---@param earlier lamina.sql.Fragment[] the conditions of the same case that were tried first
---@return lamina.sql.Rows
local function rows_of(target, when, earlier)
  local source, on = target.statement.source, target.statement.on
  local shown_source, shown_on = target:written(source), target:written(on)
  local join = { source, " JOIN ", target.node, " ON (", on, ")" }
  local rows = { qualifier = quoting.name(target.alias) .. ".", reads_subquery = Select.has_subquery(source) }
  local conditions, shown = {}, {}
  local function demand(parts, text)
    conditions[#conditions + 1], shown[#shown + 1] = parts, text
  end

  if when.case == "matched" then
    rows.from, rows.shown = join, ("%s JOIN %s ON %s"):format(shown_source, target:shown(), shown_on)
  else
    local own, other = { source, shown_source }, { target.node, target:shown() }
    if when.case == "target_only" then
      own, other = other, own
    end
    rows.from, rows.shown = own[1], own[2]
    demand(
      { "NOT EXISTS (SELECT 1 FROM ", other[1], " WHERE (", on, "))" },
      ("NOT EXISTS (SELECT 1 FROM %s WHERE %s)"):format(other[2], shown_on)
    )
    -- In the subquery, a name that both tables have would pass for the inner one's.
    rows.check = { target.prefix, "SELECT 1 FROM ", join }
  end
  for _, condition in ipairs(earlier) do
    -- A column could be called TRUE.
    local is_not_true = { "CASE WHEN (", condition, ") THEN 0 ELSE 1 END" }
    demand(is_not_true, ("(%s) IS NOT TRUE"):format(target:written(condition)))
  end
  if when.condition then
    demand({ "(", when.condition, ")" }, "(" .. target:written(when.condition) .. ")")
  end
  rows.where = #conditions > 0 and { " WHERE ", Text.join(conditions, " AND ") } or ""
  rows.shown = rows.shown .. (#shown > 0 and " WHERE " .. table.concat(shown, " AND ") or "")
  return rows
end

---@param target lamina.sql.Target
---@return lamina.sql.Select
local function repeated_match(target)
  local join = rows_of(target, { case = "matched", action = "delete" }, {}).from
  local row_id = quoting.quoted_name(target.alias) .. ".ROW__ID"
  return Select.new {
    head = { target.prefix, "SELECT 1" },
    tail = { " FROM ", join, " GROUP BY ", row_id, " HAVING count(*) > 1 LIMIT 1" },
  }
end

---@param target lamina.sql.Target
---@return lamina.sql.Rewrite
return function(target)
  local rewrite, tried, is_exhausted = {}, { matched = {}, source_only = {}, target_only = {} }, {}
  for index, when in ipairs(target.statement.clauses) do
    if is_exhausted[when.case] then
      errors.raise("invalid", "WHEN number %d of the MERGE follows one of its kind that has no AND", index)
    end
    local places, values = values_of(target, when)
    rewrite[index] = make_step(target, when.action, places, values, rows_of(target, when, tried[when.case]))
    is_exhausted[when.case] = not when.condition
    tried[when.case][#tried[when.case] + 1] = when.condition
  end
  -- The engine refuses to change a row twice, but a condition can hide the second match from it.
  if #tried.matched > 0 and not is_exhausted.matched then
    rewrite.repeated_match = repeated_match(target)
  end
  return rewrite
end
