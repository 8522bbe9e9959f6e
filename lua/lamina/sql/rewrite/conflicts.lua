---Rewrites INSERT ... ON CONFLICT. The rows that it is given become the table `excluded`, with every column
---of the target, which is then joined with the target as the source of a MERGE is.
local errors = require("lamina.base.errors")
local quoting = require("lamina.sql.tree.quoting")
local tables = require("lamina.sql.bind.tables")

local EXCLUDED = "excluded"

---@param target lamina.sql.Target
---@param names string[]
---@return string # the same for the same columns in any order
local function set_of(target, names)
  local places = target:places(names)
  table.sort(places)
  return table.concat(places, " ")
end

---@param target lamina.sql.Target
---@return string[][] keys the columns of each primary key or unique index that the clause is about
local function keys_of(target)
  local definition, clause = target.definition, target.statement.on_conflict
  local keys = { definition.key[1] and definition.key }
  for _, index in ipairs(definition.indexes) do
    keys[#keys + 1] = index.unique and index.columns or nil
  end
  if not clause.columns then
    if clause.assignments and #keys ~= 1 then
      local message = "ON CONFLICT DO UPDATE needs the columns of a primary key or unique index of '%s'"
      errors.raise("invalid", message, definition.name)
    end
    return keys
  end
  for _, key in ipairs(keys) do
    if set_of(target, key) == set_of(target, clause.columns) then
      return { key }
    end
  end
  local message = "ON CONFLICT names (%s), which is not the primary key or a unique index of '%s'"
  error(errors.new("invalid", message, quoting.names(clause.columns), definition.name))
end

---@param from integer
---@param name string
---@return lamina.sql.Ast
local function excluded_column(from, name)
  local written = EXCLUDED .. "." .. quoting.name(name)
  return { kind = "name", from = from, qualifier = EXCLUDED, name = name, written = written }
end

---@param target lamina.sql.Target
---@param insert lamina.sql.Insert
---@return lamina.sql.Ast source
local function excluded_rows(target, insert)
  local from, columns, names, items = target.statement.from, target.definition.columns, {}, {}
  for index, place in ipairs(insert.places) do
    names[index] = columns[place].name
    items[place] = { value = excluded_column(from, names[index]), alias = names[index] }
  end
  for place, column in ipairs(columns) do
    items[place] = items[place] or { value = tables.default(column, from), alias = column.name }
  end
  local given = { kind = "inserted", from = from, root = insert, alias = EXCLUDED, column_names = names }
  local query = { kind = "query", from = from }
  query.body = { kind = "select", from = from, items = items, source = given }
  -- A name without a table is the target's.
  local rows = { kind = "derived", from = from, query = query, alias = EXCLUDED, needs_qualifier = true }
  return { rows, kind = "once", from = from }
end

---@param from integer
---@param tests lamina.sql.Ast[]
---@return lamina.sql.Ast?
local function all_of(from, tests)
  return #tests > 1 and { kind = "and", from = from, table.unpack(tests) } or tests[1]
end

---@param target lamina.sql.Target
---@param key string[]
---@return lamina.sql.Ast test
---@return string shown
local function same_key(target, key)
  local from, tests, shown = target.statement.from, {}, {}
  for index, name in ipairs(key) do
    local given = excluded_column(from, name)
    tests[index] = { target:column(name), given, kind = "operator", from = from, operator = "=" }
    shown[index] = ("%s.%s = %s"):format(quoting.name(target.alias), quoting.name(name), given.written)
  end
  return assert(all_of(from, tests)), table.concat(shown, " AND ")
end

---@param target lamina.sql.Target
---@param source lamina.sql.Ast
---@param keys string[][]
---@return lamina.sql.Insert
local function new_rows(target, source, keys)
  local from, places, values, tests, shown = target.statement.from, {}, {}, {}, {}
  for place, column in ipairs(target.definition.columns) do
    places[place], values[place] = place, excluded_column(from, column.name)
  end
  for index, key in ipairs(keys) do
    local test, written = same_key(target, key)
    tests[index] = { target:exists(target.node, test), kind = "operator", from = from, operator = "not" }
    shown[index] = ("NOT EXISTS (SELECT 1 FROM %s WHERE %s)"):format(target:shown(), written)
  end
  local rows = { source = source, where = all_of(from, tests), qualifier = "" }
  rows.shown = EXCLUDED .. (#keys > 0 and " WHERE " .. table.concat(shown, " AND ") or "")
  return target:insert("insert", places, values, rows)
end

---@param target lamina.sql.Target
---@param source lamina.sql.Ast
---@param key string[]
---@return lamina.sql.Insert
local function updated_rows(target, source, key)
  local clause, on, written = target.statement.on_conflict, same_key(target, key)
  local join = { kind = "join", from = source.from, type = "inner", left = source, right = target.node }
  join.on = on
  local rows = { source = join, where = clause.where, qualifier = quoting.name(target.alias) .. "." }
  local condition = clause.where and " WHERE " .. clause.where.written or ""
  rows.shown = ("%s JOIN %s ON %s%s"):format(EXCLUDED, target:shown(), written, condition)
  local places, values = target:assigned(clause.assignments)
  return target:insert("update", places, values, rows)
end

---@param target lamina.sql.Target
---@param insert lamina.sql.Insert as it would be without the clause
---@return lamina.sql.Insert[]
return function(target, insert)
  local keys, source = keys_of(target), excluded_rows(target, insert)
  local added = new_rows(target, source, keys)
  if target.statement.on_conflict.assignments then
    return { updated_rows(target, source, keys[1]), added }
  end
  added.distinct = {}
  for index, key in ipairs(keys) do
    added.distinct[index] = target:places(key)
  end
  return { added }
end
