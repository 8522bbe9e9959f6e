---RETURNING: works out its values from the rows that a write has kept.
local Program = require("lamina.sql.program")
local Result = require("lamina.sql.result")
local core = require("lamina.core")
local reads = require("lamina.read.reads")
local sources = require("lamina.sql.sources")
local words = require("lamina.sql.tree.words")

local returning = {}

-- The rows become a VALUES, whose tree takes hundreds of bytes for each value.
local VALUES_AT_ONCE = 4096

---Most clauses only list columns, and need no query.
---@param statement lamina.sql.Statement
---@param columns lamina.Column[]
---@return string[]? names in their own spelling, no two alike
local function listed_columns(statement, columns)
  local unused, names = {}, {}
  for _, column in ipairs(columns) do
    unused[words.lower(column.name)] = column.name
  end
  for _, item in ipairs(statement.returning) do
    local node = item.value or item
    if item.alias or node.qualifier or not (item.star or node.kind == "name") then
      return nil
    end
    for _, column in ipairs(item.star and columns or { node }) do
      local key = words.lower(column.name)
      if not unused[key] then
        return nil
      end
      names[#names + 1], unused[key] = unused[key], nil
    end
  end
  return names
end

---@param statement lamina.sql.Statement
---@param columns lamina.Column[]
---@param rows lamina.Row[]
---@param items table[] of the SELECT
---@return lamina.sql.Ast
local function query_over(statement, columns, rows, items)
  local from, names, json, values = statement.from, {}, {}, {}
  for index = 1, math.max(#rows, 1) do
    values[index] = {}
    for place, column in ipairs(columns) do
      names[place], json[place] = column.name, column.type == "json" or nil
      values[index][place] = { kind = "stored", from = from, type = column.type }
      values[index][place].value = (rows[index] or {})[column.name]
    end
  end
  local source = { kind = "derived", from = from, alias = statement.alias or statement.table }
  source.query = { kind = "query", from = from, body = { kind = "values", from = from, rows = values } }
  source.column_names, source.json_columns = names, json
  local body = { kind = "select", from = from, items = items, source = source }
  body.clause, body.where = "RETURNING", { kind = "stored", from = from, type = "boolean", value = #rows > 0 }
  return { kind = "query", from = from, body = body }
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
---@param write lamina.core.Write which has all its rows, and is not finished
---@return lamina.QueryRows # whose columns it notes in the statement's `returned_columns`
function returning.rows(call, txn, statement, write)
  local model, described = write:table(), {}
  local columns = model:definition().columns
  statement.returned_columns = described
  local names, kept = listed_columns(statement, columns), {}
  for row in function() return write:next_kept(false, not names) end do
    kept[#kept + 1] = names and reads.project(row, names) or row
  end
  if names then
    for place, name in ipairs(names) do
      described[place] = columns[model:column(name)]
    end
    kept.columns = names
    return kept
  end
  local returned, step = {}, math.max(VALUES_AT_ONCE // #columns, 1)
  for first = 1, math.max(#kept, 1), step do
    local rows = table.move(kept, first, first + step - 1, 1, {})
    local root = { query = query_over(statement, columns, rows, statement.returning) }
    local holdings <close> = sources.holdings()
    local run, program = Program.run_once(call, txn, holdings, { root }, statement.with)
    for row in function() return run:next(program.columns) end do
      returned[#returned + 1] = Result.decoded(row, program.columns, program.json_places)
    end
    returned.columns = { table.unpack(program.columns) }
    for place, name in ipairs(program.columns) do
      local type = program.json_places[place] and "json" or program.types[place].name
      described[place] = { name = name, type = type }
    end
  end
  return returned
end

---For a host, which needs the rows with their types.
---@param statement lamina.sql.Statement that has just run
---@param rows lamina.Row[] that it has returned
---@return lamina.sql.Ast query
function returning.as_query(statement, rows)
  for _, column in ipairs(statement.returned_columns) do
    for _, row in ipairs(column.type == "json" and rows or {}) do
      local value = row[column.name]
      row[column.name] = value ~= nil and type(value) ~= "string" and core.encode_json(value) or value
    end
  end
  return query_over(statement, statement.returned_columns, rows, { { star = true, from = statement.from } })
end

return returning
