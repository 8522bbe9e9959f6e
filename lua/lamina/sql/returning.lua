---RETURNING: works out its values from the rows that a write has kept.
local Program = require("lamina.sql.program")
local Result = require("lamina.sql.result")
local reads = require("lamina.read.reads")
local sources = require("lamina.sql.sources")
local words = require("lamina.sql.tree.words")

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
---@return lamina.sql.Root
local function query_over(statement, columns, rows)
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
  local body = { kind = "select", from = from, items = statement.returning, source = source }
  body.clause, body.where = "RETURNING", { kind = "stored", from = from, type = "boolean", value = #rows > 0 }
  return { query = { kind = "query", from = from, body = body } }
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param statement lamina.sql.Statement
---@param write lamina.core.Write which has all its rows, and is not finished
---@return lamina.QueryRows
return function(call, txn, statement, write)
  local columns = write:table():definition().columns
  local names, kept = listed_columns(statement, columns), {}
  for row in function() return write:next_kept(false, not names) end do
    kept[#kept + 1] = names and reads.project(row, names) or row
  end
  if names then
    kept.columns = names
    return kept
  end
  local returned, step = {}, math.max(VALUES_AT_ONCE // #columns, 1)
  for first = 1, math.max(#kept, 1), step do
    local root = query_over(statement, columns, table.move(kept, first, first + step - 1, 1, {}))
    local holdings <close> = sources.holdings()
    local run, program = Program.run_once(call, txn, holdings, { root }, statement.with)
    for row in function() return run:next(program.columns) end do
      returned[#returned + 1] = Result.decoded(row, program.columns, program.json_places)
    end
    returned.columns = { table.unpack(program.columns) }
  end
  return returned
end
