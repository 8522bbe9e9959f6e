---RETURNING: works out its values from the rows that a write has kept.
local Program = require("lamina.sql.program")
local Result = require("lamina.sql.result")
local reads = require("lamina.read.reads")
local sources = require("lamina.sql.sources")
local words = require("lamina.sql.tree.words")

local returning = {}

-- The rows become a VALUES, whose tree takes hundreds of bytes for each value.
local VALUES_AT_ONCE = 4096

---@type table<lamina.Row[], lamina.Column[]>
local columns_of = setmetatable({}, { __mode = "k" })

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

---@param write lamina.core.Write which has all its rows, and is not finished
---@param names string[] of columns
---@param as_text boolean? leaves JSON as it is stored
---@return lamina.Row[]
function returning.listed(write, names, as_text)
  local model, described, rows = write:table(), {}, {}
  local columns, spelled = model:definition().columns, {}
  for place, name in ipairs(names) do
    described[place] = columns[model:column(name)]
    spelled[place] = described[place].name
  end
  for row in function() return write:next_kept(false, as_text) end do
    rows[#rows + 1] = reads.project(row, spelled)
  end
  columns_of[rows] = described
  return rows
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
---@param write lamina.core.Write which has all its rows, and is not finished
---@return lamina.QueryRows
function returning.rows(call, txn, statement, write)
  local columns, as_text = write:table():definition().columns, call.state.keeps_json_text
  local names = listed_columns(statement, columns)
  if names then
    local rows = returning.listed(write, names, as_text) --[[@as lamina.QueryRows]]
    rows.columns = names
    return rows
  end
  local kept, described = {}, {}
  for row in function() return write:next_kept(false, true) end do
    kept[#kept + 1] = row
  end
  local returned, step = {}, math.max(VALUES_AT_ONCE // #columns, 1)
  columns_of[returned] = described
  for first = 1, math.max(#kept, 1), step do
    local rows = table.move(kept, first, first + step - 1, 1, {})
    local root = { query = query_over(statement, columns, rows, statement.returning) }
    local holdings <close> = sources.holdings()
    local run, program = Program.run_once(call, txn, holdings, { root }, statement.with)
    for row in function() return run:next(program.columns) end do
      returned[#returned + 1] = as_text and row or Result.decoded(row, program.columns, program.json_places)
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
---@param statement lamina.sql.Statement that gives the nodes their place
---@param rows lamina.Row[] from `listed` or `rows`, with JSON as text
---@return lamina.sql.Ast query
function returning.as_query(statement, rows)
  return query_over(statement, columns_of[rows], rows, { { star = true, from = statement.from } })
end

return returning
