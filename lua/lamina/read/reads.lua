---Scans, counts and aggregates.
local Guard = require("lamina.base.guard")
local check = require("lamina.base.check")
local errors = require("lamina.base.errors")
local iterate = require("lamina.base.iterate")
local where = require("lamina.read.where")

---@class lamina.ReadOptions
---@field where? lamina.Where
---@field nulls? boolean give `lamina.null` for NULL, not nil

---@class lamina.ScanOptions: lamina.ReadOptions
---@field columns? string[]
---@field limit? integer
---@field order_by? string|(string|string[])[] each a column, or a column and "asc" or "desc"
---@field after? lamina.Row

---@class lamina.AggregateOptions: lamina.ReadOptions
---@field group_by? string|string[]
---@field select? table<string, string>

local reads = {}

reads.FIELDS = { where = where.check, nulls = check.boolean }

---The binding checks the items.
---@param value any
---@param what string
---@return (string|string[])[]
local function check_order(value, what)
  if type(value) == "string" then
    return { value }
  elseif type(value) ~= "table" or #value == 0 then
    check.refuse(value, what, "a column or an array of columns")
  end
  return value
end

reads.ORDER_FIELDS = { limit = check.count, order_by = check_order, after = check.table }

-- As many as the binding has room for.
local FEW_EQUALITIES = 4

---The binding takes a few plain values as they are, since their conditions would cost as much as a look-up.
---@param value any
---@param what string
---@return lamina.core.Condition[]|table<string, lamina.Value>|lamina.Predicate
local function check_where(value, what)
  if type(value) ~= "table" or getmetatable(value) then
    return where.check(value, what)
  end
  local count = 0
  for column, operand in next, value do
    count = count + 1
    if type(column) ~= "string" or type(operand) == "table" or count > FEW_EQUALITIES then
      return where.check(value, what)
    end
  end
  return value
end

local SCAN_FIELDS = check.union(reads.FIELDS, reads.ORDER_FIELDS, {
  where = check_where,
  columns = check.strings,
})
local AGGREGATE_FIELDS = check.union(reads.FIELDS, { group_by = check.strings, select = check.table })
local HIDDEN = { ROW__ID = true, VERSION__ID = true }
local FUNCTIONS = { count = true, sum = true, min = true, max = true, avg = true }

---@param source lamina.core.Table
---@param columns string[]
---@return string[] columns in their own spelling
local function spell(source, columns)
  local defined, spelled = source:definition().columns, {}
  for index, name in ipairs(columns) do
    spelled[index] = HIDDEN[name:upper()] and name:upper() or defined[source:column(name)].name
  end
  return spelled
end

---@param row lamina.Row
---@param columns string[]
---@return lamina.Row
local function project(row, columns)
  local projected = {}
  for _, name in ipairs(columns) do
    projected[name] = row[name]
  end
  return projected
end

reads.spell, reads.project = spell, project

---The function sees the whole row, whichever columns are asked for.
---@param session lamina.Session
---@param id integer
---@param options table<string, any> whose `where` is a function
---@return lamina.core.Handle? handle
---@return fun(): lamina.Row? step
local function open_tested_scan(session, id, options)
  local txn, owned = session:read()
  local guard <close> = Guard.new(owned)
  local source <close> = txn:table(id)
  local columns = options.columns and spell(source, options.columns)
  local scan = where.scan_whole_rows(source, columns or {}, options.order_by, options.after)
  local next_match = where.matches(scan, options.nulls, options.where)
  return guard:give_away() or scan, function()
    local row = next_match()
    return row and columns and project(row, columns) or row
  end
end

---@param session lamina.Session
---@param id integer
---@param options? lamina.ScanOptions
---@return fun(): lamina.Row? iterator
---@return nil
---@return nil
---@return lamina.Guard
function reads.scan(session, id, options)
  local checked = check.options(options, SCAN_FIELDS, "scan")
  if type(checked.where) == "function" then
    local handle, step = open_tested_scan(session, id, checked)
    return iterate.over(handle, step, checked.limit)
  end
  local reader = session.txn and session:read() or session.connection.db
  local scan = reader:scan(id, checked.columns, checked.where, checked.order_by, checked.after, checked.limit)
  return iterate.over(scan, scan.next, checked.limit, checked.nulls)
end

---@param source lamina.core.Table
---@param options? lamina.ReadOptions
---@return integer
function reads.count(source, options)
  local checked = check.options(options, reads.FIELDS, "count")
  local filter, predicate = where.split(checked.where)
  if not predicate then
    return source:count(filter)
  end
  local scan <close> = source:scan()
  local count = 0
  for _ in where.matches(scan, checked.nulls, predicate) do
    count = count + 1
  end
  return count
end

---@param text any such as "avg(dep_delay)"
---@param name string
---@return { func: string, column: string? }
local function parse_measure(text, name)
  local what = ("the measure '%s'"):format(name)
  local func, argument = check.string(text, what):match("^%s*(%a+)%s*%((.*)%)%s*$")
  func = func and func:lower()
  local column = argument and argument:match("^%s*(.*%S)")
  if not FUNCTIONS[func] or not column or (column == "*" and func ~= "count") then
    check.refuse(text, what, "count(*), or count, sum, min, max or avg of a column")
  end
  return { func = func, column = column ~= "*" and column or nil }
end

---@param source lamina.core.Table
---@param options lamina.AggregateOptions
---@return lamina.Row[]
function reads.aggregate(source, options)
  local checked = check.options(options, AGGREGATE_FIELDS, "aggregate")
  local group_by, select = checked.group_by or {}, checked.select or {}
  local names, grouped, measures = spell(source, group_by), {}, {}
  for _, name in ipairs(names) do
    grouped[name] = true
  end
  for index, name in ipairs(check.keys(select, "select")) do
    if grouped[name] then
      errors.raise("invalid", "'%s' names both a measure and a column of group_by", name)
    end
    measures[index], names[#names + 1] = parse_measure(select[name], name), name
  end
  if #names == 0 then
    errors.raise("invalid", "aggregate needs select or group_by")
  end
  local filter = where.as_filter(source, checked.where, checked.nulls)
  return source:aggregate({ group_by = group_by, measures = measures, filter = filter }, names, checked.nulls)
end

return reads
