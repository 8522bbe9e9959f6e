---The table that a statement writes to, with what every rewrite needs to know about the two.
local errors = require("lamina.base.errors")
local quoting = require("lamina.sql.tree.quoting")
local tables = require("lamina.sql.bind.tables")
local words = require("lamina.sql.tree.words")

---@alias lamina.sql.Action "insert"|"update"|"delete"

---One `INSERT INTO TABLE t SELECT ...` of a rewritten statement.
---
---A row with a ROW__ID replaces that row, or deletes it if it has no other values. The engine copies the
---columns that pass through unchanged, so the query only gives the row's address and the new values.
---@class lamina.sql.Insert: lamina.sql.Root
---@field action? lamina.sql.Action nil for a query that only checks the statement
---@field repeated? string[] the columns of such a query, which gives the rows that have several matches
---@field must_be_empty? boolean of such a query; otherwise it only runs to explain a failure
---@field places integer[] the table's column for each value
---@field distinct? integer[][] it drops a row that equals an earlier one in any of these sets of its values
---@field explain? fun(): string

---Where the rows of an insert come from.
---@class lamina.sql.Rows
---@field source lamina.sql.Ast
---@field where? lamina.sql.Ast
---@field shown string both, for EXPLAIN
---@field qualifier string "" or "t.", for the target's columns there

---@class lamina.sql.Target
---@field statement lamina.sql.Statement
---@field model lamina.core.Table open until the statement has been rewritten
---@field definition lamina.core.Definition
---@field partitions table<integer, boolean> by place
---@field alias string
---@field node lamina.sql.Ast the table in FROM
local Target = {}
Target.__index = Target

local ADDRESS = { { name = "ROW__ID", type = "bigint" }, { name = tables.VERSION, type = "bigint" } }

---@param statement lamina.sql.Statement
---@param model lamina.core.Table
---@return lamina.sql.Target
function Target.new(statement, model)
  local definition, partitions = model:definition(), {}
  for _, name in ipairs(definition.partition_by) do
    partitions[model:column(name)] = true
  end
  local alias = statement.alias or statement.table
  statement.json_parameters = {}
  return setmetatable({
    statement = statement,
    model = model,
    definition = definition,
    partitions = partitions,
    alias = alias,
    node = { kind = "table", from = statement.from, name = statement.table, alias = alias, is_target = true },
  }, Target)
end

---@return string # the table in the FROM that EXPLAIN shows
function Target:shown()
  local alias = self.statement.alias
  return quoting.name(self.definition.name) .. (alias and " " .. quoting.name(alias) or "")
end

---@param name string
---@return lamina.sql.Ast
function Target:column(name)
  return { kind = "name", from = self.statement.from, qualifier = self.alias, name = name }
end

---A parameter that goes straight into a json column may be a Lua table.
---@param column lamina.Column?
---@param value lamina.sql.Ast
function Target:note_value(column, value)
  if value.kind == "parameter" and column and column.type == "json" then
    self.statement.json_parameters[value.number] = column.name
  end
end

---@param source lamina.sql.Ast
---@param where? lamina.sql.Ast
---@return lamina.sql.Ast test
function Target:exists(source, where)
  local from = self.statement.from
  local items = { { value = { kind = "null", from = from } } }
  local body = { kind = "select", from = from, items = items, source = source, where = where }
  return { kind = "exists", from = from, query = { kind = "query", from = from, body = body } }
end

---A query for the keys, or else the ids, of the table's rows that a join finds more than once.
---@param join lamina.sql.Ast
---@param where? lamina.sql.Ast
---@return lamina.sql.Insert
function Target:repeated_matches(join, where)
  local from, key, items, groups = self.statement.from, self.definition.key, {}, {}
  local names = key[1] and key or { "ROW__ID" }
  for index, name in ipairs(names) do
    items[index], groups[index] = { value = self:column(name) }, self:column(name)
  end
  local count = { kind = "call", from = from, name = "count" }
  local one = { kind = "number", from = from, text = "1" }
  local body = { kind = "select", from = from, items = items, source = join, where = where, groups = groups }
  body.having = { count, one, kind = "operator", from = from, operator = ">" }
  return { places = {}, repeated = names, query = { kind = "query", from = from, body = body } }
end

---@param names string[]
---@return integer[] places
function Target:places(names)
  local places, seen = {}, {}
  for index, name in ipairs(names) do
    places[index] = self.model:column(name)
    if seen[places[index]] then
      errors.raise("invalid", "column '%s' is given twice", name)
    end
    seen[places[index]] = true
  end
  return places
end

---@param assignments { qualifier: string?, column: string, value: lamina.sql.Ast }[]
---@return integer[] places
---@return lamina.sql.Ast[] values
function Target:assigned(assignments)
  local names, values = {}, {}
  for index, assignment in ipairs(assignments) do
    local qualifier = assignment.qualifier
    if qualifier and words.lower(qualifier) ~= words.lower(self.alias) then
      errors.raise("invalid", "SET can only assign to columns of '%s', not of '%s'", self.alias, qualifier)
    end
    names[index], values[index] = assignment.column, assignment.value
  end
  local places = self:places(names)
  for _, place in ipairs(places) do
    if self.partitions[place] then
      errors.raise("invalid", "partition column '%s' cannot be updated", self.definition.columns[place].name)
    end
  end
  return places, values
end

---@param target lamina.sql.Target
---@param insert lamina.sql.Insert
---@param values lamina.sql.Ast[]
---@param rows lamina.sql.Rows
---@return string
local function explain(target, insert, values, rows)
  local definition, with, action, written = target.definition, target.statement.with, insert.action, {}
  for index, place in ipairs(insert.places) do
    written[place] = values[index].written
  end
  local columns = { action ~= "insert" and rows.qualifier .. "ROW__ID" or nil }
  for place, column in ipairs(definition.columns) do
    local passes = action == "update" or action == "delete" and target.partitions[place]
    columns[#columns + 1] = written[place] or passes and rows.qualifier .. quoting.name(column.name)
      or action == "insert" and "DEFAULT" or nil
  end
  return ("%sINSERT INTO TABLE %s%s SELECT %s FROM %s"):format(
    with and with.written .. " " or "",
    quoting.name(definition.name),
    #definition.partition_by > 0 and " PARTITION (" .. quoting.names(definition.partition_by) .. ")" or "",
    table.concat(columns, ", "),
    rows.shown
  )
end

---@param action lamina.sql.Action
---@param places integer[]
---@param values lamina.sql.Ast[] one for each place
---@param rows lamina.sql.Rows
---@return lamina.sql.Insert
function Target:insert(action, places, values, rows)
  local from, items, targets = self.statement.from, {}, {}
  for index, column in ipairs(action ~= "insert" and ADDRESS or {}) do
    items[index], targets[index] = { value = self:column(column.name) }, column
  end
  for index, value in ipairs(values) do
    local column = self.definition.columns[places[index]]
    self:note_value(column, value)
    if value.kind == "default" then
      value = tables.default(column, value.from)
    end
    items[#items + 1], targets[#targets + 1] = { value = value }, column
  end
  local body = { kind = "select", from = from, items = items, source = rows.source, where = rows.where }
  body.clause = "the values of a write"
  local insert = { action = action, places = places, targets = targets }
  insert.query = { kind = "query", from = from, body = body }
  function insert.explain()
    return explain(self, insert, values, rows)
  end

  return insert
end

return Target
