---The grammar of CREATE, ALTER and DROP.
local expressions = require("lamina.sql.parse.expressions")
local lexicon = require("lamina.sql.parse.lexicon")
local limits = require("lamina.sql.tree.limits")
local queries = require("lamina.sql.parse.queries")
local words = require("lamina.sql.tree.words")

local definitions = {}

local TOO_MANY_COLUMNS = "a table may have up to %d columns"
local LACKING_OBJECTS = words.set([[INDEX UNIQUE VIEW TRIGGER DATABASE SCHEMA TEMP TEMPORARY EXTERNAL VIRTUAL
  OR MATERIALIZED FUNCTION SEQUENCE]])
local LACKING_CONSTRAINTS = words.set("UNIQUE CHECK REFERENCES AUTOINCREMENT GENERATED COLLATE CONSTRAINT")

---The name or value of a property or setting.
---@param cursor lamina.sql.Cursor
---@param label? string
---@return string
function definitions.setting(cursor, label)
  if cursor:at_string() then
    return cursor:string()
  end
  local text = lexicon.setting:match(cursor.script, cursor.from) --[[@as string]]
  if not text then
    cursor:fail(label or "a name")
  end
  cursor:jump(cursor.from + #text)
  return text
end

---@param cursor lamina.sql.Cursor
---@return { name: string, value: string }
local function property(cursor)
  local name = definitions.setting(cursor)
  cursor:expect("=")
  return { name = name, value = definitions.setting(cursor, "a value") }
end

---@generic T
---@param cursor lamina.sql.Cursor
---@param item fun(cursor: lamina.sql.Cursor): T
---@return T[]
local function properties(cursor, item)
  return cursor:group(item, limits.PROPERTIES, "a table may have up to %d properties")
end

---@param cursor lamina.sql.Cursor
---@param column table
---@return boolean found
local function column_constraint(cursor, column)
  if cursor:accept_phrase("NOT", "NULL") then
    column.not_null = true
  elseif cursor:accept("DEFAULT") then
    column.default = expressions.single(cursor)
  elseif cursor:accept("COMMENT") then
    column.comment = cursor:string()
  elseif cursor:accept_phrase("PRIMARY", "KEY") then
    column.is_key = true
  elseif LACKING_CONSTRAINTS[cursor.key] then
    cursor:unsupported(cursor.key)
  else
    return cursor:tolerate("NULL")
  end
  return true
end

---@param cursor lamina.sql.Cursor
---@return table
local function column_definition(cursor)
  local column = { name = cursor:column_name(), type = expressions.type(cursor) }
  repeat
    local found = column_constraint(cursor, column)
  until not found
  return column
end

---@param cursor lamina.sql.Cursor
---@return table element a column or a `key`
local function element(cursor)
  if cursor:tolerate_phrase("PRIMARY", "KEY") then
    return { key = cursor:group(cursor.column_name) }
  elseif LACKING_CONSTRAINTS[cursor.key] and cursor:peek() == "(" then
    cursor:unsupported(cursor.key)
  elseif cursor.key == "FOREIGN" and cursor:peek() == "KEY" then
    cursor:unsupported("FOREIGN KEY")
  end
  return column_definition(cursor)
end

---@param cursor lamina.sql.Cursor
---@return table
local function partition_column(cursor)
  local next = cursor:peek()
  return (next == "," or next == ")") and { name = cursor:column_name() } or column_definition(cursor)
end

---@param cursor lamina.sql.Cursor
---@return table
local function versioning(cursor)
  if cursor:accept("SEQUENCE") then
    return { on = "sequence", keep = cursor:accept("KEEP") and cursor:integer() or nil }
  end
  cursor:expect("TIME")
  return { on = "time", keep = cursor:accept("KEEP") and cursor:string() or nil }
end

---@param cursor lamina.sql.Cursor
---@return boolean
local function sorted_column(cursor)
  cursor:column_name()
  return cursor:accept("ASC") or cursor:accept("DESC")
end

---Hive's buckets and file formats, which have no effect.
---@param cursor lamina.sql.Cursor
---@return boolean found
local function storage_clause(cursor)
  if cursor:accept_phrase("CLUSTERED", "BY") then
    cursor:group(cursor.column_name)
    if cursor:accept_phrase("SORTED", "BY") then
      cursor:group(sorted_column)
    end
    cursor:expect("INTO")
    cursor:integer()
    cursor:expect("BUCKETS")
  elseif not cursor:accept_phrase("STORED", "AS") then
    return false
  elseif cursor:tolerate("INPUTFORMAT") then
    cursor:string()
    cursor:expect("OUTPUTFORMAT")
    cursor:string()
  else
    definitions.setting(cursor)
  end
  return true
end

---@param cursor lamina.sql.Cursor
---@return table?
local function table_clause(cursor)
  if cursor:accept_phrase("PARTITIONED", "BY") then
    return { partitions = cursor:group(partition_column) }
  elseif cursor:accept_phrase("MULTI_VERSIONED", "ON") then
    return { versioning = versioning(cursor) }
  elseif cursor:accept("TBLPROPERTIES") then
    return { properties = properties(cursor, property) }
  elseif cursor:accept("COMMENT") then
    return { comment = cursor:string() }
  elseif cursor.key == "ROW" or cursor.key == "LOCATION" then
    cursor:unsupported(cursor.key == "ROW" and "ROW FORMAT" or "LOCATION")
  end
  return storage_clause(cursor) and {} or nil
end

---@param cursor lamina.sql.Cursor
---@param verb string
local function expect_table(cursor, verb)
  if LACKING_OBJECTS[cursor.key] then
    cursor:unsupported(verb .. " " .. cursor.key)
  end
  cursor:expect("TABLE")
end

---@param cursor lamina.sql.Cursor
---@return table
function definitions.create(cursor)
  cursor:tolerate("TRANSACTIONAL")
  expect_table(cursor, "CREATE")
  local statement = { kind = "create", clauses = {} }
  statement.if_not_exists = cursor:tolerate_phrase("IF", "NOT", "EXISTS")
  statement.table = cursor:table_name()
  cursor:note("(")
  statement.elements = cursor.key == "(" and cursor:group(element, limits.TABLE_COLUMNS + 1,
    TOO_MANY_COLUMNS:format(limits.TABLE_COLUMNS)) or nil
  for clause in table_clause, cursor do
    if #statement.clauses == limits.LIST then
      cursor:exceed("a table may have up to %d clauses", limits.LIST)
    end
    table.insert(statement.clauses, clause)
  end
  if not statement.elements then
    cursor:expect("AS")
    statement.query = queries.query(cursor)
  end
  return statement
end

---@param cursor lamina.sql.Cursor
---@return table
function definitions.drop(cursor)
  expect_table(cursor, "DROP")
  local if_exists = cursor:tolerate_phrase("IF", "EXISTS")
  return { kind = "drop", if_exists = if_exists, table = cursor:table_name() }
end

---The word COLUMN is optional, and may itself be the name.
---@param cursor lamina.sql.Cursor
local function skip_word_column(cursor)
  local next, kind = cursor:peek()
  if (kind == "word" or kind == "name") and not (next == "TO" and cursor:peek(2) ~= "TO") then
    cursor:tolerate("COLUMN")
  end
end

---@param cursor lamina.sql.Cursor
---@return string
local function altered_column(cursor)
  if cursor.key == "PARTITION" and cursor:peek() == "(" then
    cursor:unsupported("altering a partition", "one exists while it has rows")
  end
  skip_word_column(cursor)
  return cursor:column_name()
end

---@param cursor lamina.sql.Cursor
---@param statement table
local function alteration(cursor, statement)
  if cursor:accept("ADD") then
    if cursor.key == "COLUMNS" and cursor:peek() == "(" then
      cursor:advance()
      statement.add = cursor:group(column_definition, limits.TABLE_COLUMNS, TOO_MANY_COLUMNS)
    else
      skip_word_column(cursor)
      statement.add = { column_definition(cursor) }
    end
  elseif cursor:accept("DROP") then
    statement.drop, statement.column = true, altered_column(cursor)
  elseif cursor:accept("RENAME") then
    if cursor:accept("TO") then
      statement.new_table = cursor:table_name()
    else
      statement.column = altered_column(cursor)
      cursor:expect("TO")
      statement.new_name = cursor:column_name()
    end
  elseif cursor:accept("ALTER") then
    statement.column = altered_column(cursor)
    if cursor:accept("COMMENT") then
      statement.comment = cursor:string()
    else
      cursor:tolerate_phrase("SET", "DATA")
      cursor:expect("TYPE")
      statement.type = expressions.type(cursor)
    end
  elseif cursor:accept("CHANGE") then
    statement.column, statement.new_name = altered_column(cursor), cursor:column_name()
    statement.type = expressions.type(cursor)
    statement.comment = cursor:accept("COMMENT") and cursor:string() or nil
  elseif cursor:accept_phrase("SET", "TBLPROPERTIES") then
    statement.set = properties(cursor, property)
  elseif cursor:accept("UNSET") or cursor:accept("RESET") or cursor:fail() then
    cursor:expect("TBLPROPERTIES")
    cursor:tolerate_phrase("IF", "EXISTS")
    statement.reset = properties(cursor, definitions.setting)
  end
end

---@param cursor lamina.sql.Cursor
---@return table
function definitions.alter(cursor)
  expect_table(cursor, "ALTER")
  local statement = { kind = "alter", table = cursor:table_name() }
  alteration(cursor, statement)
  cursor:tolerate("CASCADE") -- Hive's word for what a change here always does.
  return statement
end

return definitions
